"""What all confidence intervals share: units to resample, seeded weights, and percentiles."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from polars_eval import arguments
from polars_eval.engine.codes import Integers, order_by, places_in_runs, starts_of_runs
from polars_eval.engine.hashing import Hashes, scramble
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.segments import Numbers, Segments

RESAMPLES = 1_000
MOST_GROUPS = 10_000
_UNIT_BITS = 11
_MOST_UNITS = 1 << _UNIT_BITS
_DENSE_CELLS = 1 << 22
_BATCH_VALUES = 1 << 19
_NORMAL = NormalDist()


class Estimate(NamedTuple):
    """A metric's value in each group, and the interval around it if one was asked for."""

    value: Numbers
    low: Numbers | None = None
    high: Numbers | None = None


class Confidence(NamedTuple):
    """The `ci` and `seed` arguments."""

    level: float
    seed: int

    @property
    def z(self) -> float:
        return _NORMAL.inv_cdf(0.5 + self.level / 2)

    def t(self, units: Numbers) -> Numbers:
        """Student's quantile for so many units, by its series in the degrees of freedom."""
        z, freedom = self.z, np.maximum(units - 1.0, 1)
        first, second = (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96
        quantile: Numbers = z + first / freedom + second / freedom**2
        return quantile

    def batches(self, width: int) -> Iterator[tuple[np.random.Generator, int]]:
        """For arrays this wide: a generator for each batch of resamples, and the batch's size."""
        step = max(_BATCH_VALUES // width, 1)
        for start in range(0, RESAMPLES, step):
            yield np.random.default_rng([self.seed, start]), min(step, RESAMPLES - start)

    def percentiles(self, value: Numbers, samples: Numbers, units: Numbers | None) -> Estimate:
        """The interval from resampled values, widened as for a mean when there are few `units`."""
        tail = np.full(len(value), (1 - self.level) / 2)
        if units is not None:
            reach = self.t(units) * np.sqrt(units / np.maximum(units - 1, 1))
            tail = np.array([_NORMAL.cdf(-each) for each in reach])
        ordered = np.sort(samples, axis=0)  # Undefined resamples sort last, and are not counted.
        last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
        skip, groups = (tail * last).astype(np.int64), np.arange(len(value))
        low, high = ordered[skip, groups], ordered[last - skip, groups]
        if units is not None:
            low, high = (np.where(units > 1, bound, np.nan) for bound in (low, high))
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def confidence(ci: float | None, seed: int) -> Confidence | None:
    """Check the `ci` and `seed` arguments."""
    seed = arguments.seed(seed)
    if ci is None:
        return None
    if not isinstance(ci, numbers.Real) or not 0 < ci < 1:
        raise UsageError(f"`ci` must be a level between 0 and 1, such as 0.95, but it is {ci!r}.")
    return Confidence(float(ci), seed)


def check_groups(count: int) -> None:
    """Each group keeps a thousand resampled values of each metric."""
    if count > MOST_GROUPS:
        raise EvalError(
            f"Intervals for {count:,} groups are past the limit of {MOST_GROUPS:,}. Use a coarser "
            "`by`, or drop `ci`."
        )


class Units:
    """What is resampled: each cluster of a group or, without clusters, each row.

    Beyond 2,048 in a group they are pooled at random into that many, which changes the variance
    by about 3%, at random, and makes the cost of resampling independent of the rows.
    """

    def __init__(self, group: Integers, cluster: Hashes | None, seed: int) -> None:
        self.clusters: Integers | None = None
        """For each row, its cluster before pooling; None if each row is its own."""
        self.group_of_cluster = group
        if cluster is not None:
            order = order_by(group, scramble(cluster, seed))
            firsts = starts_of_runs(group[order]) | starts_of_runs(cluster[order])
            self.group_of_cluster = group[order[firsts]]
            self.clusters = np.empty(len(group), np.int64)
            self.clusters[order] = np.cumsum(firsts) - 1
        owner = self.group_of_cluster
        counts = np.bincount(owner) if owner.any() else np.array([len(owner)])
        sizes = np.minimum(counts, _MOST_UNITS)
        self.groups = Segments(np.cumsum(sizes) - sizes, int(sizes.sum()))
        pooled = scramble(np.arange(len(owner), dtype=np.uint64), seed)
        pooled >>= np.uint64(64 - _UNIT_BITS)
        units = pooled.view(np.int64)
        if counts.min() <= _MOST_UNITS:
            few = np.flatnonzero((counts <= _MOST_UNITS).take(owner))
            few = few[np.argsort(owner[few], kind="stable")]
            units[few] = places_in_runs(owner[few])
        if len(counts) > 1:
            units += self.groups.starts.take(owner)
        self.of_rows = units if self.clusters is None else units.take(self.clusters)

    def table(
        self, rows: Integers | slice, columns: Integers, weights: Numbers | None, width: int
    ) -> Any:
        """The weight that each unit has in each column. Draws times this are resampled totals."""
        units, shape = self.of_rows[rows], (self.groups.size, width)
        if shape[0] * shape[1] <= min(_DENSE_CELLS, 32 * len(units)):
            totals = np.bincount(units * shape[1] + columns, weights, shape[0] * shape[1])
            return totals.reshape(shape).astype(np.float64, copy=False)
        from scipy import sparse

        values = np.ones(len(units)) if weights is None else weights
        return sparse.csc_array((values, (units, columns)), shape)

    def draw(self, random: np.random.Generator, resamples: int) -> Numbers:
        """How often each unit comes up, when each group draws as many units as it has."""
        groups = self.groups
        chance = random.random((resamples, groups.size)) * groups.spread(groups.lengths)
        drawn = chance.astype(np.int64) + groups.spread(groups.starts)
        drawn += groups.size * np.arange(resamples)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
