import os
import signal
import threading

import duckdb
import pandas as pd
import pandera.polars as pa
import polars as pl
import pyarrow.parquet as pq
import pytest

import polars_eval as pe
from polars_eval.storage import manifest as manifests
from polars_eval.storage import writing
from tests.helpers import ROOT, Labelled, labelled, python


def assigned(rows=300, seed=0):
    return labelled(rows).eval.stratified("y", ratio="8:1:1", key="id", seed=seed).eval.kfold(3)


def holds(path, frame):
    return pe.read(path).collect().equals(frame.sort("split", maintain_order=True))


def is_tidy(path):
    listed = {file["name"] for file in pe.manifest(path)["files"]}
    return {entry.name for entry in path.iterdir()} == listed | {"manifest.parquet"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data set [1]"


@pytest.mark.usefixtures("small_blocks")
def test_round_trip_and_manifest(path):
    frame = assigned()
    written = frame.lazy().eval.write(path, schema=Labelled, metadata={"note": "好"})
    assert written == pe.manifest(path)
    assert holds(path, frame)
    assert is_tidy(path)
    assert written["format_version"] == 1
    assert written["parts"] == {"train": 240, "validation": 30, "test": 30}
    for file in written["files"]:
        assert pq.read_metadata(path / file["name"]).num_rows == file["rows"] <= 100
    assert written["files"][0]["name"] == f"train-{written['write_id']}-00000.parquet"
    assert written["classes"][-1] == {"part": "test", "column": "y", "label": 2, "rows": 10}
    assert written["roles"] == {"sample_id": ["id"], "feature": ["x"], "label": ["y"]}
    assert written["schema"]["columns"]["x"]["checks"] == ["greater_than_or_equal_to(0)", "finite"]
    assert written["metadata"] == {"note": "好"}


def test_other_tools_open_the_folder(tmp_path):
    assigned().eval.write(tmp_path)
    tables = [
        pl.read_parquet(tmp_path),
        pl.from_arrow(pq.read_table(tmp_path)),
        pl.from_pandas(pd.read_parquet(tmp_path)),
        duckdb.read_parquet(str(tmp_path / "*.parquet")).pl(),
    ]
    for table in tables:
        assert sorted(table.select("id", "split").rows()) == sorted(
            assigned()["id", "split"].rows()
        )


@pytest.mark.parametrize("schema", [None, Labelled])
def test_the_fingerprint_follows_the_assignment_alone(tmp_path, schema):
    frames = [assigned(), assigned().reverse().lazy(), assigned(seed=1)]
    prints = [f.eval.write(tmp_path, schema=schema, overwrite=True)["fingerprint"] for f in frames]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize("rows", [0, 300])
def test_a_frame_with_no_split_is_written_too(path, rows):
    table = labelled().eval.confusion("y", "y").head(rows)
    table.eval.write(path, schema=pe.schemas.Confusion)
    assert pe.read(path).collect().equals(table)


def test_a_strict_schema_allows_assignments_and_coerces(path):
    schema = pa.DataFrameSchema({"x": pa.Column(float, coerce=True)}, strict=True)
    pl.DataFrame({"x": range(10)}).eval.split().eval.write(path, schema=schema)
    assert pe.read(path).collect_schema()["x"] == pl.Float64


def test_a_missing_or_truncated_file_is_noticed(path):
    file = path / assigned().eval.write(path)["files"][1]["name"]
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(pe.EvalError, match=r"validation-.*bytes, but"):
        pe.read(path)
    file.unlink()
    with pytest.raises(pe.EvalError, match=r"validation-.*is missing"):
        pe.read(path)


def test_only_our_own_files_are_ever_replaced(path):
    path.mkdir()
    (path / "thesis.txt").write_text("mine")
    with pytest.raises(pe.EvalError, match=r"'thesis.txt', which polars_eval did not write"):
        assigned().eval.write(path, overwrite=True)
    (path / "thesis.txt").unlink()
    assigned().eval.write(path)
    with pytest.raises(pe.EvalError, match="overwrite=True"):
        assigned().eval.write(path)
    (path / "notes.txt").write_text("mine")
    assigned(seed=1).eval.write(path, overwrite=True)
    assert holds(path, assigned(seed=1))
    assert (path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("scan", [pe.read, pl.scan_parquet])
def test_the_destination_may_be_the_source(tmp_path, scan):
    assigned().eval.write(tmp_path)
    again = scan(tmp_path).drop("split", "fold").eval.split(key="id", seed=4)
    again.eval.write(tmp_path, overwrite=True)
    assert (
        pe.read(tmp_path)
        .collect()
        .sort("id")
        .equals(labelled(300).eval.split(key="id", seed=4).sort("id"))
    )
    assert is_tidy(tmp_path)


def test_a_later_format_is_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(manifests, "FORMAT_VERSION", 2)
        assigned().eval.write(path)
    with pytest.raises(pe.EvalError, match=r"format version 2.*Upgrade"):
        pe.read(path)


def test_a_dataset_of_format_1_still_opens():
    path = ROOT / "tests" / "storage" / "format_1"
    assert pe.read(path).select("id", "split").collect().rows()[-2:] == [(4, "test"), (0, None)]
    assert pe.manifest(path)["parts"] == {"train": 3, "test": 1, "unassigned": 1}


def test_bad_data_or_a_failing_source_publishes_nothing(path):
    def fail(_):
        raise ZeroDivisionError

    attempts = {
        pe.ValidationError: assigned().with_columns(x=-1.0).lazy(),
        ZeroDivisionError: assigned()
        .lazy()
        .with_columns(pl.col("x").map_batches(fail, pl.Float64)),
    }
    for error, frame in attempts.items():
        with pytest.raises(error):
            frame.eval.write(path, schema=Labelled)
        assert not path.exists()
    assigned().eval.write(path)
    for error, frame in attempts.items():
        with pytest.raises(error):
            frame.eval.write(path, schema=Labelled, overwrite=True)
        assert holds(path, assigned())
        assert is_tidy(path)


KILLED_AT_EACH_STEP = """
    import os, signal, subprocess, sys, polars as pl, polars_eval as pe
    path, fatal = sys.argv[1], int(sys.argv[2])
    frame = pl.DataFrame({"id": range(50)}).eval.split()
    steps = iter(range(1000))

    def audit(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if (changes or event == "open") and path in str(arguments[0]) and next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)
    frame.eval.write(path, overwrite=True)
"""


def test_a_write_killed_at_any_step_leaves_one_whole_dataset(path):
    new, seen = pl.DataFrame({"id": range(50)}).eval.split(), []
    for step in range(100):
        assigned().eval.write(path, overwrite=True)
        assert is_tidy(path)
        done = python(KILLED_AT_EACH_STEP, path, step, check=False)
        seen.append("new" if holds(path, new) else "old" if holds(path, assigned()) else "torn")
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0, done.stderr
    assert seen == sorted(seen, reverse=True)
    assert seen.count("old") > 5
    assert seen.count("new") > 2
    assert "torn" not in seen


def test_a_full_disk_leaves_the_old_dataset(path):
    assigned().eval.write(path)
    code = """
        import resource, sys, numpy as np, polars as pl, polars_eval as pe
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        frame = pl.DataFrame({"x": np.random.rand(10**5)})
        frame.eval.split().eval.write(sys.argv[1], overwrite=True)
    """
    assert "too large" in python(code, path, check=False).stderr
    assert holds(path, assigned())
    assert is_tidy(path)


def test_racing_writers_leave_one_whole_dataset(path):
    frames = [assigned(seed=seed) for seed in range(4)]
    threads = [
        threading.Thread(target=lambda f=f: f.eval.write(path, overwrite=True)) for f in frames
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(holds(path, frame) for frame in frames) == 1
    assert is_tidy(path)


def test_an_earlier_validation_counts_only_for_the_very_same_rows(tmp_path, path, monkeypatch):
    labelled().write_parquet(tmp_path / "raw.parquet")
    valid = pl.scan_parquet(tmp_path / "raw.parquet").eval.validate(Labelled)
    with pytest.raises(pe.ValidationError):
        valid.with_columns(x=-1.0).eval.split().eval.write(path, schema=Labelled)
    stage = writing.stage
    monkeypatch.setattr(
        writing,
        "stage",
        lambda *given: (stage(*given), os.utime(tmp_path / "raw.parquet", (0, 0)))[0],
    )
    with pytest.raises(pe.EvalError, match="has changed"):
        valid.eval.split().eval.write(path, schema=Labelled)
    assert not path.exists()
