"""What a schema wants each column of a file to become."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from polars_eval.assignments import is_text
from polars_eval.schemas.roles import matching

if TYPE_CHECKING:
    import pandera.polars as pa


class Target(NamedTuple):
    """A dtype and, for text with a fixed set of values, those values."""

    dtype: pl.DataType
    classes: tuple[str, ...] | None = None


TEXT = Target(pl.String())


def target_of(schema: pa.DataFrameSchema, column: pa.Column) -> Target | None:
    """None where the schema does not say."""
    wanted = schema.dtype or column.dtype
    if wanted is None:
        return None
    dtype = wanted.type if isinstance(wanted.type, pl.DataType) else wanted.type()
    if isinstance(dtype, pl.Enum):
        return Target(dtype, tuple(dtype.categories))
    allowed = [c.statistics["allowed_values"] for c in column.checks if c.name == "isin"]
    return Target(dtype, tuple(map(str, allowed[0])) if allowed and is_text(dtype) else None)


def targets_of(schema: pa.DataFrameSchema, names: Iterable[str]) -> dict[str, Target]:
    """The targets of those columns that the schema gives a dtype."""
    return {
        name: target
        for _, column, governed in matching(schema, names)
        if (target := target_of(schema, column)) is not None
        for name in governed
    }
