"""Metrics that are functions of a few sums over the rows, and so stream in flat memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.metrics.segments import Numbers, divide

Totals: TypeAlias = Mapping[str, Numbers]
"""For each group: `weight`, and each named statistic."""

EPSILON = float(np.finfo(np.float64).eps)

_truth = pl.col("truth")
_error = _truth - pl.col("predicted")
ABSOLUTE_ERROR = _error.abs()

TERMS = {
    "squared": _error * _error,
    "absolute": ABSOLUTE_ERROR,
    "relative": pl.when(_truth != 0).then(ABSOLUTE_ERROR / _truth.abs()).otherwise(0.0),
    "zeros": (_truth == 0).cast(pl.Float64),
}
"""Values of a row whose weighted sums are statistics. Classification adds its own."""


class Formula(NamedTuple):
    """A metric, and the statistics that it is made of.

    Besides sums of terms, there are `spread` (the truth's sum of squares about its mean), and the
    `largest` and the `median` absolute error.
    """

    needs: tuple[str, ...]
    value: Callable[[Totals], Numbers]


def mean(term: str) -> Formula:
    """The weighted mean of a term."""
    return Formula((term,), lambda t: divide(t[term], t["weight"]))


mse = mean("squared")
rmse = Formula(("squared",), lambda t: np.sqrt(mse.value(t)))
mape = Formula(
    ("relative", "zeros"), lambda t: np.where(t["zeros"] > 0, np.nan, mean("relative").value(t))
)
r2 = Formula(("squared", "spread"), lambda t: 1 - divide(t["squared"], t["spread"]))
max_error = Formula(("largest",), lambda t: t["largest"])
median_ae = Formula(("median",), lambda t: t["median"])
