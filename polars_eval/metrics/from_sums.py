"""Metrics of sums over the rows: streamed for their values, and in memory for intervals."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from polars_eval.engine.blocks import parallel
from polars_eval.engine.rows import BLOCK_ROWS
from polars_eval.metrics.catalog import Metric
from polars_eval.metrics.inputs import Inputs
from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.segments import Numbers, Segments, divide
from polars_eval.metrics.sorting import sort_rows
from polars_eval.metrics.sums import ABSOLUTE_ERROR, EPSILON, Formula, Totals

Terms = Mapping[str, pl.Expr]

_SLACK = 1e-12


def needs(metrics: Sequence[Metric[Formula]]) -> list[str]:
    """The statistics that some metrics are made of."""
    return list(dict.fromkeys(name for metric in metrics for name in metric.formula.needs))


def stream_totals(
    inputs: Inputs, terms: Terms, wanted: Collection[str], extra: Terms | None = None
) -> pl.DataFrame:
    """One row per group, in order: its keys, `weight`, the statistics and any extra aggregates."""
    frame, truth, weight = inputs.frame, pl.col("truth"), pl.col("weight")
    values = [name for name in inputs.names if name not in inputs.by]
    rows = pl.len().cast(pl.Float64)
    sums = {"weight": weight.sum() if inputs.weighted else rows, **(extra or {})}
    sums["missing"] = pl.sum_horizontal(pl.col(name).null_count() for name in values)
    for name in wanted:
        if name in terms:
            sums[name] = (terms[name] * weight if inputs.weighted else terms[name]).sum()
    if "largest" in wanted:
        sums["largest"] = ABSOLUTE_ERROR.nan_max()
    if inputs.weighted:
        sums["lightest"] = weight.min()
    elif "median" in wanted:
        sums["median"] = ABSOLUTE_ERROR.median()
    if "median" in wanted and not sums.keys() & {"squared", "absolute", "largest"}:
        sums["absolute"] = ABSOLUTE_ERROR.sum()  # A median would hide NaN.
    if "spread" in wanted:
        sums["centre"] = (truth * weight).sum() / weight.sum() if inputs.weighted else truth.first()
        sums |= {} if inputs.weighted else {"spread": truth.var(ddof=0) * rows}
    totals = _per_group(frame, inputs.by, sums)
    numbers = [totals[name] for name in sums if totals[name].dtype.is_float()]
    if (
        not (totals["weight"] > 0).any()
        or totals["missing"].sum()
        or not all(column.is_finite().all() for column in numbers)
        or (inputs.weighted and (totals["lightest"] < 0).any())
    ):
        inputs.refuse()
    return _with_spread(inputs, totals) if "spread" in wanted else totals


def _per_group(frame: pl.LazyFrame, by: Sequence[str], sums: Terms) -> pl.DataFrame:
    if not by:
        return frame.select(**sums).collect()
    return frame.group_by(by).agg(**sums).collect().sort(by, nulls_last=True)


def _with_spread(inputs: Inputs, totals: pl.DataFrame) -> pl.DataFrame:
    """Squares are summed about the mean, so that values near 1e9 lose nothing.

    Polars does that in one pass where there are no weights, but is only as good as its rounded
    means. Where that may show, and with weights, a second pass sums about a known centre.
    """
    centre, weight = pl.col("centre"), pl.col("weight")
    shaky = pl.col("spread") < weight * (centre * 1e-4) ** 2
    if not inputs.weighted and not totals.select(shaky.any()).item():
        return totals
    centres = totals.lazy().select(*inputs.by, centre)
    frame = (
        inputs.frame.join(centres, inputs.by, nulls_equal=True)
        if inputs.by
        else inputs.frame.with_columns(centre=totals["centre"].item())
    )
    away = pl.col("truth") - centre
    weighed = away * weight if inputs.weighted else away
    again = _per_group(frame, inputs.by, {"first": weighed.sum(), "second": (weighed * away).sum()})
    sums = (again["first"].to_numpy(), again["second"].to_numpy(), totals["weight"].to_numpy())
    return totals.with_columns(spread=pl.Series(_spread(*sums)))


def _spread(first: Numbers, second: Numbers, weight: Numbers) -> Numbers:
    """From the sums of distances to any centre and of their squares. Rounding noise is 0."""
    spread = second - first * divide(first, weight)
    return np.where(spread > second * 1e4 * EPSILON, spread, 0.0)


def estimate(
    inputs: Inputs,
    totals: pl.DataFrame,
    terms: Terms,
    metrics: Sequence[Metric[Formula]],
    confidence: Confidence | None,
) -> dict[str, Estimate]:
    """The value of each metric in each group, given the table from `stream_totals`."""
    wanted = needs(metrics)
    found = {name: totals[name].to_numpy() for name in ("weight", *wanted) if name in totals}
    rows = None
    if confidence is not None or any(name not in found for name in wanted):
        rows = _InMemory(Sample(inputs, confidence), terms, wanted)
        if "median" in wanted and "median" not in found:
            found["median"] = rows.error_at(np.full(totals.height, 0.5))
    values = {metric.name: metric.formula.value(found) for metric in metrics}
    if confidence is None or rows is None:
        return {name: Estimate(value) for name, value in values.items()}
    units, sums = rows.sample.units, rows.unit_sums()

    def resample(batch: tuple[np.random.Generator, int]) -> list[Numbers]:
        drawn = rows.totals(units.draw(*batch), sums)
        return [metric.formula.value(drawn) for metric in metrics]

    batches = zip(*parallel(resample, confidence.batches(units.groups.size)), strict=True)
    return {
        name: confidence.percentiles(value, np.concatenate(samples), units.groups.lengths)
        for (name, value), samples in zip(values.items(), batches, strict=True)
    }


class _InMemory:
    """The statistics of a sample whose units are each counted any number of times.

    The median is resampled in Woodruff's way: by the share of the weight that is on each side.
    """

    def __init__(self, sample: Sample, terms: Terms, wanted: Sequence[str]) -> None:
        self.sample = sample
        self._wanted = wanted
        self._weights = np.ones(sample.size) if sample.weights is None else sample.weights
        self._terms = {name: terms[name] for name in wanted if name in terms}
        if "median" in wanted:
            errors = sample.data.select(ABSOLUTE_ERROR).to_series().to_numpy()
            self._rows, group, self._errors = sort_rows(sample.group, errors)
            self._groups = Segments.of(group)
            running = self._groups.running(self._weights[self._rows])
            self._passed = running / self._groups.spread(running[self._groups.lasts])

    def unit_sums(self) -> Totals:
        sample, weights = self.sample, self._weights
        values = {column.name: column.to_numpy() for column in sample.data.select(**self._terms)}
        if "spread" in self._wanted:
            truth = sample.data["truth"].to_numpy()
            means = np.bincount(sample.group, truth * weights) / np.bincount(sample.group, weights)
            away = truth - means[sample.group]
            values |= {"first": away, "second": away * away}
        if "median" in self._wanted:
            values["side"] = np.empty(sample.size)
            values["side"][self._rows] = np.where(self._passed <= 0.5 + _SLACK, 1.0, 0.0)
        units, terms = sample.units, {"weight": np.ones(1), **values}
        sums = parallel(
            lambda term: np.bincount(units.of_rows, term * weights, units.groups.size),
            terms.values(),
            sample.size > BLOCK_ROWS,
        )
        return dict(zip(terms, sums, strict=True))

    def totals(self, drawn: Numbers, sums: Totals) -> Totals:
        groups = self.sample.units.groups
        totals = {name: groups.sum(drawn * own) for name, own in sums.items()}
        if "spread" in self._wanted:
            totals["spread"] = _spread(totals["first"], totals["second"], totals["weight"])
        if "median" in self._wanted:
            observed = divide(groups.sum(sums["side"]), groups.sum(sums["weight"]))
            totals["median"] = self.error_at(
                0.5 + observed - divide(totals["side"], totals["weight"], 0.5)
            )
        return totals | {"largest": np.full_like(totals["weight"], np.nan)}

    def error_at(self, shares: Numbers) -> Numbers:
        """In each group, the error with this share of the weight above it; or between two."""
        groups = self._groups

        def first_past(levels: Numbers) -> Numbers:
            low, high = np.broadcast_arrays(groups.starts, groups.lasts, levels)[:2]
            while (low < high).any():
                middle = (low + high) // 2
                short = (self._passed[middle] < levels) & (low < high)
                low, high = np.where(short, middle + 1, low), np.where(short, high, middle)
            return np.asarray(self._errors[low])

        return np.asarray((first_past(shares - _SLACK) + first_past(shares + _SLACK)) / 2)
