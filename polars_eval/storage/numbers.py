"""Parsing numbers as people write them, and refusing those that could mean two things."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import polars as pl

from polars_eval.errors import EvalError

Cells = Callable[[], Iterator[pl.Series]]
"""Yields the text of every cell of some kind in a file."""


def _written_with(decimal: str) -> str:
    """A pattern for numbers with this decimal mark, and perhaps marks between thousands."""
    mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"[1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+"
    return rf"^[-+]?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


_FORMS = {decimal: _written_with(decimal) for decimal in ".,"}


def _tidy(text: pl.Series) -> pl.Series:
    odd = {"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"}
    return text.str.strip_chars().str.replace_many(odd)


def _cast(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null where the text is not exactly a value of the dtype: 1.9 is no integer."""
    values = text.cast(dtype, strict=False)
    if isinstance(dtype, pl.Decimal):
        decimals = text.str.extract(r"\.(\d*?)0*(?:[eE]|$)").str.len_bytes().fill_null(0)
        decimals = decimals.cast(pl.Int64) - text.str.extract(r"[eE]([-+]?\d+)$").cast(
            pl.Int64, strict=False
        ).fill_null(0)
        return values.set(decimals > dtype.scale, None)
    if dtype.is_float() and not math.isfinite(values.sum()):
        return values.set(values.is_infinite() & text.str.contains(r"\d"), None)
    return values


class Numbers:
    """Parses the numbers of one file.

    Most numbers show their own decimal mark. `1.234` and `1,234` do not, so the rest of the file
    must; it is read for that only if it has commas in numbers, or is divided by semicolons.
    """

    def __init__(self, cells: Cells, file: str, separator: str | None, decimal: str | None) -> None:
        self._cells = cells
        self._file = file
        self._separator = separator
        self._decimal = decimal
        self._suspicious = separator == ";" and decimal is None

    def plain(self, text: pl.Series, dtype: pl.DataType) -> pl.Series:
        """The values that need no tidying; null for the rest."""
        if self._suspicious:
            self._suspicious = False
            if not _shows(_tidy(next(self._cells(), text)), ".").any():
                _ = self._inferred
        values = _cast(text, dtype)
        return (
            values.set(text.str.contains(".", literal=True), None)
            if self._decimal == ","
            else values
        )

    def untidy(self, text: pl.Series, dtype: pl.DataType) -> pl.Series:
        """The values of the rest; null for what is no number."""
        text = _tidy(text)
        first = self._decimal or "."
        if self._decimal is None:
            if ((text.str.contains(",") & is_number(text)) | _shows(text, ",")).any():
                first = self._inferred
            thousands = text.filter(text.str.contains(r"^[-+]?[1-9]\d{0,2}\.000$"))
            if dtype.is_integer() and len(thousands) and self._evidence[0] != {"."}:
                raise self._ambiguous(thousands[0], ".")
        plain = pl.repeat(None, len(text), dtype=pl.String, eager=True)
        for mark in [first] if self._decimal else [first, *({".", ","} - {first})]:
            digits = text.str.replace_all(rf"[^\d{mark}eE+-]", "").str.replace(",", ".")
            plain = plain.fill_null(digits.set(~text.str.contains(_FORMS[mark]), None))
        if dtype.is_integer():
            # Exponents only where exact: a spreadsheet shortens long ids to such as 1.23457E+15.
            large = plain.cast(pl.Float64, strict=False)
            exact = (large == large.floor()) & (large.abs() < 1e11) & plain.str.contains("[eE]")
            written = large.cast(pl.Int64, strict=False).cast(pl.String)
            plain = written.zip_with(exact.fill_null(False), plain.str.replace(r"\.0*$", ""))
        return _cast(plain.fill_null(text.set(text.str.contains(r"\d"), None)), dtype)

    @cached_property
    def _evidence(self) -> tuple[set[str], dict[str, str]]:
        """The decimal marks that the file's numbers show, and for each mark a doubtful number."""
        shown: set[str] = set()
        doubtful: dict[str, str] = {}
        for cells in map(_tidy, self._cells()):
            shown |= {mark for mark in ".," if _shows(cells, mark).any()}
            for mark in ".,":
                found = cells.filter(cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"))
                doubtful |= {mark: found[0]} if len(found) and mark not in doubtful else {}
        return shown, doubtful

    def _ambiguous(self, example: str, mark: str) -> EvalError:
        return EvalError(
            f"{self._file} has the number {example!r}, which could mean "
            f"{example.replace(mark, '')} or about {example.partition(mark)[0]}. Say which is the "
            "decimal mark, with `decimal=','` or `decimal='.'`."
        )

    @cached_property
    def _inferred(self) -> str:
        """The file's decimal mark. Raises if a number in it stays ambiguous."""
        shown, doubtful = self._evidence
        clear = {
            ".": shown == {"."} or (not shown and self._separator != ";"),
            ",": shown == {","} or (shown == {"."} and self._separator == ","),
        }
        for mark, example in doubtful.items():
            if not clear[mark]:
                raise self._ambiguous(example, mark)
        return "," if shown == {","} else "."


def is_number(text: pl.Series) -> pl.Series:
    """Where the text is a number, with either decimal mark."""
    text = _tidy(text)
    return text.str.contains(_FORMS["."]) | text.str.contains(_FORMS[","])


def _shows(text: pl.Series, mark: str) -> pl.Series:
    """Where a number can be read with this decimal mark, and not with the other."""
    other = "," if mark == "." else "."
    return text.str.contains(_FORMS[mark]) & ~text.str.contains(_FORMS[other])
