"""Counting the distinct rows of small whole numbers, about three times as fast as `group_by`."""

from __future__ import annotations

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.blocks import parallel
from polars_eval.engine.rows import BLOCK_ROWS

_MOST_CELLS = 1 << 20


def count_small_numbers(frame: pl.DataFrame) -> pl.DataFrame | None:
    """The distinct rows and their `rows`; None unless all are few and count up from 0."""
    whole = all(d.is_integer() or d == pl.Boolean or d == pl.Enum for d in frame.dtypes)
    if (
        not whole
        or {pl.Int128(), pl.UInt128()} & set(frame.dtypes)
        or any(c.null_count() for c in frame)
    ):
        return None
    total = np.zeros([0] * frame.width, np.int64)
    for table in parallel(_table, frame.iter_slices(BLOCK_ROWS)):
        shape = None if table is None else np.maximum(total.shape, table.shape)
        if table is None or shape is None or shape.prod() > _MOST_CELLS:
            return None
        if (shape > total.shape).any():
            total = np.pad(total, [(0, more) for more in shape - total.shape])
        total[tuple(map(slice, table.shape))] += table
    cells = np.flatnonzero(total > 0)
    columns = [pl.Series("rows", total.take(cells))]
    for column, codes in zip(frame, np.unravel_index(cells, total.shape), strict=True):
        dtype = column.dtype
        values = dtype.categories.gather(codes) if isinstance(dtype, pl.Enum) else pl.Series(codes)
        columns.append(values.cast(dtype).alias(column.name))
    return pl.DataFrame(columns)


def _table(block: pl.DataFrame) -> NDArray[np.int64] | None:
    arrays = [column.to_physical().to_numpy() for column in block]
    unsigned = [values.view(f"u{values.itemsize}") for values in arrays]
    shape = [int(values.max()) + 1 for values in unsigned]
    negative = any(
        a.dtype.kind == "i" and size > np.iinfo(a.dtype).max
        for a, size in zip(arrays, shape, strict=True)
    )
    if negative or math.prod(shape) > _MOST_CELLS:
        return None
    cells = unsigned[0].astype(np.int64)
    for values, size in zip(unsigned[1:], shape[1:], strict=True):
        cells *= size
        cells += values.view(np.int64) if values.itemsize == 8 else values
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
