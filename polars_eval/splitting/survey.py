"""The one reading of the data: each row is boiled down to its id, stratum and group."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine import hashing
from polars_eval.engine.blocks import Blocks
from polars_eval.engine.codes import Codebook, Coded, Integers, encode, places_in_runs
from polars_eval.engine.duplicates import find_twins, repeated_hashes
from polars_eval.engine.facts import Facts
from polars_eval.engine.hashing import Hashes
from polars_eval.engine.rows import Batch, Source
from polars_eval.errors import EvalError
from polars_eval.names import pick, series
from polars_eval.splitting import draws
from polars_eval.splitting.identity import Identity, indistinguishable, steadied
from polars_eval.splitting.request import Request
from polars_eval.splitting.strata import Strata
from polars_eval.wording import listing, plural

_NO_STRATA = np.zeros(1, np.uint64)
_EXAMPLES = 5


class Block(NamedTuple):
    """Consecutive rows to be assigned."""

    start: int
    size: int
    hashes: Hashes | None = None
    """Distinct ids, or None where a row's position is its id."""
    strata: Coded | None = None
    owners: Integers | None = None
    """The row of each entry of `strata`, where a row can have several or none."""
    groups: Coded | None = None

    def positions(self, rows: NDArray[np.int64] | None = None) -> Hashes:
        """The positions of all rows, or of some."""
        if rows is None:
            return draws.positions(self.start, self.size)
        return (rows + self.start).view(np.uint64)

    def ids(self, rows: NDArray[np.int64] | None = None) -> Hashes:
        """The ids of all rows, or of some."""
        if self.hashes is None:
            return self.positions(rows)
        return self.hashes if rows is None else self.hashes[rows]


class Outcome(NamedTuple):
    """One repeat of a scheme."""

    values: Iterable[Integers]
    """One array per block, which can be read many times."""
    short: Hashes = np.empty(0, np.uint64)
    """The strata that are missing from some part."""


class _Reading(NamedTuple):
    block: Block
    """Its `start` and `hashes` are still those of all rows, assigned or not."""
    inside: NDArray[np.bool_] | None
    nulls: tuple[int, ...]


class Survey:
    """The rows that a splitter assigns, with their keys checked."""

    def __init__(
        self,
        rows: Source,
        asked: Request,
        facts: Facts,
        identity: Identity,
        smallest: Callable[[int], int],
    ) -> None:
        self.asked = asked
        self._rows = rows
        self._facts = facts
        self._identity = identity
        self.stratifier = Strata(
            asked, rows, partial(_assigned, asked=asked, facts=facts), smallest
        )
        names = list(dict.fromkeys([*identity.columns, *asked.deciding]))
        readings = rows.blocks(names, self._boil_down, hashes=bool(identity.columns or asked.group))
        totals = list(readings.summaries(lambda read: (read.block.size, read.nulls)))
        self.sizes = [size for size, _ in totals]
        self.size = sum(self.sizes)
        refuse_empty(self.size, asked)
        refuse_nulls(asked, [sum(counts) for counts in zip(*(n for _, n in totals), strict=True)])
        self.inside = readings.map(lambda read: read.inside) if asked.within else None
        self.blocks = self._finish(readings)

    @cached_property
    def strata(self) -> Codebook:
        """The strata; just one if there is no `stratify`."""
        return self._codebook(lambda block: block.strata)

    @cached_property
    def groups(self) -> Codebook:
        """The groups."""
        return self._codebook(lambda block: block.groups)

    def _codebook(self, of: Callable[[Block], Coded | None]) -> Codebook:
        def candidates(block: Block) -> Hashes:
            coded = of(block)
            return _NO_STRATA if coded is None else coded.candidates()

        return Codebook(self.blocks.summaries(candidates))

    def gather(self, of: Callable[[Block], NDArray[np.integer]]) -> Integers:
        """Something of every row, in memory."""
        return np.concatenate(list(self.blocks.summaries(of)))

    def per_block(self, values: Integers) -> list[Integers]:
        """One value per row, cut into the blocks."""
        return np.split(values, np.cumsum(self.sizes)[:-1])

    def _boil_down(self, batch: Batch) -> _Reading:
        asked, frame, identity = self.asked, batch.frame, self._identity.columns
        hashes = hashing.hash_rows(pick(frame, identity)) if identity else None
        nulls = count_nulls(frame, asked)
        inside = inside_mask(frame, asked)
        size = frame.height if inside is None else int(inside.sum())
        strata = owners = groups = None
        if asked.strata or asked.group:
            frame = pick(frame, dict.fromkeys([*asked.strata, *asked.group]))
            frame = frame if inside is None else frame.filter(inside)
        if asked.strata:
            strata, owners = self.stratifier.encode(steadied(frame, self._facts))
        if asked.group:
            groups = encode(pick(frame, asked.group))
        block = Block(batch.start, size, hashes, strata, owners, groups)
        return _Reading(block, None if inside is None else inside.to_numpy(), nulls)

    def _finish(self, readings: Blocks[_Reading]) -> Blocks[Block]:
        """Make the ids distinct, and keep only the rows to be assigned."""
        places, new_ids = self._tell_twins_apart(readings)
        firsts = readings.summaries(lambda read: read.block.start) if self.asked.within else ()
        starts = dict(zip(firsts, np.cumsum([0, *self.sizes]).tolist(), strict=False))

        def finish(read: _Reading) -> Block:
            block, hashes = read.block, read.block.hashes
            if hashes is not None and len(places):
                low, high = np.searchsorted(places, [block.start, block.start + len(hashes)])
                hashes = hashes.copy()
                hashes[places[low:high] - block.start] = new_ids[low:high]
            if hashes is not None and read.inside is not None:
                hashes = hashes.compress(read.inside)
            return block._replace(start=starts.get(block.start, block.start), hashes=hashes)

        return readings.map(finish) if self.asked.within or len(places) else readings.view(finish)

    def _tell_twins_apart(self, readings: Blocks[_Reading]) -> tuple[NDArray[np.int64], Hashes]:
        """New ids for all but the first of the rows that share a hash, and their positions."""
        columns = self._identity.columns
        shared = np.empty(0, np.uint64)
        known_unique = columns in (self._facts.unique, self._facts.checked_key)
        if columns and not (known_unique and hashing.is_exact(self.asked.dtypes, columns)):
            shared = repeated_hashes(readings, lambda read: read.block.ids())
        if not len(shared):
            return np.empty(0, np.int64), shared
        # A few are enough to show that a key repeats, however many do.
        for hashes in (shared[:_EXAMPLES], shared) if self.asked.key else (shared,):
            twins = find_twins(self._rows, columns, hashes)
            if twins.repeated.any() and self.asked.key:
                examples = twins.values.filter(twins.repeated).unique(maintain_order=True).rows()
                raise EvalError(
                    f"`key` must identify a row, but {plural(len(shared), 'value')} of "
                    f"{listing(columns)} {'is' if len(shared) == 1 else 'are'} repeated, such as "
                    f"{listing(examples[:_EXAMPLES])}. If rows that share it belong together, "
                    "pass it as `group=`; otherwise add columns to `key`, or drop the copies."
                )
        if twins.repeated.any() and self._identity.unusable:
            raise indistinguishable(self._identity, self._facts)
        copy = places_in_runs(twins.hashes).view(np.uint64)
        later = np.flatnonzero(copy)
        later = later[np.argsort(twins.positions[later])]
        return twins.positions[later], hashing.combine(twins.hashes[later], copy[later])


def _assigned(frame: pl.DataFrame, asked: Request, facts: Facts) -> pl.DataFrame:
    inside = inside_mask(frame, asked)
    return steadied(frame if inside is None else frame.filter(inside), facts)


def inside_mask(frame: pl.DataFrame, asked: Request) -> pl.Series | None:
    """Which rows are in the parts named by `within`; None if all rows count."""
    if not asked.within:
        return None
    first, *rest = (frame["split"].eq_missing(part) for part in asked.within)
    for other in rest:
        first |= other
    return first


def count_nulls(frame: pl.DataFrame, asked: Request) -> tuple[int, ...]:
    """The missing values in each column of the key and then of the group."""
    columns = (series(frame, name) for name in asked.key + asked.group)
    return tuple((c.fill_nan(None) if c.dtype.is_float() else c).null_count() for c in columns)


def refuse_nulls(asked: Request, counts: Sequence[int]) -> None:
    """Raise if `count_nulls` found any."""
    for index, (name, count) in enumerate(zip(asked.key + asked.group, counts, strict=False)):
        if count:
            argument, remedy = (
                (
                    "key",
                    "Fill or drop them, or leave `key` out; to keep rows together use `group=`.",
                )
                if index < len(asked.key)
                else ("group", "Drop them, or give each a group of its own with `fill_null`.")
            )
            raise EvalError(
                f"`{argument}` must not be null, but {name!r} is null or NaN in "
                f"{plural(count, 'row')}. {remedy}"
            )


def refuse_empty(rows: int, asked: Request) -> None:
    """Raise if there is nothing to assign."""
    if not rows and asked.within:
        raise EvalError(
            f"No row has `split` equal to {listing(asked.within)}, so there is nothing to assign. "
            "Name another part in `within`, or pass `within='all'`."
        )
    if not rows:
        raise EvalError("The frame is empty, so there is nothing to split. Check its filters.")
