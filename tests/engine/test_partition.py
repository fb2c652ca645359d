"""Guarantee 1: a partition, however it is collected."""

import json

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.engine.facts import Drift
from polars_eval.engine.plan import inspect
from tests.helpers import Labelled, is_partition, labelled, python, sizes

IN_A_NEW_PROCESS = """
    import json, numpy as np, polars as pl, polars_eval as pe
    n = 1_000_000
    ids = np.random.default_rng(0).permutation(n)
    base = pl.LazyFrame({"id": ids, "y": ids % 3, "x": ids / 7})
    twice = pl.concat([base, base])
    plans = {
        "group_by": twice.group_by("id").agg(pl.max("y"), pl.sum("x")),
        "unique": twice.unique(),
        "join": base.join(base.select("id", z="y"), on="id"),
        "sort": base.sort("y"),
    }
    found = {}
    for name, plan in plans.items():
        parts = plan.eval.stratified("y").eval.parts()
        train, test = (part.select("id").collect()["id"] for part in parts)
        whole = pl.concat([train, test]).sort().equals(pl.int_range(n, eager=True))
        found[name] = [whole, len(test), test.sum()]
    print(json.dumps(found))
"""


def test_unordered_plans_of_a_million_rows_across_processes_and_threads():
    runs = [json.loads(python(IN_A_NEW_PROCESS, POLARS_MAX_THREADS=n).stdout) for n in "124"]
    assert runs[0] == runs[1] == runs[2]
    assert [found[:2] for found in runs[0].values()] == [[True, 200_000]] * 4


def test_the_partition_check_can_fail():
    assert not is_partition([1, 2, 3], [1, 2], [2])


BASE = labelled(3000).lazy()
LOOKUP = pl.LazyFrame({"y": [0, 1, 2], "name": ["a", "b", "c"]})
JOINED = BASE.join(LOOKUP, on="y")
GROUPED = BASE.group_by("id").agg(pl.max("y"), pl.sum("x"))
c = pl.col

ACCEPTED = {
    "ordinary chain": JOINED.with_columns(z=c("x") * 2).filter(c("x") > 0.1).unique(),
    "unique on a subset": JOINED.unique("id"),
    "first after a join": JOINED.group_by("id").agg(pl.first("y"), c("x")),
    "head after a scan": BASE.head(500),
    "head after a sort on the group key": GROUPED.sort("id").head(500),
    "head after a sort that proves unique": JOINED.sort("id").head(500),
    "head after a stable sort": BASE.sort("y", maintain_order=True).head(500),
    "head after an ordered join": BASE.join(LOOKUP, on="y", maintain_order="left").head(500),
    "row index after a sort": GROUPED.sort("id").with_row_index(),
    "window sum": JOINED.with_columns(share=c("x") / c("x").sum().over("y")),
    "seeded shuffle": BASE.with_columns(c("x").shuffle(1)),
    "user's function": JOINED.with_columns(z=c("y").map_batches(lambda y: y + 1, pl.Int64)),
    "reverse": JOINED.reverse(),
    "rolling mean by time": JOINED.with_columns(z=c("x").rolling_mean_by("y", "2i")),
    "lists exploded after a sort": JOINED.group_by("y").agg("id").sort("y").explode("id"),
    "all columns sorted with ties": BASE.with_columns(pl.all().sort_by("y")),
    "sum of a list": JOINED.group_by("id", "y").agg("x").with_columns(c("x").list.sum()),
    "opaque step": BASE.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True)),
    "union": pl.union([BASE.head(100), BASE.tail(100)]),
    "validated": JOINED.eval.validate(Labelled),
    "SQL": BASE.sql("select id, max(y) as y, avg(x) as x from self group by id"),
}


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("name", ACCEPTED)
def test_ordinary_plans_just_work(name, engine):
    plan = ACCEPTED[name]
    parts = plan.eval.stratified("y").eval.parts()
    found = [part.select("id").collect(engine=engine)["id"] for part in parts]
    assert is_partition(plan.collect()["id"], *found)


REFUSED = {
    "head after group_by": (GROUPED.head(500), "after `group_by`"),
    "tail after unique": (BASE.unique().tail(500), "after `unique`"),
    "row index after a join": (JOINED.with_row_index(), "'index' can differ"),
    "cum_sum after a join": (JOINED.with_columns(z=c("y").cum_sum()), "'z' can differ"),
    "unseeded shuffle": (BASE.with_columns(c("x").shuffle()), "unseeded"),
    "unseeded sample": (BASE.filter(pl.int_range(pl.len()).shuffle() < 99), "`filter`"),
    "unseeded sample of a list": (
        BASE.group_by("y", maintain_order=True)
        .agg("id")
        .with_columns(c("id").list.sample(9))
        .explode("id"),
        "`explode`",
    ),
    "only float sums": (GROUPED.select("x", w=c("x") * 2), "Aggregated floats"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_plans_that_may_vary_are_refused_at_the_call(name):
    plan, cause = REFUSED[name]
    with pytest.raises(pe.EvalError, match=rf"{cause}.*collect first"):
        plan.eval.split()


def test_a_key_rescues_a_plan_with_a_varying_column():
    plan = JOINED.with_row_index().eval.split(key="id")
    assert sizes(plan.collect()) == [2400, 600]
    with pytest.raises(pe.EvalError, match="'index' comes from"):
        JOINED.with_row_index().eval.split(key="index")


def test_rows_that_differ_only_in_float_sums_are_refused_at_collection():
    with pytest.raises(pe.EvalError, match=r"differ only in 'x'.*`key=`"):
        GROUPED.drop("id").eval.split().collect()


def test_an_undefined_order_cannot_be_cut():
    with pytest.raises(pe.EvalError, match="none after a `join`"):
        JOINED.eval.split(shuffle=False)
    top = JOINED.sort("y").head(9)
    later = (top, top.unique("id"), top.group_by("id", "y").len())
    for plan in (BASE.sort("y").eval.split(shuffle=False), *(each.eval.split() for each in later)):
        with pytest.raises(pe.EvalError, match="rows tie there"):
            plan.collect()
    cut = JOINED.sort("id").eval.split(shuffle=False).collect()
    assert cut.filter(split="test")["id"].to_list() == list(range(2400, 3000))


def test_which_copy_unique_keeps_is_not_trusted_even_on_a_scan():
    drifts = [
        inspect(BASE.unique("x", keep=keep)).facts.drift_of(["y"]) for keep in ("any", "first")
    ]
    assert drifts == [Drift.PICKED, Drift.NONE]


def test_a_choice_that_varies_between_runs_is_caught():
    random = np.random.default_rng(0)
    copies = pl.DataFrame({"id": np.arange(600) // 2, "y": np.arange(600) % 2})
    shuffled = copies.lazy().map_batches(lambda frame: frame[random.permutation(600)])
    with pytest.raises(pe.EvalError, match="run twice"):
        shuffled.unique("id").eval.stratified("y", key="id").collect()


@pytest.mark.parametrize(
    "plan",
    [
        BASE.with_columns(c("id").map_batches(lambda ids: ids.shuffle(), pl.Int64)),
        BASE.map_batches(lambda frame: frame.sample(fraction=0.9)),
    ],
    ids=["order", "rows"],
)
def test_a_random_function_is_caught(plan):
    with pytest.raises(pe.EvalError, match="run twice"):
        plan.eval.split().collect()


@pytest.mark.usefixtures("small_blocks")
def test_equal_rows_are_shared_out_exactly():
    plan = pl.LazyFrame({"y": [0, 1] * 500}).join(LOOKUP, on="y").select("y")
    assert sizes(plan.eval.split().collect()) == [800, 200]
    assert sizes(plan.eval.stratified("y").filter(y=1).collect()) == [400, 100]
    assert 70 < plan.eval.split().filter(y=1, split="test").collect().height < 130


@pytest.mark.parametrize("plan", [BASE, JOINED, GROUPED], ids=["scan", "join", "group_by"])
def test_validating_first_changes_nothing(plan):
    direct = plan.eval.stratified("y").collect().sort("id")
    assert plan.eval.validate(Labelled).eval.stratified("y").collect().sort("id").equals(direct)


def test_later_steps_do_not_reach_past_the_split():
    lazy = BASE.eval.stratified("y")
    whole = lazy.collect()
    for step in (
        lambda f: f.filter(c("x") > 0.5),
        lambda f: f.head(7),
        lambda f: f.slice(100, 5),
        lambda f: f.select("split"),
        lambda f: f.select(pl.len()),
        lambda f: f.filter(y=1).head(3).select("id", "split"),
        lambda f: f.sort("x").head(3),
    ):
        assert step(lazy).collect().equals(step(whole))


def test_parts_of_one_query_can_meet_again_on_any_engine_and_thread_count():
    code = """
        import numpy as np, polars as pl, polars_eval as pe
        ids = np.arange(700_000)
        frame = pl.LazyFrame({"id": ids, "y": ids % 3}).with_columns(pl.col("y").cast(pl.String))
        train, test = frame.eval.stratified("y", key="id").eval.kfold(stratify="y").eval.parts()
        for engine in ("in-memory", "streaming"):
            print(train.join(test, on="id").collect(engine=engine).height)
            print(pl.concat([train.drop("fold"), test]).collect(engine=engine).height)
            print(sum(part.height for part in pl.collect_all([train, test], engine=engine)))
    """
    for threads in "12":
        assert python(code, POLARS_MAX_THREADS=threads).stdout.split() == ["0", *["700000"] * 2] * 2
