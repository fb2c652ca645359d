"""Hold-out splits into train, test and optionally validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from polars_eval.arguments import AnyFrame, Columns, Frame
from polars_eval.errors import UsageError
from polars_eval.splitting.partition import partition
from polars_eval.splitting.request import DEFAULT_SEED, request
from polars_eval.splitting.sizes import Ratio, Size, parts_from
from polars_eval.splitting.timeline import Span, length, split_by_time

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def split(
    frame: Frame,
    *,
    train: Size = None,
    validation: Size = None,
    test: Size = None,
    ratio: Ratio = None,
    time: str | Literal[False] | None = None,
    gap: Span = None,
    seed: int = DEFAULT_SEED,
    key: Columns | None = None,
    group: Columns | None = None,
    shuffle: bool = True,
    repeats: int | None = None,
    exact: bool = True,
    keep: AnyFrame | None = None,
    schema: Schema | None = None,
    name: str = "split",
) -> Frame:
    """Add a `split` column that puts each row in train, validation or test.

    The parts are disjoint and complete however they are collected. Their boundaries fall at
    floor(cumulative share x rows). Rows keep their order and their values.

    Args:
        frame: A DataFrame, or a LazyFrame, of which no row is read until it is collected.
        train: A share (float) or a number of rows (int). Left out, it takes the rest.
        validation: Likewise. Left out, there is no validation part.
        test: Likewise. If `train` is left out too it is 0.2; otherwise it takes the rest.
        ratio: `"7:3"`, `"8:1:1"` or `(7, 1, 2)`, in place of the three above.
        time: Cut by this column: the earliest rows train. `False` ignores a schema's timestamp.
        gap: Rows this close before the next part get null. A duration such as `"7d"`, or a number
            for a numeric time.
        seed: The same data and seed give the same assignment.
        key: The column(s) that identify a row; unique and not null. With it, the assignment does
            not depend on the order of the rows or on other columns.
        group: Rows that share these column(s) stay together. Sizes are then approximate.
        shuffle: `False` cuts the rows in their order.
        repeats: Add this many independent assignments, as `split_0`, `split_1` and so on.
        exact: `False` takes one pass and gives approximate sizes: a row's part then depends on
            its key or group and the seed alone, so it never changes as the data grows.
        keep: An earlier result. Its rows keep their parts, and new rows restore the proportions.
        schema: Fills `key`, `group` and `time` from the schema's roles.
        name: The name of the new column. An existing column is never overwritten.

    Raises:
        EvalError: At the call for wrong arguments, or a query that could give other rows on
            another run. At collection for a repeated or null key, or a part left empty.

    Examples:
        >>> frame = pl.DataFrame({"id": range(10)}).eval.split(ratio="7:3", key="id")
        >>> [part.height for part in frame.eval.parts()]
        [7, 3]
    """
    parts = parts_from(train, validation, test, ratio)
    asked = request(
        "split", frame, name=name, schema=schema, key=key, group=group, time=time, seed=seed,
        shuffle=shuffle, repeats=repeats, exact=exact, keep=keep,
    )  # fmt: skip
    pause = length("gap", gap, asked)
    if asked.time is not None:
        return split_by_time(frame, asked, parts, pause)
    return partition(frame, asked, parts)


def stratified(
    frame: Frame,
    stratify: Columns | None = None,
    *,
    train: Size = None,
    validation: Size = None,
    test: Size = None,
    ratio: Ratio = None,
    bins: int | None = None,
    seed: int = DEFAULT_SEED,
    key: Columns | None = None,
    group: Columns | None = None,
    shuffle: bool = True,
    repeats: int | None = None,
    exact: bool = True,
    keep: AnyFrame | None = None,
    schema: Schema | None = None,
    time: Literal[False] | None = None,
    name: str = "split",
) -> Frame:
    """As `split`, with every class shared among the parts in proportion.

    The parts have the sizes that `split` gives, and each stratum's count in a part is its share
    rounded up or down. Null is a stratum. Strata too small to reach every part are named in one
    `EvalWarning`. The options not listed here are those of `split`.

    Args:
        frame: A DataFrame or a LazyFrame.
        stratify: The column(s) whose values make the strata; by default the schema's label. A
            float column with more than 20 distinct values is cut into deciles. A List column
            holds several labels per row, or a 0/1 flag per label, and each label is balanced.
        bins: Cut numeric `stratify` columns into this many bins of equal size, ties together.
        time: `False` ignores a schema's timestamp, which is otherwise an error.

    Examples:
        >>> frame = pl.DataFrame({"y": ["a"] * 10 + ["b"] * 5}).eval.stratified("y")
        >>> frame.eval.parts().test["y"].to_list()
        ['a', 'a', 'b']
    """
    if not exact:
        raise UsageError(
            "`exact=False` takes no strata: a row's part then depends on its key alone. "
            "Use `split(exact=False)`, or `keep=` to stratify data that grows."
        )
    parts = parts_from(train, validation, test, ratio)
    asked = request(
        "stratified", frame, name=name, schema=schema, key=key, group=group, time=time, seed=seed,
        shuffle=shuffle, repeats=repeats, keep=keep, stratify=stratify, bins=bins,
    )  # fmt: skip
    if not asked.strata:
        raise UsageError(
            "`stratified` needs `stratify`, or a `schema` with a label. Name the label column, "
            "or use `split`."
        )
    return partition(frame, asked, parts)
