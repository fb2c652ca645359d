"""The one pass that every label metric needs: how often each truth meets each prediction."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.engine.codes import Integers
from polars_eval.engine.hashing import Hashes, hash_column
from polars_eval.errors import EvalError
from polars_eval.metrics.inputs import Inputs, Nulls, is_usable, number_groups, read_inputs
from polars_eval.metrics.labels import LabelType, label_type, places, refuse_scores_as_labels
from polars_eval.metrics.segments import Numbers
from polars_eval.names import col
from polars_eval.wording import listing, plural


class Cells(NamedTuple):
    """The cells that occur. One may be listed several times, as it is for each cluster."""

    keys: pl.DataFrame
    classes: pl.Series
    group: Integers
    truth: Integers
    predicted: Integers
    total: Numbers
    """Rows, or their total weight."""
    squares: Numbers
    """The total of the squared weights."""
    cluster: Hashes | None


def label_inputs(
    frame: AnyFrame,
    truth: str,
    predicted: str,
    by: Columns | None,
    weight: str | None,
    nulls: Nulls,
    client: Any,
) -> tuple[Inputs, LabelType]:
    """Check the arguments of a measure of two label columns."""
    dtypes = arguments.dtypes_of(frame)
    names = {
        "truth": arguments.column("truth", truth, dtypes),
        "predicted": arguments.column("predicted", predicted, dtypes),
    }
    kind = label_type(dtypes, *names.values())
    values = {ours: col(name) for ours, name in names.items()}
    return read_inputs(frame, values, names, by=by, weight=weight, nulls=nulls, client=client), kind


def counting(inputs: Inputs, predicted: pl.Expr | None = None) -> pl.DataFrame:
    """The counts of the cells that occur. `predicted` stands in for that column."""
    keys = [*inputs.by, *(["cluster"] if inputs.clustered else []), "truth"]
    sums = {"rows": pl.len().cast(pl.Int64)}
    if inputs.weighted:
        weight = pl.col("weight")
        sums |= {"count": weight.sum(), "squares": (weight * weight).sum()}
        sums |= {"lightest": weight.min(), "weights": weight.count().cast(pl.Int64)}
    guess = pl.col("predicted") if predicted is None else predicted.alias("predicted")
    counts = inputs.each_piece(lambda frame: frame.group_by(*keys, guess).agg(**sums))
    if inputs.workers is None:
        return counts
    merged = (pl.min(name) if name == "lightest" else pl.sum(name) for name in sums)
    return counts.group_by(*keys, "predicted").agg(merged)


def count_cells(inputs: Inputs, kind: LabelType, labels: pl.Series | None = None) -> Cells:
    """Count the frame's cells, among the given classes or all that it has."""
    inputs.refuse_pooling()
    refuse_scores_as_labels(inputs)
    return to_cells(inputs, counting(inputs), kind, labels)


def to_cells(
    inputs: Inputs, counts: pl.DataFrame, kind: LabelType, labels: pl.Series | None
) -> Cells:
    """Number the groups and classes of a table from `counting`."""
    refuse_unusable(inputs, counts)
    both = pl.concat([counts[name].cast(kind.dtype).alias("") for name in ("truth", "predicted")])
    classes = kind.ordered(both) if labels is None else labels
    found = places(both, classes)
    if found.null_count():
        outside = found.is_null()
        rows = counts["rows"].filter(outside[: counts.height] | outside[counts.height :]).sum()
        raise EvalError(
            f"`labels` must list every class, but lacks "
            f"{listing(both.filter(outside).unique().sort().to_list())}, found in "
            f"{plural(int(rows), 'row')}. Add to `labels`, or filter those rows out."
        )
    truth, predicted = found.to_numpy().astype(np.int64).reshape(2, -1)
    group, keys = number_groups(counts, inputs.by)
    count, squares = (
        counts[name if inputs.weighted else "rows"].to_numpy() for name in ("count", "squares")
    )
    cluster = hash_column(counts["cluster"]) if inputs.clustered else None
    return Cells(keys, classes, group.astype(np.int64), truth, predicted, count, squares, cluster)


def refuse_unusable(inputs: Inputs, counts: pl.DataFrame) -> None:
    """A missing label makes a cell of its own, so the counts show it."""
    checked = [counts[n] for n in ("truth", "predicted", "cluster", "count") if n in counts.columns]
    if (
        counts.is_empty()
        or not all(map(is_usable, checked))
        or (
            inputs.weighted
            and ((counts["lightest"] < 0) | (counts["weights"] < counts["rows"])).any()
        )
    ):
        inputs.refuse()
