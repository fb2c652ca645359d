"""The role of each column in a dataset, declared on a Pandera field and read back from a schema."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from polars_eval.errors import UsageError

if TYPE_CHECKING:
    import pandera.polars as pa

    Schema: TypeAlias = type[pa.DataFrameModel] | pa.DataFrameSchema


class Roles(NamedTuple):
    """The columns that have each role."""

    sample_id: tuple[str, ...] = ()
    feature: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    timestamp: tuple[str, ...] = ()
    weight: tuple[str, ...] = ()


def sample_id(**field: Any) -> Any:
    """A column that identifies a sample: unique and never null. Several are unique together.

    This and the other roles take the arguments of Pandera's `Field`.
    """
    return _field("sample_id", field)


def feature(*, allow_inf: bool = False, **field: Any) -> Any:
    """An input of the model. Null and NaN need `nullable=True`; infinities, `allow_inf=True`."""
    return _field("feature", field, **({"allow_inf": True} if allow_inf else {}))


def label(**field: Any) -> Any:
    """What the model predicts: never null. It is the default for `stratify`."""
    return _field("label", field)


def group(**field: Any) -> Any:
    """Rows that share this column, such as one patient's, stay on one side of a split."""
    return _field("group", field)


def timestamp(**field: Any) -> Any:
    """When the sample arose. Splits then train on the past and test on the future."""
    return _field("timestamp", field)


def weight(**field: Any) -> Any:
    """How much the sample counts: finite and not negative."""
    return _field("weight", field)


def _field(role: str, field: dict[str, Any], **metadata: Any) -> Any:
    import pandera.polars as pa

    metadata |= {**(field.pop("metadata", None) or {}), "role": role}
    return pa.Field(**field, metadata=metadata)


def role_of(column: pa.Column) -> str | None:
    """The role that a Pandera column was given, if any."""
    role = (column.metadata or {}).get("role")
    return role if role in Roles._fields else None


def as_schema(schema: Schema) -> pa.DataFrameSchema:
    """The `DataFrameSchema` behind any kind of schema argument."""
    import pandera.polars as pa

    if isinstance(schema, pa.DataFrameSchema):
        return schema
    if isinstance(schema, type) and issubclass(schema, pa.DataFrameModel):
        return schema.to_schema()
    kind = schema if isinstance(schema, type) else type(schema)
    raise UsageError(
        "`schema` must be a subclass of `pe.Dataset`, or a `DataFrameModel` or `DataFrameSchema` "
        f"from `pandera.polars`, but it is {kind.__module__}.{kind.__qualname__}."
    )


def matching(
    schema: pa.DataFrameSchema, names: Iterable[str]
) -> Iterator[tuple[str, pa.Column, list[str]]]:
    """Each entry of a schema, with the columns among `names` that it governs."""
    present = dict.fromkeys(names)
    for name, column in schema.columns.items():
        if name in present or not column.regex:
            yield name, column, [name] if name in present else []
        else:
            pattern = re.compile(column.selector)
            found = [n for n in present if pattern.search(n) and n not in schema.columns]
            yield name, column, found


def roles_of(schema: Schema, names: Iterable[str]) -> Roles:
    """The columns in each role. A required one is listed even if it is absent, to be reported."""
    found: dict[str, list[str]] = {}
    for name, column, governed in matching(as_schema(schema), names):
        if role := role_of(column):
            found.setdefault(role, []).extend(governed or ([name] if column.required else []))
    return Roles(**{role: tuple(columns) for role, columns in found.items()})


def unique_sets(schema: pa.DataFrameSchema) -> list[list[str]]:
    """The sets of columns that must be unique together."""
    unique: list[Any] = schema.unique or []
    if any(isinstance(item, list) for item in unique):
        return [item if isinstance(item, list) else [item] for item in unique]
    return [unique] if unique else []
