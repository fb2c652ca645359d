"""From confusion counts to each class's hits and misses, and the formulas of label metrics."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polars_eval.engine.codes import distinct
from polars_eval.errors import UsageError
from polars_eval.metrics.counts import Cells
from polars_eval.metrics.segments import Numbers, Segments, divide, totals_by


class Options(NamedTuple):
    """The arguments that label metrics depend on."""

    beta: float
    zero_division: float


def options(beta: float | None, zero_division: float | None) -> Options:
    """Check the arguments."""
    if beta is not None and not (isinstance(beta, numbers.Real) and 0 <= beta < 1e100):
        raise UsageError(
            f"`beta` must be a number from 0 up, such as 2 or 0.5, but it is {beta!r}."
        )
    undefined = math.nan if zero_division is None else zero_division
    if not isinstance(undefined, numbers.Real) or not (
        undefined in (0, 1) or math.isnan(undefined)
    ):
        raise UsageError(f"`zero_division` must be 0, 1 or None, but it is {zero_division!r}.")
    return Options(1.0 if beta is None else float(beta), float(undefined))


class Layout:
    """One entry per group and class, for the classes that occur there. No dense matrix is made.

    Args:
        cells: The cells, of which only the places are used.
        positive: A class that gets an entry in every group.
        observed: How many cells, from the first, are real. The rest are a prior's.
    """

    def __init__(self, cells: Cells, positive: int | None, observed: int | None = None) -> None:
        size = max(len(cells.classes), 2)
        truth, predicted = cells.group * size + cells.truth, cells.group * size + cells.predicted
        always = np.arange(0 if positive is None else cells.keys.height) * size + (positive or 0)
        entries = distinct(np.concatenate([truth, predicted, always]))
        self.group, self.label = np.divmod(entries, size)
        self.groups = Segments.of(self.group)
        self.positive = np.searchsorted(entries, always)
        self._truth = np.searchsorted(entries, truth)
        self._predicted = np.searchsorted(entries, predicted)
        self._right = cells.truth == cells.predicted
        self.in_truth = np.bincount(self._truth[:observed], minlength=len(entries)) > 0
        guessed = np.bincount(self._predicted[:observed], minlength=len(entries)) > 0
        self.occurs = self.in_truth | guessed

    def tally(self, counts: Numbers, options: Options) -> Tallies:
        """Add up one count per cell, or rows of them."""
        right, wrong = counts * self._right, counts * ~self._right
        sums = [(right, self._truth), (wrong, self._predicted), (wrong, self._truth)]
        tp, fp, fn = (totals_by(entries, values, len(self.group)) for values, entries in sums)
        return Tallies(self, options, tp, fp, fn)


class Tallies:
    """The counts of each entry of a layout, with that class against the rest."""

    def __init__(
        self, layout: Layout, options: Options, tp: Numbers, fp: Numbers, fn: Numbers
    ) -> None:
        self.layout = layout
        self.options = options
        self.tp, self.fp, self.fn = tp, fp, fn
        self.sum = layout.groups.sum
        self.support = tp + fn
        self.guessed = tp + fp

    @cached_property
    def other_truths(self) -> Numbers:
        return self._others(self.support)

    @cached_property
    def other_guesses(self) -> Numbers:
        return self._others(self.guessed)

    @cached_property
    def tn(self) -> Numbers:
        fewest = np.minimum(self.other_truths, self.other_guesses)
        return np.asarray(np.clip(self.other_truths - self.fp, 0, fewest))

    def _others(self, own: Numbers) -> Numbers:
        others: Numbers = self.layout.groups.spread(self.sum(own)) - own
        return others


def accuracy(t: Tallies) -> Numbers:
    return divide(t.sum(t.tp), t.sum(t.support))


def error_rate(t: Tallies) -> Numbers:
    return divide(t.sum(t.fn), t.sum(t.support))


def balanced_accuracy(t: Tallies) -> Numbers:
    counted = t.layout.in_truth
    return divide(t.sum(divide(t.tp, t.support, 0.0) * counted), t.sum(counted))


def _beyond_chance(t: Tallies) -> Numbers:
    return t.sum(t.tp * t.tn - t.fp * t.fn)


def kappa(t: Tallies) -> Numbers:
    return np.clip(divide(_beyond_chance(t), t.sum(t.support * t.other_guesses)), -1, 1)


def mcc(t: Tallies) -> Numbers:
    spreads = t.sum(t.support * t.other_truths) * t.sum(t.guessed * t.other_guesses)
    return np.clip(divide(_beyond_chance(t), np.sqrt(spreads)), -1, 1)


class Ratio(NamedTuple):
    """A measure of one class against the rest, and the ways of reporting it."""

    terms: Callable[[Tallies], tuple[Numbers, Numbers]]
    settable: bool
    """Whether 0/0 is `zero_division`, and not null."""

    def each(self, t: Tallies) -> Numbers:
        return self._divide(t, *self.terms(t))

    def positive(self, t: Tallies) -> Numbers:
        return self.each(t)[..., t.layout.positive]

    def micro(self, t: Tallies) -> Numbers:
        top, bottom = (t.sum(term * t.layout.occurs) for term in self.terms(t))
        return self._divide(t, top, bottom)

    def macro(self, t: Tallies) -> Numbers:
        return self._mean(t, t.layout.occurs)

    def weighted(self, t: Tallies) -> Numbers:
        return self._mean(t, t.support * t.layout.occurs)

    def _divide(self, t: Tallies, top: Numbers, bottom: Numbers) -> Numbers:
        return divide(top, bottom, t.options.zero_division if self.settable else np.nan)

    def _mean(self, t: Tallies, weights: Numbers) -> Numbers:
        values = self.each(t)
        if self.settable:  # With `zero_division=None`, such classes are left out.
            weights = weights * ~np.isnan(values)
        return divide(t.sum(np.where(weights > 0, values * weights, 0)), t.sum(weights))


def _f_terms(t: Tallies, beta: float) -> tuple[Numbers, Numbers]:
    hits = (1 + beta**2) * t.tp
    return hits, hits + beta**2 * t.fn + t.fp


precision = Ratio(lambda t: (t.tp, t.guessed), settable=True)
recall = Ratio(lambda t: (t.tp, t.support), settable=True)
f1 = Ratio(lambda t: _f_terms(t, 1.0), settable=True)
fbeta = Ratio(lambda t: _f_terms(t, t.options.beta), settable=True)
specificity = Ratio(lambda t: (t.tn, t.other_truths), settable=False)
npv = Ratio(lambda t: (t.tn, t.other_guesses), settable=False)
