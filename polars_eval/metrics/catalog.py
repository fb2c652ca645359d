"""Every metric as one record. The docs, the checks on `metrics=` and the tests all read this."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from polars_eval.errors import UsageError
from polars_eval.metrics import ranking, sums, tallies
from polars_eval.metrics.ranking import Summary
from polars_eval.metrics.segments import Numbers
from polars_eval.wording import suggestion

F_co = TypeVar("F_co", covariant=True)


class Metric(NamedTuple, Generic[F_co]):
    """A metric's name and formula, what it needs beyond its kind of input, and its range."""

    name: str
    formula: F_co
    needs: tuple[str, ...] = ()
    """Any of `positive`, `beta`, `scores` (one for each class) and `probabilities`."""
    low: float = 0.0
    high: float = 1.0
    higher_is_better: bool = True


def _ratio(name: str, *needs: str) -> list[Metric[Callable[[tallies.Tallies], Numbers]]]:
    ratio: tallies.Ratio = getattr(tallies, name)
    averages = {"macro": ratio.macro, "micro": ratio.micro, "weighted": ratio.weighted}
    return [
        Metric(name, ratio.positive, ("positive", *needs)),
        *(Metric(f"{name}_{average}", formula, needs) for average, formula in averages.items()),
    ]


def _loss(name: str, formula: sums.Formula, *needs: str) -> Metric[sums.Formula]:
    return Metric(name, formula, needs, high=math.inf, higher_is_better=False)


FROM_LABELS: list[Metric[Callable[[tallies.Tallies], Numbers]]] = [
    Metric("accuracy", tallies.accuracy),
    Metric("error_rate", tallies.error_rate, higher_is_better=False),
    Metric("balanced_accuracy", tallies.balanced_accuracy),
    Metric("kappa", tallies.kappa, low=-1),
    Metric("mcc", tallies.mcc, low=-1),
    *_ratio("precision"),
    *_ratio("recall"),
    *_ratio("f1"),
    *_ratio("fbeta", "beta"),
    *_ratio("specificity"),
    *_ratio("npv"),
]

FROM_RANKS = [
    Metric("roc_auc", Summary(ranking.roc_auc, "positive"), ("positive",)),
    Metric("roc_auc_macro", Summary(ranking.roc_auc, "macro"), ("scores",)),
    Metric("roc_auc_weighted", Summary(ranking.roc_auc, "weighted"), ("scores",)),
    Metric("roc_auc_ovo", Summary(ranking.roc_auc, "pairs"), ("scores",)),
    Metric("average_precision", Summary(ranking.average_precision, "positive"), ("positive",)),
    Metric("average_precision_macro", Summary(ranking.average_precision, "macro"), ("scores",)),
    Metric(
        "average_precision_weighted", Summary(ranking.average_precision, "weighted"), ("scores",)
    ),
    Metric("break_even", Summary(ranking.break_even, "positive"), ("positive",)),
]

FROM_PROBABILITIES = [
    _loss("log_loss", sums.mean("surprise"), "probabilities"),
    _loss("brier", sums.mean("distance"), "probabilities")._replace(high=2),
]

FROM_ERRORS = [
    _loss("mse", sums.mse),
    _loss("rmse", sums.rmse),
    _loss("mae", sums.mean("absolute")),
    _loss("median_ae", sums.median_ae),
    _loss("max_error", sums.max_error),
    _loss("mape", sums.mape),
    Metric("r2", sums.r2, low=-math.inf),
]

CLASSIFICATION: dict[str, Metric[object]] = {
    metric.name: metric for metric in (*FROM_LABELS, *FROM_RANKS, *FROM_PROBABILITIES)
}
REGRESSION: dict[str, Metric[object]] = {metric.name: metric for metric in FROM_ERRORS}


def chosen(metrics: str | Sequence[str], known: Mapping[str, Metric[object]]) -> list[str]:
    """Check the `metrics` argument."""
    names = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics
    for name in names:
        if not isinstance(name, str) or name not in known:
            elsewhere = "regression" if known is CLASSIFICATION else "classification"
            hint = suggestion(str(name), known, "metrics")
            if str(name) in CLASSIFICATION | REGRESSION:
                hint = f"It is a metric of `{elsewhere}`."
            raise UsageError(f"`metrics` names {name!r}, which is not a metric here. {hint}")
    if not len(names):
        raise UsageError("`metrics` is empty. Name at least one, or leave it out to get them all.")
    return list(dict.fromkeys(names))


def among(family: Sequence[Metric[F_co]], names: Iterable[str]) -> list[Metric[F_co]]:
    """The metrics of one family that are wanted."""
    wanted = set(names)
    return [metric for metric in family if metric.name in wanted]
