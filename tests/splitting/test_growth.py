import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe
from tests.helpers import counting_source, crosstab, labelled, sizes


@pytest.mark.parametrize("by", [{"key": "id"}, {"group": "g"}])
def test_inexact_parts_never_change_as_data_grows(run, by):
    frame = labelled(20_000).with_columns(g=pl.col("id") % 5000)
    whole = run(frame, "split", ratio="7:1:2", exact=False, seed=1, **by)
    assert sizes(whole) == pytest.approx([14_000, 2_000, 4_000], rel=0.1)
    assert run(frame.tail(50), "split", ratio="7:1:2", exact=False, seed=1, **by).equals(
        whole.tail(50)
    )
    folds = run(whole, "kfold", 4, exact=False, seed=1, **by)
    assert sizes(folds, "fold") == pytest.approx([3_500] * 4, rel=0.1)
    assert folds["fold"].is_null().equals(folds["split"] != "train")


def test_inexact_takes_one_pass():
    source, reads = counting_source(labelled())
    source.eval.split(key="id", exact=False, seed=1).collect()
    assert len(reads) == 1


def test_a_reused_seed_is_noticed_but_a_giant_group_is_not_mistaken_for_one(run):
    train = labelled(1000).eval.split(key="id", exact=False, seed=1).eval.parts().train
    with pytest.raises(pe.EvalError, match=r"test got 0.0%.*same `seed=1`"):
        run(train, "split", key="id", exact=False, seed=1)
    giant = labelled(9000).with_columns(g=pl.col("id").clip(upper_bound=30))
    assert all(run(giant, "split", group="g", exact=False, seed=s).height for s in range(5))


@given(st.integers(60, 500), st.integers(100, 500), st.integers(0, 99))
def test_kept_rows_stay_and_new_ones_restore_exactness(run, old, new, seed):
    random = np.random.default_rng(seed)
    frame = labelled(old + new).with_columns(y=random.choice(3, old + new, p=[0.5, 0.3, 0.2]))
    before = frame.head(old).eval.stratified("y", key="id", ratio="6:2:2", seed=seed)
    after = run(frame, "stratified", "y", key="id", ratio="6:2:2", keep=before.lazy(), seed=seed)
    assert after.head(old).equals(before)
    assert sizes(after) == sizes(frame.eval.split(ratio="6:2:2"))
    table = crosstab(after, "y", "split")
    assert (abs(table - np.outer(table.sum(axis=1), table.sum(axis=0)) / after.height) < 1).all()


def test_kept_folds_stay_even_as_rows_trickle_in():
    frame = labelled(120)
    folds = frame.head(100).eval.kfold(key="id")
    for rows in range(101, 121):
        grown = frame.head(rows).eval.kfold(key="id", keep=folds)
        assert grown.head(rows - 1).equals(folds)
        assert np.ptp(sizes(grown, "fold")) <= 1
        folds = grown


def test_new_rows_go_where_they_are_short_when_they_cannot_make_up_for_all():
    frame = labelled(110)
    before = frame.head(100).eval.split(key="id", test=1)
    assert sizes(frame.eval.split(key="id", keep=before)) == [99, 11]


def test_a_new_row_of_an_old_group_joins_it(run, tmp_path):
    frame = labelled(600).with_columns(g=pl.int_range(600) % 40 + pl.int_range(600) // 300 * 20)
    frame.head(300).eval.split(group="g").eval.write(tmp_path / "old")
    after = run(frame, "split", group="g", keep=pe.read(tmp_path / "old"), seed=9)
    together = pl.concat([after, pe.read(tmp_path / "old").collect()])
    assert together.n_unique(["g", "split"]) == 60
    assert sizes(after) == pytest.approx([480, 120], abs=5)
