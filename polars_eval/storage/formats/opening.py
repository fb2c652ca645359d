"""Choosing a file's reader, and adding the columns that its folders stand for."""

from __future__ import annotations

import re
import urllib.parse
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.storage.files import File
from polars_eval.storage.formats.columnar import ColumnarTable
from polars_eval.storage.formats.json_lines import JsonTable
from polars_eval.storage.formats.sheet import SheetTable
from polars_eval.storage.formats.table import Options, Table
from polars_eval.storage.formats.text import TextTable

if TYPE_CHECKING:
    import pandera.polars as pa


def open_table(file: File, schema: pa.DataFrameSchema | None, options: Options) -> Table:
    """Read as much of a file as it takes to know its columns."""
    pairs = re.findall(r"(?:^|(?<=/))([^/=]+)=([^/]*)/", file.name)
    keys = {urllib.parse.unquote(key): urllib.parse.unquote(value) for key, value in pairs}
    if schema is not None and (declared := keys.keys() & schema.columns.keys()):
        schema = schema.update_columns({name: {"required": False} for name in declared})
    if file.format in _READERS:
        table: Table = _READERS[file.format](file, schema, options)
    else:
        table = ColumnarTable(file, schema)
    keys = {name: value for name, value in keys.items() if name not in table.dtypes}
    return _Partition(table, keys) if keys else table


_READERS: dict[str, Callable[..., Table]] = {
    "text": TextTable,
    "xlsx": SheetTable,
    "jsonl": JsonTable,
}


class _Partition:
    """A file in folders such as `region=EU/`, as Hive and Spark write them."""

    def __init__(self, table: Table, keys: dict[str, str]) -> None:
        self.file, self.separator, self.padded = table.file, table.separator, table.padded
        self.dtypes = table.dtypes | dict.fromkeys(keys, pl.String())
        self._table = table
        self._keys = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in keys.items()}

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        values = [pl.lit(value, pl.String).alias(name) for name, value in self._keys.items()]
        return (
            batch.with_columns(values)
            for batch in self._table.batches(
                {n: d for n, d in (numbers or {}).items() if n not in self._keys}
            )
        )

    def where(self, row: int) -> str:
        return self._table.where(row)
