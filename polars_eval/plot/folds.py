"""The diagram of folds and time windows."""

from __future__ import annotations

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.assignments import is_split_dtype
from polars_eval.errors import EvalError
from polars_eval.names import col, cols, unused
from polars_eval.plot.common import (
    MOST_ROWS,
    alt,
    chart,
    layers,
    part_colours,
)
from polars_eval.splitting.parts import Resamples, Selection

_MOST_RESAMPLES = 30
_MOST_STRIPES = 230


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
    dtypes = arguments.dtypes_of(frame)
    assigned = [column.name for column in Resamples(frame.lazy(), assignment).columns]
    split = ["split"] if is_split_dtype(dtypes.get("split", pl.Null())) else []
    at = unused("at", assigned)
    place, temporal = pl.int_range(pl.len()), False
    if time is not None:
        temporal = isinstance(dtypes[arguments.time(time, dtypes)], pl.Date | pl.Datetime)
        place = col(time).dt.epoch("ms") if temporal else col(time)
    placed = frame.lazy().select(
        *cols(dict.fromkeys(assigned + split)), place.cast(pl.Float64).alias(at)
    )
    data = placed.drop_nulls(at).collect()
    if data.is_empty():
        raise EvalError("The frame is empty, so there is nothing to draw. Check its filters.")
    resamples = Resamples(data, assigned)
    chosen = [resamples.selection(index) for index in range(min(len(resamples), _MOST_RESAMPLES))]
    table = _rectangles(data, at, chosen)
    along = alt.Scale(nice=False, zero=False, type="utc" if temporal else "linear")
    down = alt.Y("top:Q", scale=alt.Scale(domain=[len(chosen), 0], nice=False), axis=None)
    bars = chart(table, "Resamples", 460, 26 * len(chosen)).mark_rect(strokeWidth=0.4, aria=False)
    bars = bars.encode(
        x=alt.X("start:T" if temporal else "start:Q", title=time or "row", scale=along).axis(
            grid=False
        ),
        x2="end",
        y=down,
        y2="bottom",
        fill=alt.Fill("part:N", scale=part_colours(table)),
        stroke=alt.Stroke("part:N", scale=part_colours(table)),
    )
    names = pl.DataFrame({"name": [each.name for each in chosen]})
    labels = chart(names.with_columns(top=pl.int_range(pl.len()) + 0.5)).mark_text(
        align="right", dx=-6
    )
    return layers(bars, labels.encode(x=alt.value(0), y=down, text="name:N"))


def _rectangles(data: pl.DataFrame, at: str, chosen: list[Selection]) -> pl.DataFrame:
    """For each resample and stripe, one for each kind of row, stacked."""
    distinct = data[at].n_unique()
    stripes = min(distinct, _MOST_STRIPES, MOST_ROWS // (3 * len(chosen)))
    low, high = data.select(low=col(at).min(), high=col(at).max()).row(0)
    width = (high - low) * distinct / max(distinct - 1, 1) / stripes or 1
    stripe = ((col(at) - low) / width + 1e-9).floor()
    start = low + pl.col("stripe") * width
    pieces = []
    for index, each in enumerate(chosen):
        train, test = (side.cast(pl.Boolean).fill_null(False) for side in (each.train, each.test))
        tested = pl.col("split").eq_missing("test") if "split" in data.columns else pl.lit(False)
        reserved = tested & ~train & ~test
        # Beside a test part that is kept for the end, what a fold holds out is for validation.
        held_out = "validation" if data.select(reserved.any()).item() else each.held_out
        kinds = [(held_out, test), ("test", reserved), ("train", train)]
        shares = data.group_by(stripe=stripe).agg(
            rows.mean().alias(str(place)) for place, (_, rows) in enumerate(kinds)
        )
        top = pl.lit(index + 0.1)
        for place, (part, _) in enumerate(kinds):
            share = pl.col(str(place))
            edges = {"start": start, "end": start + width, "top": top, "bottom": top + 0.8 * share}
            pieces.append(shares.filter(share > 0).select(**edges, part=pl.lit(part)))
            top = edges["bottom"]
    return pl.concat(pieces).sort("start", maintain_order=True)
