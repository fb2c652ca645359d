import datetime as dt

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from tests.helpers import Labelled, labelled


class Visit(Labelled):
    patient: int = pe.group()


class TimedVisit(Visit):
    day: pl.Date = pe.timestamp()


def visits():
    day = pl.lit(dt.date(2024, 1, 1)) + pl.duration(days="id")
    return labelled(300).with_columns(patient=pl.col("id") % 30, day=day)


def halves(frame):
    """A split that is not ours: plain strings."""
    first = pl.int_range(pl.len()) < pl.len() // 2
    return frame.with_columns(split=pl.when(first).then(pl.lit("train")).otherwise(pl.lit("test")))


FAULTS = {
    "key_overlap": (lambda f: f.with_columns(pl.col("id") % 299), {"key": "id"}),
    "group_overlap": (lambda f: f, {"group": "patient"}),
    "time_overlap": (lambda f: f, {"time": "day"}),
    "duplicate_rows": (lambda f: pl.concat([f, f.head(2)]), {}),
    "missing_class": (lambda f: f.with_columns(f["y"].clone().scatter(0, 7)), {"label": "y"}),
    "label_shift": (
        lambda f: f.sort((pl.col("y") == 1) & (pl.col("x") > 0.3), maintain_order=True),
        {"label": "y"},
    ),
    "label_in_features": (lambda f: f.with_columns(z=pl.format("c{}", "y")), {"label": "y"}),
}


@pytest.mark.parametrize("check", FAULTS)
def test_each_fault_is_found_in_a_split_that_is_not_ours(check, run):
    spoil, options = FAULTS[check]
    frame = visits().sort("id") if check == "key_overlap" else visits()
    findings = pe.schemas.Audit.validate(run(halves(spoil(frame)), "audit", **options))
    severity = "error" if check.endswith("overlap") else "warning"
    assert findings.select("check", "severity").rows() == [(check, severity)]


@pytest.mark.parametrize("seed", range(5))
def test_our_own_assignments_are_clean(seed, run):
    frame = visits().eval.split(schema=Visit, seed=seed).eval.kfold(3, schema=Visit, repeats=2)
    assert run(frame, "audit", schema=Visit).is_empty()


def test_a_shifted_or_rescaled_numeric_label_is_found():
    frame = pl.DataFrame({"y": np.arange(200.0)}).with_columns(cents=pl.col("y") * 100)
    assert set(halves(frame).eval.audit(label="y")["check"]) == {"label_shift", "label_in_features"}


LEAKS = {
    "key_overlap": lambda f: pl.concat(f.eval.split(schema=Visit, seed=seed) for seed in (0, 5)),
    "group_overlap": lambda f: f.eval.kfold(3, group="patient", name="fold_0").eval.kfold(
        3, name="fold_1"
    ),
}


@pytest.mark.parametrize("check", LEAKS)
def test_a_leak_in_any_repeat_is_never_published(check, tmp_path):
    with pytest.raises(pe.LeakageError) as raised:
        LEAKS[check](visits()).lazy().eval.write(tmp_path / "data", schema=Visit)
    assert check in raised.value.findings["check"]
    assert not (tmp_path / "data").exists()


def test_a_split_by_time_may_pass_through_groups_but_must_follow_time(tmp_path):
    written = (
        visits().eval.split(schema=TimedVisit, gap="7d").eval.write(tmp_path, schema=TimedVisit)
    )
    assert written["parts"] == {"train": 233, "test": 60, "unassigned": 7}
    with pytest.raises(pe.LeakageError, match="time_overlap"):
        visits().eval.split().eval.write(tmp_path, schema=TimedVisit, overwrite=True)
    assert pe.manifest(tmp_path) == written


def test_someone_elses_leaking_split_is_not_published_either(tmp_path):
    with pytest.raises(pe.LeakageError, match="group_overlap"):
        halves(visits()).eval.write(tmp_path, schema=Visit)
    with pytest.raises(pe.LeakageError, match="'patient'"):
        pe.prepare(visits(), tmp_path, schema=Visit, group="day")


def test_time_is_checked_whatever_the_parts_are_called_or_else_refused():
    def audited(names):
        return halves(visits()).with_columns(pl.col("split").replace(names)).eval.audit(time="day")

    assert audited({"train": "Training", "test": "val"})["check"].to_list() == ["time_overlap"]
    with pytest.raises(pe.EvalError, match="where the part 'b'"):
        audited({"test": "b"})
