"""Sharing out groups, or rows with several labels, so that sizes and strata come out even.

The units are dealt at random, stratum by stratum. Then pairs of parts trade units for as long as
that lowers the squared distance between what each part has and its share. All quantities are
whole numbers small enough for Float64 to hold exactly, so every machine makes the same trades.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.codes import order_by, places_in_runs, starts_of_runs
from polars_eval.engine.hashing import combine
from polars_eval.splitting.draws import Draws, positions
from polars_eval.splitting.units import Counts, Units

Vectors = NDArray[np.float64]

_SCALE = 1 << 25
_POOL = 1 << 15  # Units that may be traded; the rest stay where they were dealt.
_OFFER = 128  # Units that one part offers in one meeting.
_MEETINGS = 1500
_PATIENCE = 4  # Rounds without a trade, before giving up on units that were not offered.
_FEW_UNITS = 400
_ATTEMPTS = 6


def balance(
    units: Units, strata: int, sizes: list[int], kept: Counts, draws: Draws, *, single_rows: bool
) -> Counts:
    """The part of each unit.

    Args:
        units: The units to share out.
        strata: How many strata there are.
        sizes: The rows that each part should have in the end.
        kept: What the parts hold already, as from `Units.table`.
        draws: The randomness.
        single_rows: Units are rows, so sizes can be exact and only swaps are needed.
    """
    order = draws.order(units.ids, "units")
    problem = _Problem(units.take(order), strata, sizes, kept, single_rows)
    part = problem.trade(problem.deal(draws, 0))
    if len(order) <= _FEW_UNITS and not single_rows:
        # With few groups, trading can get stuck. Accept nothing worse than largest-first packing.
        packed = problem.pack(draws)
        bar = problem.cost(packed)
        attempts = (problem.trade(problem.deal(draws, n)) for n in range(1, _ATTEMPTS))
        good = (p for p in itertools.chain([part], attempts) if problem.cost(p) <= bar)
        part = next(itertools.chain(good, map(problem.trade, [packed])))
    result = np.empty_like(part)
    result[order] = part
    return result


class _Problem:
    def __init__(
        self, units: Units, strata: int, sizes: list[int], kept: Counts, single_rows: bool
    ) -> None:
        self.units = units
        self.strata = strata
        self.parts = len(sizes)
        self.kept = kept
        self.single_rows = single_rows
        totals = kept.sum(axis=0) + units.table(np.zeros_like(units.rows), 1, strata)[0]
        self.wanted = np.outer(np.array(sizes) / sum(sizes), totals)
        self.wanted[:, -1] = sizes
        # Each stratum weighs the same however rare it is, and so does size. Where every row has
        # one stratum, exact counts are within reach, and each row weighs the same.
        self.weights = np.maximum(_SCALE // math.isqrt(4 * strata + 1) // totals, 1)
        if single_rows and (np.diff(units.ends) == 1).all():
            self.weights[:] = 1024
        self.main = units.main_strata(self.weights[:-1])

    def errors(self, part: Counts) -> Vectors:
        held = self.kept + self.units.table(part, self.parts, self.strata)
        errors: Vectors = np.rint((held - self.wanted) * self.weights)
        return errors

    def cost(self, part: Counts) -> float:
        return math.fsum(np.square(self.errors(part)).ravel())

    def deal(self, draws: Draws, attempt: int) -> Counts:
        """Lay each stratum's units round a circle, and give each part the arc that it needs."""
        ids, main = self.units.ids, self.main
        order = order_by(main, draws.of(ids, f"deal {attempt}"))
        rows, main = self.units.rows[order], main[order]
        ends = np.cumsum(rows)
        before = np.maximum.accumulate(np.where(starts_of_runs(main), ends - rows, 0))
        turn = draws.uniform(positions(0, self.strata + 1), f"turn {attempt}")
        place = (ends - before - rows / 2) / np.bincount(main, rows)[main] + turn[main]
        needs = np.cumsum(np.maximum(self.wanted - self.kept, 0).T + 1e-9, axis=1)
        arcs = needs / needs[:, -1:] + np.arange(self.strata + 1)[:, None]
        found = np.searchsorted(arcs.ravel(), main + place % 1, side="right") - main * self.parts
        part = np.empty(len(ids), np.int64)
        part[order] = np.clip(found, 0, self.parts - 1)
        return self._fill(part)

    def _fill(self, part: Counts) -> Counts:
        """Move units until no part is empty or, for single rows, until all sizes are right."""
        have = np.bincount(part, minlength=self.parts)
        held = self.kept[:, -1]
        least = (held == 0).astype(np.int64)
        if self.single_rows:
            least = _level(self.wanted[:, -1].astype(np.int64) - held, len(part))
        lacking = np.repeat(np.arange(self.parts), np.maximum(least - have, 0))
        if len(lacking):
            by_part = np.argsort(part, kind="stable")
            spare = by_part[places_in_runs(part[by_part]) >= least[part[by_part]]]
            movers = np.sort(spare)[: len(lacking)]
            part[movers] = lacking[: len(movers)]
        return part

    def pack(self, draws: Draws) -> Counts:
        """Put the largest unit left where it is needed most, until none is left."""
        (vectors,), columns = self._dense(np.arange(len(self.units.ids)))
        errors = np.rint((self.kept - self.wanted) * self.weights)[:, columns]
        parts = draws.order(positions(0, self.parts), "packing")
        errors = errors[parts]
        part = np.empty(len(vectors), np.int64)
        for unit in np.argsort(-np.square(vectors).sum(axis=1), kind="stable"):
            best = np.argmin(errors @ vectors[unit])
            errors[best] += vectors[unit]
            part[unit] = parts[best]
        return self._fill(part)

    def trade(self, part: Counts) -> Counts:
        """Improve an assignment until no pair of parts gains by a trade."""
        errors = self.errors(part)
        pool = self._pool(part)
        pooled = part[pool]
        members = np.bincount(part, minlength=self.parts) + (self.kept[:, -1] > 0)
        patience = _PATIENCE if members.max() > _OFFER or self.parts > 8 else 1
        meetings = idle = 0
        for turn in itertools.count():
            traded = False
            for a, b in self._pairs(errors, turn):
                meetings += 1
                offers = [_offer(np.flatnonzero(pooled == side), meetings) for side in (a, b)]
                to_b, to_a = self._meet(pool[offers[0]], pool[offers[1]], errors, members, a, b)
                pooled[offers[0][to_b]], pooled[offers[1][to_a]] = b, a
                traded = traded or bool(to_a or to_b)
            idle = 0 if traded else idle + 1
            if idle == patience or meetings > max(_MEETINGS, 8 * self.parts):
                break
        part[pool] = pooled
        return part

    def _pool(self, part: Counts) -> Counts:
        """The units to trade: one of each kind from each part first, then a second, and so on."""
        units = self.units
        entries = combine(units.strata.view(np.uint64), units.counts.view(np.uint64))
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(combine(entries, entries))])
        kinds = combine(np.diff(sums[units.ends]), (units.rows * self.parts + part).view(np.uint64))
        by_kind = np.argsort(kinds, kind="stable")
        seniority = np.empty(len(part), np.int64)
        seniority[by_kind] = places_in_runs(kinds[by_kind])
        # Rare strata come first, as few units can set them right.
        rarest = order_by(self.main, np.arange(len(part), dtype=np.uint64) << np.uint64(32))
        seniority[rarest] = np.minimum(seniority[rarest], places_in_runs(self.main[rarest]))
        return np.argsort(seniority, kind="stable")[: max(_POOL, 16 * self.parts)]

    def _pairs(self, errors: Vectors, turn: int) -> Iterator[tuple[int, int]]:
        if self.parts <= 8:
            yield from itertools.combinations(range(self.parts), 2)
            return
        for a in range(self.parts):
            opposite = int(np.argmin(errors @ errors[a]))
            for b in {opposite, (a + 1 + turn) % self.parts} - {a}:
                yield a, b

    def _dense(self, *choices: Counts) -> tuple[list[Vectors], Counts]:
        """Weighted rows of the table for sets of units, over the strata that occur in them."""
        units = self.units.take(np.concatenate(choices))
        columns, places = np.unique(units.strata, return_inverse=True)
        vectors = np.zeros((len(units.ids), len(columns) + 1))
        vectors[units.owners(), places] = units.counts
        vectors[:, -1] = units.rows
        columns = np.append(columns, self.strata)
        vectors *= self.weights[columns]
        return np.split(vectors, np.cumsum([len(choice) for choice in choices])[:-1]), columns

    def _meet(
        self, from_a: Counts, from_b: Counts, errors: Vectors, members: Counts, a: int, b: int
    ) -> tuple[list[int], list[int]]:
        """Make the best trade while there is one. Returns which offered units changed sides."""
        sides, columns = self._dense(from_a, from_b)
        # The last row on each side is nothing: trading for it is a plain move.
        ours, theirs = (np.vstack([side, np.zeros(len(columns))]) for side in sides)
        distance = np.square(ours).sum(axis=1)[:, None] + np.square(theirs).sum(axis=1)
        distance -= 2 * ours @ theirs.T
        if self.single_rows:
            distance[-1, :] = distance[:, -1] = np.inf
        to_b: list[int] = []
        to_a: list[int] = []
        while True:
            gap = errors[a, columns] - errors[b, columns]
            gains = np.subtract.outer(ours @ gap, theirs @ gap)
            gains -= distance
            if members[a] == 1:
                gains[:, -1] = 0
            if members[b] == 1:
                gains[-1, :] = 0
            give, take = divmod(int(gains.argmax()), len(theirs))
            if gains[give, take] <= 0:
                return to_b, to_a
            moved = ours[give] - theirs[take]
            errors[a, columns] -= moved
            errors[b, columns] += moved
            gave, took = give < len(from_a), take < len(from_b)
            members[a] += took - gave
            members[b] += gave - took
            if gave:
                to_b.append(give)
                distance[give, :] = np.inf
            if took:
                to_a.append(take)
                distance[:, take] = np.inf


def _offer(members: Counts, meeting: int) -> Counts:
    """A part's most varied units, and a window on the others that moves with each meeting."""
    if len(members) <= _OFFER:
        return members
    first, others = np.split(members, [_OFFER // 4])
    window = np.arange(_OFFER - len(first)) + meeting * 97
    return np.concatenate([first, others.take(window, mode="wrap")])


def _level(needs: Counts, rows: int) -> Counts:
    """Share rows among parts so that the largest need left over is as small as can be."""
    low, high = 0, int(needs.max())
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (low, middle) if np.maximum(needs - middle, 0).sum() <= rows else (middle + 1, high)
        )
    shares = np.maximum(needs - low, 0)
    shares[np.flatnonzero(needs >= low)[: rows - shares.sum()]] += 1
    return shares
