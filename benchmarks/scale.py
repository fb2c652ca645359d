"""From ten million to a billion narrow rows, on one machine and on Dask workers."""

import numpy as np
import polars as pl

import polars_eval as pe
from benchmarks.harness import in_new_process, remove, scratch, seconds

HEADER = "| job | rows | time | peak memory | to the driver |\n|---|--:|--:|--:|--:|"
FILE_ROWS = 10_000_000

SCHEMAS = """
    class Keyless(pe.Dataset):
        x: pl.Float32 = pe.feature(ge=0)
        label: pl.Int8 = pe.label(isin=list(range(10)))

    class Keyed(Keyless):
        id: int = pe.sample_id()
"""
JOB = """
    valid = pl.scan_parquet(files).eval.validate(schema)
    valid.eval.stratified(schema=schema).eval.write(target)
    counts = pe.read(target).eval.confusion("label", "predicted", by="split").collect()
    assert counts["count"].sum() == rows
"""
CLUSTER = """
    import os
    from distributed import Client, LocalCluster
    from distributed.comm import tcp

    received, decode = [], tcp.from_frames

    async def counting(frames, **options):
        # The scheduler shares this process, so this is all that the workers send to either.
        received.append(sum(memoryview(frame).nbytes for frame in frames))
        return await decode(frames, **options)

    tcp.from_frames = counting
    os.environ["POLARS_MAX_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    client = Client(LocalCluster(n_workers=2, threads_per_worker=1, **local))
    client.run(lambda: __import__("polars_eval").Dataset.__name__)
"""


def files(count):
    """Ids are unique, and in no order within a file or between files."""
    paths = [scratch(f"narrow-{index:03}.parquet") for index in range(count)]
    for index, path in enumerate(paths):
        if not path.exists():
            random = np.random.default_rng(index)
            label = random.integers(0, 10, FILE_ROWS, np.int8)
            ids = np.arange(index * FILE_ROWS, (index + 1) * FILE_ROWS) * 1_000_003 % 2**31
            columns = {"id": ids, "x": random.integers(0, 4096, FILE_ROWS).astype(np.float32)}
            columns |= {"label": label, "predicted": np.maximum(label, label[::-1] - 5)}
            pl.DataFrame(columns).write_parquet(path)
    return list(map(str, paths))


def measure(title, rows, schema, code, setup=""):
    target = scratch("scale")
    given = f"files, target = {files(rows // FILE_ROWS)!r}, {str(target)!r}"
    setup = f"{SCHEMAS}\n    {given}; schema, rows, received = {schema}, {rows}, []\n{setup}"
    elapsed, peak, received = in_new_process(code, setup, "sum(received)")
    manifest = pe.manifest(target)
    assert manifest["parts"]["test"] == rows // 5
    remove(target)
    sent = f"{received / 1e6:,.1f} MB" if received else ""
    key = ", with a key" if schema == "Keyed" else ""
    print(f"| {title}{key} | {rows:,} | {seconds(elapsed)} | {peak:,} MB | {sent} |", flush=True)
    return manifest["fingerprint"]


def run(bench):
    prepare = "pe.prepare(files, target, schema=schema{})"
    for schema in ("Keyless", "Keyed"):
        for rows in (10**7, 10**8, 10**9):
            if bench.wants(f"one machine, {schema}, {rows:,}"):
                measure("validate, stratified, write, confusion", rows, schema, JOB)
            if rows < 10**9 and bench.wants(f"prepare, {schema}, {rows:,}"):
                here = measure("`prepare`, two threads", rows, schema, prepare.format(""))
                code = prepare.format(", client=client")
                assert (
                    measure("`prepare`, two one-thread workers", rows, schema, code, CLUSTER)
                    == here
                )
