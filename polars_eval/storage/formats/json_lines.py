"""JSON Lines."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError
from polars_eval.storage.files import File
from polars_eval.storage.formats.table import Options, lines_of, unreadable
from polars_eval.storage.header import (
    as_in_schema,
)
from polars_eval.storage.targets import targets_of
from polars_eval.wording import shown

if TYPE_CHECKING:
    import pandera.polars as pa

_BLOCK_CHARACTERS = 8 << 20


class JsonTable:
    """The file is read once for its keys and dtypes. Values that the schema types stay text."""

    separator: str | None = None
    padded = False

    def __init__(self, file: File, schema: pa.DataFrameSchema | None, options: Options) -> None:
        self.file = file
        self._encoding = options.encoding
        blocks = [block.clear() for block in self._blocks(None)]
        if not blocks:
            raise EvalError(f"{file} is empty. Check that it was saved or copied completely.")
        try:
            own = pl.concat(blocks, how="diagonal_relaxed").schema
        except pl.exceptions.PolarsError as error:
            raise unreadable(file, error) from None
        names = [str(name) for name in as_in_schema(own.names(), schema, str(file))]
        targets = {} if schema is None else targets_of(schema, names)
        self.dtypes = {
            name: pl.String() if name in targets and not targets[name].dtype.is_nested() else dtype
            for name, dtype in zip(names, own.dtypes(), strict=True)
        }
        self._as_written = dict(zip(own, self.dtypes.values(), strict=True))

    def _blocks(self, dtypes: dict[str, pl.DataType] | None) -> Iterator[pl.DataFrame]:
        first = 1
        with lines_of(self.file, self._encoding) as source:
            while lines := source.readlines(_BLOCK_CHARACTERS):
                # Python's own `json` writes NaN and Infinity, which Polars does not read.
                records = [
                    self._record(line, number) if "NaN" in line or "Infinity" in line else line
                    for number, line in enumerate(map(str.strip, lines), first)
                    if line
                ]
                try:
                    if records:
                        text = "\n".join(records).encode()
                        yield pl.read_ndjson(text, schema=dtypes, infer_schema_length=None)
                except pl.exceptions.PolarsError as error:
                    for number, line in enumerate(lines, first):
                        self._record(line.strip() or "{}", number)
                    raise unreadable(self.file, error) from None
                first += len(lines)

    def _record(self, line: str, number: int) -> str:
        with contextlib.suppress(ValueError):
            record = json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
            if isinstance(record, dict):
                return json.dumps(record)
        raise EvalError(
            f"{self.file}, line {number}: {shown(line)} is not a JSON object. Correct or remove "
            "the line."
        )

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        for block in self._blocks(self._as_written):
            block.columns = list(self.dtypes)
            yield block

    def where(self, row: int) -> str:
        return f"record {row + 1}"
