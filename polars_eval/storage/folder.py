"""The few operations that writing a dataset needs of the place where it is kept."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol, TypeAlias

from polars_eval.errors import UsageError

Location: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = dict[str, str] | None

MANIFEST = "manifest.parquet"
STAGING = ".staging-"


class Folder(Protocol):
    """A folder on a disk, or a prefix in an object store."""

    storage_options: StorageOptions

    def url(self, name: str) -> str:
        """What to give Polars to reach a file."""

    def sizes(self) -> Mapping[str, int]:
        """The size of each entry; nothing if the folder does not exist."""

    def walk(self) -> list[str]:
        """The paths of all files below the folder."""

    def has(self, name: str) -> bool:
        """Whether there is such a file."""

    def open(self, name: str) -> IO[bytes]:
        """A file, as a stream."""

    def read(self, name: str) -> bytes | None:
        """A small file, or None if it does not exist."""

    def delete(self, names: Sequence[str]) -> None:
        """Remove entries, whether or not they are still there."""

    def writing(self) -> contextlib.AbstractContextManager[bool]:
        """Encloses a write. Gives True if no other writer can be at work meanwhile."""

    def staging(self, write_id: str) -> Folder:
        """Where a write puts its files until they are published."""

    def flush(self, files: Sequence[str]) -> None:
        """Make files survive a power cut."""

    def publish(self, staging: Folder, files: Sequence[str], content: bytes) -> None:
        """Bring in staged files and then, in one step, replace the manifest."""


def open_folder(path: Location, storage_options: StorageOptions = None) -> Folder:
    """The folder at a path or URL."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise UsageError(f"`path` must be the path or URL of a folder, but it is {path!r}.")
    text = os.fspath(path)
    if is_url(text):
        from polars_eval.storage.bucket import BucketFolder

        return BucketFolder(text, storage_options)
    return LocalFolder(Path(text.removeprefix("file://")).expanduser().absolute())


def is_url(path: str) -> bool:
    """Whether a path is not on a disk."""
    return re.match(r"(?!file://)\w\w+://", path) is not None


def without_secrets(text: str, storage_options: StorageOptions) -> str:
    """A URL or a message, without any password, signature or secret option that is in it."""
    for key, value in (storage_options or {}).items():
        if re.search("key|secret|token|password|sas", key, re.IGNORECASE) and len(str(value)) > 3:
            text = text.replace(str(value), "***")
    text = re.sub(r"://[^/@\s:]*:[^/@\s]*@", "://***@", text)
    return re.sub(r"(?i)([?&][\w-]*(?:sig|token|credential)[\w-]*=)[^&\s]+", r"\1***", text)


class LocalFolder:
    """A folder on a disk. Writers take turns, and files are flushed before they count."""

    storage_options: StorageOptions = None

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def url(self, name: str) -> str:
        return str(self.path / name)

    def sizes(self) -> dict[str, int]:
        sizes = {}
        for entry in self.path.iterdir() if self.path.is_dir() else ():
            with contextlib.suppress(FileNotFoundError):
                sizes[entry.name] = entry.stat().st_size
        return sizes

    def walk(self) -> list[str]:
        return [p.relative_to(self.path).as_posix() for p in self.path.rglob("*") if p.is_file()]

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            if name.startswith(STAGING):
                shutil.rmtree(self.path / name, ignore_errors=True)
            else:
                (self.path / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def writing(self) -> Iterator[bool]:
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(
                f"{str(self)!r} is a file, but a dataset is a folder. Choose another path."
            )
        is_new = not self.path.exists()
        with _locked(self.path) as locked:
            try:
                yield locked
            except BaseException:
                if is_new:
                    with contextlib.suppress(OSError):
                        self.path.rmdir()
                raise

    def staging(self, write_id: str) -> LocalFolder:
        staging = self.path / f"{STAGING}{write_id}"
        staging.mkdir()
        return LocalFolder(staging)

    def flush(self, files: Sequence[str]) -> None:
        for file in files:
            _flush(self.path / file)

    def publish(self, staging: Folder, files: Sequence[str], content: bytes) -> None:
        Path(staging.url(MANIFEST)).write_bytes(content)
        staging.flush([MANIFEST])
        for batch in (files, [MANIFEST]):
            for file in batch:
                Path(staging.url(file)).replace(self.path / file)
            _flush(self.path)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Make the folder, and lock it. The system drops the lock if the process is killed."""
    if sys.platform == "win32":
        folder.mkdir(parents=True, exist_ok=True)
        yield False
        return
    import fcntl

    while True:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink:  # Or else a writer that failed has removed it.
                yield True
                return
        finally:
            os.close(descriptor)


def _flush(path: Path) -> None:
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
