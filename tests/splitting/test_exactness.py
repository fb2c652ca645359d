"""Guarantees 2 to 4, against the plain definition: a part is a range of ranks of the draws."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import polars_eval as pe
from polars_eval.splitting.draws import Draws, positions
from polars_eval.splitting.quotas import round_table
from tests.helpers import crosstab, of_classes, sizes

pytestmark = pytest.mark.filterwarnings("ignore::polars_eval.EvalWarning")

class_sizes = st.lists(st.integers(1, 6) | st.integers(1, 400), min_size=1, max_size=25)
ratios = st.lists(st.integers(1, 9), min_size=2, max_size=3)
seeds = st.integers(0, 2**64 - 1)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (1000, {"ratio": "8:1:1"}, [800, 100, 100]),
        (1000, {"ratio": (7, 1, 2)}, [700, 100, 200]),
        (1000, {"ratio": "8:2"}, [800, 200]),
        (1000, {"ratio": " 0.7 : 0.3 "}, [700, 300]),
        (1000, {}, [800, 200]),
        (1000, {"validation": 0.1}, [700, 100, 200]),
        (1000, {"validation": 33, "test": 0.25}, [717, 33, 250]),
        (1000, {"train": 600, "test": np.int64(400)}, [600, 400]),
        (569, {"train": 0.7}, [398, 171]),
        (100, {"test": 0.07}, [93, 7]),
        (100, {"train": 0.29}, [29, 71]),
        (10, {"train": 0.7}, [7, 3]),
        (10, {"test": 0.9}, [1, 9]),
        (10, {"test": 1 - 0.7}, [7, 3]),
        (150, {"train": 2 / 3}, [100, 50]),
    ],
    ids=str,
)
def test_known_sizes(run, rows, options, expected):
    assert sizes(run(of_classes(rows), "split", **options)) == expected


def follows_the_draws(result, column, method, seed, ids):
    """Whether, within each class, each part is one run in the order of the draws."""
    drawn = result.with_columns(draw=Draws(method, seed, 0).of(ids)).sort("y", "draw")
    runs = drawn.select(pl.struct("y", column).rle_id().max() + 1).item()
    return runs == drawn.n_unique(["y", column])


def test_the_oracle_can_fail():
    result = of_classes(50).eval.stratified("y", seed=1)
    assert follows_the_draws(result, "split", "stratified", 1, positions(0, 50))
    assert not follows_the_draws(result, "split", "stratified", 2, positions(0, 50))


@pytest.mark.usefixtures("small_blocks")
@given(class_sizes, ratios, seeds, st.booleans())
def test_stratified_is_exact(run, classes, ratio, seed, keyed):
    rows = sum(classes)
    edges = [math.floor(Fraction(total, sum(ratio)) * rows) for total in np.cumsum(ratio).tolist()]
    totals = np.diff(edges, prepend=0)
    assume(totals.all())
    frame = of_classes(*classes).sample(fraction=1, shuffle=True, seed=1)
    result = run(frame, "stratified", "y", ratio=ratio, seed=seed, key="id" if keyed else None)
    assert result.drop("split").equals(frame)
    assert sizes(result) == totals.tolist()
    assert (abs(crosstab(result, "y", "split") * rows - np.outer(classes, totals)) < rows).all()
    ids = frame["id"].to_numpy().astype(np.uint64) if keyed else positions(0, rows)
    assert follows_the_draws(result, "split", "stratified", seed, ids)


@pytest.mark.usefixtures("small_blocks")
@given(class_sizes, st.integers(2, 12) | st.integers(2, 400), seeds)
def test_folds_are_even(run, classes, k, seed):
    assume(k <= sum(classes))
    result = run(of_classes(*classes), "kfold", k, stratify="y", seed=seed)
    table = crosstab(result, "y", "fold")
    assert table.shape[1] == k == result["fold"].max() + 1
    assert np.ptp(table.sum(axis=0)) <= 1
    assert np.ptp(table, axis=1).max() <= 1
    assert follows_the_draws(result, "fold", "kfold", seed, positions(0, result.height))


@pytest.mark.parametrize("k", [2, 7])
def test_large_frames_follow_the_definition(k):
    result = of_classes(600_000).eval.kfold(k, seed=3)
    assert np.ptp(sizes(result, "fold")) <= 1
    assert follows_the_draws(result, "fold", "kfold", 3, positions(0, 600_000))


def test_rounding_is_exact_past_64_bit_products():
    classes, totals = np.array([5 * 10**10 + 1, 3 * 10**10 + 2, 7]), [6 * 10**10, 2 * 10**10 + 10]
    table = round_table(classes, totals, Draws("split", 0, 0))
    assert (table.sum(axis=0).tolist(), table.sum(axis=1).tolist()) == (totals, classes.tolist())


@pytest.mark.parametrize(
    ("classes", "options", "expected"),
    [
        ((500, 500), {"ratio": "7:3"}, [[350, 150], [350, 150]]),
        ((98, 2), {"test": 0.2}, [[79, 19], [1, 1]]),
        ((960, 40), {"test": 0.5}, [[480, 480], [20, 20]]),
        ((97, 3), {"ratio": "6:2:2"}, [[59, 19, 19], [1, 1, 1]]),
    ],
)
def test_known_strata(classes, options, expected):
    for seed in range(10):
        for frame in (of_classes(*classes), of_classes(*classes).cast({"y": pl.Float64})):
            result = frame.eval.stratified("y", seed=seed, **options)
            assert crosstab(result, "y", "split").tolist() == expected


def test_a_lone_row_trains_and_is_named(run):
    frame = pl.DataFrame({"y": [*"AAAAABBBBBC"]})
    for seed in range(10):
        with pytest.warns(pe.EvalWarning, match="1 stratum of 'y'.*'C'") as warned:
            result = run(frame, "stratified", "y", seed=seed)
        assert len(warned) == 1
        assert result["split"][-1] == "train"


def test_many_small_strata_are_not_favoured():
    result = of_classes(*[1] * 1000, *[3] * 1000).eval.stratified("y", test=0.2)
    assert sizes(result) == [3200, 800]
    assert 160 < result.filter(pl.col("y") < 1000, split="test").height < 240


def test_strata_draw_independently():
    result = of_classes(*[5] * 20).eval.stratified("y").filter(split="test")
    assert result["y"].to_list() == list(range(20))
    assert (result["id"] % 5).n_unique() > 2
    sevens = of_classes(*[7] * 20).eval.stratified("y").filter(split="test")
    assert (sevens.height, set(sevens["y"].unique_counts())) == (28, {1, 2})


@pytest.mark.parametrize(
    ("method", "options", "shares"),
    [
        ("stratified", {"stratify": "y", "ratio": "5:3:2"}, [11 / 23, 7 / 23, 5 / 23]),
        ("kfold", {"stratify": "y", "k": 4}, [0.25] * 4),
        ("split", {}, [18 / 23, 5 / 23]),
    ],
)
def test_every_row_is_equally_likely_in_each_part(method, options, shares):
    result = getattr(pe, method)(of_classes(1, 2, 3, 4, 6, 7), repeats=600, **options)
    parts = result.drop("id", "y").select(pl.all().to_physical()).to_numpy()
    for part, share in enumerate(shares):
        counts = (parts == part).sum(axis=1)
        assert min(stats.binomtest(int(c), 600, share).pvalue for c in counts) > 1e-4


def test_seeds_repeats_and_methods_share_no_draws():
    frame = of_classes(200)
    tests = [
        tuple(column == "test")
        for seed in (0, 1)
        for column in frame.eval.split(seed=seed, repeats=100).drop("id", "y")
    ]
    assert len(set(tests)) == 200
    both = frame.eval.split(key="id").eval.stratified("y", key="id", name="other")
    assert 0 < both.filter(split="test", other="test").height < 20


def test_null_is_a_stratum_and_several_columns_combine(run):
    frame = pl.DataFrame({"a": [None, "x"] * 50, "b": [True] * 50 + [None] * 50})
    result = run(frame, "stratified", ["a", "b"])
    assert result.filter(split="test").group_by("a", "b").len()["len"].to_list() == [5] * 4


def test_without_shuffling_rows_are_cut_in_order(run):
    cut = run(of_classes(569), "split", train=0.7, shuffle=False)
    assert cut["split"].to_list() == ["train"] * 398 + ["test"] * 171
    folds = run(of_classes(10), "kfold", 3, shuffle=False)["fold"]
    assert folds.to_list() == [0, 0, 0, 0, 1, 1, 1, 2, 2, 2]
    classes = run(of_classes(5, 7, 5000), "kfold", 3, stratify="y", shuffle=False)
    assert classes.select((pl.col("fold").cast(int).diff().over("y") >= 0).all()).item()


def test_folds_leave_the_test_rows_out(run):
    split = of_classes(5000).eval.split(key="id", seed=3)
    result = run(split, "kfold", 5, key="id", seed=3)
    assert result["fold"].is_null().equals(result["split"] == "test")
    assert sizes(result, "fold") == [800] * 5
    assert sizes(run(split, "kfold", 5, within="all"), "fold") == [1000] * 5
    assert sizes(run(split, "kfold", 5, within=["test"]), "fold") == [200] * 5


def test_a_part_split_again_with_the_same_seed_is_exact():
    train = of_classes(50_000).eval.split(key="id").eval.parts().train
    assert sizes(train.eval.split(key="id")) == [32_000, 8_000]
