"""DeLong's variance of ROC AUC, and score intervals for where it is too small to trust."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.ranking import Ladder, roc_auc
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.segments import Numbers, divide
from polars_eval.metrics.sorting import sort_rows

_ENOUGH_ERRORS = 5


def influence(
    sample: Sample, score: Numbers, positive: NDArray[np.bool_]
) -> tuple[Numbers, Numbers]:
    """The AUC of each group, and how far each row pulls it. Their squares make its variance."""
    ladder = Ladder(sort_rows(sample.group, score), positive)
    weights = None if sample.weights is None else sample.weights[ladder.rows]
    s = ladder.steps(weights)
    auc = roc_auc(s)
    centre, positives, negatives = map(s.groups.spread, (auc, s.positives, s.negatives))
    of_positive = divide(divide(negatives - s.fp + s.neg / 2, negatives) - centre, positives)
    of_negative = divide(divide(s.tp - s.pos / 2, positives) - centre, negatives)
    pulls = np.where(ladder.positive, *map(ladder.ties.spread, (of_positive, of_negative)))
    by_row = np.empty(sample.size)
    by_row[ladder.rows] = pulls if weights is None else pulls * weights
    return auc, by_row


def variance(sample: Sample, pulls: Numbers, positive: NDArray[np.bool_]) -> Numbers:
    """DeLong's variance or, with clusters, Obuchowski's."""

    def scaled(group: Numbers, values: Numbers) -> Numbers:
        count = np.bincount(group, minlength=sample.keys.height)
        squares = np.bincount(group, values**2, sample.keys.height)
        return np.asarray(squares * count / np.maximum(count - 1, 1))

    units = sample.units
    if sample.clustered and len(units.group_of_cluster) < sample.size:
        spread = scaled(units.group_of_cluster, np.bincount(units.clusters, pulls))
        return np.where(units.groups.lengths > 1, spread, np.nan)
    total: Numbers = scaled(sample.group[positive], pulls[positive])
    total += scaled(sample.group[~positive], pulls[~positive])
    return total


def delong_interval(
    sample: Sample, score: Numbers, positive: NDArray[np.bool_], confidence: Confidence
) -> Estimate:
    """The usual symmetric interval, cut off at 0 and 1."""
    auc, pulls = influence(sample, score, positive)
    units = sample.units
    repeated = len(units.group_of_cluster) < sample.size
    quantile = confidence.t(units.groups.lengths) if repeated else confidence.z
    reach = quantile * np.sqrt(variance(sample, pulls, positive))
    return Estimate(auc, np.maximum(auc - reach, 0), np.minimum(auc + reach, 1))


def widen_near_perfect(
    estimate: Estimate, units: tuple[Numbers, Numbers], confidence: Confidence, *, is_auc: bool
) -> Estimate:
    """With few errors the data understate the variance, so also cover the score interval.

    That is the set of true values from which the estimate is within z standard errors: for AUC by
    Hanley and McNeil's variance in Newcombe's symmetric form, and otherwise by Wilson's.
    """
    value, low, high = estimate
    assert low is not None
    assert high is not None
    positives, negatives = (np.maximum(count, 1) for count in units)
    fewest = np.minimum(positives, negatives) if is_auc else positives

    def spread(true: Numbers) -> Numbers:
        if not is_auc:
            return divide(true * (1 - true), positives)
        pairs = ((positives + negatives) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return divide(true * (1 - true) * (1 + pairs), positives * negatives)

    def bound(end: float) -> Numbers:
        inside, outside = value, np.full(len(value), end)
        for _ in range(50):
            middle = (inside + outside) / 2
            covered = (middle - value) ** 2 <= confidence.z**2 * spread(middle)
            inside, outside = np.where(covered, middle, inside), np.where(covered, outside, middle)
        return inside

    doubtful = (fewest * np.minimum(value, 1 - value) < _ENOUGH_ERRORS) | (low == high)
    low, high = np.minimum(low, value), np.maximum(high, value)
    return Estimate(
        value,
        np.where(doubtful, np.minimum(low, bound(0.0)), low),
        np.where(doubtful, np.maximum(high, bound(1.0)), high),
    )
