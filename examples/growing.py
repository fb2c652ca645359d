"""A table grows each night, and its old rows must keep their parts. The data is synthetic."""

import polars as pl

import polars_eval  # noqa: F401  (Registers `.eval`.)


def orders(rows):
    return pl.DataFrame({"order": range(rows)}).with_columns(returned=pl.col("order") % 10 == 0)


def moved(before, after):
    both = before.join(after, on="order")
    return (both["split"] != both["split_right"]).sum()


def report(title, before, after):
    print(f"{title}: {moved(before, after)} rows moved, {after.eval.parts().test.height} in test")


monday, tuesday = orders(1000), orders(1500)

exact = monday.eval.stratified("returned", key="order")
report("Split afresh", exact, tuesday.eval.stratified("returned", key="order"))
report("With keep", exact, tuesday.eval.stratified("returned", key="order", keep=exact))

# This needs no earlier result, but its sizes are approximate.
report(
    "With exact=False",
    *(day.eval.split(key="order", exact=False, seed=1) for day in (monday, tuesday)),
)
