"""The whole job in one call: from users' files to a valid, leak-free dataset."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from polars_eval import assignments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.engine.cluster import Cluster
from polars_eval.engine.plan import inspect
from polars_eval.engine.steps import row_limit
from polars_eval.errors import EvalError, UsageError
from polars_eval.pipeline.cluster import OnCluster
from polars_eval.pipeline.scheme import Scheme
from polars_eval.pipeline.work import OnThisMachine, Verdict, Work
from polars_eval.schemas import inference
from polars_eval.schemas.failures import validation_error
from polars_eval.schemas.validation import Checker
from polars_eval.splitting.request import DEFAULT_SEED
from polars_eval.splitting.sizes import Ratio, Size
from polars_eval.splitting.timeline import Span
from polars_eval.storage import rejects
from polars_eval.storage.files import Sources, find_files
from polars_eval.storage.folder import Location, StorageOptions, open_folder, without_secrets
from polars_eval.storage.formats.table import Options
from polars_eval.storage.manifest import Manifest
from polars_eval.storage.reading import read
from polars_eval.storage.scanning import Scan, checked_options
from polars_eval.storage.writing import Writer, check_destination
from polars_eval.wording import plural

if TYPE_CHECKING:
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
    quotes: bool = True,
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
        source: What `scan` takes, or a frame. Its own split and folds, if ours, are replaced.
        destination: The folder of the dataset.
        schema: The contract. Without one, `infer_schema` drafts it from the data.
        label: The column(s) to predict, if there is no schema or it has no roles.
        k: Also give the train rows this many folds.
        keep: An earlier result or dataset, whose rows keep their places. It may be `destination`,
            also on the first run.
        max_rejected: How many rows (int) or what share of them (float) may break the schema. They
            go, with their reasons, to the folder `<destination>.rejected`. By default none may.
        client: A `dask.distributed.Client`, to do the work on its workers. Splits by time, by
            exact groups or by several labels, `keep`, checks of the whole frame and queries with
            no fixed order are then refused, and the audit's warnings are not looked for.
        progress: Called with a few words as each stage begins.

    Raises:
        ValidationError: If more rows break the schema than `max_rejected` allows.
        LeakageError: If the result would leak. Whatever is raised, nothing is published.
    """
    recorded = {name: value for name, value in locals().items() if name not in _NOT_RECORDED}
    report = progress or (lambda _: None)
    folder = open_folder(destination, storage_options)
    earlier = check_destination(folder, overwrite=overwrite)
    _check_limit(max_rejected)
    options = checked_options(
        Options(separator, encoding, header, decimal, date_format, sheet, quotes)
    )
    if isinstance(keep, str | os.PathLike):
        first_run = earlier is None and str(open_folder(keep, storage_options)) == str(folder)
        keep = None if first_run else read(keep, storage_options=storage_options)
    sizes = {"train": train, "validation": validation, "test": test, "ratio": ratio}
    shared = {"seed": seed, "key": key, "group": group, "shuffle": shuffle, "exact": exact}
    scheme = Scheme(sizes, shared | {"keep": keep}, label, stratify, bins, time, gap, k)

    cluster = None if client is None else Cluster(client)

    report("Reading")
    files = None
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy()
    else:
        ours = folder.url("x")[:-1], rejects.beside(folder).url("x")[:-1]
        scan = functools.partial(Scan, find_files(source, storage_options, ours), schema, options)
        files = cluster.run(scan) if cluster and schema is None else scan()  # It may read all rows.
        frame = files.lazy()
    if assigned_before := [column.name for column in assignments.own(frame.collect_schema())]:
        frame = frame.drop(assigned_before)
    with contextlib.ExitStack() as stack:
        work: Work = (
            OnThisMachine(frame)
            if cluster is None
            else OnCluster(cluster, frame, None if assigned_before else files)
        )
        stack.enter_context(row_limit())
        stack.enter_context(
            _naming_damaged_files(files, work) if files else inspect(frame).naming_damage()
        )
        if schema is None:
            roles = {"label": label, "sample_id": key, "group": group, "timestamp": time or None}
            schema = inference.build(
                work.run(functools.partial(inference.draft, work.frame(), **roles))
            )
        schema = scheme.constrained(schema, frame)
        checker = Checker(frame, schema)  # Wrong arguments should not wait for a long read.
        work.allow(checker, schema, scheme.apply(checker.validated(), schema))
        report("Validating")
        verdict = work.validate(schema)
        _check_rejected(verdict, max_rejected, checker.contract.name)
        report("Splitting and writing")
        assigned = scheme.apply(verdict.valid, schema)
        writer = Writer(assigned, schema, None, metadata, ignores_time=time is False, checked=True)
        writer.roles = scheme.roles(writer.roles, assigned)

        def finish(manifest: Manifest, staged: pl.LazyFrame) -> None:
            if manifest["rows"] + verdict.rejected != verdict.rows:
                raise EvalError("The source changed while it was read, so nothing was written.")
            report("Auditing")
            aside = stack.enter_context(rejects.tidied(folder, manifest["write_id"]))
            if verdict.rejected:
                verdict.set_aside(aside, manifest["write_id"])
            manifest["preparation"] = {
                "rows_in": verdict.rows,
                "rows_written": manifest["rows"],
                "rows_rejected": verdict.rejected,
                "rejected": str(aside) if verdict.rejected else None,
                "seed": int(seed),
                "options": {
                    name: _as_json(value, storage_options) for name, value in recorded.items()
                },
                "audit": work.audit(staged, writer),
            }

        return writer.write(folder, overwrite=overwrite, workers=work, finish=finish)


_NOT_RECORDED = ("destination", "schema", "metadata", "storage_options", "client", "progress")


def _check_limit(limit: object) -> None:
    whole = isinstance(limit, numbers.Integral) and not isinstance(limit, bool) and int(limit) >= 0
    if not (limit is None or whole or (isinstance(limit, float) and 0 <= limit <= 1)):
        raise UsageError(
            "`max_rejected` must be a number of rows, such as 100, or a share from 0 to 1, such "
            f"as 0.01, but it is {limit!r}."
        )


def _check_rejected(verdict: Verdict, limit: float | None, schema: str) -> None:
    rows, rejected = verdict.rows, verdict.rejected
    allowed = limit * rows + 1e-9 if isinstance(limit, float) else limit or 0
    if rejected > allowed or 0 < rejected == rows:
        setting_aside = f", or pass `max_rejected={rejected}` or more to set them aside"
        remedy = setting_aside if rejected < rows else ""
        count = f"{rejected:,} of {plural(rows, 'row')} break the schema. Correct them{remedy}."
        raise validation_error(schema, verdict.explain(), count)


@contextlib.contextmanager
def _naming_damaged_files(files: Scan, work: Work) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.ComputeError, OSError):
        if files.is_native:
            work.run(files.check_files)
        raise


def _as_json(value: object, storage_options: StorageOptions) -> object:
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return f"<{type(value).__name__}>"
    if isinstance(value, list | tuple):
        return [_as_json(item, storage_options) for item in value]
    if value is None or isinstance(value, bool | int | float):
        return value
    return without_secrets(str(value), storage_options)
