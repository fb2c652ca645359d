"""The Pandera model of each result table. Any `by` columns come first, and are not checked."""

from __future__ import annotations

from typing import Any

import pandera.polars as pa
import polars as pl


def _share(**options: Any) -> Any:
    return pa.Field(ge=0, le=1, nullable=True, **options)


def _count() -> Any:
    """Int64, or Float64 with weights."""
    return pa.Field(ge=0)


class Summary(pa.DataFrameModel):
    """From `summary`."""

    part: str = pa.Field(nullable=True)
    label: Any = pa.Field(nullable=True, required=False)
    rows: int = pa.Field(ge=0)
    share: float = _share()


class Confusion(pa.DataFrameModel):
    """From `confusion`."""

    truth: Any
    predicted: Any
    count: Any = _count()
    share: float = _share(required=False)


class Metrics(pa.DataFrameModel):
    """From `classification` and `regression`."""

    metric: str
    value: float = pa.Field(nullable=True)
    low: float = pa.Field(nullable=True, required=False)
    high: float = pa.Field(nullable=True, required=False)


class PerClass(pa.DataFrameModel):
    """From `per_class`."""

    label: Any
    tp: Any = _count()
    fp: Any = _count()
    fn: Any = _count()
    tn: Any = _count()
    precision: float = _share()
    recall: float = _share()
    f1: float = _share()
    support: Any = _count()
    fbeta: float = _share(required=False)


class PrCurve(pa.DataFrameModel):
    """From `pr_curve`."""

    threshold: float
    precision: float = _share()
    recall: float = _share()


class RocCurve(pa.DataFrameModel):
    """From `roc_curve`."""

    threshold: float
    fpr: float = _share()
    tpr: float = _share()


class CalibrationCurve(pa.DataFrameModel):
    """From `calibration_curve`."""

    bin: int = pa.Field(ge=0)
    low: float = _share()
    high: float = _share()
    count: Any = _count()
    mean_score: float = _share()
    observed: float = _share()


class Audit(pa.DataFrameModel):
    """From `audit`."""

    check_: str = pa.Field(alias="check")
    severity: str = pa.Field(isin=["error", "warning"])
    rows: int = pa.Field(ge=0)
    detail: str


class Failures(pa.DataFrameModel):
    """`ValidationError.failures`."""

    column: str = pa.Field(nullable=True)
    check_: str = pa.Field(alias="check")
    rows: int = pa.Field(ge=1, nullable=True)
    examples: pl.List = pa.Field(dtype_kwargs={"inner": pl.String})
