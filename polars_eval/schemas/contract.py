"""Compiling a Pandera schema, for a frame with known columns, into Polars expressions.

Pandera itself must never see an uncollected plan: it would skip the value checks, or run the
query once per check and match the results by position.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandera.polars as pa
import polars as pl
from pandera.backends.polars import builtin_checks
from pandera.config import ValidationDepth, config_context
from pandera.engines import polars_engine
from pandera.errors import SchemaError

from polars_eval.arguments import Dtypes
from polars_eval.names import col, pattern, unused
from polars_eval.schemas import dataset
from polars_eval.schemas.coercion import can_coerce, coercion
from polars_eval.schemas.failures import Failure, validation_error
from polars_eval.schemas.roles import matching, roles_of, unique_sets
from polars_eval.wording import dtype_name, suggestion

_CHECKED_BY_VALUE = (polars_engine.Category, polars_engine.PanderaSchema)


class Rule(NamedTuple):
    """One check. Exactly one of `broken`, `unique` and `custom` says how it is made."""

    columns: tuple[str, ...]
    check: str
    broken: pl.Expr | None = None
    """True in the rows that fail."""
    unique: bool = False
    custom: Callable[[pl.DataFrame], pl.Series | bool] | None = None
    """From all rows to whether each passes, or to whether the frame as a whole does."""
    effect: str = "fail"
    """Or `warn` or `drop`, after Pandera's `raise_warning` and `drop_invalid_rows`."""
    suspect: pl.Expr | None = None
    """An aggregate that is cheaper than counting `broken`, and False only if no row is."""

    @property
    def subject(self) -> str | None:
        return ", ".join(self.columns) or None

    def __str__(self) -> str:
        return f"{self.subject}: {self.check}" if self.columns else self.check


@dataclass
class Contract:
    """What a schema asks of one frame."""

    name: str
    source: Dtypes
    sample_id: tuple[str, ...]
    unparsed: Mapping[str, str]
    dtypes: dict[str, pl.DataType] = field(default_factory=dict)
    """The columns of the validated frame."""
    changes: dict[str, pl.Expr] = field(default_factory=dict)
    """New values of the columns that are converted, filled with a default, or added."""
    helpers: dict[str, pl.Expr] = field(default_factory=dict)
    """Temporary columns that the rules use."""
    raw: dict[str, str] = field(default_factory=dict)
    """The temporary column that keeps each changed column as it came."""
    rules: list[Rule] = field(default_factory=list)

    def conform(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The frame with its changes made and the temporary columns added."""
        added = {**self.changes, **self.helpers}
        if not added:
            return frame
        return frame.with_columns(value.alias(name) for name, value in added.items())

    def as_it_came(self, name: str) -> pl.Expr:
        """In a conformed frame, a column before any change."""
        return col(self.raw.get(name, name))

    def as_shown(self, name: str) -> list[pl.Expr]:
        """The value for a message, and what to show in its place where that is not null."""
        return [
            self.as_it_came(name),
            col(self.unparsed[name]) if name in self.unparsed else pl.lit(None),
        ]

    def temporary(self, stem: str) -> str:
        """A column name that is free."""
        return unused(f"_{stem}_{len(self.helpers)}", self.source)


def compile_contract(
    schema: pa.DataFrameSchema,
    dtypes: Dtypes,
    *,
    exempt: Collection[str] = (),
    unparsed: Mapping[str, str] | None = None,
) -> Contract:
    """Check names and dtypes now, and list the checks on values.

    Args:
        schema: The schema.
        dtypes: The columns of the frame.
        exempt: Columns that may be present even if the schema is strict.
        unparsed: For columns that a scan parsed, the further column with the cells it could not.

    Raises:
        ValidationError: If a column is missing, forbidden, out of order or of the wrong dtype.
    """
    return _Compiler(schema, dtypes, exempt, unparsed or {}).compile()


class _Compiler:
    def __init__(
        self,
        schema: pa.DataFrameSchema,
        dtypes: Dtypes,
        exempt: Collection[str],
        unparsed: Mapping[str, str],
    ) -> None:
        self._schema = schema
        self._exempt = {name for name in exempt if name not in schema.columns}
        self._unparsed = unparsed
        self._faults: list[Failure] = []
        name = f"the schema {schema.name}" if schema.name else "the schema"
        ids = tuple(n for n in roles_of(schema, dtypes).sample_id if n in dtypes)
        self._contract = Contract(name, dtypes, ids, unparsed, dict(dtypes))

    def compile(self) -> Contract:
        schema, contract = self._schema, self._contract
        schema.get_backend(pl.LazyFrame())  # Registers what runs Pandera's checks on Polars.
        governed = self._columns()
        self._check_layout([name for name, _ in governed])
        for name, column in governed:
            self._column(name, column)
        for name in sorted(self._unparsed.keys() - dict(governed).keys()):
            if name in contract.dtypes:
                self._convert(name, pa.Column(), None, self._effect())
        for names in unique_sets(schema):
            if present := tuple(name for name in names if name in contract.dtypes):
                contract.rules.append(Rule(present, "unique", unique=True, effect=self._effect()))
        for check in schema.checks:
            self._check(check, None, self._effect())
        if self._faults:
            raise validation_error(contract.name, self._faults)
        return contract

    def _fault(self, column: str, check: str, detail: str) -> None:
        self._faults.append(Failure(column, check, None, [detail]))

    def _effect(self, column: pa.Column | None = None) -> str:
        drops = self._schema.drop_invalid_rows or (column is not None and column.drop_invalid_rows)
        return "drop" if drops else "fail"

    def _columns(self) -> list[tuple[str, pa.Column]]:
        """The columns to check, with any that the schema adds."""
        schema, contract = self._schema, self._contract
        names = [name for name in contract.source if name not in self._exempt]
        if not schema.columns and schema.dtype is not None:
            return [(name, pa.Column(schema.dtype)) for name in names]
        governed = []
        for name, column, found in matching(schema, names):
            governed += [(each, column) for each in found]
            if found or not column.required:
                continue
            fillable = column.nullable or column.default is not None
            if schema.add_missing_columns and fillable and not column.regex:
                contract.changes[name] = _literal(column.default).cast(column.dtype.type)
                contract.dtypes[name] = self._dtype_of(contract.changes[name])
                governed.append((name, column))
            else:
                others = [other for other in names if other not in schema.columns]
                hint = suggestion(name, others, "other columns") if others else ""
                self._fault(name, "column_in_dataframe", f"the column is missing. {hint}".strip())
        if contract.changes:
            first = {name: contract.dtypes[name] for name, _ in governed}
            contract.dtypes = first | contract.dtypes
        return governed

    def _check_layout(self, declared: list[str]) -> None:
        schema, dtypes = self._schema, self._contract.dtypes
        known = dict.fromkeys(declared)
        for name in [name for name in dtypes if name not in known and name not in self._exempt]:
            if schema.strict == "filter":
                del dtypes[name]
            elif schema.strict:
                self._fault(name, "column_in_schema", "the schema is strict, and lacks this column")
        if schema.ordered:
            actual = (name for name in dtypes if name in known)
            wrong = [(a, b) for a, b in zip(actual, known, strict=True) if a != b]
            if wrong:
                self._fault(wrong[0][0], "column_ordered", f"{wrong[0][1]!r} should come here")

    def _dtype_of(self, value: pl.Expr) -> pl.DataType:
        roots = {name: self._contract.source[name] for name in _roots(value, self._contract.source)}
        return pl.LazyFrame(schema=roots).select(value).collect_schema().dtypes()[0]

    def _column(self, name: str, column: pa.Column) -> None:
        contract, effect = self._contract, self._effect(column)
        wanted = self._schema.dtype or column.dtype
        failed = self._convert(name, column, wanted, effect)
        dtype = contract.dtypes[name]
        if isinstance(wanted, _CHECKED_BY_VALUE):
            contract.rules.append(
                Rule((name,), f"dtype({wanted})", custom=_by_pandera(name, wanted))
            )
        elif wanted is not None and not _has_dtype(dtype, wanted):
            detail = f"it is {dtype_name(dtype)}; cast it, or set `coerce=True`"
            self._fault(name, f"dtype({dtype_name(wanted.type)})", detail)
            return
        if column.default is not None and name in contract.source:
            value, default = contract.changes.get(name, col(name)), _literal(column.default)
            value = value.fill_nan(None) if dtype.is_float() else value
            self._change(name, value.fill_null(default.cast(dtype)))
        if not column.nullable:
            missing, suspect = col(name).is_null(), col(name).null_count() > 0
            if dtype.is_float():
                missing, suspect = missing | col(name).is_nan(), suspect | _not_all_finite(name)
            missing = missing if failed is None else missing & ~failed
            contract.rules.append(
                Rule((name,), "not_nullable", missing, effect=effect, suspect=suspect)
            )
        if column.unique:
            contract.rules.append(Rule((name,), "unique", unique=True, effect=effect))
        for check in column.checks:
            self._check(check, name, effect)

    def _change(self, name: str, value: pl.Expr) -> None:
        contract = self._contract
        contract.changes[name] = value
        if name not in contract.raw:
            contract.raw[name] = contract.temporary("raw")
            contract.helpers[contract.raw[name]] = col(name)

    def _convert(self, name: str, column: pa.Column, wanted: Any, effect: str) -> pl.Expr | None:
        """Parse or coerce a column if the schema says so. Returns where that fails."""
        contract = self._contract
        dtype = contract.dtypes[name]
        coerces = wanted is not None and (column.coerce or self._schema.coerce)
        if name in self._unparsed:
            check, failed = f"parse({dtype_name(dtype)})", col(self._unparsed[name]).is_not_null()
        elif coerces and not _has_dtype(dtype, wanted) and can_coerce(dtype, wanted.type):
            value, lost = coercion(name, dtype, wanted.type)
            contract.dtypes[name] = self._dtype_of(value)
            self._change(name, value)
            flag = contract.temporary("failed")
            contract.helpers[flag] = lost
            check, failed = f"coerce_dtype({dtype_name(wanted.type)})", col(flag)
        else:
            return None
        contract.rules.append(Rule((name,), check, failed, effect=effect))
        return failed

    def _check(self, check: pa.Check, name: str | None, effect: str) -> None:
        title = check.error or check.name or "check"
        columns = () if name is None else (name,)
        effect = "warn" if check.raise_warning else effect
        passes = None if name is None else _expression(check, name, self._contract.dtypes[name])
        if name is None or passes is None:
            rule = Rule(columns, title, custom=_by_check(check, name), effect=effect)
        else:
            suspect = _not_all_finite(name) if check._check_fn is dataset.is_finite else None
            broken = ~passes.fill_null(check.ignore_na)
            rule = Rule(columns, title, broken, effect=effect, suspect=suspect)
        self._contract.rules.append(rule)


def _not_all_finite(name: str) -> pl.Expr:
    return ~col(name).sum().is_finite()


def _roots(value: pl.Expr, dtypes: Dtypes) -> Collection[str]:
    return dtypes if value.meta.has_multiple_outputs() else value.meta.root_names()


def _literal(default: Any) -> pl.Expr:
    return default if isinstance(default, pl.Expr) else pl.lit(default)


def _has_dtype(dtype: pl.DataType, wanted: Any) -> bool:
    return (
        dtype == wanted.type if isinstance(wanted, _CHECKED_BY_VALUE) else bool(wanted.check(dtype))
    )


class _Recorder:
    """Stands in for the frame, to catch the expression that a built-in check selects."""

    def __init__(self, key: str, dtype: pl.DataType) -> None:
        self._dtypes = {key: dtype}

    def select(self, expression: pl.Expr) -> pl.Expr:
        return expression

    def collect_schema(self) -> Dtypes:
        return self._dtypes


def _expression(check: pa.Check, name: str, dtype: pl.DataType) -> pl.Expr | None:
    """Pandera's own expression for a check that is made row by row; None for any other."""
    function = check._check_fn
    built_in = not check.native and hasattr(builtin_checks, str(check.name))
    if function is not dataset.is_finite and (not built_in or check.name == "unique_values_eq"):
        return None
    function = getattr(builtin_checks, str(check.name)) if built_in else function
    recorder: Any = _Recorder(pattern(name), dtype)
    expression: pl.Expr = function(pa.PolarsData(recorder, pattern(name)), **check._check_kwargs)
    return expression


def _by_check(check: pa.Check, name: str | None) -> Callable[[pl.DataFrame], pl.Series | bool]:
    def run(frame: pl.DataFrame) -> pl.Series | bool:
        result = check(frame.lazy(), None if name is None else pattern(name))
        passed: pl.Series = result.check_output.collect().to_series()
        by_row = result.failure_cases is not None and len(passed) == frame.height
        return passed if by_row else passed.all()

    return run


def _by_pandera(name: str, dtype: Any) -> Callable[[pl.DataFrame], bool]:
    def run(frame: pl.DataFrame) -> bool:
        schema = pa.DataFrameSchema({"value": pa.Column(dtype, nullable=True)})
        with config_context(
            validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA
        ):
            try:
                schema.validate(frame[name].to_frame("value"))
            except SchemaError:
                return False
        return True

    return run
