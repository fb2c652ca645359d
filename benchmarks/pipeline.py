"""Whole jobs, from files to a dataset."""

import subprocess
import sys

import polars as pl

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import best_time, in_new_process, remove, scratch, seconds

ROWS = 10_000_000


def chain(bench, text):
    title = f"validate, stratified, kfold, write, {'string' if text else 'integer'} labels"
    if not bench.wants(title):
        return
    path, schema = data.parquet(ROWS, text=text), data.contract(text=text)
    bench.race(
        title,
        lambda: (
            pl.scan_parquet(path)
            .eval.validate(schema)
            .eval.stratified("label", ratio="8:1:1", key="id", seed=42)
            .eval.kfold(5, stratify="label", key="id")
            .eval.write(scratch("chain"), schema=schema, overwrite=True)
        ),
        {"plain copy": (lambda: pl.scan_parquet(path).sink_parquet(scratch("copy")), 1 / 2.5)},
        lambda manifest: manifest["parts"]["test"] == ROWS // 10,
    )


def chain_length(bench):
    def steps(count):
        frame = pl.scan_parquet(data.parquet(ROWS))
        for index in range(count):
            frame = frame.eval.stratified("label", name=f"s{index}", seed=index).filter(
                pl.col("id") >= 0
            )
        return frame.collect()

    bench.race(
        "a chain of 8 splitters",
        lambda: steps(8),
        {"a chain of 2": (lambda: steps(2), None), "a chain of 4": (lambda: steps(4), None)},
        lambda result: result.width == 18,
    )


def large(bench):
    title = "Parquet to stratified Parquet, 100,000,000 rows"
    if not bench.wants(title):
        return
    scan, target = f"pl.scan_parquet({data.parquet(ROWS, files=10)!r})", scratch("large")
    jobs = {"copy": "sink_parquet", "ours": "eval.stratified('label').eval.write"}
    runs = {name: [] for name in jobs}
    for _ in range(3):
        for name, job in jobs.items():
            runs[name].append(in_new_process(f"{scan}.{job}({str(target)!r})"))
            assert name == "copy" or pe.manifest(target)["parts"]["test"] == 2 * ROWS
            remove(target)
    (copy, _), (ours, _) = min(runs["copy"]), min(runs["ours"])
    bench.row(title, seconds(ours), "plain copy", seconds(copy), copy / ours, 1 / 1.3)
    bench.memory(title, max(peak for _, peak in runs["ours"]), 600)


PANDAS_SCRIPT = """
    frame = pd.read_csv(source)
    columns = {f"x{n}": pa.Column(float, [pa.Check.ge(0), pa.Check.le(1)]) for n in range(8)}
    columns["id"] = pa.Column(int, unique=True)
    columns["label"] = pa.Column(str, pa.Check.isin([f"class_{n}" for n in range(10)]))
    frame = pa.DataFrameSchema(columns).validate(frame)
    train, test = sk.train_test_split(frame, test_size=0.2, stratify=frame["label"])
    train.to_parquet(target + ".train"), test.to_parquet(target + ".test")
"""


def from_csv(bench):
    title = "prepare a 1 GB CSV"
    if not bench.wants(title):
        return
    source, target = scratch("large.csv"), scratch("from-csv")
    data.table(6_000_000, text=True).write_csv(source)
    paths = f"source, target = {str(source)!r}, {str(target)!r}; "
    ours, peak = min(
        in_new_process(
            "pe.prepare(source, target, schema=schema, overwrite=True)",
            paths + "from benchmarks.data import contract; schema = contract(text=True)",
        )
        for _ in range(2)
    )
    assert pe.manifest(target)["parts"]["test"] == 1_200_000
    imports = "import pandas as pd, pandera.pandas as pa; import sklearn.model_selection as sk"
    theirs, _ = min(in_new_process(PANDAS_SCRIPT, paths + imports) for _ in range(2))
    bench.row(
        title, seconds(ours), "pandas, Pandera, scikit-learn", seconds(theirs), theirs / ours, 5
    )
    bench.memory(title, peak, 1500)


def command(bench):
    if bench.wants("polars-eval --help"):
        line = [sys.executable, "-m", "polars_eval", "--help"]
        ours = best_time(lambda: subprocess.run(line, capture_output=True, check=True))
        bench.row("polars-eval --help", seconds(ours), "the limit", "1 s", 1 / ours, 1)


def run(bench):
    for text in (False, True):
        chain(bench, text)
    chain_length(bench)
    large(bench)
    from_csv(bench)
    command(bench)
