import json
import shlex
import shutil
import sys
from typing import NamedTuple

import polars as pl
import pytest

import polars_eval as pe
from polars_eval import cli
from tests.helpers import ROOT, labelled


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that has iris.csv and its schema."""
    shutil.copy(ROOT / "examples" / "data" / "iris_uci.csv", tmp_path / "iris.csv")
    shutil.copy(ROOT / "schemas" / "iris.py", tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["polars-eval", *shlex.split(line)])
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return Done(raised.value.code, *capsys.readouterr())

    return run


@pytest.mark.parametrize("contract", ["--schema iris.py:Iris", "--label class"])
def test_prepare_info_audit_and_report(contract, command, tmp_path):
    done = command(f"prepare iris.csv out {contract} --ratio 7:3 --folds 5")
    assert (done.status, done.err) == (0, "")
    assert "150 rows in = 150 written + 0 rejected" in done.out
    assert command("info out").out == done.out
    assert json.loads(command("info out --json").out)["parts"] == {"train": 105, "test": 45}
    audited = command("audit out --json")
    assert (audited.status, {f["check"] for f in json.loads(audited.out)}) == (
        0,
        {"duplicate_rows"},
    )
    assert command("report out page.html").status == 0
    assert "Iris-setosa" in (tmp_path / "page.html").read_text()


def test_a_printed_schema_validates_its_data(command, tmp_path):
    (tmp_path / "draft.py").write_text(command("infer-schema iris.csv --label class").out)
    assert command("validate iris.csv --schema draft.py") == (0, "All 150 rows are valid.\n", "")


def test_bad_data_exits_with_1_and_says_where(command, tmp_path):
    with (tmp_path / "iris.csv").open("a") as file:
        file.write("-1,1,1,1,\x1b[31mrose\n")
    done = command("validate iris.csv --schema iris.py --json")
    assert done.status == 1
    assert [f["column"] for f in json.loads(done.out)["failures"]] == ["sepallength", "class"]
    assert "line 152" in done.err
    assert "\x1b" not in done.err
    assert "--max-rejected 1" in command("prepare iris.csv out --schema iris.py").err
    assert command("prepare iris.csv out --schema iris.py --max-rejected 1").status == 0


def test_a_leak_exits_with_1(command):
    labelled().with_columns(site=pl.col("id") % 5).eval.split().write_csv("split.csv")
    done = command("audit split.csv --group site")
    assert done.status == 1
    assert "group_overlap" in done.out


@pytest.mark.parametrize(
    "line",
    [
        "prepare iris.csv out",
        "prepare iris.csv out --label clas",
        "prepare nothing.csv out --label class",
        "prepare iris.csv out --label class --test much",
        "prepare iris.csv out --label class --ratio 7",
        "prepare iris.csv . --label class",
        "validate iris.csv --schema iris.py:Rose",
        "metrics iris.csv --truth class --predicted class --metric acuracy",
        "metrics iris.csv --truth class --predicted class --regression",
        "metrics iris.csv --truth class --predicted class --metric roc_auc",
        "audit iris.csv",
        "report iris.csv page.txt",
    ],
)
def test_bad_usage_exits_with_2(line, command):
    done = command(line)
    assert (done.status, done.out) == (2, "")
    assert "Error: " in done.err


def test_metrics_are_the_librarys(command, tmp_path):
    frame = labelled().select(truth=pl.col("y") % 2, p="x", predicted=(pl.col("x") > 0.5).cast(int))
    frame.write_csv("predictions.csv")
    expected = {
        "": pe.classification(frame, "truth", "predicted"),
        "--score p --positive 0": pe.classification(frame, "truth", score="p", positive=0),
        "--regression --predicted p": pe.regression(frame, "truth", "p"),
        "--confusion": pe.confusion(frame, "truth", "predicted"),
    }
    for options, table in expected.items():
        found = json.loads(command(f"metrics predictions.csv --json {options}").out)
        assert found == [pytest.approx(row) for row in table.to_dicts()]
    assert "truth \\ predicted" in command("metrics predictions.csv --confusion").out
    assert command("report predictions.csv page.html --score p").status == 0
    assert "roc_auc" in (tmp_path / "page.html").read_text()
