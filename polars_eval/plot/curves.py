"""Charts of P-R, ROC and calibration curves."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_eval.arguments import AnyFrame
from polars_eval.plot.common import GREY, MOST_ROWS, alt, chart, colour, layers, result_table

_CELLS = 500


def _thinned(table: pl.DataFrame, x: str, y: str) -> pl.DataFrame:
    """Of the points in each narrow band of x: the first, the last, the highest and the lowest."""
    table = table.drop_nulls([x, y]).with_row_index("step")
    bands = min(_CELLS, MOST_ROWS // (4 * max(table["series"].n_unique(), 1)) - 2)
    step = pl.col("step")
    picks = [pick(by) for by in ("threshold", y) for pick in (step.min_by, step.max_by)]
    kept = (
        table.lazy()
        .group_by("series", (pl.col(x) * bands).cast(pl.Int32))
        .agg(pick.alias(str(index)) for index, pick in enumerate(picks))
    )
    rows = pl.concat(kept.drop("series", x).collect().get_columns()).unique().sort()
    finite = pl.when(pl.col("threshold").is_finite()).then("threshold")
    thinned = table[rows].drop("step").sort("threshold", descending=True, maintain_order=True)
    starts = thinned.unique("series", keep="first", maintain_order=True).with_columns(**{x: 0.0})
    return pl.concat([starts, thinned]).with_row_index("step").with_columns(finite)


def _square(
    table: pl.DataFrame, title: str, by: str | None, x: tuple[str, str], y: tuple[str, str]
) -> Any:
    unit = alt.Scale(domain=[0, 1])
    return chart(table, title).encode(
        x=alt.X(f"{x[0]}:Q", title=x[1], scale=unit, axis=alt.Axis(tickCount=5)),
        y=alt.Y(f"{y[0]}:Q", title=y[1], scale=unit, axis=alt.Axis(tickCount=5)),
        color=colour(table, by),
        tooltip=[
            alt.Tooltip(f"{n}:Q", format=".4~g")
            for n in table.columns
            if n not in ("series", "step")
        ],
    )


def _diagonal() -> Any:
    line = chart(pl.DataFrame({"at": [0, 1]})).mark_line(
        color=GREY, strokeDash=[4, 4], strokeWidth=1
    )
    return line.encode(x="at:Q", y="at:Q")


def pr_curve(result: AnyFrame) -> alt.LayerChart:
    """Precision against recall, from `pr_curve`, with a dot at each curve's break-even point."""
    table, by = result_table(result, "pr_curve", ["threshold", "precision", "recall"])
    axes = by, ("recall", "recall"), ("precision", "precision")
    title = "Precision and recall"
    curves = (
        _square(_thinned(table, "recall", "precision"), title, *axes)
        .mark_line()
        .encode(order="step:Q")
    )
    dots = _square(_break_even(table), title, *axes).mark_point(filled=True, size=70, opacity=1)
    return layers(curves, _diagonal(), dots)


def _break_even(table: pl.DataFrame) -> pl.DataFrame:
    """Recall over precision is the rows taken over the positives; break-even is where it is 1."""
    precision, recall = pl.col("precision"), pl.col("recall")
    taken = recall / precision
    short, enough = (precision > 0) & (taken < 1 - 1e-12), (precision > 0) & (taken >= 1 - 1e-12)
    ends = (
        table.lazy()
        .group_by("series", maintain_order=True)
        .agg(
            low=recall.filter(short).max().fill_null(0),
            start=taken.filter(short).max().fill_null(0),
            high=recall.filter(enough).min(),
            end=taken.filter(enough).min(),
            starts_wrong=precision.max_by("threshold") == 0,
        )
    )
    low, start = pl.col("low"), pl.col("start")
    even = low + (pl.col("high") - low) * (1 - start) / (pl.col("end") - start)
    # Where no positive is among the first rows, the table does not say how many those are.
    even = (
        pl.when(start == 0, "starts_wrong", pl.col("end") > 1 + 1e-12)
        .then(pl.col("high") * 0)
        .otherwise(even)
    )
    return ends.select("series", recall=even, precision=even).drop_nulls().collect()


def roc_curve(result: AnyFrame) -> alt.LayerChart:
    """The true against the false positive rate, from `roc_curve`."""
    table, by = result_table(result, "roc_curve", ["threshold", "fpr", "tpr"])
    axes = ("fpr", "false positive rate"), ("tpr", "true positive rate")
    curves = (
        _square(_thinned(table, "fpr", "tpr"), "ROC", by, *axes).mark_line().encode(order="step:Q")
    )
    return layers(curves, _diagonal())


def calibration(result: AnyFrame) -> alt.LayerChart:
    """The observed share of positives against the mean score, from `calibration_curve`."""
    table, by = result_table(
        result, "calibration_curve", ["mean_score", "observed", "count"], ["bin", "low", "high"]
    )
    axes = ("mean_score", "mean score"), ("observed", "share of positives")
    curves = _square(table.drop("bin", strict=False), "Calibration", by, *axes).mark_line(
        point=True
    )
    return layers(curves, _diagonal())
