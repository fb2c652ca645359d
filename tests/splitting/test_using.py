import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import polars_eval as pe
from tests.helpers import Labelled, counting_source, is_partition, labelled

ASSIGNED = labelled().eval.stratified("y", ratio="6:2:2").eval.kfold(3, stratify="y")


@pytest.mark.parametrize("frame", [ASSIGNED, ASSIGNED.lazy()], ids=["eager", "lazy"])
def test_parts_unpack_and_only_train_keeps_its_folds(frame):
    train, _, _ = parts = frame.eval.parts()
    assert list(map(id, (parts.train, parts.validation, parts.test))) == list(map(id, parts))
    assert type(train) is type(frame)
    assert [part.lazy().collect().shape for part in parts] == [(60, 4), (20, 3), (20, 3)]


def test_a_two_way_split_has_no_validation_part():
    assert not hasattr(labelled().eval.split().eval.parts(), "validation")


def test_resamples_prefer_folds_and_hide_every_assignment():
    resamples = ASSIGNED.lazy().eval.resamples()
    assert [resample.name for resample in resamples] == ["fold=0", "fold=1", "fold=2"]
    train = ASSIGNED.filter(split="train")["id"]
    assert is_partition(train, *(r.test.collect()["id"] for r in resamples))
    assert is_partition(train, *(part.collect()["id"] for part in resamples[-1][1:]))
    assert resamples[:2][1].train.collect_schema().names() == ["id", "x", "y"]


def test_a_three_way_split_resamples_on_validation():
    (resample,) = ASSIGNED.drop("fold").eval.resamples()
    assert resample.test.equals(ASSIGNED.eval.parts().validation)


def test_repeats_and_nesting():
    resamples = labelled().eval.kfold(4, repeats=3).eval.resamples()
    assert (len(resamples), resamples[5].name) == (12, "fold_1=1")
    inner = resamples[5].train.eval.kfold(3).eval.resamples()
    assert [(r.train.height, r.test.height) for r in inner] == [(50, 25)] * 3


def test_renamed_and_foreign_assignments():
    frame = labelled().with_columns(draws=7).eval.split(name="holdout")
    with pytest.raises(pe.EvalError, match="pass `assignment="):
        frame.eval.parts()
    for variant in (frame, frame.cast({"holdout": pl.String})):
        assert variant.eval.parts(assignment="holdout").test.columns == ["id", "x", "y", "draws"]


def test_summary(run):
    result = run(ASSIGNED.with_columns(y=pl.col("y") * (pl.col("split") != "test")), "summary", "y")
    pe.schemas.Summary.validate(result)
    names = ["train", "validation", "test", "fold=0", "fold=1", "fold=2"]
    assert result["part"].unique(maintain_order=True).to_list() == names
    assert result.filter(part="test").drop("part").rows() == [
        (0, 20, 1.0),
        (1, 0, 0.0),
        (2, 0, 0.0),
    ]
    drawn = run(labelled().eval.bootstrap(), "summary")
    assert pe.schemas.Summary.validate(drawn)["part"].to_list() == ["draws=train", "draws=test"]


def test_to_sklearn_reads_once_and_holds_no_test_row():
    source, reads = counting_source(ASSIGNED)
    X, y, cv = source.eval.to_sklearn(schema=Labelled)
    assert len(reads) == 1
    assert X.equals(ASSIGNED.filter(split="train").select("x"))
    expected = [
        LogisticRegression().fit(r.train[["x"]], r.train["y"]).score(r.test[["x"]], r.test["y"])
        for r in ASSIGNED.eval.resamples()
    ]
    assert cross_val_score(LogisticRegression(), X, y, cv=cv, n_jobs=2).tolist() == expected
    assert GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=cv).fit(X, y).n_splits_ == 3


def test_to_sklearn_serves_every_scheme():
    X, _, cv = ASSIGNED.drop("fold").eval.to_sklearn("y", features="x")
    assert (X.height, [(len(a), len(b)) for a, b in cv]) == (80, [(60, 20)])
    drawn = labelled().eval.bootstrap()
    ((train, test),) = drawn.eval.to_sklearn("y", features="x").cv
    assert np.bincount(train, minlength=100).tolist() == drawn["draws"].to_list()
    assert test.tolist() == (drawn["draws"] == 0).arg_true().to_list()


@pytest.mark.parametrize("leak", ["y", "id", "fold", "split"])
def test_features_never_include_what_would_leak(leak):
    with pytest.raises(pe.EvalError, match=f"features include '{leak}'"):
        ASSIGNED.eval.to_sklearn(features=["x", leak], schema=Labelled)


def test_draws_are_known_under_any_name():
    (only,) = (
        pl.DataFrame({"x": range(50)}).eval.bootstrap(name="boot").eval.resamples(assignment="boot")
    )
    assert only.train.height == 50


def test_splitting_after_folding_is_warned_of():
    with pytest.warns(pe.EvalWarning, match="Split first"):
        pl.DataFrame({"x": range(50)}).eval.kfold().eval.split()
