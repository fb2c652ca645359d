"""DeLong's variance of ROC AUC, and score intervals for where it is too small to trust."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.ranking import Ladder
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.segments import Numbers, divide, totals_by

_ENOUGH_ERRORS = 5


def influence(sample: Sample, ladder: Ladder) -> tuple[Numbers, Numbers]:
    """The AUC of each group, and how far each row pulls it. Their squares make its variance."""
    weights = None if sample.weights is None else sample.weights[ladder.rows]
    s, spread = ladder.steps(weights), ladder.ties.spread
    per_pair = divide(np.ones(1), 1.0 * s.positives * s.negatives)
    above = s.tp - s.pos * 0.5  # The positives that beat a negative with this score.
    auc = np.clip(s.groups.sum(above * s.neg) * per_pair, 0, 1)
    above -= s.groups.spread(auc * s.positives)
    below = s.groups.spread((1 - auc) * s.negatives) - s.fp
    below += s.neg * 0.5
    pulls = np.where(ladder.positive, spread(below), spread(above))
    pulls *= per_pair if len(per_pair) == 1 else spread(s.groups.spread(per_pair))
    by_row = np.empty(sample.size)
    by_row[ladder.rows] = pulls if weights is None else pulls * weights
    return auc, by_row


def variance(sample: Sample, pulls: Numbers, positive: NDArray[np.bool_]) -> Numbers:
    """DeLong's variance or, with clusters, Obuchowski's."""

    def scaled(group: Numbers, members: Numbers, squares: Numbers) -> Numbers:
        count, total = (
            totals_by(group, v, sample.keys.height) for v in (members, squares * members)
        )
        return np.asarray(total * count / np.maximum(count - 1, 1))

    if sample.clustered and (units := sample.units).clusters is not None:
        squares = np.bincount(units.clusters, pulls) ** 2
        spread = scaled(units.group_of_cluster, np.ones(len(squares)), squares)
        return np.where(units.groups.lengths > 1, spread, np.nan)
    squares = pulls * pulls
    return np.asarray(
        scaled(sample.group, positive, squares) + scaled(sample.group, ~positive, squares)
    )


def delong_interval(
    sample: Sample, ladder: Ladder, positive: NDArray[np.bool_], confidence: Confidence
) -> Estimate:
    """The usual symmetric interval, cut off at 0 and 1."""
    auc, pulls = influence(sample, ladder)
    quantile = confidence.t(sample.units.groups.lengths) if sample.clustered else confidence.z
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
