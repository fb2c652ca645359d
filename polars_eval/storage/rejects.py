"""Keeping rejected rows beside a dataset. Inside its folder, other readers would pick them up."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import polars as pl

from polars_eval.storage import manifest as manifests
from polars_eval.storage.folder import Folder, open_folder

SUFFIX = ".rejected"
_FILE = re.compile(r"rejected-([0-9a-f]{16})-\d+\.parquet")


def beside(dataset: Folder) -> Folder:
    """The folder for a dataset's rejected rows."""
    return open_folder(dataset.url("").rstrip("/\\") + SUFFIX, dataset.storage_options)


def write(folder: Folder, write_id: str, rows: pl.LazyFrame, number: int = 0) -> None:
    """Write one file of rejected rows."""
    name = f"rejected-{write_id}-{number:05d}.parquet"
    rows.sink_parquet(folder.url(name), storage_options=folder.storage_options, mkdir=True)
    folder.flush([name])


@contextlib.contextmanager
def tidied(dataset: Folder, write_id: str) -> Iterator[Folder]:
    """Encloses the end of a write. Afterwards only the published dataset's rejects are left."""
    folder = beside(dataset)
    earlier = set(folder.sizes())
    try:
        yield folder
    finally:
        current = manifests.load(dataset)
        published = None if current is None else current["write_id"]
        folder.delete(
            [
                name
                for name in folder.sizes()
                if (match := _FILE.fullmatch(name))
                and match[1] != published
                and (match[1] == write_id or (name in earlier and published == write_id))
            ]
        )
