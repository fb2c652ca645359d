import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_eval as pe


def scores(frame, *arguments, method=pe.classification, **options):
    result = method(pl.DataFrame(frame), *arguments, **options)
    return dict(result.select("metric", "value").rows())


@pytest.mark.parametrize(
    ("truth", "predicted", "options", "expected"),
    [
        ([0, 0, 1, 1, 1], [1, 0, 1, 1, 1], {}, {"accuracy": 0.8, "error_rate": 0.2}),
        ([0] * 990 + [1] * 10, 0, {}, {"accuracy": 0.99, "precision": 0, "recall": 0, "mcc": None}),
        ([1] * 990 + [0] * 10, 1, {}, {"precision": 0.99, "recall": 1, "npv": None}),
        ([1] * 990 + [0] * 10, 0, {}, {"precision": 0, "recall": 0}),
        ([0] * 990 + [1] * 10, 1, {}, {"precision": 0.01, "recall": 1}),
        ([1, 1, 0, 0], [0, 0, 1, 1], {"zero_division": 1}, {"f1": 0}),
        ([0, 0], 0, {"zero_division": 1}, {"f1": 1, "f1_macro": 1, "kappa": None}),
        ([0, 0], 0, {"zero_division": None}, {"precision": None, "precision_macro": 1}),
        ([0, 0], [0, 1], {}, {"balanced_accuracy": 0.5, "recall_macro": 0.25}),
        (
            np.repeat([1, 0, 0, 1], [70_000, 70_000, 7_000, 7_000]),
            np.repeat([1, 0, 1, 0], [70_000, 70_000, 7_000, 7_000]),
            {},
            {"mcc": 9 / 11},
        ),
    ],
)
def test_label_cases(truth, predicted, options, expected):
    found = scores({"t": truth, "p": predicted}, "t", "p", **options)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("truth", "score", "expected"),
    [
        ([0, 1, 0, 1], [1, 1, 0, 0], {"roc_auc": 0.5}),
        ([1, 1] + [0] * 98, 0.3, {"average_precision": 0.02, "break_even": 0.02}),
        ([0, 1, 1, 0, 0], [5, 4, 3, 2, 1], {"break_even": 0.5}),
        ([0, 0], [0.1, 0.2], {"roc_auc": None, "average_precision": None}),
        ([1, 1], [0.0, -0.0], {"roc_auc": None, "average_precision": 1}),
        ([1, 0], [0.0, 1.0], {"log_loss": -np.log(np.finfo(float).eps), "brier": 1}),
    ],
)
def test_score_cases(truth, score, expected, weight):
    found = scores({"t": truth, "s": score, "w": 2.0}, "t", score="s", weight=weight)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_defaults_are_the_metrics_that_the_arguments_allow():
    frame = {"t": ["a", "b", "b"], "p": ["a", "a", "b"], "s": [-3.0, 0.5, 4.0]}
    assert not {"precision", "fbeta_macro", "roc_auc"} & set(scores(frame, "t", "p"))
    assert list(scores(frame, "t", score="s", positive="b")) == [
        "roc_auc",
        "average_precision",
        "break_even",
    ]
    cut = scores(frame, "t", score="s", positive="b", threshold=4, metrics=["recall", "accuracy"])
    assert cut == {"recall": 0.5, "accuracy": 2 / 3}


def test_yardsticks_published_values(public_data):
    frame = pl.read_csv(public_data / "two_class_example.csv")
    options = {"score": "Class1", "positive": "Class1"}
    expected = {
        "kappa": 0.674876372744204,
        "mcc": 0.6768475603492129,
        "roc_auc": 0.939313857389967,
        "average_precision": 0.9465570239988341,
        "log_loss": 0.3283096498853139,
    }
    found = scores(frame, "truth", "predicted", metrics=list(expected), **options)
    assert found == pytest.approx(expected, rel=1e-9)
    weighted = scores(
        frame, "truth", "predicted", weight="weight", metrics=["f1", "roc_auc"], **options
    )
    assert weighted == pytest.approx({"f1": 0.8468549389732611, "roc_auc": 0.9324405222925298})
    assert frame.eval.per_class("truth", "predicted").row(0)[:5] == ("Class1", 227, 50, 31, 192)


def test_procs_published_interval(public_data):
    frame = pl.read_csv(public_data / "asah.csv")
    found = frame.eval.classification(
        "outcome", score="ndka", positive="Poor", metrics="roc_auc", ci=0.95
    )
    assert found.row(0)[1:] == pytest.approx(
        (0.611957994579946, 0.501244999271703, 0.722670989888189)
    )


def test_leave_one_out_must_pool():
    frame = pl.DataFrame({"t": [0, 1, 0, 1]}).eval.leave_one_out()
    assert scores(frame, "t", "t")["f1"] == 1
    assert frame.eval.classification("t", "t", metrics="f1", by="fold")["value"].mean() == 0.5


def test_regression_ignores_narrow_dtypes_and_marks_what_is_undefined():
    narrow = pl.DataFrame({"t": [10], "p": [30]}).cast(pl.UInt8)
    assert scores(narrow, "t", "p", method=pe.regression)["mse"] == 400
    for weight in (None, "w"):
        flat = {"t": [0.1] * 999, "p": 0.0, "w": np.linspace(1, 2, 999)}
        assert scores(flat, "t", "p", method=pe.regression, weight=weight)["r2"] is None
        assert scores(flat, "p", "t", method=pe.regression, weight=weight)["mape"] is None


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"by": "w"}])
def test_r2_is_right_far_from_zero(options):
    random = np.random.default_rng(0)
    truth = 1e9 + random.normal(0, 0.001, 300_000)
    guess = truth + random.normal(0, 0.0005, 300_000)
    found = scores({"t": truth, "p": guess, "w": 3.0}, "t", "p", method=pe.regression, **options)
    assert found["r2"] == pytest.approx(sk.r2_score(truth - 1e9, guess - 1e9), rel=1e-9)


def test_per_class_agrees_with_scikit_learn(run):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"t": random.integers(0, 4, 99), "p": random.integers(1, 5, 99), "w": random.random(99)}
    )
    for weight in (None, "w"):
        found = pe.schemas.PerClass.validate(
            run(frame, "per_class", "t", "p", beta=2, weight=weight)
        )
        options = {"sample_weight": frame[weight] if weight else None}
        expected = sk.precision_recall_fscore_support(
            frame["t"], frame["p"], beta=2, zero_division=0, **options
        )
        assert (
            pytest.approx(np.array(expected))
            == found["precision", "recall", "fbeta", "support"].to_numpy().T
        )
        cells = sk.multilabel_confusion_matrix(frame["t"], frame["p"], **options).reshape(-1, 4)
        assert found["tn", "fp", "fn", "tp"].to_numpy() == pytest.approx(cells)


NEARLY_TIED = [0.0, 1e-300, 0.5, 0.5 + 1e-16, 0.5 + 3e-16, 0.25, 1.0, -1e300]


@pytest.mark.usefixtures("small_blocks")
@given(st.integers(0, 999), st.sampled_from([None, "w"]))
def test_curves_agree_with_scikit_learn(run, seed, weight):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "t": random.random(200) < 0.4,
            "s": random.choice(NEARLY_TIED, 200),
            "w": random.random(200) + 0.1,
            "g": np.arange(200) % 3,
        }
    )
    roc = pe.schemas.RocCurve.validate(run(frame, "roc_curve", "t", "s", by="g", weight=weight))
    pr = pe.schemas.PrCurve.validate(run(frame, "pr_curve", "t", "s", by="g", weight=weight))
    for (g,), rows in frame.group_by("g"):
        given = {"sample_weight": rows[weight] if weight else None}
        expected = sk.roc_curve(rows["t"], rows["s"], drop_intermediate=False, **given)
        assert (
            pytest.approx(np.array(expected))
            == roc.filter(g=g)["fpr", "tpr", "threshold"].to_numpy().T
        )
        precision, recall, threshold = sk.precision_recall_curve(rows["t"], rows["s"], **given)
        found = pr.filter(g=g).reverse()
        assert found["threshold"].to_list() == threshold.tolist()
        assert (
            pytest.approx(np.array([precision[:-1], recall[:-1]]))
            == found["precision", "recall"].to_numpy().T
        )


def test_a_top_score_of_weight_zero_changes_no_curve():
    frame = pl.DataFrame({"t": [0, 1, 0, 1], "s": [0.9, 0.7, 0.5, 0.1], "w": [0, 1, 1, 1]})
    for curve in (pe.pr_curve, pe.roc_curve):
        assert curve(frame, "t", "s", weight="w").equals(curve(frame.tail(3), "t", "s"))


def test_calibration_agrees_with_scikit_learn(run, tmp_path):
    random = np.random.default_rng(0)
    chance = random.integers(0, 21, 500) / 20
    frame = pl.DataFrame(
        {"t": np.where(random.random(500) < chance, "yes", "no"), "s": chance, "g": 1}
    )
    found = run(frame, "calibration_curve", "t", "s", positive="yes", by="g")
    expected = calibration_curve(frame["t"], frame["s"], pos_label="yes", n_bins=10)
    assert pytest.approx(np.array(expected)) == found["observed", "mean_score"].to_numpy().T
    found.eval.write(tmp_path, schema=pe.schemas.CalibrationCurve)
    assert pe.read(tmp_path).collect()["count"].sum() == 500


def test_many_rows_with_few_scores_are_measured_as_any_others(small_blocks):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"t": random.random(5000) < 0.3, "s": random.normal(size=5000).round(1)})
    plain, weighted = (
        frame.with_columns(w=1).eval.classification("t", score="s", weight=w) for w in (None, "w")
    )
    assert plain["value"].to_list() == pytest.approx(weighted["value"].to_list())
