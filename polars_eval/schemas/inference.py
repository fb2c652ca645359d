"""Drafting a dataset contract from data."""

from __future__ import annotations

import keyword
import re
import unicodedata
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from polars_eval import arguments, assignments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.errors import EvalWarning, UsageError
from polars_eval.names import col, unused
from polars_eval.schemas import roles
from polars_eval.wording import listing

if TYPE_CHECKING:
    from polars_eval.schemas.dataset import Dataset

_MOST_CLASSES = 20
_MISSING = ("?", "na", "n/a", "nan", "null")
_BUILT_IN: dict[object, str] = {
    pl.Int64(): "int",
    pl.Float64(): "float",
    pl.String(): "str",
    pl.Boolean(): "bool",
}


class Field(NamedTuple):
    """One line of a contract."""

    attribute: str
    dtype: pl.DataType
    role: str
    options: dict[str, Any]


def infer_schema(
    frame: AnyFrame,
    *,
    label: Columns | None = None,
    sample_id: Columns | None = None,
    group: Columns | None = None,
    timestamp: str | None = None,
) -> type[Dataset]:
    """Draft a `pe.Dataset` from a frame. `polars-eval infer-schema` prints one to edit.

    Every column not named here, and not an assignment, is a feature. The draft has the dtypes,
    allows nulls and infinities only in features that have them, and lists a label's classes if
    they are few. It sets no ranges, as one sample does not show them.

    Examples:
        >>> frame = pl.DataFrame({"x": [0.5, None], "y": ["a", "b"]})
        >>> schema = pe.infer_schema(frame, label="y").to_schema()
        >>> schema.columns["x"].nullable, schema.columns["y"].checks[0].error
        (True, "isin(['a', 'b'])")
    """
    return build(draft(frame, label=label, sample_id=sample_id, group=group, timestamp=timestamp))


def draft(frame: AnyFrame, **named: Columns | None) -> list[Field]:
    """The fields of a contract, given the columns that have each role."""
    from polars_eval.schemas.dataset import Dataset

    dtypes = arguments.dtypes_of(frame)
    assigned = assignments.by_name(dtypes)
    role = {name: "feature" for name in dtypes if name not in assigned}
    for argument, value in named.items():
        for name in arguments.columns(argument, value, dtypes):
            if role.get(name, "feature") != "feature":
                raise UsageError(
                    f"{name!r} is named as both `{role[name]}` and `{argument}`. Choose one."
                )
            role[name] = argument
    probes = [_probe(name, dtypes[name], role[name]).alias(str(i)) for i, name in enumerate(role)]
    found = frame.lazy().select(probes).collect().row(0) if probes else ()
    taken = {*dir(Dataset), "pe", "pl", "int", "float", "str", "bool"}
    fields = []
    for name, seen in zip(role, found, strict=True):
        attribute = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name)).strip("_")
        attribute = (
            attribute
            if attribute.isidentifier()
            else "column_" + re.sub(r"[^\w]", "", attribute, flags=re.ASCII)
        )
        attribute = unused(attribute + "_" * keyword.iskeyword(attribute), taken)
        taken.add(attribute)
        options = {key: value for key, value in seen.items() if value}
        if len(options.get("isin", ())) > _MOST_CLASSES:
            del options["isin"]
        if odd := [label for label in options.get("isin", ()) if str(label).lower() in _MISSING]:
            warnings.warn(
                f"The label {name!r} has {listing(odd)}, which is taken for a class. If it marks a "
                "missing value, use a schema that lists the classes.",
                EvalWarning,
                stacklevel=2,
            )
        options |= {"alias": name} if attribute != name else {}
        fields.append(Field(attribute, dtypes[name], role[name], options))
    return fields


def _probe(name: str, dtype: pl.DataType, role: str) -> pl.Expr:
    """The options that a column's values call for."""
    values = col(name)
    options = {"nullable": pl.lit(False)}
    if role == "feature":
        options["nullable"] = (values.fill_nan(None) if dtype.is_float() else values).has_nulls()
        options |= {"allow_inf": values.is_infinite().any()} if dtype.is_float() else {}
    elif role == "label" and (dtype.is_integer() or dtype == pl.String):
        options["isin"] = values.drop_nulls().unique().sort().head(_MOST_CLASSES + 1).implode()
    return pl.struct(value.alias(option) for option, value in options.items())


def build(fields: list[Field]) -> type[Dataset]:
    """The contract as a class."""
    from polars_eval.schemas.dataset import Dataset

    body = {f.attribute: getattr(roles, f.role)(**f.options) for f in fields}
    annotations = {field.attribute: field.dtype for field in fields}
    model: type[Dataset] = type("Inferred", (Dataset,), {"__annotations__": annotations, **body})
    model.to_schema()
    return model


def source_code(fields: list[Field], name: str) -> str:
    """The contract as a Python module."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(
            f"`name` must be a name for a Python class, such as 'Churn', but it is {name!r}."
        )
    build(fields)
    lines = [
        f"    {f.attribute}: {_BUILT_IN.get(f.dtype) or _dtype_code(f.dtype)} = pe.{f.role}("
        + ", ".join(f"{key}={value!r}" for key, value in f.options.items())
        + ")"
        for f in fields
    ]
    needs_polars = any(field.dtype not in _BUILT_IN for field in fields)
    head = "import polars as pl\n" * needs_polars + "import polars_eval as pe\n\n"
    return "\n".join([head, f"class {name}(pe.Dataset):", *lines])


def _dtype_code(dtype: Any) -> str:
    if isinstance(dtype, pl.Enum):
        return f"pl.Enum({dtype.categories.to_list()!r})"
    if isinstance(dtype, pl.List):
        return f"pl.List({_dtype_code(dtype.inner)})"
    if isinstance(dtype, pl.Array):
        return f"pl.Array({_dtype_code(dtype.inner)}, {dtype.size})"
    if isinstance(dtype, pl.Struct):
        fields = ", ".join(f"{field.name!r}: {_dtype_code(field.dtype)}" for field in dtype.fields)
        return f"pl.Struct({{{fields}}})"
    return "pl.Categorical" if isinstance(dtype, pl.Categorical) else f"pl.{dtype!r}"
