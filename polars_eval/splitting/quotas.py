"""How many rows of each stratum go to each part or fold, and so which ranks do."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.codes import Integers
from polars_eval.engine.hashing import Hashes
from polars_eval.splitting.draws import Draws, positions
from polars_eval.splitting.sizes import Folds, Layout

Counts = NDArray[np.int64]

_RARE_SHARE = 10  # Small strata are favoured while they hold at most one row in this many.


class Quotas(NamedTuple):
    """Each part takes one range of the ranks in a stratum."""

    part_of: Callable[[Integers, Integers], Integers]
    """From a stratum and a rank in it, to the part."""
    short: NDArray[np.bool_]
    """The strata that are missing from some part."""


def allot(layout: Layout, sizes: Counts, hashes: Hashes, draws: Draws, *, shuffle: bool) -> Quotas:
    """Share out strata with these sizes and hashes. Some may be empty."""
    order = draws.order(hashes, "strata")
    order = order[sizes[order] > 0]
    if isinstance(layout, Folds):
        return _deal(layout, sizes, order, draws if shuffle else None)
    counts = np.zeros((len(sizes), layout.count), np.int64)
    counts[order] = round_table(sizes[order], layout.sizes(int(sizes.sum())), draws)
    ends = counts.cumsum(axis=1).T[:-1]

    def part_of(stratum: Integers, rank: Integers) -> Integers:
        return sum((rank >= end.take(stratum) for end in ends), np.zeros(len(rank), np.uint8))

    return Quotas(part_of, (sizes > 0) & (counts == 0).any(axis=1))


def _deal(folds: Folds, sizes: Counts, order: Counts, draws: Draws | None) -> Quotas:
    """Each stratum gives every fold the same number of rows; what is left over goes round."""
    k = folds.count
    folds.check(int(sizes.sum()), "row")
    each, extra = np.divmod(sizes, k)
    first = np.zeros(len(sizes), np.int64)
    first[order] = (np.cumsum(extra[order]) - extra[order]) % k
    labels = np.arange(k) if draws is None else draws.order(positions(0, k), "folds")

    def part_of(stratum: Integers, rank: Integers) -> Integers:
        size, larger, start = each.take(stratum), extra.take(stratum), first.take(stratum)
        # In fold order come: larger folds that wrapped round the end, plain, larger, plain again.
        wrapped = np.maximum(start + larger - k, 0)
        fold = np.zeros(len(rank), np.int64)
        left = rank.astype(np.int64)
        for count, rows in (
            (wrapped, size + 1),
            (start - wrapped, size),
            (larger - wrapped, size + 1),
        ):
            fold += np.where(
                left >= count * rows, count, np.maximum(left, 0) // np.maximum(rows, 1)
            )
            left -= count * rows
        return np.asarray(
            labels.take(fold + np.maximum(left, 0) // np.maximum(size, 1), mode="clip")
        )

    return Quotas(part_of, (sizes > 0) & (each == 0))


def round_table(sizes: Counts, totals: list[int], draws: Draws) -> Counts:
    """Round each stratum's share of each part up or down, so that rows and columns still add up.

    The strata must come in a random order.
    """
    rows = sum(totals)
    if len(sizes) == 1:
        return np.array([totals])
    exact: NDArray[Any] = np.outer(sizes.astype(np.int64 if rows < 2**31 else object), totals)
    whole, remainder = (exact // rows).astype(np.int64), (exact % rows).astype(np.int64)
    up = _round_without_bias(remainder.copy(), rows, draws)
    needy = whole == 0
    if 0 < sizes[needy.any(axis=1)].sum() * _RARE_SHARE <= rows:
        _favour(up, remainder > 0, needy)
    return np.asarray(whole + up)


def _round_without_bias(remainder: Counts, unit: int, draws: Draws) -> NDArray[np.bool_]:
    """Push each remainder to 0 or `unit`, keeping its expected value and all the sums.

    This is controlled rounding (Cox, 1987). Adding to every other cell of a cycle, and taking
    from the rest, keeps the sums; it goes on until one cell is whole. Two strata and two parts
    make a cycle, so the strata are paired off and all pairs move at once.
    """
    turns = itertools.count()
    pairs = list(itertools.combinations(range(remainder.shape[1]), 2))

    def open_in(a: int, b: int) -> Counts:
        return np.flatnonzero((remainder[:, a] % unit > 0) & (remainder[:, b] % unit > 0))

    def move(strata: Counts, gaining: list[int], losing: list[int]) -> None:
        gain, loss = remainder[strata, gaining], remainder[strata, losing]
        forward = np.minimum(unit - gain, loss).min(axis=1)
        back = np.minimum(gain, unit - loss).min(axis=1)
        chance = draws.uniform(positions(0, len(strata)), f"rounding {next(turns)}")
        step = np.where(chance * (forward + back) < back, forward, -back)[:, None]
        remainder[strata, gaining], remainder[strata, losing] = gain + step, loss - step

    moved = True
    while moved:
        moved = False
        for a, b in pairs:
            strata = open_in(a, b)
            if len(strata) > 1:
                move(strata[: len(strata) // 2 * 2].reshape(-1, 2), [a, b], [b, a])
                moved = True
    if (remainder % unit).any():  # Three strata are left, each open in another two of three parts.
        move(np.stack([open_in(0, 1), open_in(1, 2), open_in(2, 0)], axis=1), [0, 1, 2], [1, 2, 0])
    return remainder > 0


def _favour(up: NDArray[np.bool_], free: NDArray[np.bool_], needy: NDArray[np.bool_]) -> None:
    """Round up the cells that would otherwise be empty, where other strata can make way."""
    parts = range(up.shape[1])
    protected = np.zeros_like(up)

    def can_move(source: int, target: int) -> NDArray[np.bool_]:
        return up[:, source] & ~protected[:, source] & free[:, target] & ~up[:, target]

    def rotate(cycle: tuple[int, ...]) -> int:
        """Move rows round a cycle of parts. The last move is the one that fills a need."""
        legs = list(zip(cycle, (*cycle[1:], cycle[0]), strict=True))
        able = [can_move(*leg) for leg in legs]
        able[-1] &= needy[:, cycle[0]]
        count = min(int(strata.sum()) for strata in able)
        for (source, target), strata in zip(legs, able, strict=True):
            chosen = np.flatnonzero(strata)
            chosen = chosen[np.argsort(needy[chosen, source], kind="stable")[:count]]
            up[chosen, source], up[chosen, target] = False, True
        return count

    for part in (0, *reversed(parts[1:])):  # Train, then test, then validation.
        protected[:, part] = needy[:, part]
        others = [other for other in parts if other != part]
        cycles = [(part, *way) for n in (1, 2) for way in itertools.permutations(others, n)]
        while sum(map(rotate, cycles)):
            pass
