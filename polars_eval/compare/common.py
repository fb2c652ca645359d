"""What the comparisons share."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame
from polars_eval.errors import EvalError
from polars_eval.metrics.inputs import is_cross_predicted

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]


def p_value(distribution: Any, statistic: float, alternative: Alternative) -> float:
    """From a symmetric SciPy distribution. `greater` asks whether `a` is above `b`."""
    if alternative == "two-sided":
        return float(2 * distribution.sf(abs(statistic)))
    return float(distribution.sf(statistic if alternative == "greater" else -statistic))


def check_alternative(alternative: object) -> None:
    arguments.choice("alternative", alternative, ("two-sided", "greater", "less"))


def standardised(difference: float, variance: float) -> float:
    """A difference in standard errors. No difference is 0, even with no variance."""
    if variance > 0:
        return float(difference / variance**0.5)
    return float("inf") * difference if difference else 0.0


def refuse_repeats(frame: AnyFrame) -> None:
    """Tests on rows take each row for an independent sample."""
    if is_cross_predicted(arguments.dtypes_of(frame)):
        repeated = frame.lazy().select(pl.col("sample").is_duplicated().any()).collect().item()
        if repeated:
            raise EvalError(
                "These predictions hold a sample more than once, which would make a difference "
                "look surer than it is. Keep the held-out rows of one repeat, or use `corrected_t`."
            )
