"""The manifest: the one file that says which files make a dataset, and what is in them.

It is JSON in the footer of a Parquet file with no rows, so the folder holds nothing but Parquet.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError, UsageError
from polars_eval.schemas.roles import matching, role_of
from polars_eval.storage.folder import MANIFEST, Folder

if TYPE_CHECKING:
    import pandera.polars as pa

FORMAT_VERSION = 1
DATA_FILE = re.compile(r"(train|validation|test|unassigned|data)-([0-9a-f]{16})-\d{5,}\.parquet")
_FOOTER_KEY = "polars_eval"


class File(TypedDict):
    """One data file."""

    name: str
    part: str
    rows: int
    bytes: int


class Manifest(TypedDict):
    """What `pe.manifest` returns. See the page on the dataset format."""

    format_version: int
    write_id: str
    created: str
    rows: int
    parts: dict[str, int]
    classes: list[dict[str, Any]]
    files: list[File]
    columns: dict[str, str]
    assignment: list[str]
    ignores_time: bool
    fingerprint: str
    schema: dict[str, Any] | None
    roles: dict[str, list[str]]
    metadata: dict[str, Any]
    preparation: dict[str, Any] | None


def encode(manifest: Manifest, dtypes: Dtypes) -> bytes:
    """The bytes of the manifest file."""
    buffer = io.BytesIO()
    footer = {_FOOTER_KEY: json.dumps(manifest, ensure_ascii=False, default=str)}
    pl.DataFrame(schema=dtypes).write_parquet(buffer, metadata=footer)
    return buffer.getvalue()


def load(folder: Folder) -> Manifest | None:
    """A folder's manifest, or None if it has no such file."""
    content = folder.read(MANIFEST)
    if content is None:
        return None
    try:
        manifest: Manifest = json.loads(pl.read_parquet_metadata(io.BytesIO(content))[_FOOTER_KEY])
    except (pl.exceptions.PolarsError, OSError, KeyError, ValueError):
        raise EvalError(
            f"{folder.url(MANIFEST)!r} is damaged, or was not written by polars_eval. Restore it, "
            "or write the dataset to a new folder."
        ) from None
    if manifest["format_version"] > FORMAT_VERSION:
        raise EvalError(
            f"The dataset {str(folder)!r} has format version {manifest['format_version']}, but "
            f"this release reads versions up to {FORMAT_VERSION}. Upgrade polars_eval."
        )
    for file in manifest["files"]:
        if not DATA_FILE.fullmatch(file["name"]):
            raise EvalError(
                f"{folder.url(MANIFEST)!r} lists {file['name']!r}, which is not the name of one of "
                "our data files. Restore the manifest, or write the dataset to a new folder."
            )
    return manifest


def checked_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """The user's metadata, as it will be read back."""
    try:
        checked: dict[str, Any] = json.loads(json.dumps({**(metadata or {})}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"`metadata` must be a dictionary that JSON can hold ({error}). Convert other values, "
            "such as dates and paths, to strings."
        ) from None
    return checked


def describe(schema: pa.DataFrameSchema, dtypes: Dtypes) -> dict[str, Any]:
    """A record of a schema, for people and tools to read."""
    columns = {
        name: {
            "dtype": str(dtypes[name]),
            "role": role_of(column),
            "nullable": bool(column.nullable),
            "unique": bool(column.unique),
            "checks": [check.error or check.name for check in column.checks],
        }
        for _, column, names in matching(schema, dtypes)
        for name in names
    }
    checks = [check.error or check.name for check in schema.checks]
    return {"name": schema.name, "columns": columns, "unique": schema.unique, "checks": checks}
