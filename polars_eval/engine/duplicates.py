"""Finding rows that share their values, by hash first and then exactly."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine import hashing
from polars_eval.engine.blocks import Blocks
from polars_eval.engine.codes import locate, starts_of_runs
from polars_eval.engine.hashing import Hashes
from polars_eval.engine.rows import Batch, Source, concat

T = TypeVar("T")

SORT_ROWS = 1 << 24
"""The most hashes that are sorted at once. More are first divided into shares by value."""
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
        (found,) = blocks.exchange(lambda run: [list(map(hashes_of, run))], 1, _repeated)
        return found
    shares = 2 * size // SORT_ROWS + 1
    edges = np.arange(1, shares, dtype=np.uint64) * np.uint64(2**64 // shares)

    def divide(run: list[T]) -> list[list[Hashes]]:
        spread = np.concatenate(list(map(hashes_of, run)))
        spread *= hashing.GOLDEN
        spread.sort()
        return [[share] for share in np.split(spread, np.searchsorted(spread, edges))]

    return np.sort(
        np.concatenate(list(blocks.exchange(divide, shares, _repeated))) * _GOLDEN_INVERSE
    )


def shared_hashes(rows: Source, names: Sequence[str]) -> Hashes:
    """The sorted hashes of some columns that several rows have."""
    hashed = rows.blocks(names, lambda batch: hashing.hash_rows(batch.frame), hashes=True)
    return repeated_hashes(hashed, lambda hashes: hashes)


def repeated_positions(rows: Source, names: Sequence[str]) -> NDArray[np.int64]:
    """The rows, in order, that have the same values in some columns as another row."""
    shared = shared_hashes(rows, names)
    if not len(shared):
        return np.empty(0, np.int64)
    twins = find_twins(rows, names, shared)
    return np.sort(twins.positions[twins.repeated])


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


def _repeated(runs: list[list[Hashes]]) -> Hashes:
    hashes = np.concatenate([piece for run in runs for piece in run])
    hashes.sort()
    again = hashes[1:][hashes[1:] == hashes[:-1]]
    repeated: Hashes = again[starts_of_runs(again)]
    return repeated


class Twins(NamedTuple):
    """The rows whose hash is not theirs alone, ordered by hash and then by value."""

    positions: NDArray[np.int64]
    hashes: Hashes
    values: pl.DataFrame
    repeated: NDArray[np.bool_]
    """True where another row really has the same values; False for a mere collision."""


def find_twins(rows: Source, names: Sequence[str], hashes: Hashes) -> Twins:
    """Pick out the rows that have one of some sorted hashes."""

    def fetch(batch: Batch) -> tuple[NDArray[np.int64], Hashes, pl.DataFrame]:
        own = hashing.hash_rows(batch.frame)
        places = np.flatnonzero(locate(hashes, own)[1])
        return places + batch.start, own[places], batch.frame[places]

    fetched = list(rows.summaries(names, fetch))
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
