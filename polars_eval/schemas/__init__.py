"""Schemas: roles, validation and auditing, and the Pandera model of each result table.

The models, such as `pe.schemas.Confusion`, are loaded on first use, as importing Pandera is slow.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polars_eval.schemas.results import (
        Audit,
        CalibrationCurve,
        Confusion,
        Failures,
        Metrics,
        PerClass,
        PrCurve,
        Predictions,
        RocCurve,
        Summary,
    )

__all__ = [
    "Audit",
    "CalibrationCurve",
    "Confusion",
    "Failures",
    "Metrics",
    "PerClass",
    "PrCurve",
    "Predictions",
    "RocCurve",
    "Summary",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("polars_eval.schemas.results"), name)


def __dir__() -> list[str]:
    return __all__
