"""Guarantee 6: nothing is read until collection, and nothing is stale after it."""

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.splitting import survey
from tests.helpers import Labelled, counting_source, labelled, sizes


def test_building_a_chain_reads_no_rows():
    source, reads = counting_source(labelled())
    chain = source.eval.validate(Labelled).eval.stratified("y").eval.kfold(3).eval.bootstrap()
    results = [chain.eval.summary("y"), *chain.eval.parts(), chain.eval.confusion("y", "fold")]
    chain.eval.resamples()
    assert all(result.collect_schema() and result.explain() for result in results)
    assert not reads
    chain.collect()
    assert reads


@pytest.mark.parametrize("length", [1, 3, 8])
def test_each_step_of_a_chain_does_its_passes_once(length, tmp_path, monkeypatch):
    surveys = []
    original = survey.Survey.__init__
    monkeypatch.setattr(survey.Survey, "__init__", lambda *a: surveys.append(1) or original(*a))
    labelled().write_parquet(tmp_path / "data.parquet")
    chain = pl.scan_parquet(tmp_path / "data.parquet")
    for index in range(length):
        chain = chain.eval.validate(Labelled).eval.stratified("y", name=f"s{index}").filter(True)
    assert chain.collect().width == 3 + length
    assert len(surveys) == length


def test_a_changed_text_file_gives_the_new_result(tmp_path):
    path = tmp_path / "data.csv"
    labelled(100).write_csv(path)
    chain = pl.scan_csv(path).eval.stratified("y").eval.kfold(2)
    assert sizes(chain.collect()) == [80, 20]
    labelled(200).write_csv(path)
    assert chain.collect().equals(pl.read_csv(path).eval.stratified("y").eval.kfold(2))


def test_a_changed_parquet_file_is_an_error_and_never_stale(tmp_path):
    path = tmp_path / "data.parquet"
    labelled(100).write_parquet(path)
    chain = pl.scan_parquet(path).eval.split().select("split")
    assert chain.collect().height == 100
    labelled(200).write_parquet(path)
    with pytest.raises(pe.EvalError, match="has changed since"):
        chain.collect()


def test_a_file_that_grows_between_passes_is_an_error(tmp_path, monkeypatch):
    labelled().write_csv(tmp_path / "data.csv")
    monkeypatch.setattr(
        survey, "refuse_empty", lambda *_: labelled(200).write_csv(tmp_path / "data.csv")
    )
    with pytest.raises(pe.EvalError, match="read again, another number"):
        pl.scan_csv(tmp_path / "data.csv").eval.stratified("y").collect()


@pytest.mark.parametrize("suffix", ["parquet", "ipc", "csv", "ndjson"])
def test_a_plain_scan_splits_as_its_data_frame_does(suffix, tmp_path):
    frame, path = labelled(), tmp_path / f"data.{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    scanned = getattr(pl, f"scan_{suffix}")(path).eval.stratified("y").collect()
    assert scanned["split"].equals(frame.eval.stratified("y")["split"])


def test_a_scan_of_hive_folders_keeps_its_order(tmp_path):
    labelled().write_parquet(tmp_path, partition_by="y")
    scan = pl.scan_parquet(tmp_path)
    assert scan.eval.split().collect().equals(scan.collect().eval.split())


@pytest.mark.skipif(pl.get_index_type() != pl.UInt32, reason="this Polars counts in 64 bits")
def test_more_rows_than_polars_can_count_are_refused_from_the_footers(tmp_path):
    pl.select(y=pl.repeat(True, 2**24)).write_parquet(tmp_path / "a.parquet", row_group_size=2**22)
    huge = pl.scan_parquet([tmp_path / "a.parquet"] * 257).eval.stratified("y")
    for job in (huge.collect, lambda: huge.eval.write(tmp_path / "out")):
        with pytest.raises(pe.EvalError, match=r"polars\[rt64\]"):
            job()
