"""The engine's rows and blocks, kept on Dask workers. Only summaries come to the driver.

Each value is the result of a task that gives the same when it is run again, so Dask can rebuild
whatever a dead worker held. Closures may mention these objects; on a worker they are None.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval import extras
from polars_eval.arguments import AnyFrame
from polars_eval.engine.blocks import Blocks, size_of
from polars_eval.engine.plan import Plan, inspect
from polars_eval.engine.rows import BLOCK_ROWS, Batch, concat, height_of
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import cols

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

PIECE_ROWS = 5_000_000
"""The most rows that one task reads."""
_ADDED_AT_ONCE = 16


class _OnDriver:
    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


class _Box(Generic[T]):
    """Hides a value from Dask, which would search a list or a tuple for tasks."""

    def __init__(self, value: T) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + size_of(self.value)


def _apply(function: _Box[Callable[..., T]], *values: _Box[Any]) -> _Box[T]:
    return _Box(function.value(*(box.value for box in values)))


def _unpack(function: bytes) -> _Box[Any]:
    """In a task, a failure reaches the caller. Left to Dask, it would leave the caller waiting."""
    return _Box(pickle.loads(function))


class Cluster(_OnDriver):
    """A `dask.distributed.Client`."""

    def __init__(self, client: Any) -> None:
        self._distributed = extras.require("distributed", "dask", "`client`")
        if not isinstance(client, self._distributed.Client):
            raise UsageError(
                f"`client` must be a `dask.distributed.Client`, but it is {client!r}. Make one "
                "with `Client(address)`."
            )
        self._client = client

    def each(self, function: Callable[..., T], *arguments: Iterable[Any]) -> Pieces[T]:
        """Call a function on the workers with each row of arguments, which may be `Pieces`."""
        columns = [a.futures if isinstance(a, Pieces) else list(map(_Box, a)) for a in arguments]
        return self.submit(function, zip(*columns, strict=True))

    def submit(self, function: Callable[..., T], rows: Iterable[Sequence[Any]]) -> Pieces[T]:
        """Call a function with each row of futures. It is sent once, however large it is."""
        sent = self._client.submit(
            _unpack, self._distributed.protocol.pickle.dumps(function), pure=False
        )
        futures = [self._client.submit(_apply, sent, *row, pure=False) for row in rows]
        return Pieces(self, futures)

    def run(self, function: Callable[[], T]) -> T:
        """Call a function on any one worker."""
        (result,) = self.submit(function, [()])
        return result

    def wait(self, futures: Sequence[Any]) -> None:
        """Return when each task has ended, well or not."""
        self._distributed.wait(futures)

    def divide(self, frames: Sequence[AnyFrame]) -> list[pl.LazyFrame]:
        """Queries for consecutive pieces of some frames. One that cannot be sliced stays whole."""
        plans = [inspect(frame) for frame in frames]
        stamps = {path: stamp for plan in plans for path, stamp in plan.stamps.items()}
        try:
            self.run(Plan(stamps=stamps).refuse_stale)
        except EvalError:
            raise EvalError(
                f"The workers do not see the same files as this process, such as {min(stamps)!r}. "
                "Use absolute paths on a file system that all share, or an object store."
            ) from None
        scans = [f.lazy() for f, plan in zip(frames, plans, strict=True) if plan.sliceable]
        heights = iter(self.each(height_of, scans))
        threads = max(sum(self._client.nthreads().values()), 1)
        pieces = []
        for frame, plan in zip(frames, plans, strict=True):
            if plan.in_memory is None and not plan.sliceable:
                pieces.append(frame.lazy())
                continue
            whole = frame if plan.in_memory is None else plan.in_memory
            height = next(heights) if plan.in_memory is None else plan.in_memory.height
            count = max(math.ceil(height / PIECE_ROWS), math.ceil(threads / len(frames)))
            size = max(math.ceil(height / count), 1)
            pieces += [whole.slice(start, size).lazy() for start in range(0, height or 1, size)]
        return pieces


class Pieces(_OnDriver, Generic[T]):
    """A value on the workers for each piece of the rows. Iterating fetches them one at a time."""

    def __init__(self, cluster: Cluster, futures: list[Any]) -> None:
        self.cluster = cluster
        self.futures = futures

    def map(self, function: Callable[..., U], *others: Iterable[Any]) -> Pieces[U]:
        return self.cluster.each(function, self, *others)

    def where(self, wanted: Iterable[object]) -> Pieces[T]:
        return Pieces(self.cluster, list(itertools.compress(self.futures, wanted)))

    def wait(self) -> Pieces[T]:
        """For tasks that write: let all end, so that none is at work when an error is handled."""
        self.cluster.wait(self.futures)
        return self

    def __iter__(self) -> Iterator[T]:
        return (future.result().value for future in self.futures)


class ClusterBlocks(Blocks[T], _OnDriver):
    """Blocks that stay where they were made, as a list for each piece."""

    def __init__(self, pieces: Pieces[list[T]]) -> None:
        self.pieces = pieces

    def every(self, step: int, first: int) -> Iterator[T]:
        return itertools.islice(itertools.chain.from_iterable(self.pieces), first, None, step)

    def map(self, function: Callable[..., U], *others: Blocks[Any]) -> Blocks[U]:
        return self.together(function, self, *others)

    def view(self, function: Callable[[T], U]) -> Blocks[U]:
        return self.map(function)

    def summaries(self, function: Callable[[T], U]) -> Iterator[U]:
        return iter(self.map(function))

    def total(self, function: Callable[[T], NDArray[np.int64]]) -> NDArray[np.int64]:
        sums: Pieces[Any] = self.pieces.map(lambda blocks: sum(map(function, blocks)))
        while len(left := sums.futures) > 1:
            runs = (left[at : at + _ADDED_AT_ONCE] for at in range(0, len(left), _ADDED_AT_ONCE))
            sums = sums.cluster.submit(lambda *counts: sum(counts), runs)
        return np.asarray(next(iter(sums)))

    def together(self, function: Callable[..., U], *others: Any) -> Blocks[U]:
        lists = (other.pieces for other in others)
        return ClusterBlocks(
            self.pieces.cluster.each(lambda *each: list(map(function, *each)), *lists)
        )

    def exchange(
        self, divide: Callable[[list[T]], list[U]], shares: int, finish: Callable[[list[U]], V]
    ) -> Iterator[V]:
        cluster = self.pieces.cluster
        divided = self.pieces.map(lambda blocks: divide(blocks) if blocks else [])
        taken = [divided.map(operator.itemgetter(slice(s, s + 1))).futures for s in range(shares)]
        return iter(
            cluster.submit(lambda *runs: finish(functools.reduce(operator.add, runs)), taken)
        )


class ClusterRows(_OnDriver):
    """A `Source` whose pieces are queries on the workers, with so many rows each."""

    def __init__(self, frames: Pieces[pl.LazyFrame], heights: Sequence[int]) -> None:
        self.frames = frames
        self.heights = heights
        self.starts = [0, *itertools.accumulate(heights)][:-1]

    def summaries(self, names: Sequence[str], function: Callable[[Batch], T]) -> Iterator[T]:
        return iter(self.blocks(names, function, hashes=False))

    def blocks(
        self, names: Sequence[str], function: Callable[[Batch], T], *, hashes: bool
    ) -> Blocks[T]:
        step = BLOCK_ROWS

        def read(frame: pl.LazyFrame, start: int, height: int) -> list[T]:
            rows = frame.select(cols(names)).collect() if names else pl.DataFrame(height=height)
            # Blocks of one size, so that a task that is run again lines up with the others.
            return [
                function(Batch(start + at, rows.slice(at, step))) for at in range(0, height, step)
            ]

        return ClusterBlocks(self.frames.map(read, self.starts, self.heights))

    def beside(self, added: Iterable[pl.DataFrame]) -> ClusterRows:
        """These rows with further columns, which were worked out from them. No piece is empty."""
        assert isinstance(added, ClusterBlocks)

        def join(frame: pl.LazyFrame, blocks: list[pl.DataFrame]) -> pl.LazyFrame:
            return frame.with_columns(concat(blocks).rechunk())

        return ClusterRows(self.frames.map(join, added.pieces), self.heights)
