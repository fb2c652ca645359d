"""Comparing models by a table of their scores: over resamples, or over data sets."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.compare.common import Alternative, check_alternative, standardised, verdict
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.inputs import numeric
from polars_eval.metrics.segments import Numbers
from polars_eval.names import col
from polars_eval.wording import listing, plural


def _scores(frame: AnyFrame, columns: Sequence[tuple[str, str]], unit: str) -> Numbers:
    """A row per resample or data set, and a column per model."""
    dtypes = arguments.dtypes_of(frame)
    names = [numeric(argument, name, dtypes) for argument, name in columns]
    values = (col(name).cast(pl.Float64).alias(str(index)) for index, name in enumerate(names))
    table = frame.lazy().select(values).collect().to_numpy()
    for name, missing in zip(names, (~np.isfinite(table)).sum(axis=0), strict=True):
        if missing:
            raise EvalError(
                f"The scores cannot be paired: {name!r} has none for {plural(int(missing), unit)}. "
                f"Score every model on the same {unit}s, or drop those rows."
            )
    if len(table) < 2:
        raise EvalError(f"There is only {plural(len(table), unit)}, and the test needs at least 2.")
    for kind in {"metric", "part"} & set(dtypes):
        if frame.lazy().select(pl.col(kind).n_unique()).collect().item() > 1:
            raise EvalError(
                f"The scores are of several {kind}s, which cannot be pooled. Filter on one."
            )
    return table


def corrected_t(
    frame: AnyFrame,
    a: str,
    b: str,
    *,
    k: int | None = None,
    n_train: float | str | None = None,
    n_test: float | str | None = None,
    alternative: Alternative = "two-sided",
) -> pl.DataFrame:
    """Nadeau and Bengio's t-test on two models' scores over the same resamples.

    Resamples share training rows, so the plain paired t-test is too sure. This one adds
    `n_test / n_train` to the factor `1 / resamples` of its variance. The result has `difference`
    (the mean of `a - b`), `statistic`, `df` and `p_value`.

    Args:
        frame: A row per resample, with a column of scores per model.
        a: The column of one model's scores.
        b: That of the other.
        k: The number of folds, for (repeated) k-fold. Otherwise pass the two below.
        n_train: The rows that a resample trains on: a number, or a column.
        n_test: The rows that it holds out.
        alternative: `"greater"` tests only whether `a` is above `b`; `"less"`, below.

    Examples:
        >>> scores = pl.DataFrame({"a": [0.9, 0.8, 0.85, 0.95], "b": [0.8, 0.8, 0.8, 0.8]})
        >>> round(pe.compare.corrected_t(scores, "a", "b", k=4)["statistic"].item(), 3)
        1.521
    """
    from scipy import stats

    check_alternative(alternative)
    if (k is None) == (n_train is None) or (n_train is None) != (n_test is None):
        raise UsageError(
            "The correction depends on the sizes of train and test. Pass either `k=`, the number "
            "of folds, or both `n_train=` and `n_test=`."
        )
    if k is not None:
        n_train, n_test = arguments.integer("k", k, 2, 2**31) - 1, 1
    ratio = _size(frame, "n_test", n_test) / _size(frame, "n_train", n_train)
    first, second = _scores(frame, [("a", a), ("b", b)], "resample").T
    differences = first - second
    mean, count = float(differences.mean()), len(differences)
    if k is not None and count < k:
        raise EvalError(f"`k` is {k}, but there are scores for only {count} folds. Score them all.")
    variance = differences.var(ddof=1) * (1 / count + ratio)
    statistic, p_value = verdict(
        stats.t(count - 1), standardised(mean, variance, np.abs(first).max()), alternative
    )
    return pl.DataFrame(
        {"difference": [mean], "statistic": statistic, "df": count - 1, "p_value": p_value}
    )


def _size(frame: AnyFrame, argument: str, size: object) -> float:
    if isinstance(size, str):
        name = numeric(argument, size, arguments.dtypes_of(frame))
        size = frame.lazy().select(col(name).mean()).collect().item()
    if not isinstance(size, numbers.Real) or not 0 < float(size) < math.inf:
        raise UsageError(f"`{argument}` must be a positive number or a column, but it is {size!r}.")
    return float(size)


def friedman(
    frame: AnyFrame, models: Columns, *, higher_is_better: bool = True, alpha: float = 0.05
) -> pl.DataFrame:
    """Friedman's test that several models rank alike over data sets, with Nemenyi's follow-up.

    The result has a row per model, the best first: `model` and `mean_rank`, and then, alike in
    every row, `statistic` (chi-square, with no correction for ties), `p_value`, Iman and
    Davenport's less cautious `f_statistic` and `f_p_value`, and `critical_difference`. Two models
    differ if their mean ranks are further apart than that.

    Args:
        frame: A row per data set, with a column of scores per model.
        models: Those columns.
        higher_is_better: Pass `False` for errors, or for columns that are ranks already.
        alpha: The significance level of the critical difference.

    Examples:
        >>> scores = pl.DataFrame({"a": [0.9, 0.8, 0.7], "b": [0.5, 0.6, 0.7], "c": [0.1] * 3})
        >>> pe.compare.friedman(scores, ["a", "b", "c"])["model"].to_list()
        ['a', 'b', 'c']
    """
    from scipy import stats

    names = arguments.columns("models", models, arguments.dtypes_of(frame))
    if len(names) < 2:
        raise UsageError(
            f"`models` must name at least 2 columns, but got {listing(names) or 'none'}."
        )
    if not isinstance(alpha, numbers.Real) or not 0 < alpha < 1:
        raise UsageError(f"`alpha` must be between 0 and 1, such as 0.05, but it is {alpha!r}.")
    table = _scores(frame, [("models", name) for name in names], "data set")
    sets, k = table.shape
    ranks = stats.rankdata(-table if higher_is_better else table, axis=1).mean(axis=0)
    chi_square = float(12 * sets / (k * (k + 1)) * np.square(ranks - (k + 1) / 2).sum())
    rest = sets * (k - 1) - chi_square
    f = (sets - 1) * chi_square / rest if rest > 1e-9 else math.inf
    unanimous = math.exp(-math.lgamma(k + 1) * (sets - 1))  # No p-value can be lower.
    quantile = stats.studentized_range.ppf(1 - alpha, k, np.inf) / math.sqrt(2)
    return pl.DataFrame(
        {
            "model": names,
            "mean_rank": ranks,
            "statistic": chi_square,
            "p_value": float(stats.chi2.sf(chi_square, k - 1)),
            "f_statistic": f,
            "f_p_value": max(float(stats.f.sf(f, k - 1, (k - 1) * (sets - 1))), unanimous),
            "critical_difference": float(quantile * math.sqrt(k * (k + 1) / (6 * sets))),
        }
    ).sort("mean_rank", maintain_order=True)
