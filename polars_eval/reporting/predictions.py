"""The report on predictions: metrics with intervals, confusion, curves, and each fold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from polars_eval import arguments, plot
from polars_eval.arguments import Columns
from polars_eval.assignments import is_split_dtype
from polars_eval.errors import EvalError
from polars_eval.metrics import curves
from polars_eval.metrics.classification import classification
from polars_eval.metrics.confusion import confusion
from polars_eval.metrics.inputs import Nulls, has_parts, held_out, units_of
from polars_eval.metrics.labels import label_type
from polars_eval.metrics.per_class import per_class
from polars_eval.metrics.regression import regression
from polars_eval.metrics.scores import Score, read_scores
from polars_eval.names import col, cols, series, unused
from polars_eval.plot.common import MOST_SERIES, as_text
from polars_eval.reporting.page import Page
from polars_eval.splitting.draws import Draws, positions
from polars_eval.wording import plural

_DRAWN_CLASSES = 100
_CURVES = 10
_DRAWN_ROWS = 100_000
_MOST_NUMBERED_CLASSES = 1_000


class Asked(NamedTuple):
    """The arguments of a report on predictions."""

    truth: str
    predicted: str | None
    score: Score | None
    positive: Any
    by: Columns | None
    weight: str | None
    nulls: Nulls
    ci: float | None
    cluster: Columns | None
    regression: bool | None

    def measure(self, frame: pl.DataFrame, **options: Any) -> pl.DataFrame:
        options |= {"weight": self.weight, "nulls": self.nulls}
        if self.regression:
            return regression(frame, self.truth, str(self.predicted), **options)
        score, metrics = self.score, self._metrics(frame)
        if isinstance(score, Mapping) and len(score) == 2 and self.positive in score:
            score = score[self.positive]
        options |= {"score": score, "positive": self.positive, "metrics": metrics}
        return classification(frame, self.truth, self.predicted, **options)

    def _metrics(self, frame: pl.DataFrame) -> list[str]:
        """The main ones: for the positive class if there is one, and otherwise their averages."""
        suffix = "" if self.positive is not None or isinstance(self.score, str) else "_macro"
        names = []
        if self.predicted is not None:
            names += ["accuracy", "balanced_accuracy", "mcc"]
            names += [name + suffix for name in ("precision", "recall", "f1")]
        if self.score is not None:
            names += ["roc_auc" + suffix, "average_precision" + suffix]
            names += ["break_even"] * (not suffix) + ["log_loss", "brier"] * self.has_probabilities(
                frame
            )
        return names

    def has_probabilities(self, frame: pl.DataFrame) -> bool:
        assert self.score is not None
        kind = label_type(frame.schema, self.truth)
        scores = read_scores(self.score, frame.schema, kind)
        return not frame.lazy().select(**scores.values()).select(scores.improper()).collect().item()


def describe_predictions(page: Page, frame: pl.DataFrame, asked: Asked) -> None:
    """Fill a page."""
    dtypes = frame.schema
    if is_split_dtype(dtypes.get("split", pl.Null())) and not {"part", "fold"} & set(dtypes):
        frame = frame.with_columns(part="split")
        asked = asked._replace(by=asked.by or "part")
    unseen = held_out(frame)
    if unseen.is_empty() and frame.height:
        raise EvalError("These predictions are all on training rows. Predict held-out rows too.")
    asked = _with_defaults(unseen, asked)
    overall = asked.measure(unseen, ci=asked.ci, cluster=asked.cluster)
    others = " Those on training rows count only where they are named." * (
        unseen.height < frame.height
    )
    page.text(f"{plural(unseen.height, 'prediction')} of {asked.truth!r}.{others}")
    page.heading("Metrics")
    if asked.positive is not None:
        page.text(f"The positive class is {asked.positive}.")
    if asked.ci is not None:
        page.text(f"With {asked.ci * 100:g}% confidence intervals. A dash is undefined.")
    page.table(overall)
    if asked.regression:
        page.charts(plot.residuals(unseen, asked.truth, str(asked.predicted)))
    if not asked.regression and asked.predicted is not None:
        _classes(page, unseen, asked, asked.predicted)
    if not asked.regression and asked.score is not None:
        _curves(page, unseen, asked, asked.score)
    if asked.by:
        _each_group(page, frame, asked, unseen.height)


def _with_defaults(frame: pl.DataFrame, asked: Asked) -> Asked:
    """Use the columns of `cross_predict` where nothing else is named."""
    dtypes = frame.schema
    kind = label_type(dtypes, arguments.column("truth", asked.truth, dtypes))
    truths = series(frame, asked.truth).drop_nulls().unique().sort()
    if asked.predicted is None and ("predicted" in dtypes or asked.score is None):
        asked = asked._replace(predicted=arguments.column("predicted", "predicted", dtypes))
    if asked.regression is None:
        asked = asked._replace(
            regression=asked.score is None and _are_amounts(frame, asked, truths)
        )
    if not asked.regression:
        spelling = {name.lower(): name for name in dtypes} | {name: name for name in dtypes}
        wanted = {label: f"score_{label}" for label in truths}
        named = {
            label: spelling.get(n) or spelling.get(n.lower(), "") for label, n in wanted.items()
        }
        if asked.score is None and len(named) > 1 and all(named.values()):
            asked = asked._replace(score=named)
        if asked.positive is None and kind.is_binary(truths):
            guesses = arguments.columns("predicted", asked.predicted, dtypes)
            if all(kind.is_binary(series(frame, name).drop_nulls().unique()) for name in guesses):
                asked = asked._replace(positive=kind.ordered(truths)[1])
    weight = asked.weight or ("weight" if units_of(dtypes) and "weight" in dtypes else None)
    by = asked.by or next((name for name in ("resample", "fold") if name in dtypes), None)
    return asked._replace(by=by, weight=weight)


def _are_amounts(frame: pl.DataFrame, asked: Asked, truths: pl.Series) -> bool:
    """Whether the values are fractions, or numbers too many to be classes."""

    def has_fractions(values: pl.Series) -> bool:
        return values.dtype.is_numeric() and (values != values.floor()).any()

    guesses = series(frame, arguments.column("predicted", asked.predicted, frame.schema))
    most = min(max(20, frame.height // 5), _MOST_NUMBERED_CLASSES)
    many = truths.dtype.is_numeric() and len(truths) > most
    return many or has_fractions(truths) or (len(truths) > 2 and has_fractions(guesses))


def _classes(page: Page, frame: pl.DataFrame, asked: Asked, predicted: str) -> None:
    options: dict[str, Any] = {"weight": asked.weight, "nulls": asked.nulls}
    page.heading("Classes")
    each = per_class(frame, asked.truth, predicted, **options)
    if each.height <= _DRAWN_CLASSES:
        page.charts(plot.confusion(confusion(frame, asked.truth, predicted, **options)))
    page.table(each.with_columns(as_text(pl.col("label"))))


def _curves(page: Page, frame: pl.DataFrame, asked: Asked, score: Score) -> None:
    scores = {asked.positive: score} if isinstance(score, str) else dict(score)
    scores = {asked.positive: scores[asked.positive]} if asked.positive in scores else scores
    shown = dict(list(scores.items())[:_CURVES])
    rows, weight = _enough_to_draw(frame, asked, list(shown.values()))

    def for_each_class(curve: Callable[..., pl.DataFrame]) -> pl.DataFrame:
        options = {"weight": weight, "nulls": asked.nulls}
        tables = [curve(rows, asked.truth, shown[c], positive=c, **options) for c in shown]
        names = [pl.lit(str(label)).alias("class") for label in shown if len(shown) > 1]
        return pl.concat(t.with_columns(names[i : i + 1]) for i, t in enumerate(tables))

    page.heading("Curves")
    which = "Each class" if len(shown) == len(scores) else f"Each of the first {len(shown)} classes"
    page.text(f"{which} against the rest. " * (len(shown) > 1) + "The dot is the break-even point.")
    charts = [
        plot.pr_curve(for_each_class(curves.pr_curve)),
        plot.roc_curve(for_each_class(curves.roc_curve)),
    ]
    if asked.has_probabilities(frame):
        charts.append(plot.calibration(for_each_class(curves.calibration_curve)))
    page.charts(*charts)


def _enough_to_draw(
    frame: pl.DataFrame, asked: Asked, scores: list[str]
) -> tuple[pl.DataFrame, str | None]:
    """Of a large class, a weighted sample. Each score's highest rows, which shape P-R, all stay."""
    if frame.height <= 2 * _DRAWN_ROWS:
        return frame, asked.weight
    name = unused("weight", frame.columns)
    sample = frame.gather_every(frame.height // _DRAWN_ROWS)
    tops = [col(s) > series(sample, s).quantile(1 - _DRAWN_ROWS / frame.height) for s in scores]
    chance = (_DRAWN_ROWS / pl.len().over(col(asked.truth))).clip(0, 1)
    chance = pl.when(pl.any_horizontal(tops)).then(1.0).otherwise(chance)
    weight = (1 if asked.weight is None else col(asked.weight)) / pl.col(name)
    luck = pl.Series(Draws("report", 0, 0).uniform(positions(0, frame.height), "rows"))
    rows = frame.select(cols(dict.fromkeys([asked.truth, *scores, *filter(None, [asked.weight])])))
    rows = rows.with_columns(chance.alias(name)).filter(luck < pl.col(name))
    return rows.with_columns(weight.alias(name)), name


def _each_group(page: Page, frame: pl.DataFrame, asked: Asked, unseen: int) -> None:
    by = list(arguments.columns("by", asked.by, frame.schema))
    page.heading(f"Each {', '.join(by)}")
    if held_out(frame).select(cols(by)).n_unique() == unseen:
        return page.text("Each has one row, so only the pooled metrics above mean anything.")
    part = ["part"] if has_parts(frame.schema) and unseen < frame.height else []
    keys = list(dict.fromkeys([*by, *part]))
    each = asked.measure(frame, by=keys)
    if keys != ["part"]:
        value, spread = pl.col("value"), each.group_by(*part, "metric", maintain_order=True)
        page.table(spread.agg(mean=value.mean(), std=value.std(), min=value.min(), max=value.max()))
    if part and len(keys) == 2 and each[by[0]].n_unique() <= MOST_SERIES:
        page.charts(plot.train_validation(each, by[0], metric=each["metric"][0]))
    named = each.with_columns(pl.col("metric").replace({key: f"{key} " for key in keys}))
    return page.table(named.pivot("metric", index=keys, values="value", maintain_order=True))
