"""Phrases that error messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

import polars as pl

_LONGEST_VALUE = 60


def plural(count: int, noun: str, many: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def shown(value: object) -> str:
    """A value as the user would type it, shortened if it is long."""
    if isinstance(value, tuple):
        return shown(value[0]) if len(value) == 1 else f"({', '.join(map(shown, value))})"
    if value is None:
        return "null"
    text = repr(value) if isinstance(value, str | bytes) else str(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def listing(values: Sequence[object], *, most: int = 8, total: int | None = None) -> str:
    """The first few values, and how many more there are."""
    more = (len(values) if total is None else total) - min(most, len(values))
    return ", ".join(map(shown, values[:most])) + (f" and {more:,} more" if more > 0 else "")


def suggestion(wrong: str, known: Iterable[str], noun: str) -> str:
    """A sentence with the names nearest to a wrong one, or else with those that exist."""
    names = list(known)
    folded = {name.strip().casefold(): name for name in names}
    near = difflib.get_close_matches(wrong.strip().casefold(), folded)
    if near:
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    return f"The {noun} are: {listing(names, most=20) or 'none'}."


def dtype_name(dtype: pl.DataType) -> str:
    """A dtype in few characters: an Enum of 1,000 classes is just `Enum`."""
    text = str(dtype)
    return text if len(text) <= _LONGEST_VALUE else dtype.base_type().__name__
