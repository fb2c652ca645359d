"""Per-block results that stay in memory up to a budget, and go to a temporary file beyond it."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import pickle
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

_MOST_THREADS = 8  # Beyond this, threads only queue for the interpreter lock.
_RUN_BLOCKS = 8

# Freeing one large buffer makes glibc keep and reuse smaller ones. Otherwise each block's
# temporary arrays are fresh pages, which doubles the time of a pass.
np.empty(8 << 20, np.uint8)


def parallel(
    function: Callable[[T], U], items: Iterable[T], worthwhile: bool = True
) -> Iterator[U]:
    """Map in order on threads, holding only a few items at a time."""
    stream = iter(items)
    head = list(itertools.islice(stream, 2))
    threads = min(pl.thread_pool_size(), _MOST_THREADS)
    if len(head) < 2 or threads == 1 or not worthwhile:
        yield from map(function, itertools.chain(head, stream))
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[U]] = deque()
        for item in itertools.chain(head, stream):
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Budget:
    """The bytes of memory that some `Blocks` share."""

    def __init__(self, size: float) -> None:
        self.free = size

    def release(self, sizes: list[int]) -> None:
        self.free += sum(sizes)


class _OnDisk(NamedTuple):
    offset: int


class Blocks(Generic[T]):
    """A sequence that can be read many times, of arrays, frames or tuples of them."""

    def __init__(self, items: Iterable[T], budget: Budget) -> None:
        self.budget = budget
        self._items: list[T | _OnDisk] = []
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        if budget.free == math.inf:
            self._items.extend(items)
            return
        held: list[int] = []
        weakref.finalize(self, budget.release, held)
        for item in items:
            size = size_of(item)
            if size <= budget.free:
                budget.free -= size
                held.append(size)
                self._items.append(item)
            else:
                self._items.append(self._spill(item))

    def __getstate__(self) -> dict[str, Any]:
        return {"budget": Budget(math.inf), "_items": list(self), "_file": None}

    def _spill(self, item: T) -> _OnDisk:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="polars-eval-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        place = _OnDisk(self._file.tell())
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        return place

    def __iter__(self) -> Iterator[T]:
        return self.every(1, 0)

    def every(self, step: int, first: int) -> Iterator[T]:
        """Every `step`-th item, from item `first` on."""
        for item in self._items[first::step]:
            if not isinstance(item, _OnDisk):
                yield item
                continue
            assert self._file is not None
            with self._lock:
                self._file.seek(item.offset)
                loaded: T = pickle.load(self._file)  # Our own unnamed file.
            yield loaded

    def map(self, function: Callable[..., U], *others: Blocks[Any]) -> Blocks[U]:
        """Keep a result as large as the block, for later passes."""
        return Blocks(self.together(function, self, *others), self.budget)

    def view(self, function: Callable[[T], U]) -> Blocks[U]:
        """As `map`, for a function so cheap that it is run again at each reading."""
        return _View(self, function)

    def summaries(self, function: Callable[[T], U]) -> Iterator[U]:
        """Reduce each block to something small, in order."""
        return parallel(function, self)

    def total(self, function: Callable[[T], NDArray[np.int64]]) -> NDArray[np.int64]:
        """The sum of some counts of each block. There must be a block."""
        return functools.reduce(operator.iadd, self.summaries(function))

    def together(self, function: Callable[..., U], *others: Iterable[Any]) -> Iterable[U]:
        """Apply a function to the items that other sequences have for each of these blocks."""
        return parallel(lambda items: function(*items), zip(*others, strict=True))

    def exchange(
        self, divide: Callable[[list[T]], list[U]], shares: int, finish: Callable[[list[U]], V]
    ) -> Iterator[V]:
        """Divide each run of blocks into shares, and then finish each share from all the runs."""
        items = iter(self)
        runs = iter(lambda: list(itertools.islice(items, _RUN_BLOCKS)), [])
        divided = itertools.chain.from_iterable(parallel(divide, runs))
        kept = Blocks(divided, Budget(math.inf) if shares == 1 else self.budget)
        return parallel(lambda share: finish(list(kept.every(shares, share))), range(shares))


class _View(Blocks[U]):
    def __init__(self, blocks: Blocks[T], function: Callable[[T], U]) -> None:
        self.budget = blocks.budget
        self._read: Callable[[int, int], Iterator[U]] = lambda step, first: map(
            function, blocks.every(step, first)
        )

    def every(self, step: int, first: int) -> Iterator[U]:
        return self._read(step, first)


def size_of(item: object) -> int:
    """The bytes of the arrays and frames in an item."""
    if isinstance(item, np.ndarray):
        return item.nbytes
    if isinstance(item, pl.DataFrame | pl.Series):
        return int(item.estimated_size())
    return sum(map(size_of, item)) if isinstance(item, tuple | list) else 0
