"""Label metrics and their intervals, from the confusion counts alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from polars_eval.engine.blocks import parallel
from polars_eval.metrics.catalog import Metric
from polars_eval.metrics.counts import Cells
from polars_eval.metrics.intervals import Confidence, Estimate, Units, check_groups
from polars_eval.metrics.segments import Numbers, Segments, divide, totals_by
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
    classes, and for the positive one among many, it is Jeffreys'. With weights, a cell's draw has
    the mean and variance that weighting its rows one by one would give. With clusters, each
    cluster gets one random weight.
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

        if self._clusters is not None:
            cell = self._cells.spread(np.arange(self._cells.count))
            self._table = self._clusters.table(slice(None), cell, self._count, self._cells.count)

        # Each class is confused with the next one of its group or, if alone, with any other.
        classes, label = observed.groups, observed.label
        following = np.roll(label, -1)
        following[classes.lasts] = label[classes.starts]
        following = np.where(following == label, (label + 1) % size, following)
        share = classes.spread(1 / classes.lengths)
        concerned = [label == positive, (label == positive) | (following == positive)]
        self._prior_shape = np.concatenate([np.maximum(share, c / 2) for c in concerned])
        of_class = np.searchsorted(observed.group * size + label, group * size + truth)
        wrong = truth != predicted
        usual = classes.spread(self._typical(group, wrong, classes.count))
        own = self._typical(of_class, wrong, len(label))
        self._prior_scale = np.tile(np.where(np.isnan(own), usual, own), 2)
        firsts = self._cells.starts
        with_prior = cells._replace(
            group=np.concatenate([group[firsts], observed.group, observed.group]),
            truth=np.concatenate([truth[firsts], label, label]),
            predicted=np.concatenate([predicted[firsts], label, following]),
        )
        self.layout = Layout(with_prior, positive, len(firsts))
        units = 0 if self._clusters is None else self._clusters.groups.size
        self.width = len(firsts) + 2 * len(label) + units

    def _typical(self, owner: Numbers, wrong: Numbers, size: int) -> Numbers:
        """What one more observation would weigh: as the errors do or, if none, as all do."""
        counted = wrong | (np.bincount(owner, wrong, size) == 0)[owner]
        squares, count = (totals_by(owner, v * counted, size) for v in (self._squares, self._count))
        return divide(squares, count)

    def draw(self, random: np.random.Generator, resamples: int) -> Numbers:
        def gamma(shape: Numbers) -> Numbers:
            return random.standard_gamma(shape, (resamples, len(shape)))

        if self._clusters is None:
            # Rounded, so that rescaled weights take the same path through the sampler.
            shape = np.round(self._count**2 / self._squares, 6)
            counts = gamma(shape) * (self._count / shape)
        else:
            counts = gamma(np.ones(self._clusters.groups.size)) @ self._table
        return np.hstack([counts, gamma(self._prior_shape) * self._prior_scale])
