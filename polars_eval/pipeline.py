"""The whole job in one call: from users' files to a valid, leak-free dataset."""

from __future__ import annotations

import contextlib
import numbers
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.engine.plan import inspect
from polars_eval.errors import EvalError, UsageError, ValidationError
from polars_eval.schemas.audit import cautions
from polars_eval.schemas.inference import infer_schema
from polars_eval.schemas.roles import Roles, roles_of
from polars_eval.schemas.validation import Checker, parsed_views
from polars_eval.splitting.folds import kfold
from polars_eval.splitting.holdout import split, stratified
from polars_eval.splitting.request import DEFAULT_SEED
from polars_eval.splitting.sizes import Ratio, Size
from polars_eval.splitting.timeline import Span
from polars_eval.storage import rejects
from polars_eval.storage.files import Sources
from polars_eval.storage.folder import Location, StorageOptions, open_folder, without_secrets
from polars_eval.storage.manifest import Manifest
from polars_eval.storage.reading import read
from polars_eval.storage.scanning import Scan, checked_options
from polars_eval.storage.tables import Options
from polars_eval.storage.writing import Writer, check_destination
from polars_eval.wording import plural

if TYPE_CHECKING:
    from polars_eval.schemas.inspection import Inspection
    from polars_eval.schemas.roles import Schema


def prepare(
    source: Sources | AnyFrame,
    destination: Location,
    *,
    schema: Schema | None = None,
    label: Columns | None = None,
    train: Size = None,
    validation: Size = None,
    test: Size = None,
    ratio: Ratio = None,
    k: int | None = None,
    seed: int = DEFAULT_SEED,
    stratify: Columns | None = None,
    bins: int | None = None,
    key: Columns | None = None,
    group: Columns | None = None,
    time: str | Literal[False] | None = None,
    gap: Span = None,
    shuffle: bool = True,
    exact: bool = True,
    keep: AnyFrame | Location | None = None,
    max_rejected: float | None = None,
    overwrite: bool = False,
    metadata: Mapping[str, Any] | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    storage_options: StorageOptions = None,
    client: Any = None,
    progress: Callable[[str], object] | None = None,
) -> Manifest:
    """Scan, validate, split, fold, audit and write, and return the manifest.

    The split follows the schema's roles: by time if it has a timestamp, and otherwise stratified
    by its label, keyed by its sample id, and keeping its groups whole. Text is parsed once. Rows
    in equal rows written plus rows rejected, and the manifest's `preparation` shows that, with the
    audit's warnings and every option. Options not listed here are those of `scan`, `stratified`,
    `split` and `write`.

    Args:
        source: What `scan` takes, or a frame.
        destination: The folder of the dataset.
        schema: The contract. Without one, `infer_schema` drafts it from the data.
        label: The column(s) to predict, if there is no schema or it has no roles.
        k: Also give the train rows this many folds.
        keep: An earlier result or dataset, whose rows keep their places. It may be `destination`.
        max_rejected: How many rows (int) or what share of them (float) may break the schema. They
            go, with their reasons, to the folder `<destination>.rejected`. By default none may.
        client: A `dask.distributed.Client`, to do the work on its workers.
        progress: Called with a few words as each stage begins.

    Raises:
        ValidationError: If more rows break the schema than `max_rejected` allows.
        LeakageError: If the result would leak. Whatever is raised, nothing is published.
    """
    recorded = {name: value for name, value in locals().items() if name not in _NOT_RECORDED}
    report = progress or (lambda _: None)
    folder = open_folder(destination, storage_options)
    check_destination(folder, overwrite=overwrite)
    _check_limit(max_rejected)
    options = checked_options(Options(separator, encoding, header, decimal, date_format, sheet))
    if isinstance(keep, str | os.PathLike):
        keep = read(keep, storage_options=storage_options)
    sizes = {"train": train, "validation": validation, "test": test, "ratio": ratio}
    shared = {"seed": seed, "key": key, "group": group, "shuffle": shuffle, "exact": exact}
    scheme = Scheme(sizes, shared | {"keep": keep}, label, stratify, bins, time, gap, k)

    report("Reading")
    files = None
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy()
    else:
        files = Scan(source, schema, options, storage_options)
        frame = files.lazy()
    with contextlib.ExitStack() as stack:
        stack.enter_context(_naming_damaged_files(files))
        parsed = parsed_views(inspect(frame))
        if schema is not None:  # Wrong arguments should not wait for a long read.
            scheme.apply(pl.LazyFrame(schema=Checker(frame, schema).contract.dtypes), schema)
        if parsed is not None and client is None:
            spool = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="polars-eval-")))
            parsed = parsed._replace(marked=_spooled(parsed.marked, spool / "rows.arrow"))
            frame = parsed.marked.drop(parsed.unparsed.values())
        if schema is None:
            schema = infer_schema(
                frame, label=label, sample_id=key, group=group, timestamp=time or None
            )
        report("Validating")
        checker = Checker(frame, schema, parsed=parsed)
        inspection = checker.inspect()
        rows, rejected = _count(inspection, max_rejected)
        report("Splitting and writing")
        assigned = scheme.apply(checker.valid(lambda: inspection), schema)
        writer = Writer(assigned, schema, None, metadata, ignores_time=time is False, checked=True)
        writer.roles = scheme.roles(writer.roles, assigned)

        def finish(manifest: Manifest, staged: pl.LazyFrame) -> None:
            report("Auditing")
            aside = stack.enter_context(rejects.tidied(folder, manifest["write_id"]))
            if rejected:
                rejects.write(aside, manifest["write_id"], checker.rejected(lambda: inspection))
            manifest["preparation"] = {
                "rows_in": rows,
                "rows_written": manifest["rows"],
                "rows_rejected": rejected,
                "rejected": str(aside) if rejected else None,
                "seed": int(seed),
                "options": {
                    name: _as_json(value, storage_options) for name, value in recorded.items()
                },
                "audit": [f._asdict() for f in cautions(staged, writer.assignments, writer.roles)],
            }
            if manifest["rows"] + rejected != rows:
                raise EvalError("The source changed while it was read, so nothing was written.")

        return writer.write(folder, overwrite=overwrite, finish=finish)


_NOT_RECORDED = ("destination", "schema", "metadata", "storage_options", "client", "progress")


@dataclass(frozen=True)
class Scheme:
    """The split and the folds that `prepare` was asked for."""

    sizes: dict[str, Any]
    shared: dict[str, Any]
    label: Columns | None
    stratify: Columns | None
    bins: int | None
    time: str | Literal[False] | None
    gap: Span
    k: int | None

    def roles(self, declared: Roles, frame: pl.LazyFrame) -> Roles:
        """The schema's roles, with those that the arguments name in their place."""
        dtypes = frame.collect_schema()
        given = {
            "label": self.label,
            "sample_id": self.shared["key"],
            "group": self.shared["group"],
        }
        named = {r: arguments.columns(r, n, dtypes) for r, n in given.items() if n is not None}
        if self.time:
            named["timestamp"] = (self.time,)
        return declared._replace(**named)

    def apply(self, frame: pl.LazyFrame, schema: Schema) -> pl.LazyFrame:
        """Add the assignment columns."""
        roles = self.roles(roles_of(schema, frame.collect_schema()), frame)
        by_time = self.time is not False and bool(roles.timestamp)
        strata = self.stratify
        if strata is None:
            strata = (
                roles.label
                if self.shared["exact"] and self.shared["shuffle"] and not by_time
                else ()
            )
        if by_time and (strata or self.k):
            raise UsageError(
                f"The split follows the time in {roles.timestamp[0]!r}, but "
                f"`{'k' if self.k else 'stratify'}` would mix earlier and later rows. Drop it, or "
                "pass `time=False`; for folds in time, use `rolling` on the train part."
            )
        options = {**self.shared, "schema": schema}
        if strata:
            frame = stratified(frame, strata, bins=self.bins, time=False, **self.sizes, **options)
        else:
            frame = split(frame, time=self.time, gap=self.gap, **self.sizes, **options)
        if self.gap is not None and not by_time:
            raise UsageError("`gap` is a length of time, so it needs `time=` or a timestamp too.")
        if self.k is None:
            return frame
        if options["keep"] is not None and "fold" not in arguments.dtypes_of(options["keep"]):
            options["keep"] = None
        return kfold(frame, self.k, stratify=strata, bins=self.bins, time=False, **options)


def _check_limit(limit: object) -> None:
    whole = isinstance(limit, numbers.Integral) and not isinstance(limit, bool) and int(limit) >= 0
    if not (limit is None or whole or (isinstance(limit, float) and 0 <= limit <= 1)):
        raise UsageError(
            "`max_rejected` must be a number of rows, such as 100, or a share from 0 to 1, such "
            f"as 0.01, but it is {limit!r}."
        )


def _count(inspection: Inspection, limit: float | None) -> tuple[int, int]:
    """The rows in, and those rejected. Raises if they are too many."""
    rows = inspection.rows.height
    rejected = (
        inspection.frame.select(inspection.broken.sum()).collect().item()
        if inspection.breaches
        else 0
    )
    too_many(rows, rejected, limit, lambda: inspection.raise_for(inspection.breaches))
    inspection.raise_for([])
    return rows, rejected


def too_many(rows: int, rejected: int, limit: float | None, explain: Callable[[], None]) -> None:
    """If the rejected rows are past the limit, raise what `explain` raises, with the remedy."""
    allowed = limit * rows + 1e-9 if isinstance(limit, float) else limit or 0
    if rejected > allowed or 0 < rejected == rows:
        try:
            explain()
        except ValidationError as error:
            checks = str(error).rpartition("\n")[0]
            raise ValidationError(
                f"{checks}\n{rejected:,} of {plural(rows, 'row')} break the schema. Correct them, "
                f"or pass `max_rejected={rejected}` or more to set them aside.",
                error.failures,
            ) from None


def _spooled(frame: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    """The rows, parsed once into a temporary file."""
    frame.sink_ipc(path, compression="lz4")
    return pl.scan_ipc(path, glob=False)


@contextlib.contextmanager
def _naming_damaged_files(files: Scan | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.ComputeError, OSError):
        if files is not None and files.is_native:
            files.check_files()
        raise


def _as_json(value: object, storage_options: StorageOptions) -> object:
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return f"<{type(value).__name__}>"
    if isinstance(value, list | tuple):
        return [_as_json(item, storage_options) for item in value]
    if value is None or isinstance(value, bool | int | float):
        return value
    return without_secrets(str(value), storage_options)
