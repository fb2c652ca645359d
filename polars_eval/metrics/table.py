"""The one long shape in which `classification` and `regression` report."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from polars_eval.metrics.inputs import Inputs
from polars_eval.metrics.intervals import Confidence, Estimate
from polars_eval.metrics.segments import as_series


def metric_dtypes(inputs: Inputs, confidence: Confidence | None) -> dict[str, pl.DataType]:
    """The columns of the table."""
    numbers = Estimate._fields if confidence else Estimate._fields[:1]
    return inputs.result_dtypes({"metric": pl.String(), **dict.fromkeys(numbers, pl.Float64())})


def metric_table(inputs: Inputs, keys: pl.DataFrame, found: Mapping[str, Estimate]) -> pl.DataFrame:
    """One row per group and metric."""
    groups, metrics = np.divmod(np.arange(keys.height * len(found)), len(found))
    columns = [pl.Series("metric", list(found)).gather(metrics)]
    for name, arrays in zip(Estimate._fields, zip(*found.values(), strict=True), strict=True):
        if arrays[0] is not None:
            columns.append(as_series(name, np.stack(arrays, axis=1).ravel()))
    return inputs.table(keys, groups, columns)
