"""Charts of where and how much a model errs."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.inputs import held_out, numeric
from polars_eval.names import col
from polars_eval.plot.common import (
    BLUE,
    GREY,
    MOST_ROWS,
    SIDE,
    alt,
    as_text,
    chart,
    in_order,
    layers,
    part_colours,
    result_table,
)
from polars_eval.wording import listing

_NUMBERED_CLASSES = 12
_MOST_CELLS = 40_000
_GRID = 60


def confusion(result: AnyFrame) -> alt.LayerChart | alt.FacetChart:
    """A heat map from `confusion`, one per group. Among many classes, cells of 0 are blank."""
    table, by = result_table(result, "confusion", ["truth", "predicted", "count"], ["share"])
    value = "share" if "share" in table.columns else "count"
    classes = in_order(
        table.select(as_text(pl.col("truth").unique(maintain_order=True))).to_series()
    )
    groups, top = in_order(table["series"]), table.select(pl.max(value)).item() or 1
    numbered = len(classes) <= _NUMBERED_CLASSES
    table = table if numbered else table.filter(pl.col(value) > 0)
    # A row of the chart's data is a whole row of the matrix, so 100 classes make 100 rows.
    packed = table.group_by("series", as_text(pl.col("truth")), maintain_order=True).agg(
        as_text(pl.col("predicted")), value
    )
    if table.height > _MOST_CELLS or packed.height > MOST_ROWS:
        raise EvalError(
            f"A heat map can show {_MOST_CELLS:,} cells in {MOST_ROWS:,} rows, but the table has "
            f"{table.height:,} in {packed.height:,}. Filter it, or merge the rare classes."
        )
    side = min(max(SIDE if by is None else 180, 9 * len(classes)), 900)
    scale = alt.Scale(domain=classes)
    font = min(11, max(side // len(classes) - 1, 6))
    axis: dict[str, Any] = {
        "labelFontSize": font,
        "labelOverlap": len(classes) > 100,
        "labelLimit": 140,
    }
    base = (
        chart(packed, "Confusion", side, side)
        .transform_flatten(["predicted", value])
        .encode(
            x=alt.X("predicted:N", scale=scale, axis=alt.Axis(labelAngle=-45, **axis)),
            y=alt.Y("truth:N", scale=scale, axis=alt.Axis(**axis)),
            tooltip=["truth:N", "predicted:N", f"{value}:Q"],
        )
    )
    shade = alt.Color(f"{value}:Q", scale=alt.Scale(scheme="blues", domain=[0, top]))
    marks = [base.mark_rect(aria=numbered).encode(color=shade)]
    if numbered:
        ink = alt.condition(alt.datum[value] > 0.55 * top, alt.value("white"), alt.value("black"))
        form = ".2f" if value == "share" else "," if table[value].dtype.is_integer() else ",.4~r"
        marks.append(base.mark_text().encode(text=alt.Text(f"{value}:Q", format=form), color=ink))
    heat = layers(*marks)
    return (
        heat if by is None else heat.facet(alt.Facet("series:N", title=by, sort=groups), columns=3)
    )


def residuals(
    frame: AnyFrame, truth: str = "truth", predicted: str = "predicted"
) -> alt.LayerChart:
    """Truth minus prediction, against the prediction, on held-out rows; if many, their density."""
    dtypes = arguments.dtypes_of(frame)
    actual, guess = (
        col(numeric(*pair, dtypes)).cast(pl.Float64)
        for pair in (("truth", truth), ("predicted", predicted))
    )
    table = (
        held_out(frame.lazy())
        .select(predicted=guess, residual=actual - guess)
        .filter(pl.col("residual").is_finite())
        .collect()
    )
    axes: dict[str, Any] = {
        "x": alt.X("predicted:Q", title="predicted", scale=alt.Scale(zero=False)),
        "y": alt.Y("residual:Q", title="truth - predicted"),
    }
    if table.height <= MOST_ROWS:
        marks = chart(table, "Residuals", 360).mark_circle(color=BLUE, opacity=0.5).encode(**axes)
    else:
        rows, xs, ys = np.histogram2d(
            table["predicted"].to_numpy(), table["residual"].to_numpy(), _GRID
        )
        x, y = np.nonzero(rows)
        cells = pl.DataFrame(
            {
                "predicted": xs[x],
                "x2": xs[x + 1],
                "residual": ys[y],
                "y2": ys[y + 1],
                "rows": rows[x, y],
            }
        )
        density = alt.Color("rows:Q", scale=alt.Scale(type="log", scheme="blues"))
        marks = (
            chart(cells, "Residuals", 360)
            .mark_rect()
            .encode(x2="x2:Q", y2="y2:Q", color=density, **axes)
        )
    zero = chart(pl.DataFrame({"residual": [0]})).mark_rule(color=GREY).encode(y="residual:Q")
    return layers(marks, zero)


def train_validation(
    result: AnyFrame, x: str = "resample", *, metric: str | None = None
) -> alt.LayerChart:
    """A metric on training rows and on held-out ones, to show over- and underfitting.

    Args:
        result: A table from `classification` or `regression`, with `part` among its `by` columns.
        x: The column to go along the x axis, such as a parameter of the model. Where several rows
            share it, the line is their mean and the bar their range.
        metric: The metric, if the table has several.
    """
    dtypes = arguments.dtypes_of(result, "result")
    arguments.columns("result", ["part", "metric", "value"], dtypes)
    x = arguments.column("x", x, dtypes)
    table = (
        result.lazy().select("metric", "value", part=as_text(pl.col("part")), x=col(x)).collect()
    )
    names = in_order(table["metric"])
    if metric not in names and not (metric is None and len(names) == 1):
        raise UsageError(
            f"`metric` must be one of the table's: {listing(names)}. It is {metric!r}."
        )
    value = pl.col("value")
    table = (
        table.filter(metric=metric or names[0])
        .group_by("part", "x", maintain_order=True)
        .agg(value.mean(), low=value.min(), high=value.max())
    )
    if dtypes[x].is_numeric() and not table["x"].null_count():
        spans_decades = table["x"].min() > 0 and table["x"].max() >= 1000 * table["x"].min()  # type: ignore[operator]
        along = alt.X(
            "x:Q", title=x, scale=alt.Scale(type="log" if spans_decades else "linear", zero=False)
        )
    else:
        table = table.with_columns(as_text(pl.col("x")))
        along = alt.X("x:N", title=x, sort=in_order(table["x"]))
    base = chart(table, "Training and held-out rows", 360).encode(
        x=along,
        color=alt.Color("part:N", scale=part_colours(table), legend=alt.Legend(symbolOpacity=1)),
    )
    height: dict[str, Any] = {"title": metric or names[0], "scale": alt.Scale(zero=False)}
    ranges = base.mark_rule(opacity=0.35, strokeWidth=3).encode(
        y=alt.Y("low:Q", **height), y2="high:Q"
    )
    return layers(ranges, base.mark_line(point=True).encode(y=alt.Y("value:Q", **height)))
