"""The chart of class balance."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_eval.arguments import AnyFrame
from polars_eval.names import unused
from polars_eval.plot.common import (
    alt,
    as_text,
    chart,
    in_order,
    result_table,
)

_MOST_CLASSES = 19
_MOST_BARS = 30
_WIDTH = 460


def balance(result: AnyFrame) -> alt.Chart:
    """Each class's share of each part, from `summary`. Past 19 classes, the rarest are pooled."""
    table, _ = result_table(result, "summary", ["part", "rows", "share"], ["label"])
    table = table.with_columns(pl.col("part").fill_null("unassigned"))
    parts = in_order(table["part"])[:_MOST_BARS]
    table, title = table.filter(pl.col("part").is_in(parts)), "Class balance"
    axes: dict[str, Any] = {
        "y": alt.Y("part:N", sort=parts, title=None),
        "tooltip": ["part:N", "rows:Q"],
    }
    if "label" not in table.columns:
        bars: alt.Chart = chart(table, "Rows", _WIDTH, 26 * len(parts)).mark_bar()
        return bars.encode(x="rows:Q", **axes)
    label = pl.col("label")
    table = table.with_columns(
        as_text(label.struct.json_encode() if table["label"].dtype == pl.Struct else label)
    )
    totals = table.group_by("label", maintain_order=True).agg(pl.sum("rows"))
    common = totals.sort("rows", descending=True, maintain_order=True)["label"].head(_MOST_CLASSES)
    others = unused(f"{totals.height - len(common):,} others", common.to_list())
    table = table.with_columns(
        pl.when(label.is_in(common.implode())).then(label).otherwise(pl.lit(others)).alias("label")
    )
    table = table.group_by("part", "label", maintain_order=True).agg(pl.sum("rows", "share"))
    labels = sorted(in_order(table["label"]), key=lambda name: name == others)
    table = table.with_columns(place=label.replace_strict(labels, range(len(labels))))
    scheme: Any = "tableau10" if len(labels) <= 10 else "tableau20"
    bars = chart(table, title, _WIDTH, 26 * len(parts)).mark_bar()
    stacked: alt.Chart = bars.encode(
        x=alt.X("share:Q", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(nice=False)),
        color=alt.Color("label:N", scale=alt.Scale(domain=labels, scheme=scheme)),
        order="place:Q",
        **axes | {"tooltip": ["part:N", "label:N", "rows:Q"]},
    )
    return stacked
