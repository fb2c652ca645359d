"""Validation, and whole jobs from Parquet to Parquet."""

import polars as pl

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import in_new_process, remove, scratch, seconds

ROWS = 10_000_000


def validation(bench, text):
    labels = "string" if text else "integer"
    for unique in (False, True):
        title = f"validate a Parquet scan, {labels} labels{', unique id' if unique else ''}"
        if not bench.wants(title):
            continue
        path, schema = data.parquet(ROWS, text=text), data.contract(text=text, unique=unique)
        bench.race(
            title,
            lambda path=path, schema=schema: pl.scan_parquet(path).eval.validate(schema).collect(),
            {
                "Pandera": (
                    lambda path=path, schema=schema: schema.validate(pl.read_parquet(path)),
                    2,
                )
            },
            lambda result: result.height == ROWS,
        )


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


def run(bench):
    for text in (False, True):
        validation(bench, text)
        chain(bench, text)
    chain_length(bench)
    large(bench)
