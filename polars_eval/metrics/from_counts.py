"""Label metrics and their intervals, from the confusion counts alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from polars_eval.engine.blocks import parallel
from polars_eval.metrics.catalog import Metric
from polars_eval.metrics.counts import Cells
from polars_eval.metrics.intervals import Confidence, Estimate, Units, check_groups
from polars_eval.metrics.segments import Numbers, Segments, divide
from polars_eval.metrics.tallies import Layout, Options, Tallies

LabelMetric = Metric[Callable[[Tallies], Numbers]]


def estimate(
    cells: Cells,
    metrics: Sequence[LabelMetric],
    positive: int | None,
    options: Options,
    confidence: Confidence | None,
) -> dict[str, Estimate]:
    """The value of each metric in each group."""
    layout = Layout(cells, positive)
    tallies = layout.tally(cells.total, options)
    values = {metric.name: metric.formula(tallies) for metric in metrics}
    if confidence is None:
        return {name: Estimate(value) for name, value in values.items()}
    check_groups(cells.keys.height)
    posterior = _Posterior(cells, layout, positive, confidence.seed)

    def resample(batch: tuple[np.random.Generator, int]) -> list[Numbers]:
        drawn = posterior.layout.tally(posterior.draw(*batch), options)
        return [metric.formula(drawn) for metric in metrics]

    batches = zip(*parallel(resample, confidence.batches(posterior.width)), strict=True)
    return {
        name: confidence.percentiles(value, np.concatenate(samples), posterior.units)
        for (name, value), samples in zip(values.items(), batches, strict=True)
    }


class _Posterior:
    """A Dirichlet distribution over each group's cells: a Bayesian bootstrap with a small prior.

    The prior is worth one right and one wrong prediction, shared among the classes; for two
    classes it is Jeffreys'. With weights, a cell's draw has the mean and variance that weighting
    its rows one by one would give. With clusters, each cluster gets one random weight.
    """

    def __init__(self, cells: Cells, observed: Layout, positive: int | None, seed: int) -> None:
        ids = np.zeros(len(cells.total)) if cells.cluster is None else cells.cluster
        order = np.lexsort((ids, cells.predicted, cells.truth, cells.group))
        group, truth, predicted = cells.group[order], cells.truth[order], cells.predicted[order]
        self._count = cells.total[order].astype(np.float64)
        self._squares = cells.squares[order].astype(np.float64)
        self._clusters = None
        self.units: Numbers | None = None
        if cells.cluster is not None:
            self._clusters = Units(group, cells.cluster[order], seed)
            self._squares = self._count**2
            self.units = self._clusters.groups.lengths
        size = max(len(cells.classes), 2)
        self._cells = Segments.of((group * size + truth) * size + predicted)

        # Each class is confused with the next one of its group or, if alone, with any other.
        classes, label = observed.groups, observed.label
        following = np.roll(label, -1)
        following[classes.lasts] = label[classes.starts]
        following = np.where(following == label, (label + 1) % size, following)
        self._prior_shape = np.tile(classes.spread(1 / classes.lengths), 2)
        self._prior_scale = np.tile(classes.spread(self._typical(group, truth != predicted)), 2)
        firsts = self._cells.starts
        with_prior = cells._replace(
            group=np.concatenate([group[firsts], observed.group, observed.group]),
            truth=np.concatenate([truth[firsts], label, label]),
            predicted=np.concatenate([predicted[firsts], label, following]),
        )
        self.layout = Layout(with_prior, positive, len(firsts))
        self.width = len(order) + 2 * len(label)

    def _typical(self, group: Numbers, wrong: Numbers) -> Numbers:
        """What one more observation would weigh: as the errors do or, if none, as all do."""
        groups = Segments.of(group)
        counted = wrong | ~groups.spread(groups.sum(wrong) > 0)
        return divide(groups.sum(self._squares * counted), groups.sum(self._count * counted))

    def draw(self, random: np.random.Generator, resamples: int) -> Numbers:
        def gamma(shape: Numbers) -> Numbers:
            return random.standard_gamma(shape, (resamples, len(shape)))

        if self._clusters is None:
            # Rounded, so that rescaled weights take the same path through the sampler.
            shape = np.round(self._count**2 / self._squares, 6)
            counts = gamma(shape) * (self._count / shape)
        else:
            weights = gamma(np.ones(self._clusters.groups.size))
            counts = self._cells.sum(weights[:, self._clusters.of_rows] * self._count)
        return np.hstack([counts, gamma(self._prior_shape) * self._prior_scale])
