"""CSV, TSV and their kin."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.engine.blocks import parallel
from polars_eval.errors import EvalError
from polars_eval.names import series
from polars_eval.storage.chunks import ChunkStream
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
    """CSV and its kin. PyArrow reads it as text, as it refuses short lines and takes any encoding.

    Blocks with nothing untidy in them go to Polars, which parses numbers twice as fast.
    """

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
        self._ends_in_return = any(line.endswith("\r") for line in sample)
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

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        import pyarrow as pa

        if self._is_empty:
            return
        start, checked = 0, False
        try:
            with self.file.open() as source:
                for piece in self._pieces(source, numbers or {}):
                    if isinstance(piece, pl.DataFrame):
                        start += piece.height
                        yield piece
                        continue
                    for batch in piece:
                        rows = without_blanks(pl.DataFrame(batch), self._header, self, start)
                        if not checked and self._spans_lines(rows):
                            checked = self._check_lines()  # A stray quote can swallow whole rows.
                        start += rows.height
                        yield rows
        except (pa.ArrowException, UnicodeError, OSError) as error:
            self._check_lines()
            raise unreadable(self.file, error) from None

    def _pieces(self, source: Any, numbers: Dtypes) -> Iterator[Any]:
        """Rows that Polars has parsed, for plain blocks, and PyArrow's readers for the rest."""
        names = self._header.names
        if (
            not (numbers and self._encoding == "utf-8" and self._skip and all(names))
            or self._ends_in_return
        ):
            yield self._as_text(source, self._skip)
            return
        dtypes = self.dtypes | dict(numbers)
        rest = io.BufferedReader(source) if not hasattr(source, "peek") else source
        for _ in range(self._skip):
            rest.readline()
        quoted = []

        def blocks() -> Iterator[bytes]:
            while block := rest.read(_BLOCK_BYTES) + rest.readline():
                if b'"' in block and self._quoting == csv.QUOTE_MINIMAL:
                    quoted.append(block)  # From here on, a line's end need not be a row's.
                    return
                yield block

        def parse(block: bytes) -> Any:
            rows = _read_plain(block, str(self.separator), dtypes)
            return self._as_text(io.BytesIO(block), 0) if rows is None else rows

        yield from parallel(parse, blocks())
        if quoted:
            yield self._as_text(
                ChunkStream(itertools.chain(quoted, iter(lambda: rest.read(_BLOCK_BYTES), b""))), 0
            )

    def _as_text(self, source: Any, skip: int) -> Any:
        import pyarrow as pa
        from pyarrow import csv as arrow

        places = [str(place) for place in range(len(self._header.names))]
        blank = f' \t\x1a"{self.separator}'
        return arrow.open_csv(
            source,
            arrow.ReadOptions(
                column_names=places,
                skip_rows=skip,
                encoding=self._encoding,
                block_size=_BLOCK_BYTES,
            ),
            arrow.ParseOptions(
                delimiter=self.separator,
                quote_char='"' if self._quoting == csv.QUOTE_MINIMAL else False,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )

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
                    f"{self.file}, line {line}: it has {plural(len(row), 'cell')}, and the header "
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


def _read_plain(block: bytes, separator: str, dtypes: Dtypes) -> pl.DataFrame | None:
    """Unquoted lines with their numbers parsed; None if they need the care that text gets."""
    try:
        rows = pl.read_csv(
            block, has_header=False, separator=separator, quote_char=None, schema=dict(dtypes)
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    numbers = [series(rows, name) for name, dtype in dtypes.items() if dtype.is_numeric()]
    ragged = block.count(separator.encode()) != rows.height * (rows.width - 1)  # Polars pads those.
    blank = all(column.has_nulls() for column in numbers)
    lone_return = b"\r" in block and block.count(b"\r") != block.count(b"\r\n")
    endless = not all(math.isfinite(column.sum()) for column in numbers if column.dtype.is_float())
    if ragged or blank or lone_return or endless or block.startswith(codecs.BOM_UTF8):
        return None
    return rows.with_columns(pl.col(pl.String).fill_null(""))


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
