"""Sums over consecutive runs along an array's last axis: one run per group.

Any axes before the last hold resamples, so one formula gives a value or a bootstrap of it.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.codes import Integers, starts_of_runs

Numbers: TypeAlias = NDArray[Any]


class Segments:
    """Runs of places, none empty."""

    def __init__(self, starts: Integers, size: int) -> None:
        self.starts = starts
        self.size = size
        self.count = len(starts)

    @classmethod
    def of(cls, ordered: Numbers) -> Segments:
        """The runs of equal values."""
        return cls(np.flatnonzero(starts_of_runs(ordered)), len(ordered))

    @property
    def lengths(self) -> Integers:
        return np.diff(self.starts, append=self.size)

    @property
    def lasts(self) -> Integers:
        return np.asarray(np.append(self.starts[1:], self.size) - 1)

    def sum(self, values: Numbers) -> Numbers:
        """The total of each run."""
        kind = np.int64 if values.dtype == bool else values.dtype
        if self.count == self.size:
            return values.astype(kind, copy=False)
        return np.add.reduceat(values, self.starts, axis=-1, dtype=kind)

    def spread(self, totals: Numbers) -> Numbers:
        """Each run's value at all its places."""
        if self.count == self.size:
            return totals
        if self.count == 1:
            return np.broadcast_to(totals, (*totals.shape[:-1], self.size))
        return np.repeat(totals, self.lengths, axis=-1)

    def running(self, values: Numbers) -> Numbers:
        """The cumulative sum within each run."""
        if self.count > 1 and values.dtype.kind == "f" and values.ndim == 1:
            # Subtracting what came before would let heavy groups cost light ones their digits.
            frame = pl.DataFrame({"value": values, "run": self.spread(np.arange(self.count))})
            return frame.select(pl.col("value").cum_sum().over("run")).to_series().to_numpy()
        totals: Numbers = np.cumsum(values, axis=-1)
        if self.count > 1:
            totals -= self.spread(totals[..., self.starts] - values[..., self.starts])
        return totals


def totals_by(codes: Integers, values: Numbers, size: int) -> Numbers:
    """The total of the values with each code below `size`, along the last axis."""
    if size == 1:
        return np.asarray(values.sum(axis=-1, keepdims=True), np.float64)
    rows = values.reshape(-1, len(codes))
    places = codes if len(rows) == 1 else (codes + size * np.arange(len(rows))[:, None]).ravel()
    return np.bincount(places, rows.ravel(), size * len(rows)).reshape(*values.shape[:-1], size)


def divide(top: Numbers, bottom: Numbers, undefined: float = np.nan) -> Numbers:
    """The quotient, and `undefined` where the bottom is 0."""
    result = np.full(np.broadcast_shapes(top.shape, bottom.shape), undefined, np.float64)
    return np.divide(top, bottom, out=result, where=bottom != 0)


def as_series(name: str, values: Numbers) -> pl.Series:
    """A result column, with null for what is undefined."""
    return pl.Series(name, values, nan_to_null=True)
