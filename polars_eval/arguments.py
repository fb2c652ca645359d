"""Checks of the arguments that many functions take."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import polars as pl

from polars_eval.errors import UsageError
from polars_eval.wording import dtype_name, listing, suggestion

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
AnyFrame: TypeAlias = pl.DataFrame | pl.LazyFrame
Columns: TypeAlias = str | Sequence[str]
Dtypes: TypeAlias = Mapping[str, pl.DataType]


def dtypes_of(frame: object, argument: str = "frame") -> dict[str, pl.DataType]:
    """The columns of a frame, without reading a row."""
    if isinstance(frame, pl.DataFrame):
        return dict(zip(frame.columns, frame.dtypes, strict=True))
    if isinstance(frame, pl.LazyFrame):
        return dict(frame.collect_schema())
    kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
    raise UsageError(
        f"`{argument}` must be a Polars DataFrame or LazyFrame, but it is a "
        f"{kind.removeprefix('builtins.')}. Convert it, for example with `pl.DataFrame(...)`."
    )


def columns(argument: str, value: Columns | None, dtypes: Dtypes) -> tuple[str, ...]:
    """One name or several, each of which is a column."""
    if value is None:
        return ()
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    for name in names:
        if not isinstance(name, str):
            raise UsageError(
                f"`{argument}` takes column names, but got a value of type {type(name).__name__}. "
                "Put the values in the frame with `with_columns`, and pass the column's name."
            )
        if name not in dtypes:
            raise UsageError(
                f"`{argument}` names the column {name!r}, which the frame does not have. "
                + suggestion(name, dtypes, "columns")
            )
        if dtypes[name] == pl.Object:
            raise UsageError(
                f"`{argument}` names {name!r}, which holds Python objects. Convert it to numbers, "
                "text, dates or bytes."
            )
    return tuple(dict.fromkeys(names))


def column(argument: str, value: Columns | None, dtypes: Dtypes) -> str:
    """Exactly one column."""
    names = columns(argument, value, dtypes)
    if len(names) != 1:
        raise UsageError(f"`{argument}` must name one column, but got {listing(names) or 'none'}.")
    return names[0]


def time(value: Columns, dtypes: Dtypes) -> str:
    """One column whose values are in the order of time."""
    name = column("time", value, dtypes)
    dtype = dtypes[name]
    plain_number = dtype.is_numeric() and not isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128)
    if not (plain_number or isinstance(dtype, pl.Date | pl.Datetime | pl.Duration)):
        raise UsageError(
            f"`time` names {name!r}, of dtype {dtype_name(dtype)}, but it must hold dates, "
            "datetimes, durations or numbers. Parse it first, or give it its dtype in the schema "
            "that it is scanned with."
        )
    return name


def integer(argument: str, value: object, low: int, high: int) -> int:
    """A whole number within bounds."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not low <= int(value) <= high
    ):
        raise UsageError(
            f"`{argument}` must be a whole number from {low:,} to {high:,}, but it is {value!r}."
        )
    return int(value)


def seed(value: object) -> int:
    """A seed of up to 64 bits."""
    return integer("seed", value, 0, 2**64 - 1)


def choice(argument: str, value: object, allowed: Collection[str | None]) -> None:
    """One of a few fixed words."""
    if not isinstance(value, str | None) or value not in allowed:
        options = ", ".join(map(repr, allowed))
        raise UsageError(f"`{argument}` must be one of {options}, but it is {value!r}.")
