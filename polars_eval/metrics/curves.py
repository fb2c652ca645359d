"""Curves of a score for one class against the rest."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns, Frame
from polars_eval.engine.rows import reduce
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.from_sums import stream_totals
from polars_eval.metrics.inputs import Inputs, Nulls, numeric, read_inputs
from polars_eval.metrics.labels import LabelType, label_type, refuse_scores_as_labels
from polars_eval.metrics.ranking import Ladder, Steps
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.scores import is_class, members
from polars_eval.metrics.segments import Numbers, as_series, divide
from polars_eval.metrics.sorting import Sorted, in_pieces
from polars_eval.names import col
from polars_eval.wording import listing, plural

MOST_BINS = 10_000


class Scored(NamedTuple):
    """The checked arguments of a measure of scores for the positive class."""

    inputs: Inputs
    kind: LabelType
    given: pl.Series | None

    def check(self) -> None:
        self.inputs.refuse_pooling()
        refuse_scores_as_labels(self.inputs)

    def positive(self, truth: pl.Series) -> pl.Series:
        """The positive class, as a Series of one value."""
        classes = self.kind.ordered(truth.drop_nulls())
        place = self.kind.positive(classes, self.given)
        if place is None:
            raise UsageError(
                f"The positive class is never guessed among the labels "
                f"{listing(classes.to_list())}. Pass `positive=`: the class that the score is for."
            )
        return classes.slice(place, 1)


def scored(
    frame: AnyFrame,
    truth: str,
    scores: dict[str, str],
    positive: Any,
    by: Columns | None,
    weight: str | None,
    nulls: Nulls,
) -> Scored:
    """Check the arguments. `scores` maps the name of each score argument to its column."""
    dtypes = arguments.dtypes_of(frame)
    truth = arguments.column("truth", truth, dtypes)
    kind = label_type(dtypes, truth)
    names = {argument: numeric(argument, name, dtypes) for argument, name in scores.items()}
    values = {ours: col(name).cast(pl.Float64) for ours, name in names.items()}
    values["truth"] = col(truth).cast(kind.dtype)
    inputs = read_inputs(
        frame, values, {"truth": truth, **names}, by=by, weight=weight, nulls=nulls
    )
    return Scored(inputs, kind, None if positive is None else kind.convert("positive", [positive]))


def _curve(
    frame: Frame,
    name: str,
    asked: Scored,
    axes: Mapping[str, Callable[[Steps], Numbers]],
    *,
    from_origin: bool = False,
) -> Frame:
    inputs = asked.inputs

    def compute() -> pl.DataFrame:
        asked.check()
        sample = Sample(inputs)
        truth = sample.data["truth"]
        positive = members(truth, asked.positive(truth))

        def points(piece: Sorted) -> pl.DataFrame:
            ladder = Ladder(piece, positive)
            steps = ladder.steps(None if sample.weights is None else sample.weights[piece.rows])
            group, firsts = piece.group[ladder.ties.starts], steps.groups.starts
            columns = {"threshold": piece.score[ladder.ties.starts]}
            columns |= {axis: formula(steps) for axis, formula in axes.items()}
            if from_origin:
                group = np.insert(group, firsts, group[firsts])
                for axis, values in columns.items():
                    origin = np.inf if axis == "threshold" else values[firsts] * 0
                    columns[axis] = np.insert(values, firsts, origin)
            return inputs.table(sample.keys, group, [as_series(*c) for c in columns.items()])

        return pl.concat(in_pieces(sample.group, sample.data["score"].to_numpy(), points))

    dtypes = inputs.result_dtypes(dict.fromkeys(["threshold", *axes], pl.Float64()))
    return reduce(frame, name, dtypes, compute)


def _recall(steps: Steps) -> Numbers:
    return divide(steps.tp, steps.groups.spread(steps.positives))


def pr_curve(
    frame: Frame,
    truth: str,
    score: str,
    *,
    positive: Any = None,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
) -> Frame:
    """`threshold`, `precision` and `recall` at each distinct score, from the highest down.

    A row is predicted positive if its score is at least the threshold. Recall is null in a group
    with no positives. The options are those of `classification`.

    Examples:
        >>> frame = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.6, 0.6]})
        >>> frame.eval.pr_curve("y", "p").row(0, named=True)
        {'threshold': 0.9, 'precision': 1.0, 'recall': 0.5}
    """
    asked = scored(frame, truth, {"score": score}, positive, by, weight, nulls)
    axes = {"precision": lambda steps: divide(steps.tp, steps.tp + steps.fp), "recall": _recall}
    return _curve(frame, "pr_curve", asked, axes)


def roc_curve(
    frame: Frame,
    truth: str,
    score: str,
    *,
    positive: Any = None,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
) -> Frame:
    """`threshold`, `fpr` and `tpr`: (0, 0) at an infinite threshold, then each distinct score.

    A rate is null in a group that lacks its class. The options are those of `classification`.

    Examples:
        >>> pl.DataFrame({"y": [1, 0], "p": [0.9, 0.6]}).eval.roc_curve("y", "p").rows()
        [(inf, 0.0, 0.0), (0.9, 0.0, 1.0), (0.6, 1.0, 1.0)]
    """
    asked = scored(frame, truth, {"score": score}, positive, by, weight, nulls)
    axes = {"fpr": lambda s: divide(s.fp, s.groups.spread(s.negatives)), "tpr": _recall}
    return _curve(frame, "roc_curve", asked, axes, from_origin=True)


def calibration_curve(
    frame: Frame,
    truth: str,
    score: str,
    *,
    positive: Any = None,
    bins: int | Sequence[float] = 10,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
) -> Frame:
    """One row per bin that has rows: `bin`, `low`, `high`, `count`, `mean_score`, `observed`.

    `observed` is the share of positives; for a calibrated model it is near `mean_score`. A bin
    holds the probabilities above `low` and up to `high`, and the first also holds 0.

    Args:
        bins: The number of bins of equal width, or their edges, rising from 0 to 1. The other
            options are those of `classification`.

    Examples:
        >>> frame = pl.DataFrame({"y": [0, 1, 1, 0], "p": [0.25, 0.75, 0.75, 0.75]})
        >>> frame.eval.calibration_curve("y", "p", bins=2).row(0)
        (0, 0.0, 0.5, 1, 0.25, 0.0)
    """
    asked = scored(frame, truth, {"score": score}, positive, by, weight, nulls)
    inputs, edges, chance = asked.inputs, _edges(bins), pl.col("score")
    keys = asked.inputs.by + ("bin", "label")  # noqa: RUF005
    count = pl.Float64() if inputs.weighted else pl.Int64()
    dtypes = {"bin": pl.Int64(), "low": pl.Float64(), "high": pl.Float64(), "count": count}
    dtypes |= {"mean_score": pl.Float64(), "observed": pl.Float64()}

    def compute() -> pl.DataFrame:
        asked.check()
        place = chance.map_batches(partial(_bins, edges), pl.UInt32, is_elementwise=True)
        keyed = inputs.frame.with_columns(bin=place, label="truth")
        binned = replace(inputs, frame=keyed, by=keys)
        outside = {"outside": (~chance.is_between(0, 1)).sum()}
        totals = stream_totals(binned, {"total": chance}, ["total"], outside)
        if rows := int(totals["outside"].sum()):
            raise EvalError(
                f"Calibration needs probabilities from 0 to 1, but `score` {score!r} is outside "
                f"that in {plural(rows, 'row')}. Pass probabilities."
            )
        totals = totals.rename({"label": "truth"})
        weights, hit = pl.col("weight"), is_class(asked.positive(totals["truth"]))
        table = totals.group_by(*inputs.by, "bin", maintain_order=True).agg(
            count=weights.sum().cast(count),
            mean_score=(pl.sum("total") / weights.sum()).clip(0, 1),
            observed=((weights * hit).sum() / weights.sum()).clip(0, 1),
        )
        places = table["bin"].to_numpy()
        table = table.with_columns(
            pl.col("bin").cast(pl.Int64), low=edges[places], high=edges[places + 1]
        )
        return inputs.table(table, np.arange(table.height), [table[name] for name in dtypes])

    return reduce(frame, "calibration_curve", inputs.result_dtypes(dtypes), compute)


def _bins(edges: Numbers, scores: pl.Series) -> pl.Series:
    """A first guess from the score's size is right for even edges, and faster than searching."""
    values, last = scores.to_numpy(), len(edges) - 2
    with np.errstate(invalid="ignore"):
        bins = (values * (last + 1)).astype(np.int64).clip(0, last)
    wrong = np.flatnonzero((values <= edges.take(bins)) | (values > edges[1:].take(bins)))
    bins[wrong] = np.searchsorted(edges[1:-1], values[wrong])
    return pl.Series(bins.astype(np.uint32))


def _edges(bins: int | Sequence[float]) -> Numbers:
    if not isinstance(bins, Sequence | np.ndarray):
        return np.linspace(0, 1, arguments.integer("bins", bins, 1, MOST_BINS) + 1)
    edges = pl.Series(list(bins), strict=False).cast(pl.Float64, strict=False).to_numpy()
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != 1 or not (np.diff(edges) > 0).all():
        raise UsageError(
            f"`bins` must be a number of bins, or edges that rise from 0 to 1, but it is {bins!r}."
        )
    return edges
