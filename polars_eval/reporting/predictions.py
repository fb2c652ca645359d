"""The report on predictions: metrics with intervals, confusion, curves, and each fold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from polars_eval import arguments, plot
from polars_eval.arguments import Columns
from polars_eval.metrics import curves
from polars_eval.metrics.classification import classification
from polars_eval.metrics.confusion import confusion
from polars_eval.metrics.inputs import is_cross_predicted
from polars_eval.metrics.per_class import per_class
from polars_eval.metrics.regression import regression
from polars_eval.metrics.scores import Score
from polars_eval.names import series
from polars_eval.plot.common import MOST_SERIES, as_text
from polars_eval.reporting.page import Page
from polars_eval.wording import plural

_DRAWN_CLASSES = 100
_CURVES = 10
_PER_FOLD = [
    "accuracy",
    "balanced_accuracy",
    "f1",
    "f1_macro",
    "mcc",
    "roc_auc",
    "roc_auc_macro",
    "log_loss",
    "rmse",
    "mae",
    "r2",
]


class Asked(NamedTuple):
    """The arguments of a report on predictions."""

    truth: str
    predicted: str | None
    score: Score | None
    positive: Any
    by: Columns | None
    weight: str | None
    ci: float | None
    regression: bool | None


def describe_predictions(page: Page, frame: pl.DataFrame, asked: Asked) -> None:
    """Fill a page."""
    held_out = (
        frame.filter(pl.col("part") != "train") if is_cross_predicted(frame.schema) else frame
    )
    asked = _with_defaults(held_out, asked)
    page.text(f"{plural(held_out.height, 'prediction')} of {asked.truth!r}.")
    overall = _measure(held_out, asked, ci=asked.ci)
    if asked.regression:
        page.charts(plot.residuals(held_out, asked.truth, str(asked.predicted)))
    else:
        _classes(page, held_out, asked)
    page.heading("Metrics")
    if asked.ci is not None:
        page.text(f"With {asked.ci:.0%} confidence intervals. A dash is undefined.")
    page.table(overall)
    if asked.by:
        _each_group(
            page,
            frame,
            asked,
            [name for name in _PER_FOLD if name in overall["metric"]],
            held_out.height < frame.height,
        )


def _with_defaults(frame: pl.DataFrame, asked: Asked) -> Asked:
    """Use the columns of `cross_predict` where nothing else is named."""
    dtypes = frame.schema
    truth = series(frame, arguments.column("truth", asked.truth, dtypes))
    if asked.predicted is None and ("predicted" in dtypes or asked.score is None):
        asked = asked._replace(predicted="predicted")
    if asked.regression is None:
        names = arguments.columns("predicted", asked.predicted, dtypes)
        floats = [c for c in (truth, *(series(frame, n) for n in names)) if c.dtype.is_float()]
        fractions = any((column != column.floor()).any() for column in floats)
        asked = asked._replace(
            regression=fractions and asked.score is None and truth.n_unique() > 2
        )
    if asked.score is None and not asked.regression:
        named = {label: f"score_{label}" for label in truth.unique().sort()}
        if len(named) > 1 and set(named.values()) <= set(dtypes):
            asked = asked._replace(score=named)
    if is_cross_predicted(dtypes):
        weight = asked.weight or ("weight" if "weight" in dtypes else None)
        return asked._replace(by=asked.by or "resample", weight=weight)
    return asked._replace(by=asked.by or ("fold" if "fold" in dtypes else None))


def _measure(frame: pl.DataFrame, asked: Asked, **options: Any) -> pl.DataFrame:
    options["weight"] = asked.weight
    if asked.regression:
        return regression(frame, asked.truth, str(asked.predicted), **options)
    return classification(
        frame, asked.truth, asked.predicted, score=asked.score, positive=asked.positive, **options
    )


def _classes(page: Page, frame: pl.DataFrame, asked: Asked) -> None:
    if asked.predicted is not None:
        page.heading("Classes")
        each = per_class(frame, asked.truth, asked.predicted, weight=asked.weight)
        if each.height <= _DRAWN_CLASSES:
            page.charts(
                plot.confusion(confusion(frame, asked.truth, asked.predicted, weight=asked.weight))
            )
        page.table(each.with_columns(as_text(pl.col("label"))))
    if asked.score is None:
        return
    scores = {asked.positive: asked.score} if isinstance(asked.score, str) else dict(asked.score)
    if asked.positive in scores or set(scores) == {0, 1}:
        positive = asked.positive if asked.positive in scores else max(scores)
        scores = {positive: scores[positive]}
    scores = dict(list(scores.items())[:_CURVES])

    def for_each_class(curve: Callable[..., pl.DataFrame]) -> pl.DataFrame:
        tables = {
            label: curve(frame, asked.truth, name, positive=label, weight=asked.weight)
            for label, name in scores.items()
        }
        if len(tables) == 1:
            return tables.popitem()[1]
        return pl.concat(
            table.with_columns(pl.lit(str(label)).alias("class")) for label, table in tables.items()
        )

    page.heading("Curves")
    page.text(
        "Each class against the rest. " * (len(scores) > 1) + "The dot is the break-even point."
    )
    charts = [
        plot.pr_curve(for_each_class(curves.pr_curve)),
        plot.roc_curve(for_each_class(curves.roc_curve)),
    ]
    if all(series(frame, name).is_between(0, 1).all() for name in scores.values()):
        charts.append(plot.calibration(for_each_class(curves.calibration_curve)))
    page.charts(*charts)


def _each_group(
    page: Page, frame: pl.DataFrame, asked: Asked, metrics: list[str], with_train: bool
) -> None:
    by = list(arguments.columns("by", asked.by, frame.schema))
    keys = list(dict.fromkeys([*by, *["part"] * with_train]))
    each = _measure(frame, asked, by=keys, metrics=metrics or None)
    page.heading(f"Each {', '.join(by)}")
    value = pl.col("value")
    spread = each.group_by(*["part"] * with_train, "metric", maintain_order=True)
    page.table(spread.agg(mean=value.mean(), std=value.std(), min=value.min(), max=value.max()))
    if with_train and len(by) == 1 and each[by[0]].n_unique() <= MOST_SERIES:
        page.charts(plot.train_validation(each, by[0], metric=each["metric"][0]))
    page.table(each.pivot("metric", index=keys, values="value", maintain_order=True))
