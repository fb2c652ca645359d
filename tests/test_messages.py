"""Bad input, and the message that each kind gets, in one snapshot to be read as a whole."""

import datetime as dt
import textwrap
from pathlib import Path

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import polars_eval as pe
from tests.helpers import Labelled, check_snapshot

CASES = """
    f.eval.stratified("lable")
    f.eval.split(train=0.7, test=0.5)
    f.eval.split(train=5, test=3)
    f.eval.split(train=0.01)
    f.eval.split(test=1.5)
    f.eval.split(ratio="7")
    f.eval.split(ratio="7:3", test=0.3)
    f.eval.split(seed=-1)
    f.head(0).eval.split()
    f.eval.split(key="y")
    f.eval.split(key="gaps")
    f.eval.split().eval.split()
    f.eval.stratified()
    f.eval.stratified("id", key="id")
    f.eval.stratified("label", bins=3)
    f.eval.kfold(1)
    f.eval.kfold(13)
    f.eval.kfold(within="train")
    f.eval.kfold(3, group="y")
    f.eval.split(ratio="1:1:1", group="y")
    f.eval.split(group="gaps")
    f.eval.kfold(repeats=10**9)
    f.eval.split(exact=False, seed=1)
    f.eval.split(exact=False, key="id")
    f.eval.split(keep=f.eval.split())
    f.eval.split(keep=f, key="id")
    f.eval.split(shuffle=False, repeats=2)
    f.eval.split(time="day", group="y")
    f.eval.split(time="label")
    f.eval.split(time="gaps")
    f.eval.split(time="day", gap="1y")
    f.eval.split(time="day", gap=7)
    f.eval.split(gap="7d")
    f.eval.rolling("day", 3, horizon="1y")
    f.eval.rolling("y", 3)
    reused_seed()
    f.lazy().unique().head(5).eval.split()
    f.lazy().unique().with_row_index().eval.split()
    f.lazy().unique().eval.split(shuffle=False)
    f.lazy().group_by("y").agg(pl.sum("x")).drop("y").eval.split()
    f.eval.parts()
    f.eval.kfold(2).eval.parts()
    f.eval.kfold(2).eval.to_sklearn("y")
    f.eval.kfold(2).eval.to_sklearn("y", features=["x", "y"])
    f.eval.confusion("y", "gaps")
    f.eval.confusion("y", "label")
    f.eval.confusion("y", "x")
    f.eval.confusion("y", "y", labels=[0])
    f.eval.confusion("y", "y", normalize="rows")
    f.head(0).eval.confusion("y", "y")
    pl.DataFrame({"y": range(12_001)}).eval.confusion("y", "y")
    f.eval.classification("y")
    f.eval.classification("y", "y", metrics="acuracy")
    f.eval.classification("y", "y", metrics="mse")
    f.eval.classification("y", "y", metrics="roc_auc")
    f.eval.classification("label", "label", metrics="f1")
    f.eval.classification("label", "label", positive="c")
    f.eval.classification("y", score="id", metrics="log_loss")
    f.eval.classification("y", "y", score="x", threshold=0.5)
    f.eval.classification("y", "y", ci=95)
    f.eval.classification("y", "y", cluster="id")
    f.with_columns(w=-1).eval.classification("y", "y", weight="w")
    f.with_columns(x=float("nan")).eval.regression("y", "x")
    f.eval.regression("y", "label")
    f.eval.pr_curve("label", "x")
    f.eval.calibration_curve("y", "id")
    f.with_columns(x=-pl.col("x"), y=pl.col("y") * 7).eval.validate(Labelled)
    f.rename({"x": "X"}).eval.validate(Labelled)
    f.eval.validate(dict)
    type("Empty", (pe.Dataset,), {"__annotations__": {"y": int}, "y": pe.label()}).to_schema()
    pl.concat([f, f.reverse()]).eval.kfold(2, shuffle=False).eval.write("out", schema=Labelled)
    f.eval.write(saved("notes.txt", "mine").parent, overwrite=True)
    [f.eval.write("twice") for _ in "ab"]
    f.eval.write("out", metadata={"day": dt.date.min})
    pe.read("nothing")
    pe.scan("nothing.csv")
    pe.scan(saved("a.doc", "a,b"))
    pe.scan(saved("empty.csv", ""))
    pe.scan(saved("ragged.csv", "a,b\\n1,2\\n3,4\\n5\\n"))
    pe.scan(saved("number.csv", "a;b\\n1.234;2,5\\n")).collect()
    pe.scan(saved("date.csv", "a,b\\n01/02/2024,1\\n")).collect()
    pe.scan(saved("cells.csv", "id,x,y\\n1.9,1,1\\n"), schema=Labelled).collect()
    pe.scan(saved("latin.csv", "a,é", "cp1252"))
    pe.scan("latin.csv", encoding="base64")
    pe.prepare(f.with_columns(pl.col("x") - 0.1), "out", schema=Labelled)
    pe.prepare(f, "out", schema=Labelled, max_rejected="many")
    pe.prepare(f, "out", label="y", time="day", k=3)
    pe.prepare(f, "out", label="y", client="tcp://127.0.0.1:8786")
    f.eval.kfold(2).eval.cross_predict(LogisticRegression, "y", features="x")
    pe.compare.corrected_t(f, "x", "id")
    pe.compare.friedman(f, ["x", "gaps"])
    pe.plot.confusion(f)
    pe.report(f, "report.pdf")
"""


def saved(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return Path(name).absolute()


def reused_seed():
    options = {"key": "id", "exact": False, "seed": 1}
    return (
        pl.DataFrame({"id": range(999)})
        .eval.split(**options)
        .eval.parts()
        .train.eval.split(**options)
    )


def test_each_message_is_as_reviewed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"id": range(12), "y": [0, 1] * 6, "label": list("ab") * 6}).with_columns(
        x=pl.col("id") / 16,
        gaps=pl.col("id").replace(3, None),
        day=pl.lit(dt.date(2024, 1, 1)) + pl.duration(days="id"),
    )
    names = {
        "f": frame,
        "Labelled": Labelled,
        "LogisticRegression": LogisticRegression,
        **globals(),
    }
    entries = []
    for case in textwrap.dedent(CASES).strip().splitlines():
        with pytest.raises(pe.EvalError) as raised:
            eval(case, names)
        message = f"{type(raised.value).__name__}: {raised.value}".replace(str(tmp_path), ".")
        entries.append(f">>> {case}\n{message}\n")
    check_snapshot(Path(__file__).with_name("messages.txt"), "\n".join(entries))
