"""Coverage by simulation: each trial is a group, so one call gives all their intervals."""

import numpy as np
import polars as pl
import pytest

import polars_eval as pe

TRIALS = 200


def simulate(trials, rows, seed, repeats=1):
    """Each subject has an effect of its own, and is measured `repeats` times."""
    random = np.random.default_rng(seed)
    subjects = trials * rows
    truth = (random.random(subjects) < 0.35).repeat(repeats)
    noise = 0.9 * random.normal(size=subjects).repeat(repeats) + 0.4 * random.normal(
        size=len(truth)
    )
    target = random.normal(0, 2, subjects).repeat(repeats)
    score = 1 / (1 + np.exp(0.9 - 1.4 * truth - noise))
    return pl.DataFrame(
        {
            "trial": np.arange(len(truth)) // (rows * repeats),
            "subject": np.arange(len(truth)) // repeats,
            "t": truth,
            "s": score,
            "target": target,
            "guess": target + noise,
            "w": random.uniform(0.2, 2, len(truth)),
        }
    )


def measure(frame, **options):
    names = [
        "accuracy",
        "precision",
        "f1",
        "mcc",
        "f1_macro",
        "roc_auc",
        "average_precision",
        "brier",
    ]
    return pl.concat(
        [
            frame.eval.classification("t", score="s", threshold=0.5, metrics=names, **options),
            frame.eval.regression(
                "target", "guess", metrics=["mse", "mae", "median_ae", "r2"], **options
            ),
        ]
    )


def coverage(frame, **options):
    true = measure(simulate(1, 500_000, 99)).rename({"value": "true"})
    found = measure(frame, by="trial", ci=0.9, **options).join(true, on="metric")
    return found.group_by("metric").agg(pl.col("true").is_between("low", "high").mean())["true"]


@pytest.mark.parametrize("options", [{}, {"weight": "w"}], ids=str)
def test_coverage_is_near_nominal(options):
    rates = coverage(simulate(TRIALS, 120, 0), **options)
    assert 0.83 <= rates.min() <= rates.max() <= 0.98


def test_repeated_measures_need_and_get_clusters():
    frame = simulate(TRIALS, 60, 1, repeats=4)
    assert coverage(frame).mean() < 0.72
    rates = coverage(frame, cluster="subject")
    assert 0.83 <= rates.min() <= rates.max() <= 0.98


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}], ids=str)
def test_a_perfect_score_on_twenty_rows_is_not_certain(options):
    frame = pl.DataFrame({"id": range(20), "t": [0, 1] * 10}).with_columns(
        s=pl.col("t") * 5 + pl.col("id") / 9
    )
    result = frame.eval.classification("t", "t", score="s", ci=0.95, **options)
    result = result.filter(pl.col("metric") != "error_rate")
    assert (result["high"] == 1).all()
    assert result["low"].is_between(0.5, 0.95).all()


def test_pooling_units_keeps_the_width_of_a_large_sample():
    frame = simulate(1, 50_000, 2)
    ((_, _, low, high),) = frame.eval.regression("target", "guess", metrics="mae", ci=0.95).rows()
    errors = (frame["target"] - frame["guess"]).abs()
    assert high - low == pytest.approx(2 * 1.96 * errors.std() / 50_000**0.5, rel=0.1)


def test_too_many_groups_are_refused():
    with pytest.raises(pe.EvalError, match="limit of 10,000"):
        simulate(10_001, 2, 0).eval.classification("t", "t", by="trial", ci=0.9)


def bounds(frame, metric, **options):
    return frame.eval.classification("t", metrics=metric, ci=0.95, **options)["low", "high"].row(0)


def test_a_rare_class_keeps_its_doubt_among_weights_classes_and_averages():
    frame = pl.DataFrame({"t": [1] * 3 + [0] * 997, "p": [1] * 13 + [0] * 987, "id": range(1000)})
    frame = frame.with_columns(w=pl.col("t") * 65 + 1, s=-pl.col("id"))
    many = frame.with_columns(
        pl.when(pl.col("id") > 99).then(pl.col("id") % 20 + 2).otherwise(n).alias(n) for n in "tp"
    )
    for rows, options in [(frame, {}), (frame, {"weight": "w"}), (many, {"positive": 1})]:
        assert bounds(rows, "recall", predicted="p", **options)[0] == pytest.approx(0.45, abs=0.06)
    assert bounds(frame, "roc_auc_macro", score={0: "id", 1: "s"})[0] < 0.8


@pytest.mark.parametrize("metric", ["average_precision", "break_even"])
def test_coarse_steps_keep_the_width_of_a_large_sample(metric):
    spread = simulate(150, 6000, 3).eval.classification("t", score="s", metrics=metric, by="trial")
    low, high = bounds(simulate(1, 6000, 4), metric, score="s")
    assert high - low == pytest.approx(2 * 1.96 * spread["value"].std(), rel=0.2)
