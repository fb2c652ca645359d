"""From a path, folder, glob or URL to the files that it means."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeAlias

from polars_eval.errors import EvalWarning, UsageError
from polars_eval.storage.folder import (
    MANIFEST,
    Folder,
    Location,
    StorageOptions,
    is_url,
    open_folder,
    without_secrets,
)
from polars_eval.storage.reading import listed_files
from polars_eval.wording import listing

Sources: TypeAlias = Location | Sequence[Location]

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".ipc", ".arrow", ".feather"), "ipc"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_UNREAD = re.compile(r"\.(7z|avro|ods|orc|tar|tgz|xls|xz|zip)$", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


class File(NamedTuple):
    """One file of the user's."""

    folder: Folder
    name: str

    @property
    def url(self) -> str:
        return self.folder.url(self.name)

    def __str__(self) -> str:
        return repr(without_secrets(self.url, self.folder.storage_options))

    @property
    def suffix(self) -> str:
        """What follows the last dot, leaving out that of any compression."""
        path = PurePosixPath(self.name.lower())
        return path.with_suffix("").suffix if path.suffix in _COMPRESSIONS else path.suffix

    @property
    def format(self) -> str | None:
        return _FORMATS.get(self.suffix)

    def open(self) -> Any:
        """The bytes, decompressed, as a stream."""
        import pyarrow as pa

        compression = _COMPRESSIONS.get(PurePosixPath(self.name.lower()).suffix)
        source = self.folder.open(self.name)
        return source if compression is None else pa.input_stream(source, compression)


def find_files(
    source: Sources, storage_options: StorageOptions, without: tuple[str, ...] = ()
) -> list[File]:
    """The files, all of one format. Those in the folders `without` count only if alone."""
    sources = source if isinstance(source, list | tuple) else [source]
    found = {file.url: file for each in sources for file in _find(each, storage_options)}
    files = [file for url, file in found.items() if not url.startswith(without)] or list(
        found.values()
    )
    if not files:
        raise UsageError("`path` is an empty list. Name a file, a folder or a glob.")
    for file in files:
        if file.format is None:
            raise UsageError(
                f"The format of {file} is not known from its name. It must end in one of "
                f"{listing(list(_FORMATS), most=len(_FORMATS))}. Rename or convert it."
            )
        if file.format != files[0].format:
            raise UsageError(
                f"{files[0]} and {file} are in different formats. Choose one with a glob, such as "
                f"'*{files[0].suffix}'."
            )
    return files


def _find(source: object, storage_options: StorageOptions) -> list[File]:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise UsageError(f"`path` must be a file, a folder, a glob or a URL, but it is {source!r}.")
    text = os.fspath(source)
    found = _in_store(text, storage_options) if is_url(text) else _on_disk(text)
    if not found:
        raise UsageError(
            f"There is no data file at {without_secrets(text, storage_options)!r}. Check the path."
        )
    return found


def _on_disk(text: str) -> list[File]:
    path = Path(text.removeprefix("file://")).expanduser()
    if path.is_dir():
        return _data_files(open_folder(path))
    if path.exists():
        return [File(open_folder(path.parent), path.name)]
    root = next((folder for folder in path.parents if folder.is_dir()), Path())
    matches = sorted(glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
    return [File(open_folder(root), Path(p).as_posix()) for p in matches if (root / p).is_file()]


def _in_store(url: str, storage_options: StorageOptions) -> list[File]:
    wildcard = _WILDCARD.search(url)
    cut = url.rfind("/", 0, wildcard.start() if wildcard else None)
    if cut > url.index("://") + 2:
        parent, name = open_folder(url[:cut], storage_options), url[cut + 1 :]
        if wildcard:
            depth = None if "**" in name else name.count("/")
            matches = fnmatch.filter(sorted(parent.walk()), name.replace("**/", "*"))
            return [File(parent, m) for m in matches if depth in (None, m.count("/"))]
        if File(parent, name).format and parent.has(name):
            return [File(parent, name)]
    return _data_files(open_folder(url, storage_options))


def _data_files(folder: Folder) -> list[File]:
    """A folder's files of a known format, without hidden ones and those of editors and jobs."""
    names = sorted(folder.walk())
    if MANIFEST in names:
        return [File(folder, name) for name in listed_files(folder)]
    visible = [n for n in names if not re.search(r"(^|/)([._]|~\$)|^readme", n, re.IGNORECASE)]
    if unread := [name for name in visible if _UNREAD.search(name)]:
        warnings.warn(
            f"{listing(unread)} in {str(folder)!r} may hold data, in a format that is not read. "
            "Unpack or convert such files; or choose the others with a glob.",
            EvalWarning,
            stacklevel=2,
        )
    return [file for name in visible if (file := File(folder, name)).format]
