"""The steps of `prepare` that read rows, and how one machine does them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import polars as pl

from polars_eval.engine.plan import inspect
from polars_eval.schemas.audit import cautions
from polars_eval.schemas.failures import Failure
from polars_eval.schemas.parsed import Parsed
from polars_eval.schemas.validation import Checker, parsed_views
from polars_eval.storage import rejects
from polars_eval.storage.folder import Folder
from polars_eval.storage.writing import Here, Workers, Writer

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


class Verdict(NamedTuple):
    """What validation found."""

    rows: int
    rejected: int
    valid: pl.LazyFrame
    explain: Callable[[], list[Failure]]
    set_aside: Callable[[Folder, str], object]
    """Writes the rejected rows to a folder, under a write id."""


class Work(Workers, Protocol):
    """The rows of one `prepare`, wherever they are."""

    def allow(self, checker: Checker[pl.LazyFrame], schema: Schema, assigned: pl.LazyFrame) -> None:
        """Raise if the schema, or the chain of splitters, cannot be run here."""

    def frame(self) -> pl.LazyFrame:
        """The rows, with null in the cells that cannot be parsed."""

    def validate(self, schema: Schema) -> Verdict:
        """Run every rule. Raises for faults that are not in particular rows."""

    def audit(self, staged: pl.LazyFrame, writer: Writer) -> list[dict[str, Any]] | None:
        """The audit's warnings; None if they are not looked for."""


def parsed_once(
    frame: pl.LazyFrame, keep: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> tuple[pl.LazyFrame, Parsed | None]:
    """If the frame is a scan that parses, its rows from where `keep` puts them, and its views."""
    parsed = parsed_views(inspect(frame))
    if parsed is None:
        return frame, None
    marked = keep(parsed.marked)
    return marked.drop(parsed.unparsed.values()), parsed._replace(marked=marked)


class OnThisMachine(Here):
    """Text is parsed into a file in `scratch`, when it is first needed."""

    def __init__(self, frame: pl.LazyFrame, scratch: Path) -> None:
        def spool(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows.sink_ipc(scratch / "rows.arrow", compression="lz4")
            return pl.scan_ipc(scratch / "rows.arrow", glob=False)

        self._read = functools.cache(lambda: parsed_once(frame, spool))

    def allow(self, checker: Checker[pl.LazyFrame], schema: Schema, assigned: pl.LazyFrame) -> None:
        """Everything can."""

    def frame(self) -> pl.LazyFrame:
        return self._read()[0]

    def validate(self, schema: Schema) -> Verdict:
        frame, parsed = self._read()
        checker = Checker(frame, schema, parsed=parsed)
        found = checker.inspect()
        found.raise_for(found.breaches if found.faults else [])
        return Verdict(
            *found.count(),
            checker.valid(lambda: found),
            lambda: found.describe(found.breaches),
            lambda folder, name: rejects.write(folder, name, checker.rejected(lambda: found)),
        )

    def audit(self, staged: pl.LazyFrame, writer: Writer) -> list[dict[str, Any]]:
        return [found._asdict() for found in cautions(staged, writer.assignments, writer.roles)]
