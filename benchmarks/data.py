"""Seeded data for the benchmarks."""

import functools

import numpy as np
import pandera.polars as pa
import polars as pl

import polars_eval as pe
from benchmarks.harness import scratch

FEATURES = [f"x{index}" for index in range(8)]


@functools.lru_cache(maxsize=2)
def table(rows, *, text=False, seed=0):
    """Ten columns: a unique id in no order, a label of ten classes, and eight floats."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "id": random.permutation(rows) + seed * rows,
            "label": random.integers(0, 10, rows),
            **{name: random.random(rows) for name in FEATURES},
        }
    )
    return frame.with_columns(label=pl.format("class_{}", "label")).rechunk() if text else frame


def guesses(truth, seed=1):
    """Predictions that are right about four times in five."""
    wrong = pl.Series(np.random.default_rng(seed).random(len(truth)) < 0.2)
    return truth.shuffle(seed).zip_with(wrong, truth).rechunk().alias("predicted")


def parquet(rows, *, text=False, files=1):
    """A folder of Parquet files, each with `rows` rows of `table`."""
    folder = scratch(f"table-{rows}-{text}-{files}")
    if not folder.exists():
        folder.mkdir()
        for index in range(files):
            table(rows, text=text, seed=index).write_parquet(folder / f"{index:04}.parquet")
    return str(folder)


def contract(*, text=False, unique=True):
    """The dataset contract of `table`."""
    classes = [f"class_{index}" if text else index for index in range(10)]
    fields = {
        "id": pe.sample_id() if unique else pa.Field(ge=0),
        "label": pe.label(isin=classes),
        **{name: pe.feature(ge=0, le=1) for name in FEATURES},
    }
    types = {"id": int, "label": str if text else int, **dict.fromkeys(FEATURES, float)}
    return type("Table", (pe.Dataset,), {"__annotations__": types, **fields})


@functools.lru_cache(maxsize=1)
def scores(rows):
    """Binary truths with scores, and numeric targets with guesses."""
    random = np.random.default_rng(0)
    truth, target = random.random(rows) < 0.4, random.normal(50, 10, rows)
    score = 1 / (1 + np.exp(0.6 - 1.2 * truth - random.normal(size=rows)))
    return pl.DataFrame(
        {
            "id": random.permutation(rows),
            "truth": truth,
            "score": score,
            "tied": score.round(2),
            "target": target,
            "guess": target + random.normal(size=rows),
        }
    )
