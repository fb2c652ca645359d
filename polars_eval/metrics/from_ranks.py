"""Metrics of how scores rank the rows, and their intervals."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.blocks import parallel
from polars_eval.metrics import ranking
from polars_eval.metrics.catalog import Metric
from polars_eval.metrics.delong import delong_interval, widen_near_perfect
from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.ranking import Area, Ladder, Summary, climb, plain_areas
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.scores import members
from polars_eval.metrics.segments import Numbers, Segments, divide, totals_by
from polars_eval.metrics.sorting import Sorted, in_pieces, sort_rows


class Contest(NamedTuple):
    """One class against the rest."""

    score: Numbers
    positive: NDArray[np.bool_]


Measure = Callable[[int, list[Area], bool], list[Numbers]]
"""From a contest's number, some areas, and whether all classes weigh the same, to those areas."""

_KEPT_STEPS = 128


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
    values = problem.summarise(metrics, problem.measure, lambda: problem.sizes)
    if confidence is None:
        return {name: Estimate(value) for name, value in values.items()}
    found = {}
    if "roc_auc" in values:
        ladder, contest = problem.ladder(problem.positive), contests[problem.positive]
        found["roc_auc"] = delong_interval(sample, ladder, contest.positive, confidence)
    if others := [metric for metric in metrics if metric.name != "roc_auc"]:
        for name, shifts in problem.bootstrap(others, confidence).items():
            samples = np.clip(values[name] + shifts, 0, 1)
            found[name] = confidence.percentiles(values[name], samples, sample.units.groups.lengths)
    return {
        metric.name: widen_near_perfect(
            found[metric.name]._replace(value=values[metric.name]),
            problem.sides if metric.formula.classes == "positive" else problem.average_sides,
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
        self.ladder = lru_cache(1)(self._ladder)

    def _ladder(self, index: int) -> Ladder:
        score, positive = self._contests[index]
        return Ladder(sort_rows(self._sample.group, score), positive)

    @cached_property
    def sizes(self) -> list[Numbers]:
        """The weight of each class in each group."""
        group, weights, count = self._sample.group, self._sample.weights, self._sample.keys.height
        return [
            totals_by(group, c.positive if weights is None else weights * c.positive, count)
            for c in self._contests
        ]

    @cached_property
    def _even_weights(self) -> Numbers:
        group, weights = self._sample.group, self._sample.weights
        own = sum(s[group] * c.positive for s, c in zip(self.sizes, self._contests, strict=True))
        return divide(np.ones(1) if weights is None else weights, np.asarray(own), 0.0)

    def _weights(self, even: bool) -> Numbers | None:
        return self._even_weights if even else self._sample.weights

    def measure(self, index: int, areas: list[Area], even: bool) -> list[Numbers]:
        (score, positive), weights = self._contests[index], self._weights(even)
        if weights is None and self._sample.keys.height == 1:
            return plain_areas(score, positive, areas)

        def measure(piece: Sorted) -> list[Numbers]:
            steps = Ladder(piece, positive).steps(None if weights is None else weights[piece.rows])
            return [area(steps) for area in areas]

        return list(np.hstack(list(in_pieces(self._sample.group, score, measure))))

    def bootstrap(
        self, metrics: Sequence[Metric[Summary]], confidence: Confidence
    ) -> dict[str, Numbers]:
        """How far each resample moves each metric. Coarser steps show that as well as all do."""
        sample, units = self._sample, self._sample.units

        @cache
        def table(index: int, even: bool) -> tuple[Segments, Any]:
            ladder, weights = self.ladder(index), self._weights(even)
            groups, step = ladder.coarse(_KEPT_STEPS)
            own = None if weights is None else weights[ladder.rows]
            return groups, units.table(
                ladder.rows, 2 * step + ladder.positive, own, 2 * groups.size
            )

        @cache
        def unit_sizes() -> list[Numbers]:
            weights = 1.0 if sample.weights is None else sample.weights
            return [
                np.bincount(units.of_rows, weights * c.positive, units.groups.size)
                for c in self._contests
            ]

        def resample(drawn: Numbers) -> dict[str, Numbers]:
            def measure(index: int, areas: list[Area], even: bool) -> list[Numbers]:
                groups, weights = table(index, even)
                totals = drawn @ weights
                steps = climb(groups, totals[:, 1::2], totals[:, ::2])
                return [area(steps) for area in areas]

            return self.summarise(
                metrics, measure, lambda: [units.groups.sum(drawn * s) for s in unit_sizes()]
            )

        centre = resample(np.ones((1, units.groups.size)))
        batches = list(
            parallel(lambda b: resample(units.draw(*b)), confidence.batches(2 * units.groups.size))
        )
        return {name: np.concatenate([b[name] for b in batches]) - centre[name] for name in centre}

    def summarise(
        self,
        metrics: Sequence[Metric[Summary]],
        measure: Measure,
        weigh: Callable[[], list[Numbers]],
    ) -> dict[str, Numbers]:
        """Measure each class that the metrics need, once, and average over the classes.

        With all classes weighted equally, a class against the rest is the mean of that class
        against each other one, which is Hand and Till's measure for `pairs`.
        """
        summaries = [metric.formula for metric in metrics]
        found: dict[tuple[int, Area, bool], Numbers] = {}
        for index, even in itertools.product(range(len(self._contests)), (False, True)):
            plain = ["macro", "weighted", *(["positive"] if index == self.positive else [])]
            kinds = ["pairs"] if even else plain
            if areas := list(dict.fromkeys(s.area for s in summaries if s.classes in kinds)):
                values = zip(areas, measure(index, areas, even), strict=True)
                found |= {(index, area, even): value for area, value in values}
        sizes = weigh() if any(summary.classes != "positive" for summary in summaries) else []

        def summary_of(summary: Summary) -> Numbers:
            if summary.classes == "positive":
                return found[self.positive, summary.area, False]
            each = [found[i, summary.area, summary.classes == "pairs"] for i in range(len(sizes))]
            shares = np.array(sizes if summary.classes == "weighted" else np.sign(sizes))
            return divide(np.where(shares > 0, shares * each, 0).sum(axis=0), shares.sum(axis=0))

        return {metric.name: summary_of(metric.formula) for metric in metrics}

    def _count(self, rows: NDArray[np.bool_]) -> Numbers:
        """For each group, the units that have any of these rows."""
        units = self._sample.units
        present = rows if units.clusters is None else np.bincount(units.clusters, rows) > 0
        return totals_by(units.group_of_cluster, present, self._sample.keys.height)

    @cached_property
    def sides(self) -> tuple[Numbers, Numbers]:
        """For each group, the units that have a positive row, and those that have a negative."""
        positive = self._contests[self.positive].positive
        return self._count(positive), self._count(~positive)

    @cached_property
    def average_sides(self) -> tuple[Numbers, Numbers]:
        """The same for an average over classes, which is about as sure as its rarest classes."""
        counts = np.array([self._count(contest.positive) for contest in self._contests])
        rare = divide(
            (counts > 0).sum(axis=0) ** 2 / 4, divide(np.ones(1), counts, 0.0).sum(axis=0)
        )
        return rare, np.maximum(counts.sum(axis=0) - rare, rare)
