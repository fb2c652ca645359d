"""The steps of `prepare` on Dask workers: each runs the one-machine code on a piece of the rows."""

from __future__ import annotations

import functools
import math
import secrets
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from polars_eval.engine.cluster import Cluster, ClusterRows
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import height_of
from polars_eval.errors import UsageError
from polars_eval.pipeline.work import Verdict, parsed_once
from polars_eval.schemas.failures import merged, validation_error, warn_of
from polars_eval.schemas.roles import as_schema
from polars_eval.schemas.validation import Checker, has_parsers, parsed_views
from polars_eval.splitting.attach import Splitter, last_splitters
from polars_eval.storage import rejects
from polars_eval.storage.folder import Folder
from polars_eval.storage.scanning import Scan
from polars_eval.storage.staging import Shelf, Staged, stage
from polars_eval.storage.writing import Writer

if TYPE_CHECKING:
    from polars_eval.schemas.inspection import Inspection, Repeats
    from polars_eval.schemas.roles import Schema

T = TypeVar("T")


class OnCluster:
    """Parquet and IPC are divided by file and by rows. A file that is parsed is one piece."""

    def __init__(self, cluster: Cluster, frame: pl.LazyFrame, files: Scan | None) -> None:
        self._cluster = cluster
        self._frame = frame
        self._files = files
        self._valid: ClusterRows | None = None

    def run(self, function: Callable[[], T]) -> T:
        return self._cluster.run(function)

    def allow(self, checker: Checker[pl.LazyFrame], schema: Schema, assigned: pl.LazyFrame) -> None:
        custom = [str(rule) for rule in checker.contract.rules if rule.custom is not None]
        obstacles = {
            "A source query with no fixed order": not inspect(self._frame).facts.repeatable,
            "A schema with parser functions": has_parsers(as_schema(schema)),
            **{f"The check {name!r}, which is not made row by row,": True for name in custom},
        }
        for asked, *_ in _splitters(assigned):
            obstacles |= {
                "A split by `time`": asked.time is not None,
                "An exact split by `group`": bool(asked.group) and asked.exact,
                "`keep`": asked.keep is not None,
                "A multilabel `stratify`": asked.multilabel,
            }
            if name := next(filter(obstacles.get, obstacles), None):
                raise UsageError(
                    f"{name} cannot be distributed, as one process would have to see all rows. "
                    "Do without it, or run without a cluster."
                )

    def frame(self) -> pl.LazyFrame:
        parsed = parsed_views(inspect(self._frame))
        return self._frame if parsed is None else parsed.marked.drop(parsed.unparsed.values())

    def validate(self, schema: Schema) -> Verdict:
        from polars_eval.schemas.inspection import find_repeats

        cluster, files, contract = self._cluster, self._files, as_schema(schema)
        frames = [self._frame] if files is None else [files.alone(f).lazy() for f in files.files]

        def check(piece: pl.LazyFrame) -> Checker[pl.LazyFrame]:
            frame, parsed = parsed_once(piece, math.inf)
            return Checker(frame, contract, parsed=parsed)

        checkers = cluster.each(check, cluster.divide(frames))
        conformed = checkers.map(Checker.conformed)
        rows = ClusterRows(conformed, list(conformed.map(height_of)))
        whole = Checker(self._frame, contract)
        repeats = _of_each_piece(find_repeats(whole.contract, rows), rows)
        inspections = checkers.map(Checker.examine, rows.starts, repeats)
        counts, faults, cautions = zip(
            *inspections.map(lambda found: (found.count(), found.faults, found.cautions)),
            strict=True,
        )
        warn_of(merged(cautions))
        if any(faults):
            raise validation_error(whole.contract.name, merged(faults))
        valid = checkers.map(lambda checker, found: checker.valid(lambda: found), inspections)
        heights = [height - broken for height, broken in counts]
        self._valid = ClusterRows(valid.where(heights), list(filter(None, heights)))

        def set_aside(folder: Folder, write_id: str) -> None:
            def write(checker: Checker[pl.LazyFrame], found: Inspection, number: int) -> None:
                if found.breaches:
                    rejects.write(folder, write_id, checker.rejected(lambda: found), number)

            list(checkers.map(write, inspections, range(len(counts))).wait())

        return Verdict(
            sum(rows.heights),
            sum(broken for _, broken in counts),
            whole.valid(whole.check),
            lambda: merged(inspections.map(lambda found: found.describe(found.breaches))),
            set_aside,
        )

    def stage(self, frame: pl.LazyFrame, shelf: Shelf) -> Staged:
        """`frame` is never collected: it says which splitters to run on the valid rows."""
        rows = self._valid
        assert rows is not None
        for splitter in _splitters(frame):
            rows = rows.beside(splitter.run(rows)())

        def write(piece: pl.LazyFrame, number: int) -> Staged:
            # Each attempt has its own files, so one that was given up on can spoil nothing.
            return stage(piece, shelf, f"{number:06d}{secrets.randbelow(10**6):06d}")

        written = rows.frames.map(write, range(len(rows.heights))).wait()
        return functools.reduce(Staged.add, written, Staged())

    def audit(self, staged: pl.LazyFrame, writer: Writer) -> None:
        """It would be one worker's job."""


def _splitters(frame: pl.LazyFrame) -> list[Splitter]:
    """Those that `prepare` added to the valid rows, in order."""
    return last_splitters(inspect(frame))[1]


def _of_each_piece(repeats: Repeats, rows: ClusterRows) -> Iterator[Repeats]:
    for start, height in zip(rows.starts, rows.heights, strict=True):
        yield {
            columns: found[slice(*np.searchsorted(found, [start, start + height]))] - start
            for columns, found in repeats.items()
        }
