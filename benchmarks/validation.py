"""Validation against its peers."""

import contextlib

import dataframely as dy
import numpy as np
import polars as pl

import polars_eval as pe
from benchmarks import data

ROWS = 10_000_000


def dataframely_schema(unique, features=data.FEATURES):
    columns = {
        "id": dy.Int64(primary_key=True) if unique else dy.Int64(min=0),
        "label": dy.Int64(is_in=list(range(10))),
        **{name: dy.Float64(min=0, max=1) for name in features},
    }
    return type("Table", (dy.Schema,), columns)


def clean(bench, unique):
    frame, path = data.table(ROWS), data.parquet(ROWS)
    ours, theirs = data.contract(unique=unique), dataframely_schema(unique)
    with_id = ", unique id" * unique
    bench.race(
        f"validate 10,000,000 rows in memory{with_id}",
        lambda: frame.eval.validate(ours),
        {
            "Pandera": (lambda: ours.validate(frame), 2),
            "dataframely": (lambda: theirs.validate(frame), 2),
        },
        frame.equals,
    )
    bench.race(
        f"validate and collect 10,000,000 rows of Parquet{with_id}",
        lambda: pl.scan_parquet(path).eval.validate(ours).collect(),
        {
            "Pandera": (lambda: ours.validate(pl.read_parquet(path)), 2),
            "dataframely": (lambda: theirs.validate(pl.read_parquet(path)), 2),
            "reading alone": (lambda: pl.read_parquet(path), None),
        },
        frame.equals,
    )


def dirty(bench):
    frame, schema = data.table(ROWS), data.contract()
    spoilt = frame.with_columns(pl.col("x0") - 0.1)

    def validate():
        with contextlib.suppress(pe.ValidationError):
            return spoilt.eval.validate(schema)

    bench.race(
        "validate 10,000,000 rows, 10% bad",
        validate,
        {"clean rows": (lambda: frame.eval.validate(schema), 0.5)},
        lambda result: result is None,
    )
    bench.race(
        "quarantine 10,000,000 rows, 10% bad",
        lambda: spoilt.eval.quarantine(schema),
        {
            "clean rows": (lambda: frame.eval.quarantine(schema), 0.5),
            "dataframely": (lambda: dataframely_schema(True).filter(spoilt), 2),
        },
        lambda result: result.rejected.height == (spoilt["x0"] < 0).sum(),
    )


def wide(bench):
    def job(columns):
        frame = pl.DataFrame(np.random.default_rng(0).random((10_000, columns)))
        fields = {name: pe.feature(ge=0, le=1) for name in frame.columns}
        schema = type(
            "Wide", (pe.Dataset,), {"__annotations__": dict.fromkeys(fields, float), **fields}
        )
        return frame, schema

    frame, schema = job(2_000)
    narrow, narrow_schema = job(200)
    bench.race(
        "validate 2,000 columns of 10,000 rows",
        lambda: frame.eval.validate(schema),
        {
            "200 columns": (lambda: narrow.eval.validate(narrow_schema), 1 / 12),
            "Pandera": (lambda: schema.validate(frame), 2),
        },
        frame.equals,
    )


def run(bench):
    for unique in (False, True):
        clean(bench, unique)
    dirty(bench)
    wide(bench)
