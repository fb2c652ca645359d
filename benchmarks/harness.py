"""Timing rivals in one run, and printing the results as a Markdown table."""

import functools
import gc
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

HEADER = "| job | ours | rival | theirs | ratio | target |\n|---|--:|---|--:|--:|---|"


def best_time(function, budget=1.5, hopeless=None):
    """The best of at least three calls that fill `budget` seconds; one, if it takes too long.

    A quick first call may have warmed a cache, so only one of over 0.5 s is left at that.
    """
    times = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        gc.collect(0)
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
        if times[0] > max(5 if hopeless is None else 2 * hopeless, 0.5):
            break
    return min(times)


def added_memory(function):
    """How many MB a call adds to this process at its peak. Memory that it reuses is not seen."""

    def kilobytes(entry):
        return int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    function()
    return max(kilobytes("VmHWM") - before, 0) * 1024 // 10**6


def seconds(value):
    return f"{value:.2f} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


class Bench:
    """Runs the jobs whose titles match a pattern."""

    def __init__(self, pattern):
        self.pattern = re.compile(pattern)

    def wants(self, *titles):
        return any(self.pattern.search(title) for title in titles)

    def race(self, title, ours, rivals, check):
        """Check our result, then time it against each `name: (function, target ratio)`."""
        if not self.wants(title):
            return
        assert check(ours()), f"wrong result: {title}"
        mine = best_time(ours)
        for name, (function, target) in rivals.items():
            theirs = best_time(function)
            self.row(title, seconds(mine), name, seconds(theirs), theirs / mine, target)

    def row(self, title, ours, name, theirs, ratio, target):
        verdict = (
            "" if target is None else f"{target:.3g}x {'met' if ratio >= target else 'MISSED'}"
        )
        print(f"| {title} | {ours} | {name} | {theirs} | {ratio:,.2f}x | {verdict} |", flush=True)

    def memory(self, title, peak, limit):
        verdict = f"{limit:,} MB {'met' if peak <= limit else 'MISSED'}"
        print(f"| {title}, peak memory | {peak:,} MB | | | | {verdict} |", flush=True)


def in_new_process(code, setup="", *figures):
    """Run code in a new interpreter: its seconds, the peak memory in MB, and any other figures."""
    script = (
        "import time, polars as pl, polars_eval as pe\n"
        f"{textwrap.dedent(setup)}\n"
        "start = time.perf_counter()\n"
        f"{textwrap.dedent(code)}\n"
        "peak = [line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1]\n"
        f"print([time.perf_counter() - start, int(peak) * 1024 // 10**6, {', '.join(figures)}])"
    )
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="polars-eval-benchmarks-")


def scratch(name):
    """A path in a folder that is removed when the run ends."""
    return Path(_scratch().name) / name


def remove(path):
    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
