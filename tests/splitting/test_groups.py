import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from tests.helpers import crosstab, of_classes, sizes

pytestmark = pytest.mark.filterwarnings("ignore::polars_eval.EvalWarning")


def skewed(groups, seed):
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), np.ceil(random.lognormal(2, 1.1, groups)).astype(int))
    mix = random.dirichlet([3, 1, 0.4], groups).cumsum(axis=1)[group]
    return pl.DataFrame({"g": group, "y": (random.random((len(group), 1)) > mix).sum(axis=1)})


def with_folds(frame, splits):
    folds = np.empty(frame.height, int)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return frame.with_columns(fold=folds)


@pytest.mark.usefixtures("small_blocks")
@given(st.integers(2, 30), st.integers(2, 12), st.integers(0, 99), st.sampled_from([None, "y"]))
def test_groups_stay_whole_and_no_fold_is_empty(run, groups, k, seed, stratify):
    assume(k <= groups)
    result = run(skewed(groups, seed), "kfold", k, group="g", stratify=stratify, seed=seed)
    assert result.n_unique(["g", "fold"]) == groups
    assert len(sizes(result, "fold")) == k


@pytest.mark.parametrize("groups", [12, 60, 1500])
def test_balance_is_at_least_scikit_learns(groups):
    def unevenness(frame):
        table = crosstab(frame, "y", "fold")
        return (table / table.sum(axis=1, keepdims=True)).std(axis=1).mean()

    ours, theirs = [], []
    for seed in range(5):
        frame = skewed(groups, seed)
        plain = with_folds(frame, GroupKFold().split(frame, groups=frame["g"]))
        mine = frame.eval.kfold(group="g", seed=seed)
        assert np.std(sizes(mine, "fold")) <= np.std(sizes(plain, "fold")) + 1e-9
        theirs.append(
            with_folds(frame, StratifiedGroupKFold().split(frame, frame["y"], frame["g"]))
        )
        ours.append(frame.eval.kfold(group="g", stratify="y", seed=seed))
    assert np.mean([*map(unevenness, ours)]) <= np.mean([*map(unevenness, theirs)]) + 1e-12


@pytest.mark.parametrize("stratify", [None, "y"])
def test_seeds_give_different_folds(stratify):
    def grouping(seed):
        result = skewed(40, 0).eval.kfold(group="g", stratify=stratify, seed=seed)
        return frozenset(frozenset(part["g"]) for part in result.partition_by("fold"))

    assert len({grouping(seed) for seed in range(8)}) == 8


def test_known_group_cases():
    mixed = [
        y for positives in (8, 8, 1, 1, 1, 1) for y in [1] * positives + [0] * (10 - positives)
    ]
    six = pl.DataFrame({"y": mixed, "g": np.arange(60) // 10})
    patients = pl.DataFrame({"g": np.arange(80) // 4}).with_columns(y=pl.col("g") < 5)
    for seed in range(15):
        folds = six.eval.kfold(2, stratify="y", group="g", seed=seed)
        assert sizes(folds.filter(y=1), "fold") == [10, 10]
        test = patients.eval.stratified("y", group="g", seed=seed).filter(split="test").unique()
        assert (test.height, test["y"].sum()) == (4, 1)


def test_large_groups_reach_the_test_part_too():
    result = skewed(100, 1).eval.split(group="g", repeats=40).drop("y")
    tested = result.group_by("g").agg(
        pl.len(), rate=pl.mean_horizontal(pl.exclude("g") == "test").mean()
    )
    assert 0.12 < tested.top_k(10, by="len")["rate"].mean() < 0.28


def test_groups_in_order_and_within_train(run):
    frame = pl.DataFrame({"g": [*"ccccbbaadd"]})
    assert run(frame, "split", group="g", shuffle=False)["split"].to_list()[7:] == [
        "train",
        "test",
        "test",
    ]
    nested = run(skewed(50, 0).eval.split(group="g"), "kfold", group="g")
    assert nested.n_unique(["g", "split", "fold"]) == 50
    assert nested["fold"].is_null().equals(nested["split"] == "test")


def test_leave_one_out(run):
    assert run(of_classes(5), "leave_one_out")["fold"].to_list() == [0, 1, 2, 3, 4]
    assert sizes(run(of_classes(5), "kfold", 5), "fold") == [1] * 5
    grouped = run(skewed(9, 0).eval.split(group="g"), "leave_one_out", group="g").drop_nulls()
    assert grouped["fold"].max() + 1 == grouped["g"].n_unique() == grouped.n_unique(["g", "fold"])


def test_continuous_labels_are_cut_into_deciles(run):
    frame = pl.DataFrame({"y": np.exp(np.arange(100) / 9), "decile": np.arange(100) // 10})
    assert (crosstab(run(frame, "kfold", 5, stratify="y"), "decile", "fold") == 2).all()
    whole = frame.with_columns(y=pl.int_range(100), quarter=pl.int_range(100) // 25)
    assert (crosstab(run(whole, "kfold", 5, stratify="y", bins=4), "quarter", "fold") == 5).all()


@pytest.mark.filterwarnings("error::polars_eval.EvalWarning")
def test_bins_are_fewer_for_few_rows_and_keep_ties_together():
    few = pl.DataFrame({"y": np.arange(25.0), "fifth": np.arange(25) // 5})
    assert (crosstab(few.eval.kfold(5, stratify="y"), "fifth", "fold") == 1).all()
    zeros = pl.DataFrame({"y": [0.0] * 55 + [*np.arange(1.0, 46)] + [None] * 5})
    assert sizes(zeros.eval.kfold(5, stratify="y").filter(y=0), "fold") == [11] * 5


@pytest.mark.parametrize("form", ["names", "flags", "booleans"])
def test_multilabel_balance_is_at_least_iterative_stratifications(public_data, form):
    flags = pl.read_csv(public_data / "emotions.csv")[:, -6:]
    named = (pl.when(pl.col(name) == 1).then(pl.lit(name)) for name in flags.columns)
    tags = {
        "names": pl.concat_list(named).list.drop_nulls(),
        "flags": pl.concat_list(pl.all()),
        "booleans": pl.concat_arr(pl.all() == 1),
    }
    frame = flags.with_columns(tags=tags[form])

    def unevenness(result):
        return (
            result.group_by("fold").agg(pl.sum(*flags.columns)).drop("fold").std().to_numpy().mean()
        )

    for seed in range(3):
        ours = frame.eval.kfold(10, stratify="tags", seed=seed)
        splitter = MultilabelStratifiedKFold(10, shuffle=True, random_state=seed)
        theirs = with_folds(frame, splitter.split(flags.to_numpy(), flags.to_numpy()))
        assert unevenness(ours) <= unevenness(theirs)
        assert np.ptp(sizes(ours, "fold")) <= 1
