"""Excel workbooks."""

from __future__ import annotations

import datetime
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from polars_eval import extras
from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError, UsageError
from polars_eval.storage.files import File
from polars_eval.storage.formats.table import Options, unreadable, without_blanks
from polars_eval.storage.header import (
    filled,
    find_header,
    matches,
)
from polars_eval.wording import listing

if TYPE_CHECKING:
    import pandera.polars as pa


class SheetTable:
    """A worksheet, with every cell turned into text so that nothing is silently dropped."""

    separator: str | None = None

    def __init__(self, file: File, schema: pa.DataFrameSchema | None, options: Options) -> None:
        calamine = extras.require("python_calamine", "xlsx", "Reading a workbook")
        self.file = file
        try:
            with file.open() as source:
                book = calamine.load_workbook(io.BytesIO(source.read()))
        except calamine.CalamineError as error:
            raise unreadable(file, error) from None
        if options.sheet not in (None, *book.sheet_names):
            raise UsageError(
                f"{file} has no sheet {options.sheet!r}, only {listing(book.sheet_names)}."
            )
        sheets = {
            name: [[_cell(value, options.decimal) for value in row] for row in rows]
            for name in ([options.sheet] if options.sheet else book.sheet_names)
            if (
                rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    False, preserve_errors=True
                )
            )
        }
        scores = {name: max(matches(rows[:200], schema)) for name, rows in sheets.items()}
        best = [name for name in sheets if scores[name] == max(scores.values())]
        if len(best) > 1:
            raise EvalError(
                f"{file} has data in the sheets {listing(best)}. Choose one with `sheet=`."
            )
        rows = sheets[best[0]] if best else []
        self._header = find_header(rows, schema, options.header, str(file))
        self._rows = [
            (n, row) for n, row in enumerate(rows, 1) if n > self._header.skip and filled(row)
        ]
        self.padded = self._header.padded
        self.dtypes: dict[str, pl.DataType] = {n: pl.String() for n in self._header.names if n}

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        places = {str(place): pl.String for place in range(len(self._header.names))}
        cells = pl.DataFrame([row for _, row in self._rows], places, orient="row")
        yield without_blanks(cells, self._header, self, 0)

    def where(self, row: int) -> str:
        return f"row {self._rows[row][0]}"


def _cell(value: object, decimal: str | None) -> str:
    if isinstance(value, float):
        return (
            str(int(value))
            if value.is_integer() and abs(value) < 2**53
            else repr(value).replace(".", decimal or ".")
        )
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
