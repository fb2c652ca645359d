import json

import pandera.polars as pa
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.storage.formats.text import TextTable
from tests.helpers import Labelled, labelled


@pytest.fixture
def dirty(tmp_path):
    """100 good rows, and 5 that break the schema."""
    bad = "100,cheap,1\n101,0.5,\n102,-1,9\n103,0.5,1\n103,0.6,2\n"
    (tmp_path / "raw.csv").write_text(labelled().write_csv() + bad)
    return tmp_path / "raw.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_prepare_is_the_chain_in_one_call(suffix, tmp_path, out):
    getattr(labelled(), f"write_{suffix}")(tmp_path / f"raw.{suffix}")
    written = pe.prepare(tmp_path / f"raw.{suffix}", out, schema=Labelled, ratio="7:3", k=3, seed=4)
    chain = labelled().eval.stratified("y", ratio="7:3", key="id", seed=4)
    chain = chain.eval.kfold(3, stratify="y", key="id", seed=4)
    assert pe.read(out).collect().sort("id").equals(chain.sort("id"))
    assert written == json.loads(json.dumps(pe.manifest(out)))
    options = written["preparation"]["options"]
    assert (options["ratio"], options["k"], options["seed"]) == ("7:3", 3, 4)


@pytest.mark.parametrize("limit", [None, 4, 0.04])
def test_too_many_bad_rows_publish_nothing(limit, dirty, out):
    with pytest.raises(pe.ValidationError, match=r"(?s)line 102.*5 of 105 rows"):
        pe.prepare(dirty, out, schema=Labelled, max_rejected=limit)
    assert list(out.parent.iterdir()) == [dirty]


@pytest.mark.parametrize("limit", [5, 0.05])
def test_rows_in_are_rows_written_and_rows_rejected(limit, dirty, out):
    found = pe.prepare(dirty, out, schema=Labelled, max_rejected=limit)["preparation"]
    assert (found["rows_in"], found["rows_written"], found["rows_rejected"]) == (105, 100, 5)
    assert pl.read_parquet(out).height == 100
    rejected = pl.read_parquet(found["rejected"])
    assert rejected["x"].to_list() == ["cheap", "0.5", "-1", "0.5", "0.6"]
    assert rejected["reasons"].list.len().to_list() == [1, 1, 2, 1, 1]


def test_rejects_go_with_the_dataset_that_they_belong_to(dirty, out):
    aside = pe.prepare(dirty, out, schema=Labelled, max_rejected=5)["preparation"]["rejected"]
    pe.prepare(dirty, out, schema=Labelled, max_rejected=5, overwrite=True)
    assert pl.read_parquet(aside).height == 5
    pe.prepare(labelled(), out, schema=Labelled, overwrite=True)
    assert not list(out.parent.glob("*.rejected/*"))


def test_text_is_parsed_once(tmp_path, out, monkeypatch):
    labelled().write_csv(tmp_path / "raw.csv")
    readings, batches = [], TextTable.batches
    monkeypatch.setattr(TextTable, "batches", lambda *given: readings.append(1) or batches(*given))
    pe.prepare(tmp_path / "raw.csv", out, schema=Labelled, k=3)
    assert len(readings) == 1


def test_a_nightly_run_keeps_the_rows_of_the_last(out):
    pe.prepare(labelled(300).head(200), out, schema=Labelled, k=4)
    before = pe.read(out).collect().sort("id")
    written = pe.prepare(labelled(300), out, schema=Labelled, k=4, keep=out, overwrite=True)
    assert written["parts"] == {"train": 240, "test": 60}
    assert pe.read(out).collect().join(before, "id", how="semi").sort("id").equals(before)


@pytest.mark.parametrize(
    "odd", ["a b", "好瓜", "*", "^x$", "_row", "_unparsed_0", "reasons", "part"]
)
def test_any_column_name_works(odd, tmp_path, out):
    frame = labelled().rename({"y": odd})
    frame.write_csv(tmp_path / "raw.csv")
    written = pe.prepare(tmp_path / "raw.csv", out, label=odd, key="id", k=3)
    assert sorted(pe.read(out).collect()[:, :3].rows()) == sorted(frame.rows())
    assert {count["column"] for count in written["classes"]} == {odd}


def test_a_file_damaged_past_its_footer_is_named(tmp_path, out):
    for index in range(2):
        labelled(5000).write_parquet(tmp_path / f"{index}.parquet")
    content = bytearray((tmp_path / "1.parquet").read_bytes())
    content[4:2000] = b"\xff" * 1996
    (tmp_path / "1.parquet").write_bytes(content)
    with pytest.raises(pe.EvalError, match=r"1\.parquet' cannot be read"):
        pe.prepare(tmp_path / "*.parquet", out, label="y")
    scan = pl.scan_parquet(tmp_path / "*.parquet")
    for job in (lambda: scan.eval.write(out), scan.eval.regression("id", "x").collect):
        with pytest.raises(pe.EvalError, match=r"1\.parquet' cannot be read"):
            job()
    assert not out.exists()


def test_one_command_serves_the_first_night_and_the_next_inside_its_source(tmp_path):
    labelled().write_csv(tmp_path / "raw.csv")
    out = tmp_path / "out"
    first, second = (
        pe.prepare(tmp_path, out, schema=Labelled, keep=out, overwrite=True) for _ in "ab"
    )
    again = pe.prepare(out, out, schema=Labelled, overwrite=True)
    assert first["fingerprint"] == second["fingerprint"] == again["fingerprint"]


def test_a_label_and_a_key_are_checked_under_a_plain_schema(dirty, out):
    plain = pa.DataFrameSchema({"y": pa.Column(int, nullable=True)})
    written = pe.prepare(dirty, out, schema=plain, label="y", key="id", stratify=[], max_rejected=9)
    assert written["preparation"]["rows_rejected"] == 3
    assert plain.columns["y"].nullable
