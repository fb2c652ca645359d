"""Carrying an earlier assignment over to data that has grown."""

from __future__ import annotations

import warnings

import numpy as np
import polars as pl

from polars_eval import arguments, assignments
from polars_eval.engine.codes import locate, starts_of_runs
from polars_eval.engine.hashing import Hashes, hash_rows
from polars_eval.errors import EvalError, EvalWarning, UsageError
from polars_eval.names import cols, pick, series
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Layout, Parts
from polars_eval.splitting.units import Counts
from polars_eval.wording import dtype_name, listing, shown

NEW = -1


def check(asked: Request, layout: Layout) -> None:
    """The earlier result must have the columns to match on, and the assignment."""
    earlier = arguments.dtypes_of(asked.keep, "keep")
    matching = asked.group or asked.key
    for name in (*matching, *asked.names):
        if name not in earlier:
            raise UsageError(
                f"`keep` must be an earlier result with the columns "
                f"{listing([*matching, *asked.names])}, but it has no {name!r}. "
                "Pass the whole earlier frame, for example `pe.read(path)`."
            )
        now = asked.dtypes[name] if name in matching else layout.dtype
        if _family(earlier[name]) != _family(now):
            raise UsageError(
                f"{name!r} has dtype {dtype_name(earlier[name])} in `keep` but {dtype_name(now)} "
                "now, so its values would never match. Cast one of them."
            )


def _family(dtype: pl.DataType) -> str:
    if assignments.is_text(dtype):
        return "text"
    if dtype.is_integer():
        return "integer"
    return "float" if dtype.is_float() else dtype.base_type().__name__


def earlier_parts(asked: Request, layout: Layout, ids: Hashes) -> list[Counts]:
    """For each repeat, the part that each unit had, or `NEW`."""
    assert asked.keep is not None
    matching = asked.group or asked.key
    earlier = asked.keep.lazy().select(cols([*matching, *asked.names])).collect()
    hashes = hash_rows(pick(earlier, matching))
    by_hash = np.argsort(hashes)
    found = []
    for name in asked.names:
        parts = _numbers(series(earlier, name), layout)
        order = by_hash[parts[by_hash] != NEW]
        known, parts = hashes[order], parts[order]
        torn = np.flatnonzero(starts_of_runs(parts) & ~starts_of_runs(known))
        if len(torn):
            value = pick(earlier, matching).row(int(order[torn[0]]))
            raise EvalError(
                f"In `keep`, {listing(matching)} = {shown(value)} is in more than one "
                f"{layout.noun}, so it cannot keep its place. Pass a result that was made with "
                f"the same `{'group' if asked.group else 'key'}`."
            )
        places, is_old = locate(known, ids)
        if len(known) and not is_old.any():
            warnings.warn(
                f"No value of {listing(matching)} is in `keep`, so no row keeps its {layout.noun}. "
                "Check that it is the earlier result for this data.",
                EvalWarning,
                stacklevel=2,
            )
        found.append(np.where(is_old, np.append(parts, NEW)[places], NEW))
    return found


def _numbers(column: pl.Series, layout: Layout) -> Counts:
    if isinstance(layout, Parts):
        numbers = column.cast(pl.String).cast(layout.dtype, strict=False).to_physical()
        foreign = numbers.is_null() & column.is_not_null()
    else:
        numbers = column
        foreign = (column < 0) | (column >= layout.count)
    if foreign.any():
        raise EvalError(
            f"`keep` has rows in the {layout.noun} {shown(column.filter(foreign)[0])}, which this "
            f"call does not make. Ask for the same {layout.noun}s as before."
        )
    return numbers.cast(pl.Int64).fill_null(NEW).to_numpy()
