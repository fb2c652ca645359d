"""The things that move as one when parts are balanced: whole groups, or else single rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.codes import Integers, distinct, tally
from polars_eval.engine.hashing import Hashes
from polars_eval.splitting.survey import Block, Outcome, Survey

Counts = NDArray[np.int64]


class Units(NamedTuple):
    """A sparse table of how many rows each unit has in each stratum."""

    ids: Hashes
    rows: Counts
    ends: Counts
    """Unit `u` owns the entries from `ends[u]` up to `ends[u + 1]`."""
    strata: Counts
    counts: Counts

    def owners(self) -> Counts:
        """The unit of each entry."""
        return np.repeat(np.arange(len(self.ids)), np.diff(self.ends))

    def take(self, chosen: Counts) -> Units:
        """Some of the units, in the given order."""
        starts = self.ends[chosen]
        lengths = self.ends[chosen + 1] - starts
        ends = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.arange(ends[-1]) + np.repeat(starts - ends[:-1], lengths)
        return Units(
            self.ids[chosen], self.rows[chosen], ends, self.strata[entries], self.counts[entries]
        )

    def table(self, part: Integers, parts: int, strata: int) -> Counts:
        """The rows of each part in each stratum, with the part's size as one more column."""
        table = np.zeros((parts, strata + 1), np.int64)
        cells = part[self.owners()].astype(np.int64) * (strata + 1) + self.strata
        np.add.at(table.ravel(), cells, self.counts)
        np.add.at(table.ravel(), part.astype(np.int64) * (strata + 1) + strata, self.rows)
        return table

    def main_strata(self, weights: Counts) -> Counts:
        """The stratum that weighs most in each unit; one past the last where it has none."""
        size = len(weights)
        best = np.full(len(self.ids), size)
        heaviness = self.counts * weights[self.strata] * (size + 1) + self.strata
        np.maximum.at(best, self.owners(), heaviness)
        return np.asarray(best % (size + 1))


class Population(NamedTuple):
    """The units of a survey, and the strata that they fall in."""

    survey: Survey
    units: Units
    strata: Hashes
    codes: Counts
    """Each unit's code among the survey's groups."""

    def outcome(self, values: Integers, short: Hashes | None = None) -> Outcome:
        """From one value per unit, to one per row."""
        survey = self.survey
        if not survey.asked.group:
            outcome = Outcome(survey.per_block(values))
        else:
            table = np.zeros(survey.groups.size, values.dtype)
            table[self.codes] = values
            outcome = Outcome(survey.blocks.map(lambda block: table.take(_units(survey, block))))
        return outcome if short is None else outcome._replace(short=short)

    def in_order_of_appearance(self) -> Counts:
        """The groups, ordered by their first rows."""
        first = np.full(self.survey.groups.size, self.survey.size)
        for block in self.survey.blocks:
            np.minimum.at(first, _units(self.survey, block), block.positions().view(np.int64))
        return np.argsort(first[self.codes])


def population(survey: Survey) -> Population:
    """Count the rows of each group, or list each row, by stratum."""
    if survey.asked.group:
        size = survey.groups.size
        codes, rows = tally(survey.blocks.summaries(lambda block: _units(survey, block)), size)
        ids = survey.groups.hashes[codes]
    else:
        size = survey.size
        codes, rows = np.arange(size), np.ones(size, np.int64)
        ids = survey.gather(Block.ids).view(np.uint64)
    width = survey.strata.size if survey.asked.strata else 0

    def pairs(block: Block) -> Integers:
        assert block.strata is not None
        units = _units(survey, block).astype(np.int64)
        strata = survey.strata.codes(block.strata)
        if block.owners is None:
            return units * width + strata
        # A label that a row lists twice counts once.
        owners, labels = np.divmod(distinct(block.owners.astype(np.int64) * width + strata), width)
        return units[owners] * width + labels

    cells, counts = tally(survey.blocks.summaries(pairs) if width else [], size * width)
    owners, strata = np.divmod(cells, max(width, 1))
    present = np.bincount(strata, minlength=width) > 0
    ends = np.append(np.searchsorted(owners, codes), len(owners))
    units = Units(ids, rows, ends, (np.cumsum(present) - 1)[strata], counts)
    return Population(survey, units, survey.strata.hashes[:width][present], codes)


def _units(survey: Survey, block: Block) -> Integers:
    if block.groups is None:
        return block.positions().view(np.int64)
    return survey.groups.codes(block.groups)
