"""Reading the rows of a frame several times, in the same order each time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import polars as pl

from polars_eval.arguments import AnyFrame, Dtypes, Frame
from polars_eval.engine.blocks import Blocks, Budget, parallel
from polars_eval.engine.facts import Facts
from polars_eval.engine.plan import Plan, inspect
from polars_eval.engine.steps import Replay, Step
from polars_eval.errors import EvalError
from polars_eval.names import cols, pick

T = TypeVar("T")

BLOCK_ROWS = 1 << 18
"""Rows per block: few enough that a block's arrays stay in the processor's cache."""
SUMMARY_BYTES = 16 << 20
"""Memory for the few bytes per row that the passes of one step keep; the rest goes to disk."""
HASH_BYTES = 320 << 20
"""The same for a step that keeps a hash of each row, and has to sort them."""
KEPT_BYTES = 1 << 30
"""Memory for whole rows, as of a plan that has no fixed order and so can be run only once."""


class Batch(NamedTuple):
    """Consecutive rows, and the position of the first."""

    start: int
    frame: pl.DataFrame


class Source(Protocol):
    """Rows that passes can be made over, on this machine or on a cluster."""

    def summaries(self, names: Sequence[str], function: Callable[[Batch], T]) -> Iterator[T]:
        """Reduce each block of some columns to something small, in order."""

    def blocks(
        self, names: Sequence[str], function: Callable[[Batch], T], *, hashes: bool
    ) -> Blocks[T]:
        """Keep a few bytes of each row, or with `hashes` eight more, for later passes."""


class Rows:
    """The rows of a frame during one collection, as a `Source` on this machine."""

    def __init__(self, frame: AnyFrame, plan: Plan, *, keep: bool = False) -> None:
        """`keep` reads the rows just once if they fit in `KEPT_BYTES`."""
        self.lazy = frame.lazy()
        self.in_memory = plan.in_memory
        self._plan = plan
        self._height: int | None = None
        self._spooled: Blocks[pl.DataFrame] | None = None
        if plan.sliceable and self.in_memory is None:
            _ = self.height  # The footers give it, so too many rows are refused at once.
        if not plan.facts.repeatable:
            self._spooled = Blocks(stream(self.lazy), Budget(KEPT_BYTES))
        elif keep and self.in_memory is None and plan.file_bytes < KEPT_BYTES:
            self.in_memory = _collect_if_small(self.lazy)

    def summaries(self, names: Sequence[str], function: Callable[[Batch], T]) -> Iterator[T]:
        return parallel(function, self.batches(names), worthwhile=bool(names))

    def blocks(
        self, names: Sequence[str], function: Callable[[Batch], T], *, hashes: bool
    ) -> Blocks[T]:
        room = HASH_BYTES if hashes else SUMMARY_BYTES
        budget = Budget(room if self.in_memory is None else math.inf)
        return Blocks(self.summaries(names, function), budget)

    @property
    def height(self) -> int:
        """The number of rows."""
        if self._height is None:
            if self.in_memory is not None:
                self._height = self.in_memory.height
            elif self._spooled is not None:
                self._height = sum(frame.height for frame in self._spooled)
            else:
                self._height = height_of(self.lazy)
        return self._height

    def scan(self) -> pl.LazyFrame:
        """A query for the rows that gives them in the same order each time."""
        spooled = self._spooled
        if spooled is None:
            return self.lazy if self.in_memory is None else self.in_memory.lazy()
        dtypes = self.lazy.collect_schema()
        return source(lambda _: iter(spooled), dtypes, "rows")

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Some columns of all rows, in whatever pieces are cheapest."""
        if self.in_memory is not None:
            pieces: Iterable[pl.DataFrame] = [self.in_memory]
        else:
            pieces = self._spooled or run(self.lazy, self._plan, names)
        seen = 0
        for piece in pieces:
            seen += piece.height
            if self._height is not None and seen > self._height:
                break
            yield piece if piece.columns == list(names) else pick(piece, names)
        if self._height not in (None, seen):
            raise EvalError(
                f"The query gave {self._height:,} rows and then, read again, another number. Its "
                "source is changing, or one of its steps is random. Collect it first."
            )
        self._height = seen

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Some columns of all rows, in blocks of about `BLOCK_ROWS`."""
        if names:
            return in_batches(self.frames(names))
        height = self.height
        starts = range(0, height, BLOCK_ROWS)
        return (Batch(at, pl.DataFrame(height=min(BLOCK_ROWS, height - at))) for at in starts)

    def beside(self, names: Sequence[str], added: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Some columns of all rows, next to other columns that come in pieces of any size."""
        if not names:
            yield from added
            return
        pieces = iter(added)
        waiting: list[pl.DataFrame] = []
        for frame in self.frames(names):
            while not waiting or sum(piece.height for piece in waiting) < frame.height:
                waiting.append(next(pieces))
            ready = concat(waiting)
            waiting = [ready.slice(frame.height)] if ready.height > frame.height else []
            yield frame.hstack(ready.slice(0, frame.height).rechunk())


def height_of(frame: pl.LazyFrame) -> int:
    """The number of rows."""
    return int(frame.select(pl.len()).collect().item())


def rows_of(frame: AnyFrame) -> Rows:
    """The rows of any frame."""
    return Rows(frame, inspect(frame))


def collect(rows: Source, names: Sequence[str]) -> pl.DataFrame:
    """Some columns of all rows, in memory. With no rows, there are no columns either."""
    return concat(list(rows.summaries(names, lambda batch: batch.frame)) or [pl.DataFrame()])


def run(frame: pl.LazyFrame, plan: Plan, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Stream some columns. A step of ours is called directly, which saves a query's buffers."""
    if plan.root is None:
        return stream(frame.select(cols(names)))
    return (piece for piece in plan.root(list(names), None, None, None) if piece.height)


def stream(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query and yield its result piece by piece."""
    return _gathered(frame.collect_batches(engine="streaming"), BLOCK_ROWS // 16)


def _collect_if_small(frame: pl.LazyFrame) -> pl.DataFrame | None:
    pieces, size = [], 0.0
    for piece in stream(frame):
        pieces.append(piece)
        size += piece.estimated_size()
        if size > KEPT_BYTES:
            return None
    return concat(pieces) if pieces else None


def concat(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The frames one after another, without copying."""
    return frames[0] if len(frames) == 1 else pl.concat(frames)


def in_batches(frames: Iterable[pl.DataFrame]) -> Iterator[Batch]:
    """The rows of some frames, in blocks of about `BLOCK_ROWS`."""
    start = 0
    for frame in _gathered(frames, BLOCK_ROWS // 2):
        for block in frame.iter_slices(BLOCK_ROWS) if frame.height > 2 * BLOCK_ROWS else [frame]:
            yield Batch(start, block)
            start += block.height


def _gathered(frames: Iterable[pl.DataFrame], least: int) -> Iterator[pl.DataFrame]:
    """Small frames put together, as each piece has a fixed cost."""
    small: list[pl.DataFrame] = []
    height = 0
    for frame in frames:
        small.append(frame)
        height += frame.height
        if height >= least:
            yield concat(small)
            small, height = [], 0
    if height:
        yield concat(small)


def transform(
    frame: Frame,
    plan: Plan,
    name: str,
    dtypes: Dtypes,
    facts: Facts,
    prepare: Callable[[], Replay],
    prepare_whole: Callable[[], Replay] | None = None,
    *,
    details: object = None,
) -> Frame:
    """Run a step now on a DataFrame, or at each collection of a LazyFrame."""

    def prepare_afresh(whole: bool) -> Replay:
        plan.refuse_stale()
        with plan.naming_damage():
            return prepare_whole() if whole and prepare_whole else prepare()

    if isinstance(frame, pl.LazyFrame):
        return Step(prepare_afresh, dtypes, facts, plan.steps, details).lazy(name)
    pieces = list(prepare()(list(dtypes)))
    if not pieces:
        return pl.DataFrame(schema=dtypes)
    result = concat(pieces)
    return result if result.columns == list(dtypes) else pick(result, dtypes)


def source(replay: Replay, dtypes: Dtypes, name: str) -> pl.LazyFrame:
    """A LazyFrame of the rows that a function yields."""
    return Step(lambda _: replay, dtypes, Facts(), ()).lazy(name)


def reduce(frame: Frame, name: str, dtypes: Dtypes, compute: Callable[[], pl.DataFrame]) -> Frame:
    """A table computed from a frame: now for a DataFrame, at each collection for a LazyFrame."""

    def prepare() -> Replay:
        table = compute()
        return lambda _: iter([table])

    return transform(frame, inspect(frame), name, dtypes, Facts(), prepare)
