"""Turning the `stratify` columns into strata: classes as they are, bins, or sets of labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.codes import Coded, Integers, distinct, encode
from polars_eval.engine.hashing import Hashes, hash_rows
from polars_eval.engine.ranks import at_ranks, rising_bits
from polars_eval.engine.rows import Batch, Source
from polars_eval.names import pick, series
from polars_eval.splitting.request import Request

MOST_FLOAT_CLASSES = 20
DECILES = 10

T = TypeVar("T")


class Strata:
    """Finds the stratum of each row.

    Args:
        asked: The request.
        rows: All rows.
        assigned: From a block of them, to those that are to be assigned.
        smallest: From a number of rows, to how many of them the smallest part gets.
    """

    def __init__(
        self,
        asked: Request,
        rows: Source,
        assigned: Callable[[pl.DataFrame], pl.DataFrame],
        smallest: Callable[[int], int],
    ) -> None:
        self._asked = asked
        self._rows = rows
        self._assigned = assigned
        self._names = list(dict.fromkeys([*asked.strata, *(["split"] if asked.within else [])]))
        self._edges: dict[str, NDArray[np.float64]] = {}
        self._flags = asked.multilabel and self._holds_flags()
        for name in asked.strata:
            dtype = asked.dtypes[name]
            fractional = dtype.is_float() or isinstance(dtype, pl.Decimal)
            if dtype.is_numeric() if asked.bins else fractional and self._is_continuous(name):
                self._edges[name] = self._find_edges(name, smallest)

    def _read(self, function: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return self._rows.summaries(self._names, lambda b: function(self._assigned(b.frame)))

    def encode(self, frame: pl.DataFrame) -> tuple[Coded, Integers | None]:
        """The strata of a block and, if rows can have several, the row that owns each."""
        values, owners = self._values(frame)
        return encode(values), owners

    def describe(self, hashes: Hashes) -> list[object]:
        """The values behind a few strata, for a message."""

        def examples(frame: pl.DataFrame) -> dict[int, object]:
            values, _ = self._values(frame)
            own = hash_rows(values)
            rows = (np.flatnonzero(own == wanted)[:1] for wanted in hashes)
            return {int(own[row]): values.row(int(row)) for first in rows for row in first}

        found: dict[int, object] = {}
        for more in self._read(examples):
            found |= more
            if len(found) == len(hashes):
                break
        return sorted(found.values(), key=str)

    def _values(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Integers | None]:
        frame = pick(frame, self._asked.strata)
        if self._asked.multilabel:
            return self._labels(frame.to_series())
        if not self._edges:
            return frame, None
        return pl.DataFrame(self._binned(column) for column in frame), None

    def _is_continuous(self, name: str) -> bool:
        seen = np.empty(0, np.uint64)
        for some in self._read(lambda f: distinct(_numbers(f, name))[: MOST_FLOAT_CLASSES + 1]):
            seen = distinct(np.concatenate([seen, some]))
            if len(seen) > MOST_FLOAT_CLASSES:
                return True
        return False

    def _find_edges(self, name: str, smallest: Callable[[int], int]) -> NDArray[np.float64]:
        def ordered(batch: Batch) -> tuple[int, NDArray[np.uint64]]:
            frame = self._assigned(batch.frame)
            return frame.height, np.sort(_numbers(frame, name))

        blocks = self._rows.blocks(self._names, ordered, hashes=True)
        counts = list(blocks.summaries(lambda block: (block[0], len(block[1]))))
        rows, numbers = map(sum, zip((0, 0), *counts, strict=True))
        if not numbers:
            return np.empty(0)
        bins = self._asked.bins or max(1, min(DECILES, smallest(rows)))
        values = at_ranks(blocks.view(lambda block: block[1]), np.arange(bins) * numbers // bins)
        # A value that spans several edges is a stratum of its own.
        heavy = values[1:][values[1:] == values[:-1]]
        return np.unique(np.concatenate([values[1:], np.nextafter(heavy, np.inf)]))

    def _binned(self, column: pl.Series) -> pl.Series:
        edges = self._edges.get(column.name)
        if edges is None:
            return column
        values = column.cast(pl.Float64).alias("values").to_numpy()
        bins = pl.Series(np.searchsorted(edges, values, side="right"))
        return bins.set(pl.Series(np.isnan(values)), None).alias(column.name)

    def _holds_flags(self) -> bool:
        """Whether each list has one 0 or 1 per label, in place of the labels' names."""
        lengths: set[int] = set()
        for lists in self._read(lambda frame: _as_lists(frame[self._asked.strata[0]])):
            items = lists.explode().drop_nulls()
            if isinstance(items.dtype, pl.Boolean):
                return True
            if not items.dtype.is_numeric() or not ((items == 0) | (items == 1)).all():
                return False
            lengths |= set(lists.list.len().drop_nulls().unique())
        return len(lengths) == 1 and min(lengths) > 1

    def _labels(self, column: pl.Series) -> tuple[pl.DataFrame, Integers]:
        lists = _as_lists(column)
        if self._flags:
            lists = lists.list.eval(pl.element().cast(pl.Boolean).arg_true())
        pairs = lists.to_frame("label").with_row_index("row").explode("label").drop_nulls()
        return pick(pairs, ["label"]), pairs["row"].to_numpy()


def _numbers(frame: pl.DataFrame, name: str) -> NDArray[np.uint64]:
    return rising_bits(series(frame, name).cast(pl.Float64).drop_nulls().drop_nans().to_numpy())


def _as_lists(column: pl.Series) -> pl.Series:
    column = column.alias("values")
    return column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
