"""Cutting each stratum at exact ranks of the draws, without sorting the rows.

Rows are counted in cells: one per stratum and value of the draw's top bits. A cell that lies
inside one part decides its rows. Only the rows of the few cells that a cut passes through are
ranked. With few rows, or very many strata or folds, there is one cell per stratum and all are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.blocks import Blocks
from polars_eval.engine.codes import Integers, narrow, order_by, places_in_runs
from polars_eval.engine.hashing import Hashes
from polars_eval.splitting import quotas
from polars_eval.splitting.draws import Draws
from polars_eval.splitting.sizes import Layout
from polars_eval.splitting.survey import Block, Outcome, Survey

FEW_ROWS = 2048
_MOST_CELLS = 1 << 20


class _Undecided(NamedTuple):
    positions: NDArray[np.int64]
    cells: Integers
    draws: Hashes


def cut(survey: Survey, layout: Layout, draws: Draws, *, shuffle: bool) -> Outcome:
    """Give every row its part or fold."""
    strata = survey.strata
    bits = _bits(survey.size, strata.size, layout.count)
    limit = strata.size << bits

    def draws_of(block: Block, rows: NDArray[np.int64] | None = None) -> Hashes:
        if shuffle:
            return draws.of(block.ids(rows))
        return block.positions(rows) * np.uint64((2**64 - 1) // survey.size)

    def find_cells(block: Block) -> Integers:
        cells = np.zeros(block.size, np.min_scalar_type(limit - 1))
        if bits:
            np.right_shift(draws_of(block), np.uint64(64 - bits), out=cells, casting="unsafe")
        if block.strata is not None:
            cells |= strata.codes(block.strata).astype(cells.dtype) << bits
        return cells

    celled = survey.blocks.map(find_cells)
    counts = celled.total(lambda cells: np.bincount(cells, minlength=limit))
    table = counts.reshape(strata.size, -1)
    quota = quotas.allot(layout, table.sum(axis=1), strata.hashes, draws, shuffle=shuffle)

    first_rank = (table.cumsum(axis=1) - table).ravel()
    undecided = layout.count
    verdicts = np.full(limit, undecided, np.min_scalar_type(undecided))
    if bits:
        stratum = np.arange(limit) >> bits
        low = quota.part_of(stratum, first_rank)
        inside = low == quota.part_of(stratum, first_rank + np.maximum(counts - 1, 0))
        verdicts[inside] = low[inside]

    look_up = _look_up(verdicts)

    def decide(block: Block, cells: Integers) -> tuple[int, Integers, _Undecided]:
        parts = look_up(cells)
        rows = np.flatnonzero(parts == undecided)
        left = _Undecided(rows + block.start, cells[rows], draws_of(block, rows))
        return block.start, parts, left

    decided = survey.blocks.map(decide, celled)
    del celled
    places, cells, drawn = map(
        np.concatenate, zip(*decided.summaries(lambda item: item[2]), strict=True)
    )
    order = order_by(cells >> bits, drawn)
    cells = cells[order]
    settled = np.empty(len(order), verdicts.dtype)
    ranks = first_rank.take(cells) + places_in_runs(cells)
    settled[order] = narrow(quota.part_of(cells >> bits, ranks), undecided)

    def settle(item: tuple[int, Integers, _Undecided]) -> Integers:
        start, parts, _ = item
        low, high = np.searchsorted(places, [start, start + len(parts)])
        parts[places[low:high] - start] = settled[low:high]
        return parts

    result: Blocks[Integers] = decided.view(settle)
    return Outcome(result, strata.hashes[quota.short])


def _look_up(table: Integers) -> Callable[[Integers], Integers]:
    """`table.take`. Where the table changes at only a few places, comparing is faster."""
    changes = np.flatnonzero(table[1:] != table[:-1]) + 1
    if len(changes) > 4:
        return table.take
    steps = table[changes] - table[changes - 1]  # May wrap round, and wraps back when added.

    def look_up(cells: Integers) -> Integers:
        found = np.full(len(cells), table[0])
        for change, step in zip(changes.tolist(), steps, strict=True):
            found += (cells >= change).view(np.uint8) * step
        return found

    return look_up


def _bits(rows: int, strata: int, parts: int) -> int:
    """How many top bits of the draw make a cell, weighing cells to count against rows to rank."""
    cells = min(math.isqrt(rows * strata * (parts - 1)), _MOST_CELLS)
    bits = (cells // strata).bit_length()
    return bits if rows > FEW_ROWS and 1 << bits > 2 * parts else 0
