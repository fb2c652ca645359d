"""Metrics of how scores rank the rows, and their intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.blocks import parallel
from polars_eval.metrics import ranking
from polars_eval.metrics.catalog import Metric
from polars_eval.metrics.delong import delong_interval, widen_near_perfect
from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.ranking import Area, Ladder, Summary, plain_areas
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.scores import members
from polars_eval.metrics.segments import Numbers, divide, totals_by
from polars_eval.metrics.sorting import Sorted, in_pieces, sort_rows


class Contest(NamedTuple):
    """One class against the rest."""

    score: Numbers
    positive: NDArray[np.bool_]


Measure = Callable[[int, list[Area], Numbers | None], list[Numbers]]
"""From a contest's number, some areas and the rows' weights, to those areas in each group."""


def estimate(
    sample: Sample,
    columns: Sequence[tuple[str, pl.Series]],
    positive: pl.Series | None,
    metrics: Sequence[Metric[Summary]],
    confidence: Confidence | None,
) -> dict[str, Estimate]:
    """The value of each metric in each group."""
    truth = sample.data["truth"]
    contests = [Contest(sample.data[n].to_numpy(), members(truth, label)) for n, label in columns]
    labels = [label.item() for _, label in columns]
    problem = _Problem(sample, contests, 0 if positive is None else labels.index(positive.item()))
    values = problem.summarise(metrics, problem.measure_once, sample.weights)
    if confidence is None:
        return {name: Estimate(value) for name, value in values.items()}
    found = {}
    if "roc_auc" in values:
        found["roc_auc"] = delong_interval(sample, *contests[problem.positive], confidence)
    if others := [metric for metric in metrics if metric.name != "roc_auc"]:
        for name, samples in problem.bootstrap(others, confidence).items():
            found[name] = confidence.percentiles(values[name], samples, sample.units.groups.lengths)
    return {
        metric.name: widen_near_perfect(
            found[metric.name]._replace(value=values[metric.name]),
            problem.scarcest(metric.formula),
            confidence,
            is_auc=metric.formula.area is ranking.roc_auc,
        )
        for metric in metrics
    }


class _Problem:
    def __init__(self, sample: Sample, contests: list[Contest], positive: int) -> None:
        self._sample = sample
        self._contests = contests
        self.positive = positive

    def measure_once(self, index: int, areas: list[Area], weights: Numbers | None) -> list[Numbers]:
        score, positive = self._contests[index]
        if weights is None and self._sample.keys.height == 1:
            return plain_areas(score, positive, areas)

        def measure(piece: Sorted) -> list[Numbers]:
            return _areas(Ladder(piece, positive), areas, weights)

        return list(np.hstack(list(in_pieces(self._sample.group, score, measure))))

    def bootstrap(
        self, metrics: Sequence[Metric[Summary]], confidence: Confidence
    ) -> dict[str, Numbers]:
        sample, units = self._sample, self._sample.units
        every = any(metric.formula.classes != "positive" for metric in metrics)
        ladders = {
            index: Ladder(sort_rows(sample.group, score), positive)
            for index, (score, positive) in enumerate(self._contests)
            if every or index == self.positive
        }

        def resample(batch: tuple[np.random.Generator, int]) -> dict[str, Numbers]:
            weights = units.draw(*batch).take(units.of_rows, axis=1)
            weights = weights if sample.weights is None else weights * sample.weights
            return self.summarise(metrics, lambda i, *rest: _areas(ladders[i], *rest), weights)

        batches = list(parallel(resample, confidence.batches(sample.size)))
        return {m.name: np.concatenate([batch[m.name] for batch in batches]) for m in metrics}

    def summarise(
        self, metrics: Sequence[Metric[Summary]], measure: Measure, weights: Numbers | None
    ) -> dict[str, Numbers]:
        """Measure each class that the metrics need, once, and average over the classes."""
        summaries = [metric.formula for metric in metrics]
        plain: dict[tuple[int, Area], Numbers] = {}
        for index in range(len(self._contests)):
            kinds = ("macro", "weighted", *(["positive"] if index == self.positive else []))
            if areas := list(dict.fromkeys(s.area for s in summaries if s.classes in kinds)):
                found = measure(index, areas, weights)
                plain |= {(index, area): value for area, value in zip(areas, found, strict=True)}
        averaged = any(summary.classes != "positive" for summary in summaries)
        sizes = [self._size(c.positive, weights) for c in self._contests] if averaged else []

        def summary_of(summary: Summary) -> Numbers:
            if summary.classes == "positive":
                return plain[self.positive, summary.area]
            if summary.classes == "pairs":
                # With all classes weighted equally, a class against the rest is the mean of that
                # class against each other one, which is Hand and Till's measure.
                even = self._even_weights(sizes, weights)
                each = [measure(index, [summary.area], even)[0] for index in range(len(sizes))]
            else:
                each = [plain[index, summary.area] for index in range(len(sizes))]
            shares = np.array(sizes if summary.classes == "weighted" else np.sign(sizes))
            return divide(np.where(shares > 0, shares * each, 0).sum(axis=0), shares.sum(axis=0))

        return {metric.name: summary_of(metric.formula) for metric in metrics}

    def _size(self, positive: NDArray[np.bool_], weights: Numbers | None) -> Numbers:
        """The weight of one class in each group."""
        own = positive if weights is None else weights * positive
        return totals_by(self._sample.group, own, self._sample.keys.height)

    def _even_weights(self, sizes: list[Numbers], weights: Numbers | None) -> Numbers:
        group = self._sample.group
        own = sum(s[..., group] * c.positive for s, c in zip(sizes, self._contests, strict=True))
        return divide(np.ones(1) if weights is None else weights, np.asarray(own), 0.0)

    def scarcest(self, summary: Summary) -> tuple[Numbers, Numbers]:
        """For each group, the units that have a positive row, and those that have a negative."""
        units, groups = self._sample.units, self._sample.keys.height

        def count(rows: NDArray[np.bool_]) -> Numbers:
            return totals_by(units.group_of_cluster, np.bincount(units.clusters, rows) > 0, groups)

        if summary.classes == "positive":
            positive = self._contests[self.positive].positive
            return count(positive), count(~positive)
        half = count(np.ones(self._sample.size, bool)) / 2
        return half, half


def _areas(ladder: Ladder, areas: list[Area], weights: Numbers | None) -> list[Numbers]:
    steps = ladder.steps(None if weights is None else weights.take(ladder.rows, axis=-1))
    return [area(steps) for area in areas]
