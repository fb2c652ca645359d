"""A folder in an object store, where nothing can be renamed and nothing can be locked.

Files are written under their final names, and count once the manifest lists them. The manifest
is replaced only if it is still the one that the writer started from, so of two racing writers
one fails and the other's dataset stays whole.
"""

from __future__ import annotations

import contextlib
import datetime
import io
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import obstore
from obstore import exceptions

from polars_eval.errors import EvalError
from polars_eval.storage.chunks import ChunkStream
from polars_eval.storage.folder import MANIFEST, Folder, StorageOptions, without_secrets

_CLIENT_OPTION = re.compile(r"(?:aws_|azure_|google_)?(allow_http|.*timeout|proxy_.*|allow_inv.*)")
_POLARS_OPTION = re.compile(r"max_retries|retry_.*|file_cache_ttl")


class BucketFolder:
    """A prefix such as `s3://bucket/datasets/churn`."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self._url = url.rstrip("/")
        self.storage_options = storage_options
        self._started_from: Any = "create"
        self._published = False

    def __str__(self) -> str:
        return without_secrets(self._url, self.storage_options)

    def url(self, name: str) -> str:
        return f"{self._url}/{name}"

    @contextlib.contextmanager
    def _store(self) -> Iterator[Any]:
        """The store, with its errors turned into ours."""
        config, client = {}, {"allow_http": "true"}
        for key, value in (self.storage_options or {}).items():
            if match := _CLIENT_OPTION.fullmatch(key.lower()):
                client[match[1]] = str(value)
            elif not _POLARS_OPTION.fullmatch(key):
                config[key.lower()] = value
        retries = {"max_retries": 3, "retry_timeout": datetime.timedelta(seconds=30)}
        options: dict[str, Any] = {"client_options": client, "retry_config": retries}
        options |= {"config": config} if config else {}
        try:
            yield obstore.store.from_url(self._url, **options)
        except (exceptions.BaseError, FileNotFoundError) as error:
            cause = without_secrets(str(error).partition("\n\nDebug")[0], self.storage_options)
            raise EvalError(
                f"Could not use {str(self)!r}. Check that the bucket exists, and the endpoint and "
                f"credentials in `storage_options` or the environment. The store said: {cause}"
            ) from None

    def sizes(self) -> dict[str, int]:
        with self._store() as store:
            found = store.list_with_delimiter()
        sizes = {entry["path"]: entry["size"] for entry in found["objects"]}
        return dict.fromkeys(found["common_prefixes"], 0) | sizes

    def walk(self) -> list[str]:
        with self._store() as store:
            return [entry["path"] for entry in store.list().collect()]

    def has(self, name: str) -> bool:
        with self._store() as store, contextlib.suppress(FileNotFoundError):
            return bool(store.head(name))
        return False

    def open(self, name: str) -> IO[bytes]:
        with self._store() as store:
            return io.BufferedReader(ChunkStream(iter(store.get(name).stream())))

    def read(self, name: str) -> bytes | None:
        with self._store() as store, contextlib.suppress(FileNotFoundError):
            return bytes(store.get(name).bytes())
        return None

    def delete(self, names: Sequence[str]) -> None:
        with self._store() as store:
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    store.delete(name)

    def _version(self) -> Any:
        with self._store() as store, contextlib.suppress(FileNotFoundError):
            found = store.head(MANIFEST)
            return {tag: found[tag] for tag in ("e_tag", "version") if found[tag] is not None}
        return "create"

    @contextlib.contextmanager
    def writing(self) -> Iterator[bool]:
        self._started_from = self._version()
        try:
            yield False
        except Exception as error:
            if self._version() == self._started_from or self._published:
                raise
            raise EvalError(
                f"Another write to {str(self)!r} finished first, so this one was dropped. The "
                "other's dataset is whole. Run this write again if it should replace that one."
            ) from error

    def staging(self, write_id: str) -> BucketFolder:
        return self

    def flush(self, files: Sequence[str]) -> None:
        """An object is durable once it is written."""

    def publish(self, staging: Folder, files: Sequence[str], content: bytes) -> None:
        with self._store() as store:
            store.put(MANIFEST, content, mode=self._started_from)
        self._published = True
