"""Comparing two models' scores on the same rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.arguments import AnyFrame
from polars_eval.compare.common import (
    Alternative,
    check_alternative,
    refuse_repeats,
    standardised,
    verdict,
)
from polars_eval.engine.blocks import parallel
from polars_eval.errors import EvalError
from polars_eval.metrics import ranking
from polars_eval.metrics.curves import scored
from polars_eval.metrics.delong import influence, variance
from polars_eval.metrics.inputs import Nulls
from polars_eval.metrics.ranking import Ladder, Steps
from polars_eval.metrics.sample import Sample
from polars_eval.metrics.scores import members
from polars_eval.metrics.segments import Numbers
from polars_eval.metrics.sorting import sort_rows


def _paired(
    frame: AnyFrame, truth: str, a: str, b: str, positive: Any, nulls: Nulls
) -> tuple[Sample, list[Numbers], NDArray[np.bool_]]:
    asked = scored(frame, truth, {"a": a, "b": b}, positive, None, None, nulls)
    asked.check()
    sample = Sample(asked.inputs)
    is_positive = members(sample.data["truth"], asked.positive(sample.data["truth"]))
    if min(is_positive.sum(), (~is_positive).sum()) < 2:
        raise EvalError(
            f"Comparing curves needs at least 2 rows of each class, but {truth!r} has "
            f"{is_positive.sum():,} positive and {(~is_positive).sum():,} negative. Add test rows."
        )
    return sample, [sample.data[name].to_numpy() for name in "ab"], is_positive


def delong(
    frame: AnyFrame,
    truth: str,
    a: str,
    b: str,
    *,
    positive: Any = None,
    alternative: Alternative = "two-sided",
    nulls: Nulls = "raise",
) -> pl.DataFrame:
    """DeLong's test that two scores have the same ROC AUC on one test set.

    The result has `auc_a`, `auc_b`, `difference`, `statistic` (Z) and `p_value`. The last two are
    null if the difference has no variance.

    Args:
        frame: The truth, with both models' scores.
        truth: The column of true classes.
        a: The column of one model's scores for the positive class.
        b: That of the other.
        positive: The positive class, unless the labels are Boolean or 0/1.
        alternative: `"greater"` tests only whether `a` is above `b`; `"less"`, below.
        nulls: Whether a null or NaN is an error, or drops its row.
    """
    from scipy import stats

    check_alternative(alternative)
    sample, scores, is_positive = _paired(frame, truth, a, b, positive, nulls)
    refuse_repeats(frame)
    (auc_a, pulls_a), (auc_b, pulls_b) = parallel(
        lambda score: influence(sample, Ladder(sort_rows(sample.group, score), is_positive)),
        scores,
        sample.size > 10_000,
    )
    difference = auc_a - auc_b
    spread = variance(sample, pulls_a - pulls_b, is_positive).item()
    table = pl.DataFrame({"auc_a": auc_a, "auc_b": auc_b, "difference": difference})
    return table.hstack(verdict(stats.norm, standardised(difference.item(), spread), alternative))


def dominance(
    frame: AnyFrame, truth: str, a: str, b: str, *, positive: Any = None, nulls: Nulls = "raise"
) -> pl.DataFrame:
    """Whether one score's P-R curve encloses the other's, and both break-even points.

    The result has `dominant`, `crossing`, `break_even_a` and `break_even_b`. `dominant` is the
    column whose precision is at least as high at every recall, and higher at some; it is null if
    the curves cross or coincide. Tied scores count in proportion. The arguments are `delong`'s.

    Examples:
        >>> frame = pl.DataFrame({"y": [1, 1, 0, 0], "new": [4, 3, 2, 1], "old": [4, 2, 3, 1]})
        >>> pe.compare.dominance(frame, "y", "new", "old").row(0)
        ('new', False, 1.0, 0.5)
    """
    sample, scores, is_positive = _paired(frame, truth, a, b, positive, nulls)
    steps = [Ladder(sort_rows(sample.group, score), is_positive).steps() for score in scores]
    # At equal recall, fewer false positives is higher precision.
    found = np.arange(1, is_positive.sum() + 1)
    lead = np.concatenate(
        [
            _false_positives(steps[1], found, end) - _false_positives(steps[0], found, end)
            for end in (0, 1)
        ]
    )
    ahead, behind = bool((lead > 1e-9).any()), bool((lead < -1e-9).any())
    return pl.DataFrame(
        {
            "dominant": pl.Series(
                [None if ahead == behind else a if ahead else b], dtype=pl.String
            ),
            "crossing": [ahead and behind],
            "break_even_a": ranking.break_even(steps[0]),
            "break_even_b": ranking.break_even(steps[1]),
        }
    )


def _false_positives(steps: Steps, found: Numbers, end: int) -> Numbers:
    """The negatives passed just before (0) or just after (1) finding each positive."""
    step = np.searchsorted(steps.tp, found)
    to_come = steps.tp[step] - found + 1 - end
    passed: Numbers = steps.fp[step] - to_come * steps.neg[step] / steps.pos[step]
    return passed
