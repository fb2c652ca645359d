"""Turning a file's cells into the values that a schema asks for, or that they look like."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from polars_eval.assignments import is_text
from polars_eval.names import series
from polars_eval.schemas.coercion import coercion
from polars_eval.storage.dates import Dates, clock
from polars_eval.storage.formats.table import Options, Table
from polars_eval.storage.numbers import Numbers, is_number
from polars_eval.storage.targets import TEXT, Target

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "\\n")
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0", "是"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0", "否"), False),
}


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def _is_day(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date | pl.Datetime)


def _cells(table: Table, names: Sequence[str]) -> Iterator[pl.Series]:
    for batch in table.batches() if names else ():
        yield pl.concat([series(batch, name) for name in names])


class Parser:
    """Parses the columns of one file."""

    def __init__(self, table: Table, targets: Mapping[str, Target], options: Options) -> None:
        def cells(wanted: Callable[[pl.DataType], bool]) -> Callable[[], Iterator[pl.Series]]:
            texts = [name for name in targets if table.dtypes[name] == pl.String]
            return partial(_cells, table, [name for name in texts if wanted(targets[name].dtype)])

        file = str(table.file)
        self._numbers = Numbers(
            cells(lambda d: d.is_numeric()), file, table.separator, options.decimal
        )
        self._dates = Dates(cells(_is_day), file, options.date_format)
        self._table = table
        points = options.decimal == "." or (options.decimal is None and table.separator != ";")
        self.plain_numbers = {
            name: target.dtype
            for name, target in targets.items()
            if points and target.dtype in (pl.Float64, pl.Float32, pl.Int64, pl.Int32)
        }
        """The columns that any reader may parse, where their cells are plain."""

    def parse(self, raw: pl.Series, target: Target) -> tuple[pl.Series, pl.Series | None]:
        """A column's values, and the rows whose cells are neither such a value nor missing."""
        dtype = target.dtype
        if raw.dtype != pl.String:
            return _coerce(raw, dtype)
        if is_text(dtype):
            raw = self._text(raw, target)
            values = raw.cast(dtype, strict=False)
            lost = values.null_count() > raw.null_count()
            return values, (values.is_null() & raw.is_not_null()).arg_true() if lost else None
        plain, untidy = self._parsers(dtype)
        values = plain(raw, dtype)
        if values.null_count() == raw.null_count():
            return values, None
        rows = values.is_null().arg_true()
        rows = rows.filter(~_is_missing(raw.gather(rows)))
        if rows.is_empty():
            return values, None
        rest = untidy(raw.gather(rows), dtype)
        if rest.null_count() < len(rest):
            values = values.scatter(rows, rest) if len(rows) < len(raw) else rest.alias(values.name)
        return values, rows.filter(rest.is_null()) if rest.null_count() else None

    def _text(self, raw: pl.Series, target: Target) -> pl.Series:
        """Text stays as it is, but for padding and for missing values that are no class."""
        if target.classes is not None:
            if raw.is_in(target.classes).all():
                return raw
            raw = raw.zip_with(raw.is_in(target.classes).fill_null(True), raw.str.strip_chars())
            return raw.set(_is_missing(raw) & ~raw.is_in(target.classes), None)
        if self._table.file.format not in ("text", "xlsx"):
            return raw
        if self._table.padded:
            raw = raw.str.strip_chars().str.replace(r'^"([^"]*)"$', "$1")
        return raw.set(raw == "", None)

    def _parsers(self, dtype: pl.DataType) -> tuple[_Parse, _Parse]:
        """A quick parser for clean cells, and a thorough one for those that it leaves null."""
        if dtype.is_numeric():
            return self._numbers.plain, self._numbers.untidy
        if _is_day(dtype):
            return self._dates.plain, self._dates.untidy
        if isinstance(dtype, pl.Boolean):
            return _boolean, lambda text, _: _boolean(text.str.strip_chars().str.to_lowercase(), _)
        return _other, _other


_Parse = Callable[[pl.Series, pl.DataType], pl.Series]


def _boolean(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    return text.replace_strict(_BOOLEANS, default=None, return_dtype=dtype)


def _other(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.Time):
        return clock(text)
    if isinstance(dtype, pl.Binary):
        return text.cast(dtype)
    try:  # Lists and structs are written as JSON.
        text = text.set(_is_missing(text), None)
        values = text.str.json_decode(dtype)
        if (loose := _with_floats(dtype)) != dtype:  # Polars would make 1 of 1.9.
            same = values.cast(loose).eq_missing(text.str.json_decode(loose))
            values = values.zip_with(same, pl.Series([None], dtype=dtype))
        return values
    except pl.exceptions.PolarsError:
        if len(text) == 1:
            return pl.Series([None], dtype=dtype)
        halves = text.head(len(text) // 2), text.slice(len(text) // 2)
        return pl.concat([_other(half, dtype).alias("") for half in halves])


def _with_floats(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return pl.List(_with_floats(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_with_floats(dtype.inner), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _with_floats(field.dtype) for field in dtype.fields})
    return pl.Float64() if dtype.is_integer() else dtype


def _coerce(raw: pl.Series, dtype: pl.DataType) -> tuple[pl.Series, pl.Series | None]:
    if raw.dtype == dtype:
        return raw, None
    conversion = coercion(raw.name, raw.dtype, dtype)
    values, failed = raw.to_frame().select(value=conversion.value, failed=conversion.failed)
    if not failed.any():
        return values, None
    return values.zip_with(~failed, pl.Series([None], dtype=dtype)), failed.arg_true()


_CODE = r"^(\+\d{7,}|\d{1,3}(\.\d{3}){3})$"  # Telephone numbers and IP addresses.
_GUESSES: list[tuple[pl.DataType, str]] = [
    (pl.Int64(), r"^[-+]?(0|[1-9]\d*)$"),
    # No leading zeros, and no integers too long for a float: those are codes.
    (pl.Float64(), r"(?i)^[-+−]?((0|[1-9][\d ']{0,14})?([.,][\d.,]*)?(e[-+]?\d+)?|inf|infinity)$"),  # noqa: RUF001
    (pl.Boolean(), r"(?i)^(true|false)$"),
    (pl.Date(), r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})$"),
    (pl.Datetime("us"), r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ][\d:.]+)?$"),
    (pl.Datetime("us", "UTC"), r"^\d{4}-\d\d-\d\d[T ][\d:.]+ ?(Z|[-+]\d\d:?\d\d)$"),
]


def infer_targets(
    tables: Sequence[Table], options: Options, names: Iterable[str]
) -> dict[str, Target]:
    """Read everything once: each of some columns gets the first dtype that fits all of it."""
    possible = dict.fromkeys(names, _GUESSES)
    seen: set[str] = set()
    for table in tables:
        for batch in table.batches():
            for name, guesses in possible.items():
                text = series(batch, name) if guesses else pl.Series(dtype=pl.String)
                text = text.str.strip_chars().filter(~_is_missing(text))
                if len(text):
                    seen.add(name)
                    possible[name] = [g for g in guesses if _fits(text, *g, options)]
    return {n: Target(g[0][0]) if g and n in seen else TEXT for n, g in possible.items()}


def _fits(text: pl.Series, dtype: pl.DataType, pattern: str, options: Options) -> bool:
    if options.date_format and _is_day(dtype):
        dates = Dates(lambda: iter(()), "", options.date_format)
        return not dates.untidy(text, dtype).null_count()
    if not (text.head(20).str.contains(pattern).all() and text.str.contains(pattern).all()):
        return False
    if dtype.is_numeric() and not options.decimal and text.str.contains(_CODE).any():
        return False
    if dtype.is_float():
        rest = text.filter(text.cast(dtype, strict=False).is_null())
        return bool(is_number(rest).all())
    return not dtype.is_integer() or not text.cast(dtype, strict=False).null_count()
