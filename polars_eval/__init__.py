"""Exact, reproducible, leak-free splits, validation and measures for Polars.

Importing this package registers `.eval` on DataFrame and LazyFrame.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from polars_eval import compare, namespace, plot, schemas
from polars_eval.errors import EvalError, EvalWarning, LeakageError, UsageError, ValidationError
from polars_eval.metrics.classification import classification
from polars_eval.metrics.confusion import confusion, matrix
from polars_eval.metrics.curves import calibration_curve, pr_curve, roc_curve
from polars_eval.metrics.per_class import per_class
from polars_eval.metrics.regression import regression
from polars_eval.pipeline.prepare import prepare
from polars_eval.predictions import cross_predict
from polars_eval.reporting.report import report
from polars_eval.schemas.audit import audit
from polars_eval.schemas.inference import infer_schema
from polars_eval.schemas.loading import load_schema
from polars_eval.schemas.roles import feature, group, label, sample_id, timestamp, weight
from polars_eval.schemas.validation import quarantine, validate
from polars_eval.splitting.arrays import to_sklearn
from polars_eval.splitting.bootstrap import bootstrap
from polars_eval.splitting.folds import kfold, leave_one_out
from polars_eval.splitting.holdout import split, stratified
from polars_eval.splitting.parts import parts, resamples
from polars_eval.splitting.rolling import rolling
from polars_eval.splitting.summary import summary
from polars_eval.storage.reading import manifest, read
from polars_eval.storage.scanning import scan
from polars_eval.storage.writing import write

if TYPE_CHECKING:
    from polars_eval.schemas.dataset import Dataset

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "EvalError",
    "EvalWarning",
    "LeakageError",
    "UsageError",
    "ValidationError",
    "audit",
    "bootstrap",
    "calibration_curve",
    "classification",
    "compare",
    "confusion",
    "cross_predict",
    "feature",
    "group",
    "infer_schema",
    "kfold",
    "label",
    "leave_one_out",
    "load_schema",
    "manifest",
    "matrix",
    "parts",
    "per_class",
    "plot",
    "pr_curve",
    "prepare",
    "quarantine",
    "read",
    "regression",
    "report",
    "resamples",
    "roc_curve",
    "rolling",
    "sample_id",
    "scan",
    "schemas",
    "split",
    "stratified",
    "summary",
    "timestamp",
    "to_sklearn",
    "validate",
    "weight",
    "write",
]

namespace.register(
    [
        *(split, stratified, kfold, leave_one_out, bootstrap, rolling),
        *(parts, resamples, to_sklearn, summary, audit, cross_predict),
        *(confusion, classification, per_class, regression),
        *(pr_curve, roc_curve, calibration_curve),
        *(validate, quarantine, write),
    ]
)

# These import Pandera or another large library, so they are loaded on first use.
_ON_FIRST_USE = {"Dataset": "polars_eval.schemas.dataset"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_ON_FIRST_USE[name]), name)

    def __dir__() -> list[str]:
        return __all__
