"""Changing a column's dtype without changing its values."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_eval.names import col


class Coercion(NamedTuple):
    """A column's new values, and the rows in which the old value is lost."""

    value: pl.Expr
    failed: pl.Expr


def coercion(name: str, source: pl.DataType, target: Any) -> Coercion:
    """Pandera's cast, except that a value which does not survive it is a failure."""
    raw = col(name)
    value = raw.cast(target, strict=False)
    failed = raw.is_not_null() & value.is_null()
    if source.is_float() and target.is_float():
        failed |= raw.is_finite() & value.is_infinite()
    elif all(map(_converts_back, (source, target))):
        failed |= value.cast(source, strict=False).ne_missing(raw)
    return Coercion(value, failed.fill_null(False))


def _converts_back(dtype: Any) -> bool:
    """Whether a value that is lost shows when it is cast back. Text has many spellings."""
    if isinstance(dtype, pl.List | pl.Array):
        return dtype.inner != pl.Float32 and _converts_back(dtype.inner)
    return bool(dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean)


def can_coerce(source: pl.DataType, target: Any) -> bool:
    """Whether Polars has such a cast at all."""
    try:
        pl.DataFrame(schema={"value": source}).select(coercion("value", source, target).failed)
    except (pl.exceptions.PolarsError, TypeError):
        return False
    return True
