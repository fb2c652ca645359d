"""Finding rows that share their values, by hash first and then exactly."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine import hashing
from polars_eval.engine.blocks import Blocks, Budget, parallel
from polars_eval.engine.codes import locate, starts_of_runs
from polars_eval.engine.hashing import Hashes
from polars_eval.engine.rows import Batch, concat

T = TypeVar("T")

SORT_ROWS = 1 << 24
"""The most hashes that are sorted at once. More are first partitioned on disk."""
_PARTITION_BITS = 8
_GOLDEN_INVERSE = np.uint64(pow(int(hashing.GOLDEN), -1, 2**64))


def repeated_hashes(blocks: Blocks[T], hashes_of: Callable[[T], Hashes]) -> Hashes:
    """The sorted hashes that occur more than once."""
    spans = [span for span in blocks.summaries(lambda block: _span(hashes_of(block))) if span.size]
    if all(span.rising for span in spans) and all(
        before.last < after.first for before, after in itertools.pairwise(spans)
    ):
        return np.empty(0, np.uint64)
    size = sum(span.size for span in spans)
    if size <= SORT_ROWS:
        return _repeated(np.concatenate([hashes_of(block) for block in blocks]))
    found = parallel(_repeated, _partitions(blocks, hashes_of))
    return np.sort(np.concatenate(list(found)) * _GOLDEN_INVERSE)


class _Span(NamedTuple):
    size: int
    rising: bool
    first: int
    last: int


def _span(hashes: Hashes) -> _Span:
    if not len(hashes):
        return _Span(0, True, 0, 0)
    rising = bool((hashes[1:] > hashes[:-1]).all())
    return _Span(len(hashes), rising, int(hashes[0]), int(hashes[-1]))


def _repeated(hashes: Hashes) -> Hashes:
    hashes.sort()
    again = hashes[1:][hashes[1:] == hashes[:-1]]
    repeated: Hashes = again[starts_of_runs(again)]
    return repeated


def _partitions(blocks: Blocks[T], hashes_of: Callable[[T], Hashes]) -> Iterator[Hashes]:
    """The hashes times `GOLDEN`, which spreads them, in sets that share their top bits."""
    count = 1 << _PARTITION_BITS
    edges = np.arange(1, count, dtype=np.uint64) << np.uint64(64 - _PARTITION_BITS)

    def runs() -> Iterator[Hashes]:
        waiting: list[Hashes] = []
        for block in blocks:
            waiting.append(hashes_of(block) * hashing.GOLDEN)
            if sum(map(len, waiting)) >= SORT_ROWS // 8:
                yield np.concatenate(waiting)
                waiting = []
        if waiting:
            yield np.concatenate(waiting)

    def cut(run: Hashes) -> list[Hashes]:
        run.sort()
        return np.split(run, np.searchsorted(run, edges))

    pieces = Blocks(itertools.chain.from_iterable(parallel(cut, runs())), Budget(0))
    for partition in range(count):
        yield np.concatenate(list(pieces.every(count, partition)))


class Twins(NamedTuple):
    """The rows whose hash is not theirs alone, ordered by hash and then by value."""

    positions: NDArray[np.int64]
    hashes: Hashes
    values: pl.DataFrame
    repeated: NDArray[np.bool_]
    """True where another row really has the same values; False for a mere collision."""


def find_twins(batches: Iterable[Batch], hashes: Hashes) -> Twins:
    """Pick out the rows that have one of some sorted hashes."""

    def fetch(batch: Batch) -> tuple[NDArray[np.int64], Hashes, pl.DataFrame]:
        own = hashing.hash_rows(batch.frame)
        places = np.flatnonzero(locate(hashes, own)[1])
        return places + batch.start, own[places], batch.frame[places]

    fetched = list(parallel(fetch, batches))
    positions = np.concatenate([piece[0] for piece in fetched])
    own = np.concatenate([piece[1] for piece in fetched])
    values = concat([piece[2] for piece in fetched])
    plain = pl.DataFrame([_comparable(c).alias(str(i)) for i, c in enumerate(values)])
    if plain.n_unique() == len(hashes):
        order = np.argsort(own, kind="stable")
        repeated = np.ones(len(own), bool)
    else:
        ranked = plain.select(pl.arg_sort_by(pl.Series("hash", own), *plain.columns))
        order = ranked.to_series().to_numpy()
        repeated = plain.is_duplicated().to_numpy()[order]
    return Twins(positions[order], own[order], values[order], repeated)


def _comparable(column: pl.Series) -> pl.Series:
    """Categories sort as text, so that the order is the same for String, Categorical and Enum."""
    return column.cast(pl.String) if isinstance(column.dtype, pl.Enum | pl.Categorical) else column
