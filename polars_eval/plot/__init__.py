"""Altair charts of result tables. However large the table, a chart holds a few thousand rows."""

from polars_eval.plot.balance import balance
from polars_eval.plot.curves import calibration, pr_curve, roc_curve
from polars_eval.plot.errors import confusion, residuals, train_validation
from polars_eval.plot.folds import folds

__all__ = [
    "balance",
    "calibration",
    "confusion",
    "folds",
    "pr_curve",
    "residuals",
    "roc_curve",
    "train_validation",
]
