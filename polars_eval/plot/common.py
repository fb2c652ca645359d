"""What the charts share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from polars_eval import arguments, extras
from polars_eval.arguments import AnyFrame
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import cols
from polars_eval.wording import listing

if TYPE_CHECKING:
    import altair

    alt = altair
else:
    alt = extras.OnFirstUse("altair", "plot", "Plotting")

SIDE = 280
_ALTAIR_ROWS = 5_000
MOST_ROWS = 4_500
MOST_SERIES = 200
BLUE, ORANGE, RED, GREY = "#4c78a8", "#f58518", "#e45756", "#999999"
_PART_COLOURS = {"train": BLUE, "validation": ORANGE, "test": RED}


def result_table(
    result: AnyFrame, maker: str, needed: Sequence[str], optional: Collection[str] = ()
) -> tuple[pl.DataFrame, str | None]:
    """A result with its `by` columns made into one text column `series`, and that column's title.

    Charts refer only to our own column names, as Vega-Lite gives `.` and `[` a meaning.
    """
    dtypes = arguments.dtypes_of(result, "result")
    if missing := [name for name in needed if name not in dtypes]:
        raise UsageError(
            f"`result` must be a table from `{maker}`, but it has no {listing(missing)}. "
            f"Call `.eval.{maker}(...)` first."
        )
    own = [name for name in dtypes if name in needed or name in optional]
    first = list(dtypes).index(own[0])  # Floats after it were worked out from the result.
    by = [
        n
        for at, n in enumerate(dtypes)
        if n not in own and (at < first or not dtypes[n].is_float())
    ]
    series = pl.concat_str(list(map(as_text, cols(by))), separator=", ") if by else pl.lit("")
    table = result.lazy().select(*cols(own), series=series.cast(pl.Categorical)).collect()
    if table.is_empty() or table["series"].n_unique() > MOST_SERIES:
        raise EvalError(
            f"A chart can show 1 to {MOST_SERIES} groups, but the table has "
            f"{table['series'].n_unique():,}. Filter it first."
        )
    return table, ", ".join(by) or None


def as_text(value: pl.Expr) -> pl.Expr:
    """Labels as they are shown."""
    return value.cast(pl.String).fill_null("null")


def in_order(column: pl.Series) -> list[Any]:
    """The distinct values, in the order in which they first come."""
    return column.unique(maintain_order=True).to_list()


def colour(table: pl.DataFrame, title: str | None) -> Any:
    """One colour per series."""
    if title is None:
        return alt.value(BLUE)
    return alt.Color("series:N", title=title, scale=alt.Scale(domain=in_order(table["series"])))


def chart(table: pl.DataFrame, title: str = "", width: int = SIDE, height: int = SIDE) -> alt.Chart:
    """An empty chart of a table. One with no title is a layer of another."""
    frame: dict[str, Any] = {"title": title, "width": width, "height": height} if title else {}
    if table.height > _ALTAIR_ROWS:
        raise EvalError(
            f"A chart can show {_ALTAIR_ROWS:,} points, but the table has {table.height:,}. "
            "Filter it, or use fewer bins."
        )
    return alt.Chart(table, **frame)


def layers(*charts: alt.Chart) -> alt.LayerChart:
    """The charts, one above another."""
    return cast("alt.LayerChart", alt.layer(*charts))


def part_colours(table: pl.DataFrame) -> Any:
    """A scale that gives each part the same colour in every chart."""
    present = in_order(table["part"])
    parts = [part for part in dict.fromkeys([*_PART_COLOURS, *present]) if part in present]
    return alt.Scale(domain=parts, range=[_PART_COLOURS.get(part, GREY) for part in parts])
