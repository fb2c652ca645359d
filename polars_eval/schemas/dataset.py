"""The base class of dataset contracts."""

from __future__ import annotations

from typing import Any

import pandera.polars as pa
import polars as pl

from polars_eval.errors import UsageError
from polars_eval.schemas.roles import Roles, role_of, unique_sets
from polars_eval.wording import listing


class Dataset(pa.DataFrameModel):
    """A Pandera model whose columns have roles, and which enforces their structure.

    There is at least one feature. Sample ids are unique and not null. Labels are not null.
    Features are finite unless they say otherwise. With no label, the dataset is unsupervised.

    Examples:
        >>> class Churn(pe.Dataset):
        ...     id: int = pe.sample_id()
        ...     tenure: float = pe.feature(ge=0)
        ...     churned: bool = pe.label()
    """

    @classmethod
    def build_schema_(cls, **kwargs: Any) -> pa.DataFrameSchema:
        """Pandera's schema, with the structure added as ordinary Pandera constraints."""
        schema = super().build_schema_(**kwargs)
        if schema.columns:
            _enforce_roles(schema, cls.__name__)
        return schema


def is_finite(data: pa.PolarsData) -> pl.LazyFrame:
    """The check on float features and weights. NaN is left to `nullable`."""
    return data.lazyframe.select(pl.col(data.key).is_infinite().not_())


def _enforce_roles(schema: pa.DataFrameSchema, model: str) -> None:
    named = {
        role: [name for name, column in schema.columns.items() if role_of(column) == role]
        for role in Roles._fields
    }
    if not named["feature"]:
        raise UsageError(
            f"The dataset {model} has no feature, and needs at least one. Declare a column as in "
            "`age: float = pe.feature()`."
        )
    for role in ("timestamp", "weight"):
        if len(named[role]) > 1:
            raise UsageError(
                f"The dataset {model} can have one {role}, but has {listing(named[role])}. "
                "Make the others features."
            )
    for name in named["sample_id"] + named["label"]:
        if schema.columns[name].nullable:
            raise UsageError(
                f"{model}.{name} is nullable, but a sample id or label is never null. Remove "
                "`nullable=True`, and use `quarantine` to set such rows aside."
            )
    ids = named["sample_id"]
    if len(ids) == 1:
        schema.columns[ids[0]].unique = True
    elif ids:
        schema.unique = [*unique_sets(schema), ids]  # type: ignore[list-item]
    for name in named["feature"] + named["weight"] + named["label"]:
        column = schema.columns[name]
        is_float = column.dtype is not None and column.dtype.type.is_float()
        if is_float and not (column.metadata or {}).get("allow_inf"):
            column.checks = [*column.checks, pa.Check(is_finite, name="finite", error="finite")]
        if name in named["weight"]:
            column.checks = [*column.checks, pa.Check.ge(0)]
