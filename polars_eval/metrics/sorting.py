"""Ordering rows by group and then by falling score, several times faster than a general sort."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import Integers, starts_of_runs
from polars_eval.engine.ranks import rising_bits
from polars_eval.engine.rows import BLOCK_ROWS
from polars_eval.metrics.segments import Numbers

T = TypeVar("T")
_BITS = 64


class Sorted(NamedTuple):
    """The rows of some whole, consecutive groups."""

    rows: NDArray[np.int64]
    group: Integers
    score: Numbers


def in_pieces(
    group: Integers, score: Numbers, then: Callable[[Sorted], T], piece_rows: int = BLOCK_ROWS
) -> Iterator[T]:
    """Sort, and apply a function to pieces of about `piece_rows` that never divide a group.

    The group, the leading bits of the score and the row's number are packed into one integer, as
    those sort fastest. Rows that the leading bits leave in the wrong order are then put right.
    """
    size = len(score)
    row_bits, group_bits = (size - 1).bit_length(), int(group.max()).bit_length()
    score_bits = _BITS - row_bits - group_bits
    low, high = rising_bits(np.array([score.min(), score.max()]))
    dropped = np.uint64(max(int(high - low).bit_length() - score_bits, 0))
    group_shift = np.uint64(_BITS - group_bits)
    keys = np.empty(size, np.uint64)

    def pack(start: int) -> None:
        end = min(start + BLOCK_ROWS, size)
        key = np.subtract(high, rising_bits(score[start:end]), out=keys[start:end])
        key >>= dropped
        key <<= np.uint64(row_bits)
        key |= np.arange(start, end, dtype=np.uint64)
        key |= group[start:end].astype(np.uint64) << group_shift

    def unpack(piece: NDArray[np.uint64]) -> T:
        rows = (piece & np.uint64((1 << row_bits) - 1)).view(np.int64)
        groups, scores = (piece >> group_shift).view(np.int64), score.take(rows)
        wrong = np.flatnonzero((scores[1:] > scores[:-1]) & (groups[1:] == groups[:-1]))
        if len(wrong):
            run = np.cumsum(starts_of_runs(piece >> np.uint64(row_bits)))
            faulty = np.zeros(run[-1] + 1, bool)
            faulty[run[wrong]] = True
            places = np.flatnonzero(faulty[run])
            order = places[np.lexsort((-scores[places], run[places]))]
            rows[places], scores[places] = rows[order], scores[order]
        return then(Sorted(rows, groups, scores))

    list(parallel(pack, range(0, size, BLOCK_ROWS)))
    keys.sort()
    firsts = np.searchsorted(keys, (keys[::piece_rows] >> group_shift) << group_shift)
    edges = [*np.unique(firsts), size]
    return parallel(unpack, (keys[start:end] for start, end in itertools.pairwise(edges)))


def sort_rows(group: Integers, score: Numbers) -> Sorted:
    """All rows in one piece."""
    (whole,) = in_pieces(group, score, lambda piece: piece, len(score))
    return whole
