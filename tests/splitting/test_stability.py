"""Guarantee 5: a seed keeps its assignment. These digests must never change."""

import datetime as dt
import hashlib
import json
from pathlib import Path

import polars as pl
import pytest

import polars_eval as pe

N = 3000
FRAME = pl.DataFrame(
    {
        "id": [n * 7919 % N - 50 for n in range(N)],
        "name": [f"好 {n}" for n in range(N)],
        "day": [dt.date(2000, 1, 1) + dt.timedelta(n) for n in range(N)],
        "y": ["abbcccdddd"[n * n % 97 % 10] for n in range(N)],
        "x": [n * n % 1009 / 7 for n in range(N)],
        "site": [int(n**0.6) for n in range(N)],
        "visit": [n // 3 for n in range(N)],
        "tags": [[t for t in range(5) if n * n % 101 % (t + 2) == 0] for n in range(N)],
    }
).with_columns(raw=pl.col("name").cast(pl.Binary), at=pl.col("day").cast(pl.Datetime("ms", "UTC")))

CALLS = {
    "split": lambda f: f.eval.split(),
    "split by integer": lambda f: f.eval.split(key="id", seed=1, ratio="8:1:1"),
    "split by string": lambda f: f.eval.split(key="name", repeats=2),
    "split by bytes and date": lambda f: f.eval.split(key=["raw", "day"]),
    "split by datetime": lambda f: f.eval.split(key="at"),
    "split by group": lambda f: f.eval.split(group="site"),
    "split inexactly": lambda f: f.eval.split(key="name", exact=False, seed=5),
    "stratified": lambda f: f.eval.stratified("y", ratio="7:2:4", seed=42),
    "stratified by key": lambda f: f.eval.stratified(["y", "site"], key="id", ratio="7:2:4"),
    "stratified by bins": lambda f: f.eval.stratified("x", key="id"),
    "stratified by labels": lambda f: f.eval.stratified("tags", key="id"),
    "stratified and kept": lambda f: f.eval.stratified(
        "y", key="id", keep=f.filter(pl.col("id") < 999).eval.split(key="id")
    ),
    "kfold": lambda f: f.eval.split().eval.kfold(7, stratify="y"),
    "kfold by few groups": lambda f: f.eval.kfold(stratify="y", group="site"),
    "kfold by many groups": lambda f: f.eval.kfold(stratify="y", group="visit"),
    "leave one out by key": lambda f: f.eval.leave_one_out(key="name"),
    "bootstrap": lambda f: f.eval.bootstrap(),
    "bootstrap by key": lambda f: f.eval.bootstrap(key="id", stratify="y"),
    "bootstrap by group": lambda f: f.eval.bootstrap(group="site"),
}
GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::polars_eval.EvalWarning")


def digest(result):
    added = result.sort("day").drop(FRAME.columns, strict=False)
    return hashlib.sha256(repr(added.rows()).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", CALLS)
def test_golden_assignments(name):
    assert digest(CALLS[name](FRAME)) == GOLDEN[name]


def test_golden_bootstrap_of_a_long_frame():
    draws = pl.DataFrame({"day": range(2_500_001)}).eval.bootstrap()["draws"]
    assert int(draws.cast(pl.Int64).dot(pl.int_range(len(draws), eager=True))) == GOLDEN["long"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", CALLS)
def test_block_sizes_and_file_layout_do_not_matter(name, tmp_path):
    for index, piece in enumerate(FRAME.iter_slices(700)):
        piece.write_parquet(tmp_path / f"{index}.parquet", row_group_size=90)
    assert digest(CALLS[name](pl.scan_parquet(tmp_path)).collect()) == GOLDEN[name]


@pytest.mark.parametrize("name", [name for name in CALLS if " by " in name or "kept" in name])
@pytest.mark.parametrize("text", [pl.Categorical, "enum"])
def test_with_a_key_order_widths_and_other_columns_do_not_matter(name, text):
    def retyped(column):
        return pl.Enum(FRAME[column].unique().sort(descending=True)) if text == "enum" else text

    changed = FRAME.sample(fraction=1, shuffle=True, seed=2).cast(
        {
            "id": pl.Int16,
            "site": pl.UInt8,
            "visit": pl.Int128,
            "y": retyped("y"),
            "name": retyped("name"),
        }
    )
    assert digest(CALLS[name](changed.with_columns(other=1)).drop("other")) == GOLDEN[name]


@pytest.mark.parametrize("odd", ["*", "^y$", "a b", "标签", "_row", "truth"])
def test_any_column_name_works(odd, run):
    frame = FRAME.select("id", "y", "site")
    for column in frame.columns:
        renamed = frame.rename({column: odd})
        names = dict(zip(("key", "stratify", "group"), renamed.columns, strict=True))
        expected = pe.kfold(frame, key="id", stratify="y", group="site")["fold"]
        assert run(renamed, "kfold", **names)["fold"].equals(expected)
