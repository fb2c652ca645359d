"""Measures of how far numeric predictions are from the truth."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns, Frame
from polars_eval.engine.rows import reduce
from polars_eval.metrics import catalog, from_sums
from polars_eval.metrics.inputs import Nulls, numeric, read_inputs
from polars_eval.metrics.intervals import confidence
from polars_eval.metrics.sums import TERMS
from polars_eval.metrics.table import metric_dtypes, metric_table
from polars_eval.names import col


def regression(
    frame: Frame,
    truth: str,
    predicted: str,
    *,
    metrics: str | Sequence[str] | None = None,
    ci: float | None = None,
    cluster: Columns | None = None,
    seed: int = 0,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
) -> Frame:
    """Measure numeric predictions: one row of `metric` and `value` each, null where undefined.

    The metrics are `mse`, `rmse`, `mae`, `median_ae`, `max_error`, `mape` and `r2`, worked out in
    Float64 whatever the dtypes. All but `median_ae` stream in flat memory. The options are those
    of `classification`; intervals come from a bootstrap, which gives none for `max_error`.

    Examples:
        >>> frame = pl.DataFrame({"y": [1.0, 2.0, 4.0], "guess": [1.0, 2.0, 1.0]})
        >>> frame.eval.regression("y", "guess", metrics=["mse", "mae"]).rows()
        [('mse', 3.0), ('mae', 1.0)]
    """
    dtypes = arguments.dtypes_of(frame)
    names = {
        "truth": numeric("truth", truth, dtypes),
        "predicted": numeric("predicted", predicted, dtypes),
    }
    wanted = catalog.chosen(
        list(catalog.REGRESSION) if metrics is None else metrics, catalog.REGRESSION
    )
    sure = confidence(ci, seed)
    values = {ours: col(name).cast(pl.Float64) for ours, name in names.items()}
    inputs = read_inputs(
        frame, values, names, by=by, weight=weight, nulls=nulls, cluster=cluster, ci=ci
    )

    def compute() -> pl.DataFrame:
        inputs.refuse_pooling()
        chosen = catalog.among(catalog.FROM_ERRORS, wanted)
        totals = from_sums.stream_totals(inputs, TERMS, from_sums.needs(chosen))
        found = from_sums.estimate(inputs.without_idle_clusters(), totals, TERMS, chosen, sure)
        return metric_table(inputs, totals, {name: found[name] for name in wanted})

    return reduce(frame, "regression", metric_dtypes(inputs, sure), compute)
