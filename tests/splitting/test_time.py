import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

import polars_eval as pe
from tests.helpers import sizes

DAYS = pl.DataFrame({"t": pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 4, 9), eager=True)})


@given(st.lists(st.integers(-9, 20), min_size=10, max_size=60))
def test_no_timestamp_is_on_both_sides(run, times):
    assume(len(set(times)) >= 3)
    result = run(pl.DataFrame({"t": times}), "split", time="t", ratio="6:2:2")
    assert result["t"].to_list() == times
    assert result.n_unique() == len(set(times))
    assert result.sort("t")["split"].unique(maintain_order=True).to_list() == [
        "train",
        "validation",
        "test",
    ]


def test_a_cut_goes_to_the_nearest_timestamp():
    frame = pl.DataFrame({"t": [1] * 5 + [2] * 2 + [3] * 8})
    assert sizes(frame.eval.split(time="t")) == [7, 8]
    assert sizes(frame.eval.split(time="t", train=5)) == [5, 10]


@pytest.mark.parametrize("gap", ["7d", "1w", "168h", dt.timedelta(7), "7d12h"])
def test_rows_in_a_gap_get_null_and_are_still_written(run, gap, tmp_path):
    result = run(DAYS.reverse(), "split", time="t", gap=gap)
    assert result.reverse()["split"].to_list() == ["train"] * 73 + [None] * 7 + ["test"] * 20
    assert result.eval.write(tmp_path / "out")["parts"] == {
        "train": 73,
        "test": 20,
        "unassigned": 7,
    }


def test_a_day_is_a_calendar_day_across_a_clock_change():
    noon = pl.col("t").dt.combine(dt.time(12)).dt.replace_time_zone("Europe/Berlin")
    result = DAYS.select(noon).eval.split(time="t", test=7, gap="5d")
    assert result["split"].null_count() == 5
    autumn = DAYS.select(noon.dt.offset_by("210d")).eval.split(time="t", test=7, gap="5d")
    assert autumn["split"].null_count() == 5


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"gap": 3}, {"gap": 3}),
        ({"window": 10, "gap": 2}, {"max_train_size": 10, "gap": 2}),
        ({"horizon": 7, "gap": 1}, {"test_size": 7, "gap": 1}),
    ],
)
def test_rolling_agrees_with_time_series_split(run, ours, theirs):
    expected = [(a.tolist(), b.tolist()) for a, b in TimeSeriesSplit(4, **theirs).split(DAYS)]
    frame = DAYS.with_row_index("n").sample(fraction=1, shuffle=True, seed=0)
    for time, options in {"n": ours, "t": {k: f"{v}d" for k, v in ours.items()}}.items():
        resamples = run(frame, "rolling", time, 4, **options).eval.resamples()
        assert [(sorted(r.train["n"]), sorted(r.test["n"])) for r in resamples] == expected


class Events(pe.Dataset):
    t: int = pe.timestamp()
    user: int = pe.group()
    x: float = pe.feature()
    y: int = pe.label()


EVENTS = pl.DataFrame(
    {"t": range(100), "user": np.arange(100) % 10, "x": 0.0, "y": np.arange(100) // 50}
)


def test_a_declared_timestamp_or_group_is_never_forgotten():
    assert EVENTS.eval.split(schema=Events).filter(split="test")["t"].min() == 80
    assert EVENTS.eval.rolling(schema=Events).equals(EVENTS.eval.rolling("t"))
    for method in (pe.stratified, pe.kfold, pe.bootstrap, pe.leave_one_out):
        with pytest.raises(pe.EvalError, match=r"timestamp 't'.*time=False"):
            method(EVENTS, schema=Events)
        assert method(EVENTS, schema=Events, time=False).drop("t", "y").n_unique() == 10


def test_windows_after_a_split_never_touch_the_test_part(run):
    frame = run(pl.DataFrame({"t": range(100)}).eval.split(time="t"), "rolling", "t", 3)
    assert [(each.train["t"].max(), each.test["t"].max()) for each in frame.eval.resamples()] == [
        (19, 39),
        (39, 59),
        (59, 79),
    ]
