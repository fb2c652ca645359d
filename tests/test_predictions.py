import sys

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import polars_eval as pe
from tests.helpers import Labelled, labelled


def learnable(rows=120):
    return labelled(rows).with_columns(x=pl.col("x") * 2 + pl.col("y"))


class Memory:
    """Predicts 1 for exactly the rows that it was fitted on."""

    def fit(self, features, label):
        assert not hasattr(self, "seen")
        self.seen = features["x"]

    def predict(self, features):
        return features["x"].is_in(self.seen.implode()).cast(int).to_numpy()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_predictions_are_scikit_learns_on_the_same_folds(n_jobs):
    order = pl.Enum(["z", "a", "m"])
    frame = learnable().with_columns(
        pl.col("y").replace_strict(dict(enumerate("zam")), return_dtype=order)
    )
    folds, model = frame.eval.kfold(4), LogisticRegression()
    found = folds.lazy().eval.cross_predict(model, "y", features="x", n_jobs=n_jobs).sort("sample")
    X, y, cv = folds.eval.to_sklearn("y", features="x")
    assert found["predicted"].to_list() == list(cross_val_predict(model, X, y, cv=cv))
    chances = cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    np.testing.assert_allclose(found["score_a", "score_m", "score_z"], chances)
    assert pe.schemas.Predictions.validate(found)["truth"].equals(frame["y"])
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    "scheme",
    [
        lambda f: f.eval.split(repeats=3),
        lambda f: f.eval.split().eval.kfold(3, repeats=2),
        lambda f: f.eval.bootstrap(repeats=3),
        lambda f: f.eval.rolling("id", 3, gap=2),
        lambda f: f.head(8).eval.leave_one_out(),
    ],
)
def test_a_fresh_model_sees_the_train_rows_of_each_resample_and_no_others(scheme):
    frame = scheme(learnable())
    found = frame.eval.cross_predict(Memory(), schema=Labelled, include_train=True)
    assert (found["predicted"] == (found["part"] == "train")).all()
    for each in frame.eval.resamples():
        held_out = found.filter(resample=each.name, part="test")
        assert held_out["sample"].to_list() == each.test["id"].to_list()


def test_the_test_part_is_left_alone_unless_it_is_named():
    frame = learnable().eval.split(ratio="6:2:2")
    for part, options in {"validation": {}, "test": {"on": "test"}}.items():
        found = frame.eval.cross_predict(Memory(), schema=Labelled, **options)
        assert found["sample"].to_list() == frame.filter(split=part)["id"].to_list()
        assert set(found["part"]) == {part}


def test_training_rows_show_overfitting_and_are_never_pooled():
    found = (
        labelled()
        .eval.kfold()
        .eval.cross_predict(DecisionTreeClassifier(), schema=Labelled, include_train=True)
    )
    train, test = found.eval.classification("truth", "predicted", metrics="accuracy", by="part")[
        "value"
    ]
    assert train == 1 > 0.6 > test
    for measure in (pe.confusion, pe.classification, pe.regression, pe.per_class):
        with pytest.raises(pe.EvalError, match="Add 'part' to `by`"):
            measure(found, "truth", "predicted", by="resample")


def test_repeats_do_not_narrow_an_interval():
    def width(repeats):
        found = (
            learnable()
            .eval.kfold(repeats=repeats)
            .eval.cross_predict(LinearRegression(), schema=Labelled)
        )
        _, _, low, high = found.eval.regression("truth", "predicted", metrics="mse", ci=0.95).row(0)
        return high - low

    assert width(9) == pytest.approx(width(1), rel=0.2)


def test_scores_line_up_when_a_fit_lacks_a_class():
    frame = pl.DataFrame({"x": range(9), "y": list("abbbbcccc")}).eval.kfold(3, shuffle=False)
    found = frame.eval.cross_predict(DummyClassifier(), "y", features="x")
    assert found["score_a", "score_b", "score_c"].row(0) == pytest.approx((0, 1 / 3, 2 / 3))


def test_decision_values_and_weights_reach_the_result():
    class Weighted(Labelled):
        w: float = pe.weight()

    frame = (
        learnable()
        .filter(pl.col("y") < 2)
        .with_columns(w=pl.col("y") * 9 + 1.0)
        .eval.kfold(2, stratify="y")
    )
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__C": [1]})
    found = frame.eval.cross_predict(search, schema=Weighted)
    assert ((found["score_1"] > 0) == (found["predicted"] == 1)).all()
    prior = frame.eval.cross_predict(DummyClassifier(), schema=Weighted)
    assert prior["score_1"].to_list() == pytest.approx([10 / 11] * 80)


def test_a_failure_names_the_resample():
    frame = pl.DataFrame({"x": range(6), "y": [0, 0, 0, 0, 1, 1]}).eval.kfold(3, shuffle=False)
    with pytest.raises(pe.EvalError, match="resample 'fold=2'"):
        frame.eval.cross_predict(LogisticRegression(), "y", features="x")


def test_progress_is_shown_when_asked(capsys):
    learnable().eval.kfold().eval.cross_predict(Memory(), schema=Labelled, progress=True)
    assert "100%" in capsys.readouterr().err


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "joblib", None)
    with pytest.raises(pe.EvalError, match=r'pip install ".\[sklearn\]"'):
        learnable().eval.kfold().eval.cross_predict(Memory(), schema=Labelled)


def test_intervals_resample_the_groups_that_the_schema_declares():
    class Grouped(Labelled):
        site: int = pe.group()

    frame = learnable().with_columns(site=pl.col("x").rank("ordinal").cast(int) // 10)
    found = frame.eval.kfold(3, schema=Grouped).eval.cross_predict(
        LinearRegression(), schema=Grouped
    )
    default, by_group, by_row = (
        found.eval.regression("truth", "predicted", metrics="mse", ci=0.9, cluster=cluster)
        for cluster in (None, "group", "sample")
    )
    assert default.equals(by_group)
    assert not default.equals(by_row)


def test_samples_pair_up_after_an_unordered_step():
    query = labelled(50_000).lazy().group_by("id").first().eval.kfold(2, key="id")
    first, second = (query.eval.cross_predict(DummyClassifier(), "y", features="x") for _ in "ab")
    assert first.equals(second)


def test_decisions_between_pairs_are_not_taken_for_scores_of_classes():
    model = make_pipeline(SVC(decision_function_shape="ovo"))
    assert (
        learnable().eval.kfold().eval.cross_predict(model, schema=Labelled).columns[-1]
        == "predicted"
    )


@pytest.mark.parametrize("lost", ["sample", "resample"])
def test_the_guard_on_training_rows_survives_the_loss_of_a_column(lost):
    found = (
        learnable().eval.kfold().eval.cross_predict(Memory(), schema=Labelled, include_train=True)
    )
    with pytest.raises(pe.EvalError, match="training rows"):
        found.drop(lost).cast({"part": pl.Categorical}).eval.confusion("truth", "predicted")
