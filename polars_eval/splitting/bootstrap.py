"""The bootstrap: drawing as many rows as there are, with replacement."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from polars_eval import assignments
from polars_eval.arguments import Columns, Frame
from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import Integers, order_by
from polars_eval.engine.hashing import Hashes, scramble
from polars_eval.engine.rows import BLOCK_ROWS
from polars_eval.errors import UsageError
from polars_eval.splitting.attach import attach_surveyed
from polars_eval.splitting.draws import Draws, positions
from polars_eval.splitting.request import DEFAULT_SEED, request
from polars_eval.splitting.survey import Block, Outcome, Survey
from polars_eval.splitting.units import Counts, population

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

STRETCH = 1 << 20


def bootstrap(
    frame: Frame,
    *,
    stratify: Columns | None = None,
    bins: int | None = None,
    within: Columns | None = None,
    seed: int = DEFAULT_SEED,
    key: Columns | None = None,
    group: Columns | None = None,
    repeats: int | None = None,
    schema: Schema | None = None,
    time: Literal[False] | None = None,
    name: str = "draws",
) -> Frame:
    """Add a `draws` column: how often the row comes up in m draws from m rows, with replacement.

    Rows with 0 draws are out of the bag, and are the test set; they tend to 36.8% of the rows.
    The options not listed here are those of `kfold`.

    Args:
        frame: A DataFrame or a LazyFrame.
        stratify: Draw within each stratum, so that each keeps its size.
        group: Draw whole groups, as many as there are. With `stratify`, a group belongs to the
            stratum of most of its rows.

    Examples:
        >>> pl.DataFrame({"x": range(100)}).eval.bootstrap()["draws"].sum()
        100
    """
    asked = request(
        "bootstrap", frame, name=name, schema=schema, key=key, group=group, time=time, seed=seed,
        repeats=repeats, stratify=stratify, bins=bins, within=within,
    )  # fmt: skip
    if asked.multilabel:
        raise UsageError(
            f"`bootstrap` draws within strata, but a row of the List column {asked.strata[0]!r} "
            "can be in several. Pass `stratify=[]`, or a column with one value per row."
        )

    def scheme(survey: Survey) -> list[Outcome]:
        repeats = map(asked.draws, range(len(asked.names)))
        if asked.group:
            people = population(survey)
            strata = people.units.main_strata(np.ones(len(people.strata), np.int64))
            urn = _Urn(len(strata), strata, people.units.ids)
            return [people.outcome(urn.draw(draws)) for draws in repeats]
        by_position = not asked.strata and next(iter(survey.blocks)).hashes is None
        urn = _Urn(survey.size) if by_position else _rows_urn(survey)
        return [Outcome(survey.per_block(urn.draw(draws))) for draws in repeats]

    return attach_surveyed(frame, asked, assignments.DRAWS, scheme)


def _rows_urn(survey: Survey) -> _Urn:
    def strata(block: Block) -> Integers:
        if block.strata is None:
            return np.zeros(block.size, np.uint8)
        return survey.strata.codes(block.strata)

    return _Urn(survey.size, survey.gather(strata), survey.gather(Block.ids).view(np.uint64))


class _Urn:
    """Units lined up by stratum and id, so that their order in the frame does not matter."""

    def __init__(
        self, size: int, strata: Integers | None = None, ids: Hashes | None = None
    ) -> None:
        self._size = size
        self._order: Counts | None = None
        self._sizes = np.array([size])
        if strata is not None and ids is not None:
            self._order = order_by(strata, scramble(ids))
            self._sizes = np.bincount(strata)

    def draw(self, draws: Draws) -> Integers:
        """How often each unit is drawn."""
        sizes, quotas = self._stretches(draws)
        starts, ends = np.cumsum(sizes) - sizes, np.cumsum(quotas)

        def targets(first: int) -> Counts:
            """The places that a block of draws hit, each in its own stretch."""
            end = min(first + BLOCK_ROWS, self._size)
            low, high = np.searchsorted(ends, [first, end - 1], side="right")
            start, size = starts[low : high + 1], sizes[low : high + 1]
            if low < high:
                taken = np.diff(np.minimum(ends[low : high + 1], end), prepend=first)
                start, size = np.repeat(start, taken), np.repeat(size, taken)
            chance = draws.uniform(positions(first, end - first), "rows")
            chance *= size
            places = chance.astype(np.int64)
            places += start
            return places

        counts = np.zeros(self._size, np.uint8)  # The chance of 256 draws is below 1e-500.
        for drawn in parallel(targets, range(0, self._size, BLOCK_ROWS)):
            np.add.at(counts, drawn, np.uint8(1))
        if self._order is not None:
            counts[self._order] = counts.copy()
        return counts

    def _stretches(self, draws: Draws) -> tuple[Counts, Counts]:
        """Stretches of the line, and how many draws fall in each.

        A stratum is a stretch with as many draws as units. One too long for the processor's cache
        is halved, and a coin for each draw says which half it falls in.
        """
        sizes, quotas = self._sizes.copy(), self._sizes.copy()
        while len(long := np.flatnonzero(sizes > STRETCH)):
            halves = sizes[long] // 2
            shares = [
                draws.binomial(int(quotas[at]), int(half), int(sizes[at]), f"{len(sizes)} {at}")
                for at, half in zip(long, halves, strict=True)
            ]
            sizes[long] -= halves
            quotas[long] -= shares
            sizes, quotas = np.insert(sizes, long, halves), np.insert(quotas, long, shares)
        return sizes, quotas
