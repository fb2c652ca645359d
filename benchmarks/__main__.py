"""Time polars_eval beside other libraries, and print a Markdown table."""

import argparse
import importlib

from benchmarks.harness import HEADER, Bench

SUITES = ["splitting", "measures", "validation", "pipeline", "modelling", "scale", "sweep"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
parser.add_argument("--only", default="", help="run the jobs whose titles match this pattern")
options = parser.parse_args()
for suite in options.suites or SUITES:
    module = importlib.import_module(f"benchmarks.{suite}")
    print(f"\n### {suite.capitalize()}\n\n{getattr(module, 'HEADER', HEADER)}")
    module.run(Bench(options.only))
