"""Using column names literally. To `pl.col`, the names `*` and `^...$` are patterns."""

from __future__ import annotations

from collections.abc import Container, Iterable

import polars as pl


def pattern(name: str) -> str:
    """What to give `pl.col` so that it selects the column `name` and no other."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return f"^{pl.escape_regex(name)}$"
    return name


def col(name: str) -> pl.Expr:
    """The column with exactly this name."""
    return pl.col(pattern(name))


def cols(names: Iterable[str]) -> list[pl.Expr]:
    """The columns with exactly these names."""
    return [col(name) for name in names]


def pick(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Some columns of a DataFrame, without the cost of starting a query."""
    return frame[list(names)]


def series(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column under a harmless name. Many Series methods select themselves with `pl.col`."""
    return frame.get_column(name).alias("values")


def unused(name: str, taken: Container[str]) -> str:
    """A name for a temporary column that no column of the user's has."""
    while name in taken:
        name += "_"
    return name
