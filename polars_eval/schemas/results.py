"""The Pandera model of each result table. Any `by` columns come first, and are not checked."""

from __future__ import annotations

from typing import Any

import pandera.polars as pa
import polars as pl


class _Result(pa.DataFrameModel):
    @classmethod
    def build_schema_(cls, **kwargs: Any) -> pa.DataFrameSchema:
        """A column declared as `object` has the dtype of the user's labels or weights."""
        schema = super().build_schema_(**kwargs)
        for column in schema.columns.values():
            if column.dtype is not None and column.dtype.type == pl.Object:
                column.dtype = None
        return schema


def _share(**options: Any) -> Any:
    return pa.Field(ge=0, le=1, nullable=True, **options)


def _count() -> Any:
    """Int64, or Float64 with weights."""
    return pa.Field(ge=0)


class Summary(_Result):
    """From `summary`."""

    part: str = pa.Field(nullable=True)
    label: object = pa.Field(nullable=True, required=False)
    rows: int = pa.Field(ge=0)
    share: float = _share()


class Confusion(_Result):
    """From `confusion`."""

    truth: object
    predicted: object
    count: object = _count()
    share: float = _share(required=False)


class Metrics(_Result):
    """From `classification` and `regression`."""

    metric: str
    value: float = pa.Field(nullable=True)
    low: float = pa.Field(nullable=True, required=False)
    high: float = pa.Field(nullable=True, required=False)


class PerClass(_Result):
    """From `per_class`."""

    label: object
    tp: object = _count()
    fp: object = _count()
    fn: object = _count()
    tn: object = _count()
    precision: float = _share()
    recall: float = _share()
    f1: float = _share()
    support: object = _count()
    fbeta: float = _share(required=False)


class PrCurve(_Result):
    """From `pr_curve`."""

    threshold: float
    precision: float = _share()
    recall: float = _share()


class RocCurve(_Result):
    """From `roc_curve`."""

    threshold: float
    fpr: float = _share()
    tpr: float = _share()


class CalibrationCurve(_Result):
    """From `calibration_curve`."""

    bin: int = pa.Field(ge=0)
    low: float = _share()
    high: float = _share()
    count: object = _count()
    mean_score: float = _share()
    observed: float = _share()


class Predictions(_Result):
    """From `cross_predict`."""

    resample: object
    part: object
    sample: object
    truth: object
    predicted: object
    scores: float = pa.Field(alias="^score_.*$", regex=True, required=False)
    group: object = pa.Field(required=False)
    weight: float = pa.Field(ge=0, required=False)


class Audit(_Result):
    """From `audit`."""

    check_: str = pa.Field(alias="check")
    severity: str = pa.Field(isin=["error", "warning"])
    rows: int = pa.Field(ge=0)
    detail: str


class Failures(_Result):
    """`ValidationError.failures`."""

    column: str = pa.Field(nullable=True)
    check_: str = pa.Field(alias="check")
    rows: int = pa.Field(ge=1, nullable=True)
    examples: pl.List = pa.Field(dtype_kwargs={"inner": pl.String})
