"""Reading users' files as they really are."""

from __future__ import annotations

import codecs
import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import polars as pl

from polars_eval import arguments
from polars_eval.engine.blocks import parallel
from polars_eval.engine.facts import Facts
from polars_eval.engine.rows import source
from polars_eval.engine.steps import Step
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import series, unused
from polars_eval.schemas.coercion import can_coerce
from polars_eval.schemas.failures import EXAMPLES, Failure, validation_error
from polars_eval.schemas.parsed import Parsed
from polars_eval.schemas.roles import as_schema, matching
from polars_eval.storage.dates import is_format
from polars_eval.storage.files import File, Sources, find_files
from polars_eval.storage.folder import StorageOptions
from polars_eval.storage.formats.columnar import ColumnarTable, scan_columnar
from polars_eval.storage.formats.opening import open_table
from polars_eval.storage.formats.table import Options, Table
from polars_eval.storage.parsing import Parser, infer_targets
from polars_eval.storage.targets import TEXT, Target, target_of, targets_of
from polars_eval.wording import dtype_name, listing, shown

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def scan(
    path: Sources,
    *,
    schema: Schema | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    quotes: bool = True,
    storage_options: StorageOptions = None,
) -> pl.LazyFrame:
    """Scan CSV, TSV, Parquet, Arrow IPC, JSON Lines or xlsx files as one lazy frame.

    Text is read as text, and then parsed. Title rows, blank rows, a BOM, any line ending, padding
    and letter case in headers, marks for missing values, decimal commas, and the usual spellings
    of booleans and dates all give the same frame as a clean file. What is ambiguous is an error.

    Args:
        path: A file, a folder, a glob, a URL, or a list of them. Subfolders such as `region=EU`
            become columns.
        schema: Gives the columns' names and dtypes; its checks are left to `validate`. Without
            one, text files are read once at the call, to see which dtype fits each whole column.
        separator: By default tab, semicolon, comma or bar: the one that fits the first lines.
        encoding: The encoding of text files. It is never guessed.
        header: Whether there is a header. A file with none takes the schema's column order.
        decimal: The decimal mark, for numbers such as `1.234` that do not show it.
        date_format: The `strftime` format of dates such as `01/02/2024` that do not show it.
        sheet: The worksheet, if several hold data.
        quotes: `False` if `"` is just text, as it is in many TSV files.
        storage_options: Credentials and settings for an object store, as Polars takes them.

    Raises:
        EvalError: For a file that is missing, unreadable, ambiguous, unlike the others, or has a
            ragged line. The message names the file, and the line where there is one.
        ValidationError: For a missing column and, at collection, a cell that cannot be parsed.
            Follow `scan` directly with `quarantine` to set such rows aside.
    """
    options = checked_options(
        Options(separator, encoding, header, decimal, date_format, sheet, quotes)
    )
    return Scan(find_files(path, storage_options), schema, options).lazy()


def checked_options(options: Options) -> Options:
    """Check the options of `scan`, and give each its one spelling."""
    separator = {"\\t": "\t", "tab": "\t"}.get(str(options.separator), options.separator)
    if separator is not None and not (
        isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n'
    ):
        raise UsageError(
            f"`separator` must be one character, such as ';', but it is {separator!r}."
        )
    arguments.choice("decimal", options.decimal, (None, ".", ","))
    if options.date_format is not None and not is_format(options.date_format):
        raise UsageError(
            f"`date_format` must be a format such as '%d/%m/%Y', but it is {options.date_format!r}."
        )
    try:
        encoding = codecs.lookup(options.encoding).name.replace("utf-8-sig", "utf-8")
        "".encode(encoding)  # Refuses codecs such as base64.
    except (LookupError, TypeError):
        raise UsageError(
            f"`encoding` must be a name such as 'utf-8', 'cp1252' or 'gbk', but it is "
            f"{options.encoding!r}."
        ) from None
    return options._replace(separator=separator, encoding=encoding)


class Scan:
    """Some files, and what their columns are to become."""

    def __init__(self, files: list[File], schema: Schema | None, options: Options) -> None:
        contract = None if schema is None else as_schema(schema)
        self.files = files
        self._open = functools.partial(open_table, schema=contract, options=options)
        self._options = options
        tables = list(parallel(self._open, self.files))
        first = tables[0].dtypes
        alike = {
            n
            for n, d in first.items()
            if all(t.dtypes.get(n) == d for t in tables) or d.is_nested()
        }
        self._raw = {name: dtype if name in alike else pl.String() for name, dtype in first.items()}
        is_text = self.files[0].format in ("text", "xlsx")
        if contract is not None:
            targets = dict.fromkeys(first if is_text else (), TEXT) | targets_of(contract, first)
            untyped = [
                n
                for _, c, ns in matching(contract, first)
                if not target_of(contract, c)
                for n in ns
            ]
            targets |= infer_targets(tables, options, untyped) if is_text and untyped else {}
        else:
            _refuse_unlike(tables, {})
            targets = infer_targets(tables, options, first) if is_text else {}
        self.targets = {
            name: target
            for name, target in targets.items()
            if is_text or any(_changes(table.dtypes.get(name), target) for table in tables)
        }
        _refuse_unlike(tables, self.targets)
        self.dtypes = first | {name: target.dtype for name, target in self.targets.items()}
        self.is_native = not self.targets and all(
            isinstance(table, ColumnarTable)
            and not table.renames
            and list(table.dtypes) == list(first)
            for table in tables
        )
        self._unparsed = {
            name: unused(f"_unparsed_{index}", first)
            for index, (name, target) in enumerate(self.targets.items())
            if target != TEXT
        }
        self._starts: list[tuple[int, Table]] = []

    def lazy(self) -> pl.LazyFrame:
        """The parsed rows. Parquet and IPC that need no parsing are left to Polars."""
        if self.is_native:
            return scan_columnar(self.files)
        marks = dict.fromkeys(self._unparsed.values(), pl.String())
        marked = source(self._marked, self.dtypes | marks, "scan")
        raw = source(self._as_written, self._raw, "scan")
        views = Parsed(marked, self._unparsed, raw, self._where)
        return Step(lambda _: self._strict, self.dtypes, Facts(), (), views).lazy("scan")

    def alone(self, file: File) -> Scan:
        """The scan of one of the files, with the dtypes that all of them have."""
        one = copy.copy(self)
        one.files, one._starts = [file], []
        return one

    def check_files(self) -> None:
        """Read each file on its own, so that one that is damaged is named."""
        for _ in self._as_written(()):
            pass

    def _tables(self) -> Iterator[Table]:
        """Opened afresh, as the files may have changed since the last reading."""
        for table in map(self._open, self.files):
            if table.dtypes.keys() != self._raw.keys():
                raise EvalError(f"The columns of {table.file} have changed. Scan it again.")
            yield table

    def _as_written(self, _: Sequence[str]) -> Iterator[pl.DataFrame]:
        for table in self._tables():
            for batch in table.batches():
                yield pl.DataFrame(
                    {n: batch[n].cast(d, strict=False) for n, d in self._raw.items()}
                )

    def _parsed(self, names: Sequence[str]) -> Iterator[tuple[pl.DataFrame, dict[str, pl.Series]]]:
        """Batches of some columns, with the text of any cells that could not be parsed."""
        start, starts = 0, []
        for table in self._tables():
            starts.append((start, table))
            self._starts = starts if len(starts) > len(self._starts) else self._starts
            parser = Parser(table, self.targets, self._options)

            def parse(
                batch: pl.DataFrame, parser: Parser = parser
            ) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
                columns, faults = {}, {}
                for name in names:
                    columns[name] = raw = series(batch, name)
                    if name in self.targets:
                        columns[name], rows = parser.parse(raw, self.targets[name])
                        if rows is not None:
                            blank = pl.repeat(None, len(raw), dtype=pl.String, eager=True)
                            faults[name] = blank.scatter(rows, raw.gather(rows).cast(pl.String))
                return pl.DataFrame(columns), faults

            for frame, faults in parallel(parse, table.batches(parser.plain_numbers)):
                yield frame, faults
                start += frame.height

    def _marked(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        wanted = [
            name for name in self.dtypes if name in names or self._unparsed.get(name) in names
        ]
        for frame, faults in self._parsed(wanted):
            blank = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
            marks = (
                faults.get(n, blank).alias(self._unparsed[n]) for n in wanted if n in self._unparsed
            )
            yield frame.hstack(list(marks))

    def _strict(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = 0
        for frame, faults in self._parsed(names):
            if faults:
                failures = [self._failure(*fault, start) for fault in faults.items()]
                remedy = "Correct the cells or, straight after `scan`, use `quarantine`."
                raise validation_error("the schema", failures, remedy)
            start += frame.height
            yield frame

    def _failure(self, name: str, text: pl.Series, start: int) -> Failure:
        rows = text.is_not_null().arg_true()
        examples = [f"{shown(text[row])} at {self._where(start + row)}" for row in rows[:EXAMPLES]]
        return Failure(name, f"parse({dtype_name(self.dtypes[name])})", len(rows), examples)

    def _where(self, row: int) -> str:
        for _ in () if self._starts else self._parsed(list(self.dtypes)[:1]):
            pass  # The rows were read by a copy of this scan, in another process.
        start, table = next(pair for pair in reversed(self._starts) if pair[0] <= row)
        return f"{table.where(row - start)} of {table.file.name!r}"


def _changes(dtype: pl.DataType | None, target: Target) -> bool:
    if dtype is None or dtype == target.dtype:
        return False
    return dtype == pl.String or can_coerce(dtype, target.dtype)


def _refuse_unlike(tables: Sequence[Table], targets: Mapping[str, Target]) -> None:
    first, *others = tables
    for table in others:
        lone = sorted(first.dtypes.keys() ^ table.dtypes.keys())
        unlike = [
            n for n, d in first.dtypes.items() if n not in targets and table.dtypes.get(n, d) != d
        ]
        if lone or unlike:
            how = f"only one has {listing(lone)}"
            if not lone:
                dtypes = (dtype_name(each.dtypes[unlike[0]]) for each in (first, table))
                how = f"{unlike[0]!r} is {' in one and '.join(dtypes)} in the other"
            raise EvalError(
                f"{table.file} does not have the same columns as {first.file}: {how}. Make the "
                "files alike, pass a `schema` that gives the dtypes, or scan them separately."
            )
