"""Numbering distinct values 0, 1, 2..., block by block, in a way that merges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.hashing import GOLDEN, Hashes, hash_column, hash_rows
from polars_eval.names import series

Integers: TypeAlias = NDArray[np.integer[Any]]

Number = TypeVar("Number", bound=np.number[Any])

_FEW = 256
_DIRECT = 1 << 23
_DENSE = 1 << 24
_SLOT_BITS = 16


class Coded(NamedTuple):
    """The values of one block: row `i` has the hash `hashes[codes[i]]`.

    Some of `hashes` may belong to no row. Where it is None, the codes are the hashes themselves.
    """

    codes: Integers
    hashes: Hashes | None

    def candidates(self) -> Hashes:
        """Distinct hashes that include those of all rows."""
        if self.hashes is not None:
            return self.hashes
        return distinct(self.codes).astype(np.uint64)


class Codebook:
    """One numbering for the values of many blocks, in the order of their hashes."""

    def __init__(self, candidates: Iterable[Hashes]) -> None:
        self.hashes = _union(candidates)
        self.size = len(self.hashes)
        small = self.hashes[: np.searchsorted(self.hashes, np.uint64(_DIRECT))]
        self._direct = np.zeros(int(small.max(initial=0)) + 1, np.min_scalar_type(self.size))
        self._direct[small] = np.arange(len(small))

    def codes(self, block: Coded) -> Integers:
        """The number of each row's value."""
        if block.hashes is None:
            return self._direct.take(block.codes)
        if np.array_equal(block.hashes, self.hashes[: len(block.hashes)]):
            return block.codes
        return narrow(np.searchsorted(self.hashes, block.hashes), self.size).take(block.codes)


def narrow(values: Integers, limit: int) -> Integers:
    """The values, all below `limit`, in the smallest unsigned type."""
    return values.astype(np.min_scalar_type(limit), copy=False)


def encode(frame: pl.DataFrame) -> Coded:
    """Number the distinct rows of a block."""
    first = series(frame, frame.columns[0])
    if frame.width == 1 and isinstance(first.dtype, pl.Enum) and not first.null_count():
        categories = first.dtype.categories
        if len(categories) <= _FEW:
            return Coded(first.to_physical().to_numpy(), hash_column(categories))
    return factorize(hash_rows(frame))


def factorize(hashes: Hashes) -> Coded:
    """Number the distinct hashes of a block, without sorting when they are few."""
    top = int(hashes.max(initial=0))
    if top < _FEW:
        return Coded(hashes.astype(np.uint8), np.arange(top + 1, dtype=np.uint64))
    if top < min(_DIRECT, 64 * len(hashes)):
        return Coded(narrow(hashes, top), None)
    if len(hashes) > 1 << (_SLOT_BITS - 3):
        sample = distinct(hashes[:: len(hashes) // 2048])
        if len(sample) < 3 * _FEW:
            return _factorize_few(hashes, sample)
    values, codes = np.unique(hashes, return_inverse=True)
    return Coded(narrow(codes, len(values)), values)


def _factorize_few(hashes: Hashes, common: Hashes) -> Coded:
    """Look the common values up in a small table, and sort only the rows that it misses."""
    shift = np.uint64(64 - _SLOT_BITS)
    table = np.zeros(1 << _SLOT_BITS, np.uint16)
    table[(common * GOLDEN) >> shift] = np.arange(len(common))
    slots = hashes * GOLDEN
    slots >>= shift
    codes: Integers = table.take(slots.view(np.int64))
    missed = np.flatnonzero(common.take(codes) != hashes)
    if len(missed):
        rare, rare_codes = np.unique(hashes[missed], return_inverse=True)
        codes = codes.astype(np.uint32)
        codes[missed] = rare_codes + len(common)
        common = np.concatenate([common, rare])
    return Coded(narrow(codes, len(common)), common)


def distinct(hashes: NDArray[Number]) -> NDArray[Number]:
    """The sorted distinct hashes. Sorting is several times faster than `np.unique` here."""
    ordered = np.sort(hashes)
    return ordered[starts_of_runs(ordered)]


def starts_of_runs(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """True where a value differs from the one before it."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def places_in_runs(ordered: NDArray[Any]) -> NDArray[np.int64]:
    """For each value, how many equal ones come just before it."""
    places = np.arange(len(ordered))
    return places - np.maximum.accumulate(np.where(starts_of_runs(ordered), places, 0))


def _union(pieces: Iterable[Hashes]) -> Hashes:
    """The sorted distinct hashes of many blocks, in memory that grows only with their number."""
    waiting = [np.empty(0, np.uint64)]
    size = 0
    for piece in pieces:
        waiting.append(piece)
        size += len(piece)
        if size > max(1 << 21, 2 * len(waiting[0])):
            waiting, size = [distinct(np.concatenate(waiting))], 0
    return distinct(np.concatenate(waiting))


def locate(known: Hashes, hashes: Hashes) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each hash is among the sorted known ones, and whether it is there at all."""
    if not len(known):
        return np.zeros(len(hashes), np.int64), np.zeros(len(hashes), bool)
    order = np.argsort(hashes)  # Searching in order keeps a large table in the cache.
    places = np.empty(len(hashes), np.int64)
    places[order] = np.minimum(np.searchsorted(known, hashes[order]), len(known) - 1)
    return places, known[places] == hashes


def tally(pieces: Iterable[Integers], limit: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The codes below `limit` that occur, in order, and how often each does."""
    if limit <= _DENSE:
        totals = np.zeros(limit, np.int64)
        for piece in pieces:
            np.add.at(totals, piece, 1)
        present = np.flatnonzero(totals)
        return present, totals[present]
    ordered = np.sort(np.concatenate(list(pieces)))
    starts = np.flatnonzero(starts_of_runs(ordered))
    return ordered[starts].astype(np.int64), np.diff(starts, append=len(ordered))


def order_by(codes: Integers, hashes: Hashes) -> NDArray[np.int64]:
    """The order that sorts by code, and then by evenly spread hash."""
    bits = np.uint64(int(codes.max(initial=0)).bit_length())
    if not bits:
        return np.argsort(hashes)
    # One sort on the code and the top of the hash; the few ties are then settled in full.
    packed = (codes.astype(np.uint64) << (np.uint64(64) - bits)) | (hashes >> bits)
    order = np.argsort(packed)
    tied = ~starts_of_runs(packed[order])
    if tied.any():
        tied[:-1] |= tied[1:]
        rows = order[tied]
        order[tied] = rows[np.lexsort((hashes[rows], codes[rows]))]
    return order
