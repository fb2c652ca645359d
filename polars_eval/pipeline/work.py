"""The steps of `prepare` that read rows, and how one machine does them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import polars as pl

from polars_eval.engine.blocks import Blocks, Budget
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import run, source
from polars_eval.names import cols, pick
from polars_eval.schemas.audit import cautions
from polars_eval.schemas.failures import Failure
from polars_eval.schemas.parsed import Parsed
from polars_eval.schemas.validation import Checker, parsed_views
from polars_eval.storage import rejects
from polars_eval.storage.folder import Folder
from polars_eval.storage.writing import Here, Workers, Writer

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

_PARSED_BYTES = 512 << 20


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


def parsed_once(frame: pl.LazyFrame, room: float) -> tuple[pl.LazyFrame, Parsed | None]:
    """If the frame is a scan that parses: its rows, kept in so many bytes and then on disk."""
    parsed = parsed_views(inspect(frame))
    if parsed is None:
        return frame, None
    dtypes = parsed.marked.collect_schema()
    pieces = run(parsed.marked, inspect(parsed.marked), dtypes.names())
    kept = Blocks(
        (
            pick(p, [c.name for c in p if c.null_count() < p.height] or p.columns[:1])
            for p in pieces
        ),
        Budget(room),
    )

    def replay(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for piece in kept:
            empty = set(names) - set(piece.columns)
            yield piece.with_columns(pl.lit(None, dtypes[name]).alias(name) for name in empty)

    marked = source(replay, dtypes, "scan")
    return marked.select(cols(frame.collect_schema())), parsed._replace(marked=marked)


class OnThisMachine(Here):
    """Text is parsed when it is first needed."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._read = functools.cache(lambda: parsed_once(frame, _PARSED_BYTES))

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
