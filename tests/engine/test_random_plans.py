"""Random upstream plans, dtypes and options. Each is refused, or keeps the guarantees.

POLARS_EVAL_PLANS sets how many are tried.
"""

import os
import random
import re
import warnings

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from tests.helpers import crosstab, sizes

c = pl.col
ROWS = 900
KEYS = [
    pl.Int16,
    pl.UInt64,
    pl.Int128,
    pl.Float64,
    pl.String,
    pl.Categorical,
    pl.Binary,
    pl.Date,
    pl.Datetime("ms"),
    pl.Decimal(9, 2),
]
LABELS = [pl.Int8, pl.Boolean, pl.Float32, pl.String, pl.Categorical, pl.Enum(list("0123"))]
STEADY = ["row", "id", "y", "site"]
SIDE = pl.LazyFrame({"site": range(40), "z": np.arange(40) % 7})


class Positive(pe.Dataset):
    x: float = pe.feature(ge=0)


# Each keeps the columns, and the uniqueness of `row`.
STEPS = {
    "filter": lambda q: q.filter(c("x") > 0.1),
    "join": lambda q: q.join(SIDE, on="site").drop("z"),
    "ordered join": lambda q: q.join(SIDE, on="site", how="left", maintain_order="left").drop("z"),
    "semi join": lambda q: q.join(SIDE.filter(c("z") > 0), on="site", how="semi"),
    "unique": lambda q: q.unique(),
    "unique rows": lambda q: q.unique("row"),
    "unique pairs": lambda q: q.unique(["site", "t"], keep="none"),
    "group_by": lambda q: q.group_by("row").agg(pl.all().first()),
    "float sums": lambda q: q.group_by(pl.exclude("x")).agg(c("x").sum()),
    "window": lambda q: q.with_columns(c("x").sum().over("site")),
    "shift": lambda q: q.with_columns(c("t").shift(fill_value=0)),
    "tied sort": lambda q: q.sort("site"),
    "sort": lambda q: q.sort("row", descending=True),
    "head": lambda q: q.head(700),
    "top_k": lambda q: q.top_k(750, by="row"),
    "reverse": lambda q: q.reverse(),
    "concat": lambda q: pl.concat([q.filter(c("row") % 2 == 0), q.filter(c("row") % 2 == 1)]),
    "implode": lambda q: q.group_by("site").agg(pl.all()).explode(pl.exclude("site")),
    "unseeded shuffle": lambda q: q.with_columns(c("x").shuffle()),
    "opaque": lambda q: q.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True)),
    "cache": lambda q: q.cache(),
    "validate": lambda q: q.eval.validate(Positive),
    "quarantine": lambda q: q.eval.quarantine(Positive).valid,
    "split": lambda q: q.eval.split(test=0.1, name="outer").filter(outer="train").drop("outer"),
}


def as_dtype(value, dtype):
    through_text = dtype in (pl.Categorical, pl.Binary, pl.Enum)
    return (value.cast(pl.String) if through_text else value).cast(dtype)


def source(choose, folder):
    numbers = np.random.default_rng(choose.randrange(99))
    frame = pl.DataFrame(
        {
            "row": numbers.permutation(ROWS),
            "y": numbers.choice(4, ROWS, p=[0.7, 0.2, 0.09, 0.01]),
            "site": numbers.integers(0, 40, ROWS),
            "t": numbers.integers(0, 99, ROWS),
            "x": numbers.random(ROWS),
        }
    )
    label = pl.when(c("row") % 50 != choose.choice([0, 99])).then("y")
    frame = frame.with_columns(
        id=as_dtype(c("row"), choose.choice(KEYS)), y=as_dtype(label, choose.choice(LABELS))
    )
    pieces = list(frame.iter_slices(choose.choice([ROWS, 130])))
    if choose.random() < 0.5:
        return pl.concat(pieces, rechunk=False).lazy()
    for index, piece in enumerate(pieces):
        piece.write_parquet(folder / f"{index}.parquet", row_group_size=50)
    return pl.scan_parquet(folder)


def scheme(choose):
    """A method, its options, and the column that it adds."""
    method = choose.choice(["split", "stratified", "kfold", "bootstrap"])
    options = {
        "seed": choose.randrange(9),
        **choose.choice([{}, {}, {"key": "id"}, {"key": ["site", "id"]}]),
    }
    if method == "stratified" or (method != "split" and choose.random() < 0.5):
        options["stratify"] = choose.choice(["y", "y", ["y", "site"], "x"])
    extras = [{}, {}, {}, {"group": "site"}] + [{"shuffle": False}] * (method != "bootstrap")
    extras += [{"time": "t"}, {"exact": False, "key": "id"}] * (method == "split")
    return (
        method,
        options | choose.choice(extras),
        {"kfold": "fold", "bootstrap": "draws"}.get(method, "split"),
    )


def check_guarantees(query, assigned, options, column):
    whole = assigned.collect()
    assert whole.sort("row")[STEADY].equals(query.collect().sort("row")[STEADY])
    for index, value in enumerate(whole[column].unique()):
        engine = ("streaming", "in-memory")[index % 2]
        alone = assigned.filter(c(column) == value).select("row").collect(engine=engine)
        assert set(alone["row"]) == set(whole.filter(c(column) == value)["row"])
    for together in {options.get("group"), options.get("time")} - {None}:
        assert whole.n_unique([together, column]) == whole[together].n_unique()
    if options.keys() & {"group", "time", "exact"}:
        return
    if column == "draws":
        assert whole[column].sum() == whole.height
        return
    parts = np.array(sizes(whole, column))
    assert np.ptp(parts) <= 1 if column == "fold" else parts[0] == whole.height * 4 // 5
    if options.get("stratify") == "y":
        table = crosstab(whole.with_columns(c("y").cast(pl.String).fill_null("")), "y", column)
        shares = parts / whole.height if column == "split" else np.full(5, 0.2)
        assert np.abs(table - np.outer(table.sum(axis=1), shares)).max() < 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("POLARS_EVAL_PLANS", "100"))))
def test_a_random_plan_is_refused_or_keeps_the_guarantees(seed, tmp_path, request):
    choose = random.Random(seed)
    if choose.random() < 0.5:
        request.getfixturevalue("small_blocks")
    query, steps = source(choose, tmp_path), choose.sample(list(STEPS), choose.randrange(4))
    method, options, column = scheme(choose)
    print(steps, method, options, query.collect_schema())
    warnings.simplefilter("ignore", pe.EvalWarning)
    try:
        for step in steps:
            query = STEPS[step](query)
        check_guarantees(query, getattr(query.eval, method)(**options), options, column)
    except pe.EvalError as error:
        risky = {"shift", "head", "top_k", "unseeded shuffle"} & set(steps)
        if not (risky or "shuffle" in options) or not re.search(
            "collect first|Drop one", str(error)
        ):
            raise
