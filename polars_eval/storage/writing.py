"""Writing a dataset whole or not at all: stage, check, and then replace the manifest."""

from __future__ import annotations

import contextlib
import datetime
import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

import polars as pl

from polars_eval import arguments, assignments
from polars_eval.arguments import AnyFrame, Columns, Dtypes
from polars_eval.engine.plan import Plan, inspect
from polars_eval.engine.steps import row_limit
from polars_eval.errors import EvalError, UsageError, ValidationError
from polars_eval.schemas import leaks
from polars_eval.schemas.roles import Roles, as_schema, roles_of
from polars_eval.schemas.validation import Checker
from polars_eval.splitting.attach import last_splitters
from polars_eval.storage import manifest as manifests
from polars_eval.storage.folder import STAGING, Folder, Location, StorageOptions, open_folder
from polars_eval.storage.manifest import File, Manifest
from polars_eval.storage.reading import scan_files
from polars_eval.storage.staging import PART_ORDER, Shelf, Staged, stage
from polars_eval.wording import listing

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

T = TypeVar("T")


class Workers(Protocol):
    """Where the work of a write is done."""

    def stage(self, frame: pl.LazyFrame, shelf: Shelf) -> Staged:
        """Write the data files."""

    def run(self, function: Callable[[], T]) -> T:
        """Call a function that may read all rows."""


class Here:
    """This process."""

    def stage(self, frame: pl.LazyFrame, shelf: Shelf) -> Staged:
        return stage(frame, shelf)

    def run(self, function: Callable[[], T]) -> T:
        return function()


def write(
    frame: AnyFrame,
    path: Location,
    *,
    schema: Schema | None = None,
    overwrite: bool = False,
    metadata: Mapping[str, Any] | None = None,
    assignment: Columns | None = None,
    time: Literal[False] | None = None,
    storage_options: StorageOptions = None,
) -> Manifest:
    """Write a folder of Parquet files, one set per part, and return its manifest.

    The dataset appears whole or not at all: whenever the write fails or is killed, `pe.read` sees
    the old dataset or the new one. Every column is kept. A frame with no split is written too.

    Args:
        frame: A DataFrame or a LazyFrame, which is streamed.
        path: A folder that is new, empty, or holds an earlier dataset. It may also be the source.
        schema: The files are validated against it, and checked for leaks, before they count.
        overwrite: Replace an earlier dataset. Files that are not ours are never touched.
        metadata: Anything that JSON can hold, to keep in the manifest.
        assignment: The assignment column(s), if they have other names.
        time: `False` allows a split that ignores the schema's timestamp.
        storage_options: Credentials and settings for an object store, as Polars takes them.

    Raises:
        EvalError: If `path` is in use.
        ValidationError: If the data breaks the schema.
        LeakageError: If a declared sample id or group spans parts or folds, or a split does not
            follow the declared timestamp.
    """
    folder = open_folder(path, storage_options)
    plan = inspect(frame) if arguments.dtypes_of(frame) else None
    if plan is None:
        raise UsageError("The frame has no columns, so there is nothing to write.")
    plan.refuse_stale()
    ignores_time = time is False or plan.facts.ignores_time
    writer = Writer(frame.lazy(), schema, assignment, metadata, ignores_time=ignores_time)
    with plan.naming_damage():
        return writer.write(folder, overwrite=overwrite, workers=Here())


class Writer:
    """One dataset on its way to a folder."""

    def __init__(
        self,
        frame: pl.LazyFrame,
        schema: Schema | None,
        assignment: Columns | None,
        metadata: Mapping[str, Any] | None,
        *,
        ignores_time: bool,
        checked: bool = False,
    ) -> None:
        """`checked` says that the rows have just been validated against the schema."""
        dtypes = arguments.dtypes_of(frame)
        self._metadata = manifests.checked_metadata(metadata)
        self._ignores_time = ignores_time
        self.assignments = assignments.find(dtypes, assignment)
        self._exempt = assignments.every_name(dtypes, self.assignments)
        self._schema = None if schema is None else as_schema(schema)
        self._checked = checked
        self._proven: Plan | None = None
        if self._schema is not None and not checked:
            checker = Checker(frame, self._schema, self._exempt)
            if checker.alters_frame:
                frame, self._checked = checker.validated(), True
            else:
                self._proven = checker.proven_by(last_splitters(inspect(frame))[0])
        self._frame = frame
        self.dtypes: Dtypes = arguments.dtypes_of(frame)
        self.roles = self._declared = Roles() if schema is None else roles_of(schema, self.dtypes)
        # Someone else's split or folds are written as plain columns, but must not leak either.
        known = {*self._exempt, *(name for names in self._declared for name in names)}
        foreign = [name for name in assignments.by_name(self.dtypes) if name not in known]
        self._audited = [*self.assignments, *assignments.find(self.dtypes, foreign)]
        if objects := [name for name, dtype in self.dtypes.items() if dtype == pl.Object]:
            raise UsageError(
                f"Parquet cannot hold the Python objects in {listing(objects)}. "
                "Drop or convert them."
            )
        splits = [column.name for column in self.assignments if column.kind == "split"]
        self._split = "split" if "split" in splits else splits[0] if len(splits) == 1 else None

    def write(
        self,
        folder: Folder,
        *,
        overwrite: bool,
        workers: Workers,
        finish: Callable[[Manifest, pl.LazyFrame], None] = lambda *_: None,
    ) -> Manifest:
        """Stage, check and publish. `finish` sees the manifest and the staged rows before that."""
        write_id = secrets.token_hex(8)
        with folder.writing() as alone, row_limit():
            earlier = check_destination(folder, overwrite=overwrite)
            if alone:
                folder.delete(_leftovers(folder, earlier))
            try:
                staging = folder.staging(write_id)
                manifest, staged = self._stage(staging, write_id, workers)
                finish(manifest, staged)
                # Listed before the commit: a writer that starts after it must be left alone.
                outdated = _leftovers(folder, manifest)
                files = [file["name"] for file in manifest["files"]]
                folder.publish(staging, files, manifests.encode(manifest, self.dtypes))
            except BaseException:
                with contextlib.suppress(OSError, EvalError):
                    unlisted = _leftovers(folder, manifests.load(folder))
                    folder.delete([name for name in unlisted if write_id in name])
                raise
            folder.delete(outdated)
        return manifest

    def _stage(
        self, staging: Folder, write_id: str, workers: Workers
    ) -> tuple[Manifest, pl.LazyFrame]:
        assigned = [column.name for column in self.assignments]
        identity = self.roles.sample_id or [name for name in self.dtypes if name not in assigned]
        labels = tuple(name for name in self.roles.label if _has_classes(self.dtypes[name]))
        shelf = Shelf(staging, write_id, self._split, (*identity, *assigned), labels)
        staged = workers.stage(self._frame, shelf)
        sizes = staging.sizes()
        if unseen := staged.files.keys() - sizes.keys():
            raise EvalError(
                f"{staging.url(min(unseen))!r} was written, but is not there. Another write may "
                "have removed it; on a cluster, all machines must see the same destination."
            )
        files = [
            File(name=name, part=name.partition("-")[0], rows=rows, bytes=sizes[name])
            for name, rows in staged.files.items()
        ]
        files.sort(key=lambda file: (PART_ORDER.index(file["part"]), file["name"]))
        names = [file["name"] for file in files]
        rows = scan_files(staging, names) if files else pl.LazyFrame(schema=self.dtypes)
        parts = dict.fromkeys((file["part"] for file in files), 0)
        for file in files:
            parts[file["part"]] += file["rows"]
        with ThreadPoolExecutor(1) as background:  # The disk works while the rows are checked.
            flushed = background.submit(staging.flush, names)
            workers.run(lambda: self._check(rows))
        flushed.result()
        manifest = Manifest(
            format_version=manifests.FORMAT_VERSION,
            write_id=write_id,
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            rows=sum(parts.values()),
            parts=parts,
            classes=_listed_classes(staged),
            files=files,
            columns={name: str(dtype) for name, dtype in self.dtypes.items()},
            assignment=assigned,
            ignores_time=self._ignores_time,
            fingerprint=f"{staged.digest % 2**64:016x}",
            schema=None if self._schema is None else manifests.describe(self._schema, self.dtypes),
            roles={role: list(names) for role, names in self.roles._asdict().items() if names},
            metadata=self._metadata,
            preparation=None,
        )
        return manifest, rows

    def _check(self, staged: pl.LazyFrame) -> None:
        """Validate the staged rows, and look for leaks."""
        if self._schema is None:
            return
        invalid = None
        try:
            if self._proven is not None:
                self._proven.refuse_stale()
            elif not self._checked:
                Checker(staged, self._schema, self._exempt).check()
        except ValidationError as error:
            invalid = error
        roles = self.roles._replace(
            sample_id=self.roles.sample_id if invalid else (),  # Unique ids cannot span parts.
            timestamp=() if self._ignores_time else self.roles.timestamp,
        )
        found = leaks.leaks(staged, self._audited, roles, either=True)
        if self._declared.group not in ((), roles.group):
            roles = roles._replace(group=self._declared.group)
            found += leaks.leaks(staged, self._audited, roles, either=True)
        if found:
            raise leaks.leakage_error(found) from invalid
        if invalid:
            raise invalid


def _listed_classes(staged: Staged) -> list[dict[str, Any]]:
    order = pl.col("part").cast(pl.Enum(PART_ORDER)), "label"
    return [
        {"part": part, "column": name, "label": label, "rows": rows}
        for name, counts in staged.classes.items()
        if counts is not None
        for part, label, rows in counts.sort(order).rows()
    ]


def _has_classes(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype == pl.Boolean or assignments.is_text(dtype)


def check_destination(folder: Folder, *, overwrite: bool) -> Manifest | None:
    """Raise unless a dataset may be written here. Returns the manifest of the one it replaces."""
    earlier = manifests.load(folder)
    if earlier is not None and not overwrite:
        raise UsageError(
            f"There is already a dataset at {str(folder)!r}. Pass `overwrite=True` to replace it, "
            "or choose another path."
        )
    if earlier is None and (foreign := sorted(n for n in folder.sizes() if not _is_ours(n))):
        raise UsageError(
            f"{str(folder)!r} holds {listing(foreign, most=3)}, which polars_eval did not write, "
            "so it is not replaced, even with `overwrite=True`. Choose a new or empty folder."
        )
    return earlier


def _is_ours(name: str) -> bool:
    return name.startswith(STAGING) or manifests.DATA_FILE.fullmatch(name) is not None


def _leftovers(folder: Folder, current: Manifest | None) -> list[str]:
    listed = {file["name"] for file in current["files"]} if current else set()
    return [name for name in folder.sizes() if _is_ours(name) and name not in listed]
