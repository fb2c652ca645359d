"""CSV, TSV and their kin."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_eval.errors import EvalError
from polars_eval.names import series
from polars_eval.storage.files import File
from polars_eval.storage.formats.table import Options, lines_of, unreadable, without_blanks
from polars_eval.storage.header import (
    Row,
    filled,
    find_header,
    fold,
    matches,
    usual_width,
)
from polars_eval.storage.targets import targets_of
from polars_eval.wording import plural, shown

if TYPE_CHECKING:
    import pandera.polars as pa

SEPARATORS = ("\t", ";", ",", "|")
_SAMPLE_LINES = 1_000
_BLOCK_BYTES = 8 << 20


class TextTable:
    """CSV and its kin. PyArrow reads it, as it refuses short lines and takes any encoding."""

    def __init__(self, file: File, schema: pa.DataFrameSchema | None, options: Options) -> None:
        self.file = file
        self._encoding = options.encoding
        self._quoting: Any = csv.QUOTE_MINIMAL if options.quotes else csv.QUOTE_NONE
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        with lines_of(self.file, self._encoding) as lines:
            sample = list(itertools.islice(lines, _SAMPLE_LINES))
        readings = {
            s: _split(sample, s, self._quoting)
            for s in ([options.separator] if options.separator else SEPARATORS)
        }

        def fitness(separator: str) -> tuple[int, bool, float]:
            rows = [row for _, row in readings[separator]]
            width, share = usual_width(rows)
            # Of two that fit about equally, the earlier wins: decimal commas can look regular too.
            return max(matches(rows[:200], schema), default=0), width > 1, round(share * 5)

        best = max(readings, key=fitness)
        one_column = schema is not None and list(map(fold, sample[:1])) == list(
            map(fold, schema.columns)
        )
        divides = fitness(best)[1] and not one_column
        self.separator: str | None = best if divides or options.separator else _lone(readings)
        records = readings[str(self.separator)]
        self._header = find_header([row for _, row in records], schema, options.header, str(file))
        self._skip = records[self._header.skip - 1][0] if self._header.skip else 0
        self.padded = self._header.padded
        self.dtypes: dict[str, pl.DataType] = {n: pl.String() for n in self._header.names if n}
        self._is_empty = (
            not any(filled(row) for _, row in records[self._header.skip :])
            and len(sample) < _SAMPLE_LINES
        )
        if any('"' in line for line in sample):
            for _ in itertools.islice(self._records(), _SAMPLE_LINES):
                pass  # PyArrow would make what it could of misplaced quotes.
        typed = {} if schema is None else targets_of(schema, self.dtypes)
        self._free_text = [
            n for n in self.dtypes if n not in typed or not typed[n].dtype.is_numeric()
        ]

    def batches(self) -> Iterator[pl.DataFrame]:
        import pyarrow as pa
        from pyarrow import csv as arrow

        if self._is_empty:
            return
        places = [str(place) for place in range(len(self._header.names))]
        blank = f' \t\x1a"{self.separator}'
        start, checked = 0, False
        try:
            with self.file.open() as source:
                reader = arrow.open_csv(
                    source,
                    arrow.ReadOptions(
                        column_names=places,
                        skip_rows=self._skip,
                        encoding=self._encoding,
                        block_size=_BLOCK_BYTES,
                    ),
                    arrow.ParseOptions(
                        delimiter=self.separator,
                        quote_char='"' if self._quoting == csv.QUOTE_MINIMAL else False,
                        newlines_in_values=True,
                        invalid_row_handler=lambda row: (
                            "error" if row.text.strip(blank) else "skip"
                        ),
                    ),
                    arrow.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
                )
                for batch in reader:
                    rows = without_blanks(pl.DataFrame(batch), self._header, self, start)
                    if not checked and self._spans_lines(rows):
                        checked = self._check_lines()  # A stray quote can swallow whole rows.
                    start += rows.height
                    yield rows
        except (pa.ArrowException, UnicodeError, OSError) as error:
            self._check_lines()
            raise unreadable(self.file, error) from None

    def _spans_lines(self, rows: pl.DataFrame) -> bool:
        names = {*self._free_text, *rows.columns[-1:]}
        return any(series(rows, name).str.contains_any(["\n", "\r"]).any() for name in names)

    def _records(self) -> Iterator[tuple[int, Row]]:
        """The slow way, for when something is wrong: each row with its first line's number."""
        padding = re.compile(rf'" +(?={re.escape(str(self.separator))}|\r?$)')
        with lines_of(self.file, self._encoding) as lines:
            reader = csv.reader(
                (padding.sub('"', line) for line in itertools.islice(lines, self._skip, None)),
                delimiter=str(self.separator),
                quoting=self._quoting,
                strict=True,
            )
            line = self._skip + 1
            try:
                for row in reader:
                    if filled(row) and row != ["\x1a"]:
                        yield line, row
                    line = self._skip + reader.line_num + 1
            except csv.Error:
                raise EvalError(
                    f"{self.file}, line {line}: a quote is opened and not properly closed. Close "
                    'it, and write a quote inside quoted text as two: "". If quotes are just text '
                    "in this file, pass `quotes=False`."
                ) from None

    def _check_lines(self) -> bool:
        width = len(self._header.names)
        for line, row in self._records():
            if len(row) != width:
                raise EvalError(
                    f"{self.file}, line {line}: it has {plural(len(row), 'cell')} where the header has "
                    f"{width}: {shown(str(self.separator).join(row))}. Correct or remove the line; "
                    f"text that holds {self.separator!r} must be in quotes."
                )
            joined = str(self.separator).join(row).splitlines()
            if width > 1 < len(joined) and all(
                each.count(str(self.separator)) == width - 1 for each in joined
            ):
                raise EvalError(
                    f"{self.file}, line {line}: a pair of quotes makes one row of {len(joined)} "
                    "lines that each look like a row. If quotes are just text in this file, pass "
                    "`quotes=False`."
                )
        return True

    def where(self, row: int) -> str:
        with contextlib.suppress(EvalError):
            return f"line {next(itertools.islice(self._records(), row, None))[0]}"
        return f"data row {row + 1}"


def _split(lines: list[str], separator: str, quoting: Any) -> list[tuple[int, Row]]:
    """Each row, with the number of its last line."""
    reader, rows = csv.reader(lines, delimiter=separator, quoting=quoting), []
    with contextlib.suppress(csv.Error):
        for row in reader:
            rows.append((reader.line_num, row))
    return list(rows)


def _lone(readings: dict[str, list[tuple[int, Row]]]) -> str:
    """For a file of one column: a separator that divides as few rows as any."""
    return min(reversed(readings), key=lambda s: sum(len(row) > 1 for _, row in readings[s]))
