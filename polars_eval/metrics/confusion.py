"""The confusion matrix, as a long table and as the familiar square."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns, Frame
from polars_eval.engine.rows import reduce
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.counts import Cells, count_cells, label_inputs
from polars_eval.metrics.inputs import Inputs, Nulls
from polars_eval.metrics.labels import LabelType, places
from polars_eval.metrics.segments import as_series, divide
from polars_eval.names import pick, unused
from polars_eval.wording import listing, plural

MOST_CLASSES = 12_000
_AXES = {"truth": (2,), "predicted": (1,), "all": (1, 2)}


def confusion(
    frame: Frame,
    truth: str,
    predicted: str,
    *,
    labels: Iterable[Any] | None = None,
    normalize: Literal["truth", "predicted", "all"] | None = None,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
    client: Any = None,
) -> Frame:
    """Count every pair of classes, zeros too: `truth`, `predicted`, `count`.

    Labels are compared by value. An Enum's order is kept, and other labels are sorted. Every
    group has the same classes; Boolean and 0/1 labels always have both. The limit is 12,000
    classes, or as many cells over all groups. `pe.matrix` lays the result out as a square.

    Args:
        frame: A DataFrame, or a LazyFrame, which is streamed.
        truth: The column of true classes.
        predicted: The column of predicted classes.
        labels: The classes, in the order wanted. A value that is not among them is an error.
        normalize: Add `share`: of the rows with that truth, with that prediction, or of all.
        by: Measure each group of these column(s) separately.
        weight: A column of weights; `count` is then their Float64 total. Weight 0 drops a row.
        nulls: Whether a null or NaN is an error, or drops its row.
        client: A `dask.distributed.Client`. Its workers each count a slice of a Parquet or IPC
            scan; a query with a filter or a join is counted by one of them.

    Examples:
        >>> frame = pl.DataFrame({"y": [0, 0, 1, 1, 1], "guess": [1, 0, 1, 1, 1]})
        >>> frame.eval.confusion("y", "guess").rows()
        [(0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 1, 3)]
    """
    inputs, kind = label_inputs(frame, truth, predicted, by, weight, nulls, client)
    arguments.choice("normalize", normalize, (None, *_AXES))
    classes = None if labels is None else _checked_labels(labels, kind)
    columns = {
        "truth": kind.dtype,
        "predicted": kind.dtype,
        "count": pl.Float64() if inputs.weighted else pl.Int64(),
        **({"share": pl.Float64()} if normalize else {}),
    }

    def compute() -> pl.DataFrame:
        return full_table(inputs, count_cells(inputs, kind, classes), normalize)

    return reduce(frame, "confusion", inputs.result_dtypes(columns), compute)


def _checked_labels(labels: Iterable[Any], kind: LabelType) -> pl.Series:
    is_list = isinstance(labels, Iterable) and not isinstance(labels, str | bytes)
    classes = kind.convert("labels", labels) if is_list else None
    if classes is None or classes.is_empty() or classes.is_duplicated().any():
        raise UsageError(
            f"`labels` must be a list of the classes, each once, but it is {labels!r}."
        )
    return classes


def full_table(inputs: Inputs, cells: Cells, normalize: str | None) -> pl.DataFrame:
    """Every cell of every group."""
    groups, size = cells.keys.height, len(cells.classes)
    if groups * size * size > MOST_CLASSES**2:
        raise EvalError(
            f"A full matrix of {size:,} classes for {plural(groups, 'group')} is past the limit of "
            f"{MOST_CLASSES:,} classes, or {MOST_CLASSES**2:,} cells. Use `per_class` or "
            "`classification`, which need no matrix. If these are scores, pass them as `score=`."
        )
    matrix = np.zeros((groups, size, size), cells.total.dtype)
    matrix[cells.group, cells.truth, cells.predicted] = cells.total
    every = np.arange(size, dtype=np.uint32)
    columns = [
        cells.classes.gather(np.tile(np.repeat(every, size), groups)).alias("truth"),
        cells.classes.gather(np.tile(every, groups * size)).alias("predicted"),
        pl.Series("count", matrix.ravel()),
    ]
    if normalize:
        shares = divide(matrix, matrix.sum(axis=_AXES[normalize], keepdims=True))
        columns.append(as_series("share", shares.ravel()))
    owners = np.repeat(np.arange(groups, dtype=np.uint32), size * size if inputs.by else 0)
    return inputs.table(cells.keys, owners, columns)


def matrix(result: AnyFrame, *, values: Literal["count", "share"] | None = None) -> pl.DataFrame:
    r"""Lay out a result of `confusion` with a row per truth and a column per prediction.

    Args:
        result: The table from `confusion`. A LazyFrame is collected. Groups follow one another.
        values: What the cells show; by default `share` if it is there, and otherwise `count`.

    Examples:
        >>> frame = pl.DataFrame({"y": ["cat", "dog", "dog"], "guess": ["cat", "cat", "dog"]})
        >>> square = pe.matrix(frame.eval.confusion("y", "guess"))
        >>> square.columns, square.rows()
        (['truth \\ predicted', 'cat', 'dog'], [('cat', 1, 0), ('dog', 1, 1)])
    """
    dtypes = arguments.dtypes_of(result, "result")
    arguments.choice("values", values, (None, "count", "share"))
    shown = values or ("share" if "share" in dtypes else "count")
    if missing := [name for name in ("truth", "predicted", shown) if name not in dtypes]:
        raise UsageError(
            f"`result` must be a table from `confusion`, but it has no {listing(missing)}. Call "
            "`.eval.confusion(truth, predicted)` first; `share` needs `normalize=`."
        )
    table = result.lazy().collect()
    by = [name for name in dtypes if name not in ("truth", "predicted", "count", "share")]
    keys = {f"key_{index}": name for index, name in enumerate([*by, "truth"])}
    classes = table["predicted"].unique(maintain_order=True)
    long = pl.DataFrame(
        [
            *(table[name].alias(key) for key, name in keys.items()),
            places(table["predicted"], classes).alias("place"),
            table[shown].alias("value"),
        ]
    )
    square = long.pivot("place", index=list(keys), values="value", maintain_order=True)
    names = dict.fromkeys([*by, "truth \\ predicted"])
    for label in classes.to_list():
        names[unused(str(label), names)] = None
    square = pick(square, [*keys, *map(str, range(len(classes)))])
    square.columns = list(names)
    return square
