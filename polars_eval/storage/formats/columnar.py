"""Parquet and Arrow IPC, which Polars reads."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.engine.rows import stream
from polars_eval.storage.files import File
from polars_eval.storage.formats.table import unreadable
from polars_eval.storage.header import (
    as_in_schema,
)

if TYPE_CHECKING:
    import pandera.polars as pa


class ColumnarTable:
    """A file that has types of its own."""

    separator: str | None = None
    padded = False

    def __init__(self, file: File, schema: pa.DataFrameSchema | None) -> None:
        self.file = file
        with self._blamed():
            frame = scan_columnar([file])
            own = frame.collect_schema()
        names = [str(name) for name in as_in_schema(own.names(), schema, str(file))]
        self.renames = {old: new for old, new in zip(own, names, strict=True) if old != new}
        self._frame = frame.rename(self.renames)
        self.dtypes = dict(zip(names, own.dtypes(), strict=True))

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            raise unreadable(self.file, error) from None

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        with self._blamed():
            yield from stream(self._frame)

    def where(self, row: int) -> str:
        return f"record {row + 1}"


def scan_columnar(files: list[File]) -> pl.LazyFrame:
    """Polars' own scan."""
    scan = pl.scan_parquet if files[0].format == "parquet" else pl.scan_ipc
    urls, options = [file.url for file in files], files[0].folder.storage_options
    return scan(urls, glob=False, hive_partitioning=False, storage_options=options)
