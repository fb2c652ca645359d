"""Measures of predicted classes and of scores."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns, Frame
from polars_eval.engine.rows import reduce
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics import catalog, from_counts, from_ranks, from_sums, tallies
from polars_eval.metrics.counts import Cells, counting, refuse_unusable, to_cells
from polars_eval.metrics.inputs import Inputs, Nulls, read_inputs
from polars_eval.metrics.intervals import Confidence, Estimate, confidence
from polars_eval.metrics.labels import LabelType, label_type, refuse_scores_as_labels
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.scores import Score, Scores, read_scores
from polars_eval.metrics.table import metric_dtypes, metric_table
from polars_eval.names import col
from polars_eval.wording import listing, plural

_LABEL_METRICS = {metric.name for metric in catalog.FROM_LABELS}


def classification(
    frame: Frame,
    truth: str,
    predicted: str | None = None,
    *,
    score: Score | None = None,
    threshold: float | None = None,
    positive: Any = None,
    beta: float | None = None,
    metrics: str | Sequence[str] | None = None,
    zero_division: float | None = 0.0,
    ci: float | None = None,
    cluster: Columns | None = None,
    seed: int = 0,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
    client: Any = None,
) -> Frame:
    """Measure a classifier: one row of `metric` and `value` each, null where undefined.

    Args:
        frame: A DataFrame or a LazyFrame. All but the ranking metrics stream in flat memory.
        truth: The column of true classes.
        predicted: The column of predicted classes.
        score: The column of the positive class's score, or a mapping from each class to its own.
        threshold: With `score` and no `predicted`: a score this high or higher predicts positive.
        positive: The positive class. It is `True` or 1 for Boolean or 0/1 labels, and is otherwise
            never guessed: without it there is no plain `precision`, only `precision_macro`.
        beta: Adds `fbeta`, in which recall counts `beta` times as much as precision.
        metrics: The names wanted, in order. By default, every metric that the arguments allow;
            `log_loss` and `brier` are among them if the scores are probabilities.
        zero_division: A precision, recall or F of 0/0 is this: 0, 1, or None for null.
        ci: A level such as 0.95 adds `low` and `high`.
        cluster: For the interval, rows that share these column(s) are resampled together.
        seed: The same data and seed give the same interval.
        by: Measure each group of these column(s) separately, such as each `"fold"`.
        weight: A column of weights. Weight 0 drops a row.
        nulls: Whether a null or NaN is an error, or drops its row.
        client: A `dask.distributed.Client`, as for `confusion`. It gives the label metrics only.

    Raises:
        EvalError: At the call for wrong arguments. At collection for null or NaN, a negative
            weight, an empty frame, a `positive` that is no label, or scores passed as labels.

    Examples:
        >>> frame = pl.DataFrame({"y": [0, 0, 1, 1, 1], "guess": [1, 0, 1, 1, 1]})
        >>> frame.eval.classification("y", "guess", metrics=["accuracy", "precision"]).rows()
        [('accuracy', 0.8), ('precision', 0.75)]
    """
    dtypes = arguments.dtypes_of(frame)
    names = {"truth": arguments.column("truth", truth, dtypes)}
    if predicted is not None:
        names["predicted"] = arguments.column("predicted", predicted, dtypes)
    kind = label_type(dtypes, *names.values())
    scores = None if score is None else read_scores(score, dtypes, kind)
    _check_sources(predicted, scores, threshold)
    values = {ours: col(name) for ours, name in names.items()}
    if scores is not None:
        values |= {"truth": values["truth"].cast(kind.dtype), **scores.values()}
        names |= scores.names
    sure = confidence(ci, seed)
    inputs = read_inputs(
        frame,
        values,
        names,
        by=by,
        weight=weight,
        nulls=nulls,
        cluster=cluster,
        ci=ci,
        client=client,
    )
    given = None if positive is None else kind.convert("positive", [positive])
    options = tallies.options(beta, zero_division)

    def lacks(name: str) -> str | None:
        needs = catalog.CLASSIFICATION[name].needs
        if name in _LABEL_METRICS and predicted is None and threshold is None:
            return "`predicted`, or `score` with `threshold`"
        if name not in _LABEL_METRICS and scores is None:
            return "`score`"
        if name not in _LABEL_METRICS and client is not None:
            return "the rows on one machine, without `client`"
        if "scores" in needs and scores is not None and scores.classes is None:
            return "`score` as a mapping from each class to its column"
        return "`beta`" if "beta" in needs and beta is None else None

    wanted = [name for name in catalog.CLASSIFICATION if not lacks(name)]
    if metrics is not None or not wanted:
        wanted = catalog.chosen("accuracy" if metrics is None else metrics, catalog.CLASSIFICATION)
        if name := next(filter(lacks, wanted), None):
            raise UsageError(
                f"The metric {name!r} needs {lacks(name)}. Change that, or drop the metric."
            )

    def compute() -> pl.DataFrame:
        job = _Job(inputs.without_idle_clusters(), kind, scores, threshold, given, sure)
        return job.run(wanted, options, insist=metrics is not None)

    return reduce(frame, "classification", metric_dtypes(inputs, sure), compute)


def _check_sources(predicted: str | None, scores: Scores | None, threshold: object) -> None:
    if predicted is None and scores is None:
        raise UsageError("There is nothing to measure. Pass `predicted`, `score=`, or both.")
    if threshold is None:
        return
    if not isinstance(threshold, numbers.Real) or math.isnan(threshold):
        raise UsageError(f"`threshold` must be a number, such as 0.5, but it is {threshold!r}.")
    if predicted is not None or scores is None or scores.classes is not None:
        raise UsageError(
            "`threshold` turns one `score` column into predictions, so it cannot go with "
            "`predicted` or with a score for each class. Drop one of them."
        )


class _Job:
    """One collection. Each kind of input is read only if a wanted metric needs it."""

    def __init__(
        self,
        inputs: Inputs,
        kind: LabelType,
        scores: Scores | None,
        threshold: float | None,
        given: pl.Series | None,
        sure: Confidence | None,
    ) -> None:
        self._inputs = inputs
        self._kind = kind
        self._scores = scores
        self._threshold = threshold
        self._given = given
        self._sure = sure

    def run(self, wanted: list[str], options: tallies.Options, *, insist: bool) -> pl.DataFrame:
        inputs = self._inputs
        inputs.refuse_pooling()
        refuse_scores_as_labels(inputs)
        classes, place = self._classes(ranked=bool(catalog.among(catalog.FROM_RANKS, wanted)))
        positive = None if place is None else classes.slice(place, 1)
        if positive is None:
            wanted = self._without_positive(wanted, classes, insist=insist)
        found: dict[str, Estimate] = {}
        if from_labels := catalog.among(catalog.FROM_LABELS, wanted):
            cells = self._cells._replace(classes=classes)
            if self._threshold is not None:
                cells, place = self._thresholded(positive), 1
            keys = cells.keys
            found |= from_counts.estimate(cells, from_labels, place, options, self._sure)
        if from_ranking := catalog.among(catalog.FROM_RANKS, wanted):
            assert self._scores is not None
            columns = self._scores.columns(positive)
            keys = self._sample.keys
            found |= from_ranks.estimate(self._sample, columns, positive, from_ranking, self._sure)
        if losses := catalog.among(catalog.FROM_PROBABILITIES, wanted):
            keys, estimates = self._losses(losses, positive, insist=insist)
            found |= estimates
        return metric_table(inputs, keys, {name: found[name] for name in wanted if name in found})

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._inputs, self._sure)

    @cached_property
    def _counts(self) -> pl.DataFrame:
        guess = None
        if "predicted" not in self._inputs.names:
            score = pl.col("score_0")
            guess = pl.when(score.is_finite()).then(score >= (self._threshold or 0))
        counts = counting(self._inputs, guess)
        refuse_unusable(self._inputs, counts)
        return counts

    @cached_property
    def _cells(self) -> Cells:
        counts = self._counts
        if "predicted" not in self._inputs.names:
            counts = counts.with_columns(predicted="truth")
        return to_cells(self._inputs, counts, self._kind, None)

    def _thresholded(self, positive: pl.Series | None) -> Cells:
        counts = self._counts.with_columns(truth=self._counts["truth"] == positive)
        keys = [
            n for n in counts.columns if n in (*self._inputs.by, "cluster", "truth", "predicted")
        ]
        merged = counts.group_by(keys).sum()
        return to_cells(self._inputs, merged, LabelType(pl.Boolean(), None), None)

    def _classes(self, *, ranked: bool) -> tuple[pl.Series, int | None]:
        """All the classes, and the place of the positive one."""
        kind, scores = self._kind, self._scores
        if ranked and "predicted" not in self._inputs.names and self._threshold is None:
            truths = self._sample.data["truth"].unique()
            classes = kind.ordered(truths)
        else:
            classes = self._cells.classes
            truths = self._counts["truth"].unique().cast(kind.dtype) if scores else classes
        if scores is None or scores.classes is None:
            return classes, kind.positive(classes, self._given)
        scores.check_classes(truths)
        classes = pl.concat([classes, scores.classes.alias(classes.name)]).unique(
            maintain_order=True
        )
        place = kind.positive(classes, self._given)
        if place is not None:
            scores.check_classes(classes.slice(place, 1))
        return classes, place

    def _without_positive(
        self, wanted: list[str], classes: pl.Series, *, insist: bool
    ) -> list[str]:
        needy = [name for name in wanted if "positive" in catalog.CLASSIFICATION[name].needs]
        one_score = self._scores is not None and self._scores.classes is None
        if one_score or (needy and insist):
            what = "One `score` column" if one_score else f"The metric {needy[0]!r}"
            other = "a mapping from each class to its score" if one_score else "a `_macro` average"
            raise UsageError(
                f"{what} is about the positive class, which is never guessed among the labels "
                f"{listing(classes.to_list())}. Pass `positive=`, or use {other}."
            )
        return [name for name in wanted if name not in needy]

    def _losses(
        self, metrics: list[catalog.Metric[Any]], positive: pl.Series | None, *, insist: bool
    ) -> tuple[pl.DataFrame, dict[str, Estimate]]:
        scores, inputs = self._scores, self._inputs
        assert scores is not None
        terms, needs = scores.terms(positive), from_sums.needs(metrics)
        checks = {"improper": scores.improper(), "total": pl.sum_horizontal(*scores.names).sum()}
        totals = from_sums.stream_totals(inputs, terms, needs, checks)
        improper = int(totals["improper"].sum())
        if improper and insist:
            rule = "" if scores.classes is None else " that add up to 1"
            raise EvalError(
                f"{metrics[0].name!r} needs probabilities from 0 to 1{rule}, but `score` "
                f"{listing(list(scores.names.values()))} is not that in {plural(improper, 'row')}. "
                "Pass probabilities, or use a ranking metric such as 'roc_auc'."
            )
        return totals, {} if improper else from_sums.estimate(
            inputs, totals, terms, metrics, self._sure
        )
