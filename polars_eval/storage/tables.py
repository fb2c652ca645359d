"""One reader per file format. Each gives a file's columns, and its rows as they are written."""

from __future__ import annotations

import contextlib
import csv
import datetime
import glob
import io
import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import polars as pl

from polars_eval import extras
from polars_eval.engine.rows import stream
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import series
from polars_eval.storage.files import File
from polars_eval.storage.folder import without_secrets
from polars_eval.storage.header import (
    Header,
    Row,
    as_in_schema,
    filled,
    find_header,
    matches,
    usual_width,
)
from polars_eval.storage.targets import targets_of
from polars_eval.wording import listing, shown

if TYPE_CHECKING:
    import pandera.polars as pa

SEPARATORS = ("\t", ";", ",", "|")
_SAMPLE_LINES = 1_000
_BLOCK_BYTES = 8 << 20


class Options(NamedTuple):
    """The options of `scan`."""

    separator: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None


class Table(Protocol):
    """The rows of one file."""

    file: File
    dtypes: dict[str, pl.DataType]
    separator: str | None
    """None if the file's format has types of its own."""
    padded: bool

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows, without blank ones."""

    def where(self, row: int) -> str:
        """How the user finds a row, such as `line 12`."""


def open_table(file: File, schema: pa.DataFrameSchema | None, options: Options) -> Table:
    """Read as much of a file as it takes to know its columns."""
    if file.format == "text":
        return TextTable(file, schema, options)
    return SheetTable(file, schema, options) if file.format == "xlsx" else TypedTable(file, schema)


def _without_blanks(cells: pl.DataFrame, header: Header, table: Table, start: int) -> pl.DataFrame:
    """Drop blank rows and the columns with no name, and name the rest."""
    blank = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        blank &= column.str.strip_chars() == ""
        if not blank.any():
            break
    else:
        cells = cells.filter(~blank)
    for place, (name, column) in enumerate(zip(header.names, cells, strict=True)):
        if name is None and len(rows := (column.str.strip_chars() != "").arg_true()):
            raise EvalError(
                f"{table.file}, {table.where(start + rows[0])}: {shown(column[rows[0]])} is in "
                f"column {place + 1}, which has no name. Name the column, or remove the value."
            )
    return pl.DataFrame({n: c for n, c in zip(header.names, cells, strict=True) if n is not None})


class TextTable:
    """CSV and its kin. PyArrow reads it, as it refuses short lines and takes any encoding."""

    def __init__(self, file: File, schema: pa.DataFrameSchema | None, options: Options) -> None:
        self.file = file
        self._encoding = options.encoding
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        with self._lines() as lines:
            sample = list(itertools.islice(lines, _SAMPLE_LINES))
        readings = {
            s: _split(sample, s) for s in ([options.separator] if options.separator else SEPARATORS)
        }

        def fitness(separator: str) -> tuple[int, bool, float]:
            rows = [row for _, row in readings[separator]]
            width, share = usual_width(rows)
            # Of two that fit about equally, the earlier wins: decimal commas can look regular too.
            return max(matches(rows[:200], schema), default=0), width > 1, round(share * 5)

        best = max(readings, key=fitness)
        self.separator: str | None = (
            best if fitness(best)[1] or options.separator else _lone(readings)
        )
        records = readings[str(self.separator)]
        self._header = find_header([row for _, row in records], schema, options.header, str(file))
        self._skip = records[self._header.skip - 1][0] if self._header.skip else 0
        self.padded = self._header.padded
        self.dtypes: dict[str, pl.DataType] = {n: pl.String() for n in self._header.names if n}
        self._is_empty = (
            not any(filled(row) for _, row in records[self._header.skip :])
            and len(sample) < _SAMPLE_LINES
        )
        typed = {} if schema is None else targets_of(schema, self.dtypes)
        self._free_text = [
            n for n in self.dtypes if n not in typed or not typed[n].dtype.is_numeric()
        ]

    @contextlib.contextmanager
    def _lines(self) -> Iterator[io.TextIOWrapper]:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        try:
            with io.TextIOWrapper(self.file.open(), encoding, newline="") as lines:
                yield lines
        except UnicodeError:
            raise EvalError(
                f"{self.file} is not {self._encoding} text. Pass `encoding=` with the one it was "
                "saved in, such as 'cp1252', 'gbk' or 'utf-16'."
            ) from None
        except OSError as error:
            raise unreadable(self.file, error) from None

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
                        newlines_in_values=True,
                        invalid_row_handler=lambda row: (
                            "error" if row.text.strip(blank) else "skip"
                        ),
                    ),
                    arrow.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
                )
                for batch in reader:
                    rows = _without_blanks(pl.DataFrame(batch), self._header, self, start)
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
        with self._lines() as lines:
            reader = csv.reader(
                itertools.islice(lines, self._skip, None),
                delimiter=str(self.separator),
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
                    'it, and write a quote inside quoted text as two: "".'
                ) from None

    def _check_lines(self) -> bool:
        width = len(self._header.names)
        for line, row in self._records():
            if len(row) != width:
                raise EvalError(
                    f"{self.file}, line {line}: there are {len(row)} cells where the header has "
                    f"{width}: {shown(str(self.separator).join(row))}. Correct or remove the line; "
                    f"text that holds {self.separator!r} must be in quotes."
                )
        return True

    def where(self, row: int) -> str:
        with contextlib.suppress(EvalError):
            return f"line {next(itertools.islice(self._records(), row, None))[0]}"
        return f"data row {row + 1}"


def _split(lines: list[str], separator: str) -> list[tuple[int, Row]]:
    """Each row, with the number of its last line."""
    reader, rows = csv.reader(lines, delimiter=separator), []
    with contextlib.suppress(csv.Error):
        for row in reader:
            rows.append((reader.line_num, row))
    return list(rows)


def _lone(readings: dict[str, list[tuple[int, Row]]]) -> str:
    """For a file of one column: a separator that divides as few rows as any."""
    return min(reversed(readings), key=lambda s: sum(len(row) > 1 for _, row in readings[s]))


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
            if (rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python(False))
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

    def batches(self) -> Iterator[pl.DataFrame]:
        places = {str(place): pl.String for place in range(len(self._header.names))}
        cells = pl.DataFrame([row for _, row in self._rows], places, orient="row")
        yield _without_blanks(cells, self._header, self, 0)

    def where(self, row: int) -> str:
        return f"row {self._rows[row][0]}"


def _cell(value: object, decimal: str | None) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value).replace(".", decimal or ".")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


class TypedTable:
    """Parquet, Arrow IPC and JSON Lines, which Polars reads."""

    separator: str | None = None
    padded = False

    def __init__(self, file: File, schema: pa.DataFrameSchema | None) -> None:
        self.file = file
        with self._blamed():
            frame = scan_typed([file])
            own = frame.collect_schema()
        names = [str(name) for name in as_in_schema(own.names(), schema, str(file))]
        if file.format == "jsonl" and schema is not None:
            targets = targets_of(schema, names)
            as_text = {
                old: pl.String
                for old, name in zip(own, names, strict=True)
                if name in targets and not targets[name].dtype.is_nested()
            }
            frame = scan_typed([file], schema=own | as_text)
        self.renames = {old: new for old, new in zip(own, names, strict=True) if old != new}
        self._frame = frame.rename(self.renames)
        self.dtypes = dict(self._frame.collect_schema())

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            if self.file.format == "jsonl":
                self._check_lines()
            raise unreadable(self.file, error) from None

    def _check_lines(self) -> None:
        with io.TextIOWrapper(self.file.open(), "utf-8-sig", "replace") as lines:
            for number, line in enumerate(lines, 1):
                with contextlib.suppress(ValueError):
                    if not line.strip() or isinstance(json.loads(line), dict):
                        continue
                raise EvalError(
                    f"{self.file}, line {number}: {shown(line.strip())} is not a JSON object. "
                    "Correct or remove the line."
                )

    def batches(self) -> Iterator[pl.DataFrame]:
        with self._blamed():
            yield from stream(self._frame)

    def where(self, row: int) -> str:
        return f"record {row + 1}"


def scan_typed(files: list[File], **options: Any) -> pl.LazyFrame:
    """Polars' own scan of files that have types."""
    urls: Any = [file.url for file in files]
    options["storage_options"] = files[0].folder.storage_options
    if files[0].format == "jsonl":
        urls = urls if "://" in urls[0] else [glob.escape(url) for url in urls]
        return pl.scan_ndjson(urls, infer_schema_length=None, **options)
    scan = pl.scan_parquet if files[0].format == "parquet" else pl.scan_ipc
    return scan(urls, glob=False, hive_partitioning=False, **options)


def unreadable(file: File, error: BaseException) -> EvalError:
    """The error for a file that its reader gave up on."""
    cause = without_secrets(str(error).partition("\n")[0], file.folder.storage_options)
    return EvalError(
        f"{file} cannot be read as {file.suffix} ({cause}). Check that it is complete, and that it "
        "is what its name says."
    )
