"""One suite over every metric in the catalog, so that a new one is covered by itself."""

import functools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_eval as pe
from polars_eval.metrics import catalog

EVERY = catalog.CLASSIFICATION | catalog.REGRESSION
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")


def predictions(seed, rows=60, classes=3):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) % classes
    raw = random.integers(1, 6, (rows, classes)) + 2 * np.eye(classes)[truth]  # With ties.
    chances = raw / raw.sum(axis=1, keepdims=True)
    target = random.normal(5, 2, rows)
    return pl.DataFrame(
        {
            "t": truth,
            "p": chances.argmax(axis=1),
            **{f"s{c}": chances[:, c] for c in range(classes)},
            "target": target,
            "guess": target + random.normal(0, 1, rows),
            "w": random.uniform(0.1, 3, rows),
            "copies": random.integers(0, 4, rows),
            "g": random.integers(0, 3, rows),
        }
    )


def measure(frame, run=None, names=(0, 1, 2), **options):
    """Every metric, in one table."""
    run = run or (lambda frame, method, *a, **k: getattr(pe, method)(frame, *a, **k))
    score = {name: f"s{c}" for c, name in enumerate(names) if f"s{c}" in frame.columns}
    tables = [
        run(frame, "classification", "t", "p", score=score, positive=names[1], beta=2, **options),
        run(frame, "regression", "target", "guess", **options),
    ]
    result = pe.schemas.Metrics.validate(pl.concat(tables))
    assert result["metric"].unique(maintain_order=True).to_list() == list(EVERY)
    return result


def values(result, column="value"):
    return dict(zip(result["metric"], result[column].to_numpy(), strict=True))


def same(first, second):
    return first == pytest.approx(second, rel=1e-9, abs=1e-12, nan_ok=True)


def oracles(frame, w):
    t, p, target, guess = (frame[name].to_numpy() for name in ("t", "p", "target", "guess"))
    scores = frame.select(r"^s\d$").to_numpy()
    classes, weights = range(scores.shape[1]), np.ones(len(t)) if w is None else w
    hot = np.eye(len(classes))[t]

    def of_negatives(function):  # Specificity and NPV are recall and precision of "the rest".
        each = np.array([function(t != c, p != c, sample_weight=w) for c in classes])
        micro = function(
            hot.ravel() == 0,
            np.eye(len(classes))[p].ravel() == 0,
            sample_weight=weights.repeat(len(classes)),
        )
        return [each[1], each.mean(), micro, np.average(each, weights=weights @ hot)]

    def averaged(function):
        each = functools.partial(function, t, p, sample_weight=w, zero_division=0)
        return [each(average=None)[1], *(each(average=a) for a in ("macro", "micro", "weighted"))]

    def pair(a, b):
        rows = (t == a) | (t == b)
        return sk.roc_auc_score(t[rows] == a, scores[rows, a], sample_weight=weights[rows])

    def break_even():
        _, recall, _ = sk.precision_recall_curve(t == 1, scores[:, 1], sample_weight=w)
        taken = np.array([weights[scores[:, 1] >= s].sum() for s in np.unique(scores[:, 1])] + [0])
        return np.interp(weights[t == 1].sum(), taken[::-1], recall[::-1])

    ratios = {
        "precision": averaged(sk.precision_score),
        "recall": averaged(sk.recall_score),
        "f1": averaged(sk.f1_score),
        "fbeta": averaged(functools.partial(sk.fbeta_score, beta=2)),
        "specificity": of_negatives(sk.recall_score),
        "npv": of_negatives(sk.precision_score),
    }
    found = {
        name + suffix: value
        for name, four in ratios.items()
        for suffix, value in zip(("", "_macro", "_micro", "_weighted"), four, strict=True)
    }
    for name, function in {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
    }.items():
        found[name] = function(t == 1, scores[:, 1], sample_weight=w)
        for average in ("macro", "weighted"):
            found[f"{name}_{average}"] = function(hot, scores, average=average, sample_weight=w)
    simple = {
        "accuracy": (sk.accuracy_score, t, p),
        "error_rate": (sk.zero_one_loss, t, p),
        "balanced_accuracy": (sk.balanced_accuracy_score, t, p),
        "kappa": (sk.cohen_kappa_score, t, p),
        "mcc": (sk.matthews_corrcoef, t, p),
        "log_loss": (sk.log_loss, t, scores),
        "brier": (sk.brier_score_loss, t, scores),
        "mse": (sk.mean_squared_error, target, guess),
        "rmse": (sk.root_mean_squared_error, target, guess),
        "mae": (sk.mean_absolute_error, target, guess),
        "median_ae": (sk.median_absolute_error, target, guess),
        "mape": (sk.mean_absolute_percentage_error, target, guess),
        "r2": (sk.r2_score, target, guess),
    }
    return found | {
        **{name: function(a, b, sample_weight=w) for name, (function, a, b) in simple.items()},
        "max_error": sk.max_error(target, guess),
        "roc_auc_ovo": np.mean([pair(a, b) for a in classes for b in classes if a != b]),
        "break_even": break_even(),
    }


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([2, 3]), st.sampled_from([None, "w"]))
def test_agreement_with_scikit_learn(run, seed, classes, weight):
    frame = predictions(seed, classes=classes)
    expected = oracles(frame, frame[weight].to_numpy() if weight else None)
    assert same(values(measure(frame, run, weight=weight)), expected)


def test_the_comparison_can_fail():
    assert not same(values(measure(predictions(0))), values(measure(predictions(0), weight="w")))


@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([12, 400]), st.sampled_from([None, "w"]))
def test_invariants(run, seed, rows, weight):
    frame = predictions(seed, rows)
    plain = values(measure(frame, run, weight=weight))
    assert all(np.isnan(v) or EVERY[n].low <= v <= EVERY[n].high for n, v in plain.items())
    assert same(values(measure(frame.reverse(), run, weight=weight)), plain)
    renamed = frame.with_columns(pl.col("t", "p").replace_strict({0: "z", 1: "y", 2: "x"}))
    assert same(values(measure(renamed, run, names="zyx", weight=weight)), plain)
    grouped = measure(frame, run, by="g", weight=weight)
    for (group,), rows in frame.group_by("g"):
        assert same(values(grouped.filter(g=group)), values(measure(rows, weight=weight)))


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_whole_weights_equal_repeated_rows_and_zero_drops_a_row(run, seed):
    frame = predictions(seed)
    repeated = frame[np.repeat(np.arange(frame.height), frame["copies"])]
    assert same(values(measure(frame, run, weight="copies")), values(measure(repeated)))


def test_directions():
    frame = predictions(0)
    hot = {f"s{c}": (pl.col("t") == c).cast(float) for c in range(3)}
    perfect, flawed = (
        values(measure(frame.with_columns(p="t", guess="target", **hot))),
        values(measure(frame)),
    )
    for name, metric in EVERY.items():
        assert (perfect[name] > flawed[name]) == metric.higher_is_better
        assert perfect[name] == pytest.approx(
            metric.high if metric.higher_is_better else metric.low, abs=1e-9
        )


@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"cluster": "visit"}], ids=str)
def test_intervals_hold_the_value_and_ignore_row_order_and_the_scale_of_weights(run, options):
    frame = predictions(1, 90).with_columns(visit=pl.int_range(90) // 3)
    everything = measure(frame, run, ci=0.9, weight="w", **options)
    assert everything.filter(pl.col("low").is_null())["metric"].unique().to_list() == ["max_error"]
    result = everything.drop_nulls("low")
    assert (
        result.select((pl.col("low") <= pl.col("value")) & (pl.col("value") <= pl.col("high")))
        .to_series()
        .all(ignore_nulls=False)
    )
    assert (result["low"] < result["high"]).all()
    other = measure(
        frame.reverse().with_columns(w=pl.col("w") * 1234.5), ci=0.9, weight="w", **options
    )
    reseeded = measure(frame, ci=0.9, weight="w", seed=1, **options)
    for bound in ("low", "high"):
        assert same(other[bound].drop_nulls().to_list(), result[bound].to_list())
        assert not same(reseeded[bound].drop_nulls().to_list(), result[bound].to_list())
