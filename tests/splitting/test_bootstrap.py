import numpy as np
import polars as pl
import pytest
from scipy import stats

from polars_eval.splitting.draws import Draws
from tests.helpers import of_classes


@pytest.mark.parametrize("rows", [100_000, 2_500_000])
def test_draws_are_multinomial(rows):
    draws = of_classes(rows).eval.bootstrap()["draws"].to_numpy()
    assert draws.sum() == rows
    expected = stats.poisson.pmf(range(5), 1)
    assert np.bincount(draws)[:5] / rows == pytest.approx(expected, abs=2 / rows**0.5)


def test_draws_fall_in_each_half_by_a_binomial_law():
    counts = [Draws("bootstrap", seed, 0).binomial(100_000, 3, 7, "") for seed in range(300)]
    assert stats.kstest(counts, stats.binom(100_000, 3 / 7).cdf).pvalue > 0.001


@pytest.mark.usefixtures("small_blocks")
def test_strata_keep_their_sizes(run):
    result = run(of_classes(300, 1, 45), "bootstrap", stratify="y", repeats=2)
    totals = result.group_by("y").agg(pl.sum("draws_0", "draws_1")).sort("y")
    assert totals.rows() == [(0, 300, 300), (1, 1, 1), (2, 45, 45)]


def test_groups_are_drawn_whole(run):
    frame = of_classes(*range(1, 31)).with_columns(big=pl.col("y") > 19)
    groups = run(frame, "bootstrap", group="y", stratify="big").drop("id").unique()
    assert (groups.height, groups["draws"].sum(), groups.filter("big")["draws"].sum()) == (
        30,
        30,
        10,
    )


def test_train_repeats_its_rows_and_test_is_out_of_the_bag():
    result = of_classes(100).eval.split().eval.bootstrap()
    assert result["draws"].is_null().equals(result["split"] == "test")
    (resample,) = result.eval.resamples()
    drawn = result.drop_nulls()
    assert resample.train["id"].to_list() == np.repeat(drawn["id"], drawn["draws"]).tolist()
    assert resample.test.equals(drawn.filter(draws=0).select("id", "y"))
