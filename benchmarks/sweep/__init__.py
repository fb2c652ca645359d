"""Every public function, through each interface, at three sizes and in awkward shapes."""

import subprocess
import sys
import warnings

import polars as pl

from benchmarks.harness import added_memory, best_time, seconds
from benchmarks.sweep.cases import SHAPES, SIZES, Case
from benchmarks.sweep.jobs import JOBS

HEADER = (
    "| job | shape | rows | eager | lazy | Parquet | reading | command | MB | fastest peer "
    "| its time | ratio | bare Polars |\n|---|---|--:|--:|--:|--:|--:|--:|--:|---|--:|--:|--:|"
)


def collected(result):
    if isinstance(result, tuple | list):
        return list(map(collected, result))
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def timed(function, beaten=None):
    return best_time(lambda: collected(function()), budget=0.3, hopeless=beaten)


def measure(name, case):
    job = JOBS[name]
    interfaces = job.inputs(case)
    calls = {kind: lambda given=given: job.ours(given, case) for kind, given in interfaces.items()}
    for kind, call in calls.items():
        assert job.check(collected(call()), case), f"wrong result: {name}, {kind}, {case}"
    memory = added_memory(lambda: collected(next(iter(calls.values()))()))
    times = {kind: timed(call) for kind, call in calls.items()}
    ours = next(iter(times.values()))
    if "Parquet" in times and job.reads is not None:
        times["reading"] = timed(lambda: interfaces["Parquet"].select(job.reads))
    if job.command:
        line = [sys.executable, "-m", "polars_eval", *job.command(case)]
        times["command"] = best_time(
            lambda: subprocess.run(line, capture_output=True, check=True), budget=0, hopeless=0
        )
    peers = {}
    for peer, function in job.peers.items():
        peers[peer] = timed(lambda f=function: f(case), min(peers.values(), default=10 * ours))
    best = min(peers, key=peers.get, default=None)
    cells = [name, case.shape, f"{case.rows:,}"]
    cells += [
        seconds(times[k]) if k in times else ""
        for k in ("eager", "lazy", "Parquet", "reading", "command")
    ]
    cells += [f"{memory:,}"]
    cells += [best, seconds(peers[best]), f"{peers[best] / ours:,.1f}x"] if best else [""] * 3
    cells += [seconds(timed(lambda: job.bare(case.frame), 0)) if job.bare else ""]
    print(f"| {' | '.join(cells)} |", flush=True)


def run(bench):
    warnings.simplefilter("ignore")
    plan = [("plain", rows, JOBS) for rows in SIZES]
    for shape, rows, names in plan + [(shape, *how) for shape, how in SHAPES.items()]:
        case = Case(shape, rows)
        for name in names:
            if bench.wants(f"{name}, {case}"):
                measure(name, case)
        case.remove_files()
