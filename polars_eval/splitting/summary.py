"""The size and class balance of each part or fold."""

from __future__ import annotations

import polars as pl

from polars_eval import arguments, assignments
from polars_eval.arguments import Columns, Frame
from polars_eval.assignments import Assignment, count_parts
from polars_eval.engine.rows import reduce


def summary(
    frame: Frame, label: Columns | None = None, *, assignment: Columns | None = None
) -> Frame:
    """Count the rows of each part or fold: `part`, `label`, `rows` and `share`.

    `part` is `train`, `validation` or `test` for the `split` column, and `fold=0`, `split_1=test`
    and so on for others; null counts rows that a split left out. With a label, `share` is its share
    of the part's rows, and every label is listed in every part. Without one, there is no `label`
    column and `share` is the part's share of all assigned rows.

    Args:
        frame: A frame with assignment columns.
        label: The column(s) to count by. Several make a struct; a List counts each of its labels.
        assignment: The assignment column(s), if they have other names or you want only some.

    Examples:
        >>> pl.DataFrame({"x": range(10)}).eval.split().eval.summary().rows()
        [('train', 8, 0.8), ('test', 2, 0.2)]
    """
    dtypes = arguments.dtypes_of(frame)
    found = assignments.require(dtypes, assignment)
    labels = arguments.columns("label", label, dtypes)
    result: dict[str, pl.DataType] = {"part": pl.String()}
    if labels:
        dtype = dtypes[labels[0]] if len(labels) == 1 else pl.Struct({n: dtypes[n] for n in labels})
        result["label"] = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[assignment]
    result |= {"rows": pl.Int64(), "share": pl.Float64()}
    alone = sum(column.kind == "split" for column in found) == 1

    def compute() -> pl.DataFrame:
        tables = zip(count_parts(frame.lazy(), found, labels), found, strict=True)
        return pl.concat(_summarise(table, column, alone=alone) for table, column in tables)

    return reduce(frame, "summary", result, compute)


def _summarise(table: pl.DataFrame, column: Assignment, *, alone: bool) -> pl.DataFrame:
    if column.kind != "split":
        table = table.drop_nulls("part")
    labels = ["label"] if "label" in table.columns else []
    prefix = "" if alone and column.kind == "split" else f"{column.name}="
    return table.select(
        (prefix + pl.col("part").cast(pl.String)).alias("part"),
        *labels,
        "rows",
        share=pl.col("rows") / (pl.col("total") if labels else pl.sum("total")),
    )
