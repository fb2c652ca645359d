"""Opening a dataset. Only the files that its manifest lists are ever read."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_eval.errors import EvalError, UsageError
from polars_eval.storage import manifest as manifests
from polars_eval.storage.folder import MANIFEST, Folder, Location, StorageOptions, open_folder
from polars_eval.storage.manifest import Manifest

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def manifest(path: Location, *, storage_options: StorageOptions = None) -> Manifest:
    """What a dataset holds, as a dictionary: its files, parts, classes, schema and metadata.

    Raises:
        EvalError: If `path` holds no dataset.
    """
    return _require(open_folder(path, storage_options))


def read(path: Location, *, storage_options: StorageOptions = None) -> pl.LazyFrame:
    """Scan a dataset that `write` or `prepare` made: train first, then validation, then test.

    Raises:
        EvalError: If `path` holds no dataset, or one of its files is missing or has another size.
    """
    folder = open_folder(path, storage_options)
    return scan_files(folder, listed_files(folder))


def listed_files(folder: Folder) -> list[str]:
    """The files of the dataset in a folder, having checked that they are whole."""
    found = _require(folder)
    while fault := _fault(folder, found):
        latest = _require(folder)
        if latest["write_id"] == found["write_id"]:
            raise EvalError(f"The dataset is damaged: {fault}. Restore it, or write it again.")
        found = latest  # It was replaced while we looked.
    return [file["name"] for file in found["files"]] or [MANIFEST]


def recorded_schema(path: Location, storage_options: StorageOptions = None) -> Schema | None:
    """A schema with just the roles of a dataset; None if `path` holds no dataset."""
    import pandera.polars as pa

    found = manifests.load(open_folder(path, storage_options))
    if found is None:
        return None
    roles = found["roles"]
    if found["ignores_time"]:
        roles.pop("timestamp", None)
    return pa.DataFrameSchema(
        {name: pa.Column(metadata={"role": role}) for role in roles for name in roles[role]}
    )


def scan_files(folder: Folder, names: list[str]) -> pl.LazyFrame:
    """Scan exactly these files, whatever characters the folder's name has."""
    urls = [folder.url(name) for name in names]
    options = folder.storage_options
    return pl.scan_parquet(urls, glob=False, hive_partitioning=False, storage_options=options)


def _require(folder: Folder) -> Manifest:
    found = manifests.load(folder)
    if found is None:
        raise UsageError(
            f"There is no dataset at {str(folder)!r}: it has no {MANIFEST}. Check the path; "
            "for files that `write` did not make, use `pe.scan`."
        )
    return found


def _fault(folder: Folder, found: Manifest) -> str | None:
    sizes = folder.sizes()
    for file in found["files"]:
        size, url = sizes.get(file["name"]), folder.url(file["name"])
        if size is None:
            return f"{url!r} is missing"
        if size != file["bytes"]:
            return f"{url!r} has {size:,} bytes, but {file['bytes']:,} were written"
    return None
