import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polars_eval as pe


def test_delong_on_the_asah_data(public_data):
    frame = pl.scan_csv(public_data / "asah.csv")
    found = pe.compare.delong(frame, "outcome", "wfns", "s100b", positive="Poor")
    assert found["statistic", "p_value"].row(0) == pytest.approx(
        (2.20898359144091, 0.0271757822291882)
    )


@given(st.integers(0, 999), st.sampled_from([4, 10**6]))
def test_delong_is_its_definition_by_pairs(seed, distinct):
    scores = np.random.default_rng(seed).integers(0, distinct, (2, 30))
    truth = np.arange(30) < 12
    wins = (np.sign(scores[:, truth, None] - scores[:, None, ~truth]) + 1) / 2
    lead = wins[0] - wins[1]
    variance = lead.mean(1).var(ddof=1) / 12 + lead.mean(0).var(ddof=1) / 18
    frame = pl.DataFrame({"y": truth, "a": scores[0], "b": scores[1]})
    found = pe.compare.delong(frame, "y", "a", "b", alternative="greater")
    assert found["p_value"].item() == pytest.approx(stats.norm.sf(lead.mean() / variance**0.5))


def test_friedman_on_demsars_table(public_data):
    frame = pl.read_csv(public_data / "demsar2006_table6.csv")
    found = pe.compare.friedman(frame, frame.columns[5:], higher_is_better=False)
    figures = found["statistic", "f_statistic", "critical_difference"].row(0)
    assert figures == pytest.approx((9.28, 3.69, 1.25), abs=0.005)
    assert pe.compare.friedman(frame, frame.columns[1:5])["statistic"][0] == pytest.approx(
        9.857, abs=0.001
    )


def test_friedman_without_ties_is_scipys():
    scores = np.random.default_rng(0).random((12, 4)) + np.array([0, 0.1, 0.2, 0.9])
    frame = pl.DataFrame(scores, list("abcd"))
    found = pe.compare.friedman(frame, frame.columns)
    assert found["statistic", "p_value"].row(0) == pytest.approx(stats.friedmanchisquare(*scores.T))
    assert found["model"][0] == "d"


def test_corrected_t_on_scikit_learns_example(public_data):
    frame = pl.read_csv(public_data / "sklearn_moons_cv_auc.csv").pivot("model", values="roc_auc")
    for sizes in ({"k": 10}, {"n_train": "n_train", "n_test": "n_test"}):
        found = pe.compare.corrected_t(frame, "rbf", "linear", alternative="greater", **sizes)
        assert found["statistic", "p_value"].row(0) == pytest.approx((0.750, 0.227), abs=0.0005)


def test_corrected_t_counts_resamples_and_not_rows():
    frame = pl.DataFrame({"a": [3, 1, 2, 6], "b": [0] * 4})
    found = pe.compare.corrected_t(frame, "a", "b", n_train=800, n_test=200).row(0, named=True)
    assert found["statistic"] == pytest.approx(3 / (14 / 3 * (1 / 4 + 1 / 4)) ** 0.5)
    assert found["df"] == 3


def test_mcnemar():
    right = pl.DataFrame([(1, 0)] * 30 + [(0, 1)] * 12 + [(1, 1)] * 50, ["a", "b"], orient="row")
    frame = right.with_columns(y=1)
    found = pe.compare.mcnemar(frame.lazy(), "y", "a", "b").row(0)
    assert found == pytest.approx((30, 12, 17**2 / 42, stats.chi2.sf(17**2 / 42, 1), "chi-square"))
    exact = pe.compare.mcnemar(frame, "y", "a", "b", exact=True)["p_value"].item()
    assert exact == pytest.approx(stats.binomtest(12, 42).pvalue)
    assert pe.compare.mcnemar(frame, "y", "a", "a")["p_value"].item() == 1


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("PPNPNN", "PNPNPN", ("a", False)),
        ("NPPPNN", "PPNPNN", ("b", False)),
        ("PNNNPP", "NPPPNN", (None, True)),
        ("PNPNPN", "PNPNPN", (None, False)),
    ],
)
def test_dominance(a, b, expected):
    def scores(ranked):
        return [-place for kind in "PN" for place, each in enumerate(ranked) if each == kind]

    frame = pl.DataFrame({"y": [1] * 3 + [0] * 3, "a": scores(a), "b": scores(b)})
    even = [ranked[:3].count("P") / 3 for ranked in (a, b)]
    assert pe.compare.dominance(frame, "y", "a", "b").row(0) == pytest.approx((*expected, *even))


def test_scores_that_cannot_be_paired_are_refused():
    frame = pl.DataFrame({"y": [0, 1, 0, 1], "a": [1, 2, 3, 4], "b": [1, None, 3, 4]})
    with pytest.raises(pe.EvalError, match="cannot be paired: 'b' has none for 1 resample"):
        pe.compare.corrected_t(frame, "a", "b", k=4)
    with pytest.raises(pe.EvalError, match="'b' is null in 1 row"):
        pe.compare.delong(frame, "y", "a", "b")
    repeated = frame.with_columns(resample=pl.lit("fold=0"), part=pl.lit("test"), sample=0)
    with pytest.raises(pe.EvalError, match="more than once"):
        pe.compare.mcnemar(repeated, "y", "a", "a")


def test_rounding_is_no_difference_and_no_variance_gives_no_verdict():
    frame = pl.DataFrame({"a": [0.1 + 0.2] * 5, "b": [0.3] * 5, "c": [0.5] * 5})
    assert [pe.compare.corrected_t(frame, "a", other, k=5)["p_value"].item() for other in "bc"] == [
        1,
        None,
    ]
    assert pe.compare.friedman(frame.head(2), ["b", "c"])["f_p_value"][0] == pytest.approx(0.5)
