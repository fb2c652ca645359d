"""Comparing two models' predicted classes on the same rows."""

from __future__ import annotations

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame
from polars_eval.compare.common import refuse_repeats
from polars_eval.metrics.inputs import Nulls, is_usable, read_inputs
from polars_eval.metrics.labels import label_type, refuse_scores_as_labels
from polars_eval.names import col

_FEW = 25


def mcnemar(
    frame: AnyFrame,
    truth: str,
    a: str,
    b: str,
    *,
    exact: bool | None = None,
    nulls: Nulls = "raise",
) -> pl.DataFrame:
    """McNemar's test that two classifiers have the same error rate on one test set.

    The result has `only_a` and `only_b` (the rows that just one model gets right), `statistic`
    (chi-square, with the continuity correction), `p_value` and `method`.

    Args:
        frame: The truth, with both models' predictions.
        truth: The column of true classes.
        a: The column of one model's predicted classes.
        b: That of the other.
        exact: Take `p_value` from the binomial distribution, and not from chi-square. By default
            it is, if the models differ on fewer than 25 rows.
        nulls: Whether a null or NaN is an error, or drops its row.

    Examples:
        >>> frame = pl.DataFrame({"y": [1] * 8, "a": [1] * 8, "b": [0] * 6 + [1] * 2})
        >>> pe.compare.mcnemar(frame, "y", "a", "b").select("only_a", "only_b", "p_value").row(0)
        (6, 0, 0.03125)
    """
    from scipy import stats

    dtypes = arguments.dtypes_of(frame)
    names = {n: arguments.column(n, v, dtypes) for n, v in {"truth": truth, "a": a, "b": b}.items()}
    kinds = {model: label_type(dtypes, names["truth"], names[model]).dtype for model in "ab"}
    inputs = read_inputs(
        frame, {n: col(v) for n, v in names.items()}, names, by=None, weight=None, nulls=nulls
    )
    inputs.refuse_pooling()
    refuse_repeats(frame)
    refuse_scores_as_labels(inputs, ("truth", "a", "b"))
    counts = inputs.frame.group_by(*names).len("rows").collect()
    if counts.is_empty() or not all(map(is_usable, counts)):
        inputs.refuse()
    right = {m: counts["truth"].cast(kinds[m]) == counts[m].cast(kinds[m]) for m in "ab"}
    only_a, only_b = (
        int(counts["rows"].filter(right[x] & ~right[y]).sum()) for x, y in ("ab", "ba")
    )
    differing = only_a + only_b
    statistic = max(abs(only_a - only_b) - 1, 0) ** 2 / max(differing, 1)
    exact = differing < _FEW if exact is None else exact
    tail = (
        2 * stats.binom.cdf(min(only_a, only_b), differing, 0.5)
        if exact
        else stats.chi2.sf(statistic, 1)
    )
    return pl.DataFrame(
        {
            "only_a": [only_a],
            "only_b": [only_b],
            "statistic": [statistic],
            "p_value": [min(float(tail), 1.0)],
            "method": ["binomial" if exact else "chi-square"],
        }
    )
