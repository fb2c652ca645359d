import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

import polars_eval as pe

rows = st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.floats(0.1, 9)), min_size=1)


@pytest.mark.filterwarnings("ignore:A single label")
@given(rows, st.sampled_from([None, "truth", "predicted", "all"]), st.sampled_from([None, "w"]))
def test_agrees_with_scikit_learn(run, rows, normalize, weight):
    frame = pl.DataFrame(rows, ["t", "p", "w"], orient="row")
    result = run(frame, "confusion", "t", "p", normalize=normalize, weight=weight)
    expected = confusion_matrix(
        frame["t"],
        frame["p"],
        sample_weight=frame["w"] if weight else None,
        normalize={"truth": "true", "predicted": "pred"}.get(normalize, normalize),
    )
    square = pe.matrix(pe.schemas.Confusion.validate(result))
    assert square[:, 1:].fill_null(0).to_numpy() == pytest.approx(expected, rel=1e-9)
    assert result["count"].dtype == (pl.Float64 if weight else pl.Int64)


def test_every_group_has_the_full_matrix(run):
    frame = pl.DataFrame({"fold": [None, 1, 1, 1], "t": [1, 0, 0, 0]})
    result = run(frame, "confusion", "t", "t", by="fold")
    assert pe.matrix(result).rows() == [
        (1, 0, 3, 0),
        (1, 1, 0, 0),
        (None, 0, 0, 0),
        (None, 1, 0, 1),
    ]
    assert run(frame.tail(3), "confusion", "t", "t")["count"].to_list() == [3, 0, 0, 0]


LEVELS = pl.Enum(["low", "mid", "high"])


@pytest.mark.parametrize(
    ("truth", "predicted", "order"),
    [
        (LEVELS, LEVELS, ["low", "mid", "high"]),
        (LEVELS, pl.String, ["low", "mid", "high"]),
        (LEVELS, pl.Enum(["high", "none", "low"]), ["low", "mid", "high", "none"]),
        (pl.Categorical, pl.String, ["high", "low"]),
    ],
)
def test_text_labels_are_compared_by_value_and_enums_keep_their_order(run, truth, predicted, order):
    frame = pl.DataFrame({"t": ["low", "high", "high"], "p": ["low", "low", "high"]})
    result = run(frame.cast({"t": truth, "p": predicted}), "confusion", "t", "p")
    assert pe.matrix(result).columns[1:] == order
    assert set(result.filter(count=1).drop("count").rows()) == set(frame.rows())


@pytest.mark.parametrize(
    "dtypes", [(pl.Int8, pl.Int64), (pl.Boolean, pl.UInt8), (pl.Int64, pl.Float32)]
)
def test_numbers_are_compared_by_value(run, dtypes):
    frame = pl.DataFrame({"t": [0, 1, 1], "p": [0, 0, 1]}).cast(
        dict(zip("tp", dtypes, strict=True))
    )
    assert run(frame, "confusion", "t", "p")["count"].to_list() == [1, 0, 1, 1]


def test_labels_set_the_order_and_nulls_can_be_dropped(run):
    frame = pl.DataFrame({"t": [1, 2, 2, None], "p": [1.0, 1.0, float("nan"), 2.0]})
    result = run(frame, "confusion", "t", "p", labels=[2, 9, 1], nulls="drop")
    assert result["count"].to_list() == [0, 0, 1, 0, 0, 0, 0, 0, 1]


def test_float32_weights_do_not_drift():
    frame = pl.select(t=pl.repeat(True, 20_000_000), w=pl.lit(1, pl.Float32))
    assert frame.eval.confusion("t", "t", weight="w")["count"].sum() == 20_000_000


def test_many_classes_need_no_matrix():
    frame = pl.DataFrame({"t": np.arange(50_000)})
    with pytest.raises(pe.EvalError, match="limit of 12,000 classes"):
        frame.eval.confusion("t", "t")
    assert frame.eval.per_class("t", "t").height == 50_000
    assert frame.eval.classification("t", "t", metrics="mcc")["value"].item() == pytest.approx(1)
