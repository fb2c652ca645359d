import os
import signal
from pathlib import Path

import pandera.polars as pa
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.engine import cluster, duplicates
from polars_eval.pipeline import cluster as pipeline
from tests.helpers import Labelled, labelled, python


class Keyless(pe.Dataset):
    x: float = pe.feature(ge=0)
    y: int = pe.label()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(cluster, "PIECE_ROWS", 1500)
    monkeypatch.setattr(cluster, "BLOCK_ROWS", 400)
    monkeypatch.setattr(duplicates, "SORT_ROWS", 4000)


def saved(frame, folder, suffix="parquet"):
    """Files of very different sizes, one of them empty."""
    (folder / "raw").mkdir()
    for index, piece in enumerate([frame[:4000], frame[:0], frame[4000:4001], frame[4001:]]):
        getattr(piece, f"write_{suffix}")(folder / "raw" / f"{index}.{suffix}")
    return folder / "raw"


def check_both_agree(source, folder, client, **options):
    here = pe.prepare(source, folder / "here", **options)
    there = pe.prepare(source, folder / "there", client=client, **options)
    assert_frame_equal(pe.read(folder / "here").collect(), pe.read(folder / "there").collect())
    for entry in ("rows", "parts", "classes", "fingerprint", "columns", "roles", "schema"):
        assert here[entry] == there[entry]
    assert len(list((folder / "there").iterdir())) == len(there["files"]) + 1
    return here, there


SCHEMES = {
    "key": {"schema": Labelled, "ratio": "8:1:1", "k": 5, "seed": 3},
    "no key": {"schema": Keyless, "k": 3},
    "no strata": {"schema": Keyless, "stratify": [], "k": 3},
    "in order": {"schema": Keyless, "shuffle": False},
    "continuous strata": {"label": "x", "key": "name", "k": 3},
    "inexact groups": {"schema": Labelled, "group": "site", "exact": False, "seed": 1, "k": 3},
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_dataset_is_that_of_one_machine(scheme, client, tmp_path):
    frame = labelled(6000).with_columns(name=pl.format("n{}", "id"), site=pl.col("id") % 500)
    _, there = check_both_agree(saved(frame, tmp_path), tmp_path, client, **SCHEMES[scheme])
    assert len(there["files"]) > 6


@pytest.mark.parametrize("kind", ["eager", "lazy", "filtered"])
def test_a_frame_can_be_the_source(kind, client, tmp_path):
    scan = pl.scan_parquet(saved(labelled(6000), tmp_path))
    source = {"eager": scan.collect(), "lazy": scan, "filtered": scan.filter(pl.col("id") > 9)}
    check_both_agree(source[kind], tmp_path, client, schema=Keyless)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_bad_rows_and_ids_repeated_across_files_are_found(suffix, client, tmp_path):
    frame = labelled(6000).with_columns(pl.col("id") % 5990, pl.col("x") - 0.01)
    source, errors = saved(frame, tmp_path, suffix), []
    for options in ({}, {"client": client}):
        with pytest.raises(pe.ValidationError) as raised:
            pe.prepare(source, tmp_path / "out", schema=Labelled, **options)
        errors.append(raised.value.failures.sort("column"))
    assert_frame_equal(*errors)
    both = check_both_agree(source, tmp_path, client, schema=Labelled, max_rejected=0.1)
    assert_frame_equal(*(pl.read_parquet(each["preparation"]["rejected"]) for each in both))


def test_a_rare_class_is_named(client, tmp_path):
    frame = labelled(6000).with_columns(y=(pl.col("id") == 77).cast(int))
    with pytest.warns(pe.EvalWarning, match="for lack of rows: 1"):
        pe.prepare(saved(frame, tmp_path), tmp_path / "out", schema=Keyless, client=client)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("`group`", {"group": "y"}),
        ("`time`", {"time": "id"}),
        ("`keep`", {"keep": labelled().eval.split()}),
        ("The check", {"schema": pa.DataFrameSchema(checks=pa.Check(lambda _: True))}),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(name, options, client, tmp_path):
    with pytest.raises(pe.UsageError, match=f"{name}.* cannot be distributed"):
        pe.prepare(labelled(), tmp_path / "out", client=client, **{"schema": Labelled} | options)


def test_a_corrupt_file_is_named(client, tmp_path):
    file = saved(labelled(6000), tmp_path) / "3.parquet"
    file.write_bytes(b"PAR1" + b"\xff" * 2000 + file.read_bytes()[2004:])
    with pytest.raises(pe.EvalError, match=r"3\.parquet' cannot be read"):
        pe.prepare(file.parent, tmp_path / "out", schema=Labelled, client=client)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("measure", [pe.confusion, pe.classification, pe.per_class])
@pytest.mark.parametrize("options", [{}, {"by": "half", "weight": "x"}], ids=str)
def test_counts_and_their_metrics_are_those_of_one_machine(measure, options, client, tmp_path):
    frame = labelled(6000).with_columns(guess=pl.col("id") % 3 * 1.0, half=pl.col("id") % 2)
    scan = pl.scan_parquet(saved(frame, tmp_path))
    for query in (scan, scan.filter(pl.col("x") > 0.5)):
        there = measure(query, "y", "guess", client=client, **options)
        assert_frame_equal(there.collect(), measure(query, "y", "guess", **options).collect())
    with pytest.raises(pe.EvalError, match="null in 2,000 rows"):
        measure(
            scan.with_columns(pl.col("y").replace(1, None)), "y", "guess", client=client
        ).collect()


def test_relative_paths_never_mean_a_workers_own_files(client, tmp_path, monkeypatch):
    monkeypatch.chdir(saved(labelled(6000), tmp_path))
    assert pe.prepare("*.parquet", "../out", label="y", client=client)["rows"] == 6000
    with pytest.raises(pe.EvalError, match="do not see the same files"):
        pl.scan_parquet("0.parquet").eval.confusion("y", "y", client=client).collect()


def test_the_command_line_reaches_a_scheduler(client, tmp_path):
    schema = tmp_path / "contract.py"
    schema.write_text("import polars_eval as pe\nclass A(pe.Dataset):\n    x: float = pe.feature()")
    line = ["prepare", saved(labelled(6000), tmp_path), tmp_path / "out", "--schema", schema]
    done = python(
        "from polars_eval.cli import main; main()", *line, "--scheduler", client.scheduler.address
    )
    assert "6,000 rows in = 6,000 written" in done.stdout
    assert len(pe.manifest(tmp_path / "out")["files"]) > 2


def test_a_worker_killed_while_it_writes_loses_and_repeats_no_row(client, tmp_path, monkeypatch):
    honest, marker = pipeline.stage, tmp_path / "killed"

    def stage(frame, shelf, number):
        staged = honest(frame, shelf, number)
        if number.startswith("000002") and not marker.exists():
            marker.touch()
            os.truncate(Path(shelf.folder.url(min(staged.files))), 100)
            os.kill(os.getpid(), signal.SIGKILL)
        return staged

    monkeypatch.setattr(pipeline, "stage", stage)
    check_both_agree(saved(labelled(6000), tmp_path), tmp_path, client, schema=Labelled, k=3)
    assert marker.exists()
