"""Turning the `stratify` columns into strata: classes as they are, bins, or sets of labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.codes import Coded, Integers, distinct, encode
from polars_eval.engine.hashing import Hashes, hash_column, hash_rows
from polars_eval.engine.rows import concat
from polars_eval.names import pick, series
from polars_eval.splitting.request import Request

MOST_FLOAT_CLASSES = 20
DECILES = 10

Reader = Callable[[], Iterator[pl.DataFrame]]


class Strata:
    """Finds the stratum of each row.

    Args:
        asked: The request.
        read: Yields the `stratify` columns of the rows to be assigned.
        smallest: From a number of rows, to how many of them the smallest part gets.
    """

    def __init__(self, asked: Request, read: Reader, smallest: Callable[[int], int]) -> None:
        self._asked = asked
        self._read = read
        self._edges: dict[str, NDArray[np.float64]] = {}
        self._flags = asked.multilabel and self._holds_flags()
        for name in asked.strata:
            dtype = asked.dtypes[name]
            fractional = dtype.is_float() or isinstance(dtype, pl.Decimal)
            if dtype.is_numeric() if asked.bins else fractional and self._is_continuous(name):
                self._edges[name] = self._find_edges(name, smallest)

    def encode(self, frame: pl.DataFrame) -> tuple[Coded, Integers | None]:
        """The strata of a block and, if rows can have several, the row that owns each."""
        values, owners = self._values(frame)
        return encode(values), owners

    def describe(self, hashes: Hashes) -> list[object]:
        """The values behind a few strata, for a message."""
        found: dict[int, object] = {}
        for frame in self._read():
            values, _ = self._values(frame)
            own = hash_rows(values)
            for wanted in set(hashes.tolist()) - set(found):
                if len(rows := np.flatnonzero(own == wanted)):
                    found[wanted] = values.row(int(rows[0]))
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
        for frame in self._read():
            for piece in frame.iter_slices():
                values = series(piece, name).cast(pl.Float64).drop_nulls().drop_nans()
                seen = distinct(np.concatenate([seen, hash_column(values)]))
                if len(seen) > MOST_FLOAT_CLASSES:
                    return True
        return False

    def _find_edges(self, name: str, smallest: Callable[[int], int]) -> NDArray[np.float64]:
        pieces = [pick(frame, [name]) for frame in self._read()]
        if not pieces:
            return np.empty(0)
        column = series(concat(pieces), name)
        values = np.sort(column.cast(pl.Float64).drop_nulls().drop_nans().to_numpy())
        if not len(values):
            return values
        bins = self._asked.bins or max(1, min(DECILES, smallest(len(column))))
        edges = values[np.arange(1, bins) * len(values) // bins]
        # A value that spans several edges is a stratum of its own.
        heavy = edges[np.diff(edges, prepend=values[0]) == 0]
        return np.unique(np.concatenate([edges, np.nextafter(heavy, np.inf)]))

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
        for frame in self._read():
            lists = _as_lists(frame[self._asked.strata[0]])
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


def _as_lists(column: pl.Series) -> pl.Series:
    column = column.alias("values")
    return column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
