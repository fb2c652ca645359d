"""What happens as the threshold falls past each distinct score, and the areas that follow."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import distinct, starts_of_runs
from polars_eval.engine.rows import BLOCK_ROWS
from polars_eval.metrics.segments import Numbers, Segments, divide
from polars_eval.metrics.sorting import Sorted

_FEW_SCORES = 1024


class Steps(NamedTuple):
    """One step per distinct score in each group, from the highest down.

    Steps without positives add nothing to any area, and may be left out.
    """

    groups: Segments
    pos: Numbers
    """The positives that have this score."""
    neg: Numbers
    tp: Numbers
    """The positives that have this score or a higher one."""
    fp: Numbers
    positives: Numbers
    """The positives of each group."""
    negatives: Numbers


Area: TypeAlias = Callable[[Steps], Numbers]
"""A measure for each group. Those of a group's steps, taken in pieces, add up to the whole."""


class Ladder:
    """The steps of some sorted rows, ready to be given any weights."""

    def __init__(self, piece: Sorted, positive: NDArray[np.bool_]) -> None:
        self.rows = piece.rows
        self.positive = positive.take(piece.rows)
        new_group = starts_of_runs(piece.group)
        firsts = np.flatnonzero(new_group | starts_of_runs(piece.score))
        self.ties = Segments(firsts, len(piece.rows))
        self._groups = Segments(np.searchsorted(firsts, np.flatnonzero(new_group)), len(firsts))

    def steps(self, weights: Numbers | None = None) -> Steps:
        """Weights are given for the sorted rows."""
        pos, neg = (
            self.ties.sum(side if weights is None else weights * side)
            for side in (self.positive, ~self.positive)
        )
        return climb(self._groups, pos, neg)

    def coarse(self, most: int) -> tuple[Segments, Numbers]:
        """Fewer steps: their groups, and the step of each sorted row.

        About `most` steps, evenly spread among a group's positives, are kept, and those between
        them are merged. With no more positives than that, no area changes.
        """
        groups, pos = self._groups, self.ties.sum(self.positive)
        tp = groups.running(pos)
        stride = groups.spread(tp[groups.lasts] // (most + 1) + 1)
        kept = tp % stride < pos
        starts = kept.copy()
        starts[1:] |= kept[:-1]
        starts[groups.starts] = True
        step = np.cumsum(starts) - 1
        return Segments(step[groups.starts], int(step[-1]) + 1), self.ties.spread(step)


def climb(groups: Segments, pos: Numbers, neg: Numbers) -> Steps:
    """The steps that have these positives and negatives."""
    tp, fp, lasts = groups.running(pos), groups.running(neg), groups.lasts
    return Steps(groups, pos, neg, tp, fp, tp[..., lasts], fp[..., lasts])


def _tied_steps(score: Numbers, positive: NDArray[np.bool_]) -> Steps:
    """With few distinct scores, it is enough to count them block by block."""

    def count(start: int) -> list[Numbers]:
        block = score[start : start + BLOCK_ROWS]
        rows, highs = np.sort(block), block.compress(positive[start : start + BLOCK_ROWS])
        highs.sort()
        ties = Segments.of(rows)
        values = rows.take(ties.starts)
        return [values, ties.lengths, np.diff(highs.searchsorted(values, "right"), prepend=0)]

    counted = zip(*parallel(count, range(0, len(score), BLOCK_ROWS)), strict=True)
    values, rows, pos = map(np.concatenate, counted)
    step = np.unique(-values, return_inverse=True)[1]
    rows, pos = np.bincount(step, rows), np.bincount(step, pos)
    return climb(Segments(np.zeros(1, int), len(rows)), pos, rows - pos)


def plain_areas(score: Numbers, positive: NDArray[np.bool_], areas: list[Area]) -> list[Numbers]:
    """Areas for one group with no weights: sort each class alone, and look one up in the other."""
    if len(score) > BLOCK_ROWS and len(distinct(score[:: len(score) // 2048 + 1])) < _FEW_SCORES:
        steps = _tied_steps(score, positive)
        return [area(steps) for area in areas]

    def sorted_class(members: NDArray[np.bool_]) -> Numbers:
        values = score.compress(members)
        values.sort()
        return values

    highs, lows = parallel(sorted_class, (positive, ~positive), len(score) > BLOCK_ROWS)
    totals = np.array([len(highs)]), np.array([len(lows)])
    if not len(highs):
        return [np.array([np.nan]) for _ in areas]

    def pieces() -> Iterator[tuple[int, int]]:
        edges = [*np.unique(np.searchsorted(highs, highs[::BLOCK_ROWS])), len(highs)]
        return itertools.pairwise(edges)

    def measure(piece: tuple[int, int]) -> list[Numbers]:
        start, end = piece
        ties = Segments.of(highs[start:end])
        values = highs[start:end].take(ties.starts)
        skipped = np.searchsorted(lows, values[0])
        near = lows[skipped : np.searchsorted(lows, values[-1], side="right")]
        below = np.searchsorted(near, values)
        neg = np.zeros(len(values), np.int64)
        if len(near):
            tied = np.flatnonzero(near.take(below, mode="clip") == values)
            neg[tied] = np.searchsorted(near, values[tied], side="right") - below[tied]
        tp, fp = len(highs) - start - ties.starts, len(lows) - skipped - below
        steps = Steps(Segments(np.zeros(1, int), len(values)), ties.lengths, neg, tp, fp, *totals)
        return [area(steps) for area in areas]

    return list(np.sum(list(parallel(measure, pieces())), axis=0))


def roc_auc(s: Steps) -> Numbers:
    beaten = s.groups.spread(s.negatives) - s.fp + s.neg / 2
    return np.clip(divide(s.groups.sum(s.pos * beaten), 1.0 * s.positives * s.negatives), 0, 1)


def average_precision(s: Steps) -> Numbers:
    precision = divide(s.tp, s.tp + s.fp, 0.0)
    return np.clip(divide(s.groups.sum(s.pos * precision), s.positives), 0, 1)


def break_even(s: Steps) -> Numbers:
    """Take as many rows as there are positives; a tied block is shared in proportion."""
    size = s.pos + s.neg
    room = s.groups.spread(s.positives) - (s.tp + s.fp - size)
    taken = np.clip(divide(room, size, 0.0), 0, 1)
    return np.clip(divide(s.groups.sum(s.pos * taken), s.positives), 0, 1)


class Summary(NamedTuple):
    """How an area of each class against the rest becomes one number."""

    area: Area
    classes: str
    """`positive`, `macro`, `weighted` or `pairs`."""
