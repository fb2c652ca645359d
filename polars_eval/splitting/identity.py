"""Deciding what identifies a row, and refusing plans on which a split could leak."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from polars_eval.engine import hashing
from polars_eval.engine.blocks import parallel
from polars_eval.engine.facts import Drift, Facts, Order
from polars_eval.engine.hashing import Hashes
from polars_eval.engine.rows import Rows, collect, stream
from polars_eval.errors import EvalError
from polars_eval.names import cols
from polars_eval.splitting.draws import positions
from polars_eval.splitting.request import Request
from polars_eval.wording import listing

_LEAK = "so train and test, collected separately, could overlap"


class Identity(NamedTuple):
    """How the rows of a plan are told apart."""

    columns: tuple[str, ...]
    """The key or, without one, the contents. Empty when position is enough."""
    unusable: tuple[str, ...] = ()
    """Columns left out of the contents, in which otherwise equal rows may differ."""


def identify(asked: Request, facts: Facts) -> Identity:
    """Choose the identity of a row, from the plan alone."""
    _refuse_varying(asked, facts)
    if asked.key or asked.group or asked.time:
        return Identity(asked.key)
    if random := [name for name, level in facts.drift.items() if level is Drift.RANDOM]:
        raise EvalError(
            f"The values of {listing(random)} can differ on each run: they come from an unseeded "
            f"shuffle, or from row positions after a step with no fixed order, {_LEAK}. Pass "
            "`key=` with a column that identifies a row, sort before numbering, or collect first."
        )
    if facts.order is Order.FIXED or not asked.shuffle:
        return Identity(())
    if facts.unique and not facts.drift_of(facts.unique):
        return Identity(facts.unique)
    unusable = tuple(
        name
        for name, dtype in asked.dtypes.items()
        if facts.drift_of([name]) is Drift.ROUNDED or isinstance(dtype, pl.Object)
    )
    identity = Identity(tuple(name for name in asked.dtypes if name not in unusable), unusable)
    if not identity.columns:
        raise indistinguishable(identity, facts)
    return identity


def indistinguishable(identity: Identity, facts: Facts) -> EvalError:
    """The refusal of rows that differ only in columns that cannot be trusted."""
    return EvalError(
        f"The rows have no fixed order after {facts.disorder}, and some differ only in "
        f"{listing(identity.unusable)}. Aggregated floats and Python objects cannot identify a "
        f"row, as they vary between runs, {_LEAK}. Keep an id column and pass `key=`, or collect "
        "first."
    )


def _refuse_varying(asked: Request, facts: Facts) -> None:
    if facts.varying_rows and asked.exact:
        raise EvalError(
            f"The query has {facts.varying_rows}, which can give other rows on each run, {_LEAK}. "
            "`key=` does not help here: sort by a unique column before that step, give any "
            "shuffle a seed, or collect first."
        )
    for name in asked.deciding:
        level = facts.drift_of([name])
        if level is Drift.RANDOM or (level is Drift.ROUNDED and name in asked.key + asked.group):
            cause = (
                "is an aggregated float, whose last bits vary"
                if level is Drift.ROUNDED
                else "comes from an unseeded shuffle, or from row positions with no fixed order"
            )
            raise EvalError(
                f"The column {name!r} {cause}, {_LEAK}. Use another column, sort by a unique "
                "column before numbering the rows, or collect first."
            )
    if not asked.shuffle and facts.order is Order.UNDEFINED and not asked.time:
        raise EvalError(
            f"`shuffle=False` cuts the rows in their order, but they have none after "
            f"{facts.disorder}. Sort by a unique column, or collect first."
        )


def confirm(rows: Rows, asked: Request, facts: Facts, identity: Identity) -> None:
    """Test, on the data, what the plan made likely but could not promise."""
    by_order = not asked.shuffle and not asked.time and facts.order is Order.LIKELY
    ties = facts.sorted_by
    if (by_order or facts.uses_order) and ties and collect(rows, ties).is_duplicated().any():
        raise EvalError(
            f"The query relies on the order of a `sort` by {listing(ties)}, but rows tie there "
            f"and ties can come in any order, {_LEAK}. Add a unique column to the sort, pass it "
            "`maintain_order=True` after a scan, or collect first."
        )
    if not (by_order or facts.doubtful_rows or facts.drift_of(facts.drift)):
        return
    names = tuple(dict.fromkeys([*identity.columns, *asked.deciding]))
    by_position = not (identity.columns or asked.group or asked.time) or not asked.shuffle
    if by_position:  # Then the rows must also be seen to come in the same order.
        known = facts.unique if facts.unique and not facts.drift_of(facts.unique) else None
        steady = [
            n
            for n, dtype in asked.dtypes.items()
            if dtype != pl.Object and facts.drift_of([n]) in (Drift.NONE, Drift.PICKED)
        ]
        names = tuple(dict.fromkeys([*names, *(known or asked.key or steady)]))
    if not names or not (by_order or facts.doubtful_rows or facts.drift_of(names)):
        return

    def fingerprint(run: Iterable[pl.DataFrame]) -> int:
        return _fingerprint(
            parallel(lambda f: hashing.hash_rows(steadied(f, facts)), run), by_position
        )

    if fingerprint(rows.frames(names)) != fingerprint(stream(rows.lazy.select(cols(names)))):
        keyless = not (asked.key or asked.group or asked.time or facts.doubtful_rows)
        raise EvalError(
            f"The query was run twice and gave different rows, {_LEAK}. A function in it is "
            "random, or a step such as `unique`, `first` or `head` depends on an order that is not "
            f"fixed. {'Pass `key=`, sort' if keyless else 'Sort'} by a unique column before that "
            "step, or collect first."
        )


def steadied(frame: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """The frame with aggregated floats rounded, so that their last bits decide nothing."""
    if not facts.drift:
        return frame
    return pl.DataFrame(
        column.cast(pl.Float32) if facts.drift_of([column.name]) is Drift.ROUNDED else column
        for column in frame
    )


def _fingerprint(run: Iterable[Hashes], ordered: bool) -> int:
    total = start = 0
    for hashes in run:
        places = positions(start, len(hashes))
        total += hashing.digest(hashing.combine(places, hashes) if ordered else hashes)
        start += len(hashes)
    return total % 2**64
