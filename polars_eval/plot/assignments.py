"""Charts of how rows are shared out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.errors import UsageError
from polars_eval.names import col, cols, unused
from polars_eval.plot.common import (
    MOST_ROWS,
    PART_COLOURS,
    altair,
    as_text,
    chart,
    in_order,
    result_table,
)
from polars_eval.splitting.parts import Resamples

if TYPE_CHECKING:
    import altair as alt

_MOST_CLASSES = 19
_MOST_BARS = 30
_WIDTH = 460


def balance(result: AnyFrame) -> alt.Chart:
    """Each class's share of each part, from `summary`. Past 19 classes, the rarest are pooled."""
    alt = altair()
    table, _ = result_table(result, "summary", ["part", "rows", "share"], ["label"])
    table = table.with_columns(pl.col("part").fill_null("unassigned"))
    parts = in_order(table["part"])[:_MOST_BARS]
    table, title = table.filter(pl.col("part").is_in(parts)), "Class balance"
    axes = {"y": alt.Y("part:N", sort=parts, title=None), "tooltip": ["part:N", "rows:Q"]}
    if "label" not in table.columns:
        return chart(table, "Rows", _WIDTH, 26 * len(parts)).mark_bar().encode(x="rows:Q", **axes)  # type: ignore[no-any-return]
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
    scheme = "tableau10" if len(labels) <= 10 else "tableau20"
    return (  # type: ignore[no-any-return]
        chart(table, title, _WIDTH, 26 * len(parts))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(nice=False)),
            color=alt.Color("label:N", scale=alt.Scale(domain=labels, scheme=scheme)),
            order="place:Q",
            **axes | {"tooltip": ["part:N", "label:N", "rows:Q"]},
        )
    )


def folds(
    frame: AnyFrame, *, time: str | None = None, assignment: Columns | None = None
) -> alt.LayerChart:
    """Which rows each resample trains on and holds out, along the rows or along time.

    Where rows are too many to draw, a stripe shows the shares of the rows in it. The first 30
    resamples are shown.

    Args:
        frame: A frame with assignment columns.
        time: A column of times or numbers to put on the x axis, in place of the row's position.
        assignment: The assignment column(s), if they have other names or you want only some.
    """
    alt = altair()
    dtypes = arguments.dtypes_of(frame)
    assigned = [column.name for column in Resamples(frame.lazy(), assignment).columns]
    at = unused("at", assigned)
    place, temporal = pl.int_range(pl.len()), False
    if time is not None:
        dtype = dtypes[arguments.column("time", time, dtypes)]
        temporal = isinstance(dtype, pl.Date | pl.Datetime)
        if not (temporal or dtype.is_numeric()):
            raise UsageError(f"`time` must hold dates or numbers, but {time!r} has dtype {dtype}.")
        place = col(time).dt.epoch("ms") if temporal else col(time)
    data = (
        frame.lazy()
        .select(*cols(assigned), place.cast(pl.Float64).alias(at))
        .drop_nulls(at)
        .collect()
    )
    resamples = Resamples(data, assigned)
    chosen = [resamples.selection(index) for index in range(min(len(resamples), _MOST_BARS))]
    distinct = data[at].n_unique()
    stripes = min(distinct, 230, MOST_ROWS // (2 * len(chosen)))
    low, high = data.select(low=col(at).min(), high=col(at).max()).row(0)
    width = (high - low) * distinct / max(distinct - 1, 1) / stripes or 1
    shares = data.group_by(stripe=((col(at) - low) / width + 1e-9).floor()).agg(
        side.cast(pl.Boolean).fill_null(False).mean().alias(f"{index} {name}")
        for index, each in enumerate(chosen)
        for name, side in (("train", each.train), ("test", each.test))
    )
    cells = [
        {
            "resample": each.name,
            "part": part,
            "start": low + row["stripe"] * width,
            "end": low + (row["stripe"] + 1) * width,
            "top": index + 0.1 + 0.8 * top,
            "bottom": index + 0.1 + 0.8 * (top + share),
        }
        for row in shares.sort("stripe").iter_rows(named=True)
        for index, each in enumerate(chosen)
        for part, top, share in (
            (each.held_out, 0, row[f"{index} test"]),
            ("train", row[f"{index} test"], row[f"{index} train"]),
        )
        if share
    ]
    table = pl.DataFrame(cells)
    parts = [part for part in PART_COLOURS if part in table["part"]]
    scale = alt.Scale(nice=False, zero=False, **({"type": "utc"} if temporal else {}))
    rows = alt.Scale(domain=[len(chosen), 0], nice=False)
    size = _WIDTH, 26 * len(chosen)
    bars = (
        chart(table, "Resamples", *size)
        .mark_rect(strokeWidth=0.4)
        .encode(
            x=alt.X(
                f"start:{'T' if temporal else 'Q'}",
                title=time or "row",
                scale=scale,
                axis=alt.Axis(grid=False),
            ),
            x2="end",
            y=alt.Y("top:Q", scale=rows, axis=None),
            y2="bottom",
            fill=alt.Fill(
                "part:N", scale=alt.Scale(domain=parts, range=[PART_COLOURS[p] for p in parts])
            ),
            stroke=alt.Stroke(
                "part:N",
                legend=None,
                scale=alt.Scale(domain=parts, range=[PART_COLOURS[p] for p in parts]),
            ),
        )
    )
    names = pl.DataFrame({"resample": [each.name for each in chosen]}).with_columns(
        top=pl.int_range(pl.len()) + 0.5
    )
    labels = (
        chart(names, "Resamples", *size)
        .mark_text(align="right", dx=-6)
        .encode(x=alt.value(0), y=alt.Y("top:Q", scale=rows, axis=None), text="resample:N")
    )
    return alt.layer(bars, labels)  # type: ignore[no-any-return]
