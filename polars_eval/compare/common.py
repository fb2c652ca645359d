"""What the comparisons share."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame
from polars_eval.engine.duplicates import shared_hashes
from polars_eval.engine.rows import rows_of
from polars_eval.errors import EvalError
from polars_eval.metrics.inputs import units_of

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]


def check_alternative(alternative: object) -> None:
    arguments.choice("alternative", alternative, ("two-sided", "greater", "less"))


def standardised(difference: float, variance: float, scale: float = 1.0) -> float | None:
    """A difference in standard errors: 0 if it is only rounding, and else None with no variance."""
    noise = 1e-12 * scale
    if abs(difference) <= noise:
        return 0.0
    return float(difference / variance**0.5) if variance > noise**2 else None


def verdict(
    distribution: Any, statistic: float | None, alternative: Alternative
) -> list[pl.Series]:
    """`statistic` and `p_value`, from a symmetric SciPy distribution."""
    p_value = None
    if statistic is not None:
        tails = {"two-sided": abs(statistic), "greater": statistic, "less": -statistic}
        p_value = float(distribution.sf(tails[alternative])) * (1 + (alternative == "two-sided"))
    found = {"statistic": statistic, "p_value": p_value}
    return [pl.Series(name, [value], pl.Float64) for name, value in found.items()]


def refuse_repeats(frame: AnyFrame) -> None:
    """Tests on rows take each row for an independent sample."""
    unit = units_of(arguments.dtypes_of(frame))
    if unit is not None and len(shared_hashes(rows_of(frame), [unit])):
        raise EvalError(
            f"These predictions hold a {unit} more than once, which would make a difference look "
            f"surer than it is. Keep one held-out row of each {unit}, or use `corrected_t`."
        )
