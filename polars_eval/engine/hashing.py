"""64-bit hashes of values that never change between releases, machines or dtypes.

Saved assignments depend on every constant here. Polars' own `hash` changes between versions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl
import polars_hash
from numpy.typing import NDArray

from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError

Hashes: TypeAlias = NDArray[np.uint64]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
NULL = np.uint64(0xD6E8FEB86659FD93)
_NANOSECONDS = {"ns": 1, "us": 1_000, "ms": 1_000_000}


def scramble(values: Hashes, salt: int = 1) -> Hashes:
    """The multiplying rounds of SplitMix64: one-to-one, and evenly spread in the high bits."""
    mixed = values * GOLDEN
    mixed += np.uint64(salt)
    shifted = mixed >> np.uint64(30)
    mixed ^= shifted
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    np.right_shift(mixed, np.uint64(27), out=shifted)
    mixed ^= shifted
    mixed *= np.uint64(0x94D049BB133111EB)
    return mixed


def combine(first: Hashes, second: Hashes) -> Hashes:
    """The hash of a pair. Order matters."""
    mixed = scramble(first, 0x2545F4914F6CDD1D)
    mixed ^= mixed >> np.uint64(31)
    mixed += second
    return mixed


def hash_rows(frame: pl.DataFrame) -> Hashes:
    """One hash per row, from its values alone. A single integer is its own hash."""
    if frame.width == 0:
        return np.zeros(frame.height, np.uint64)
    first, *rest = frame.get_columns()
    hashes = hash_column(first)
    for column in rest:
        hashes = combine(hashes, hash_column(column))
    return hashes


def is_exact(dtypes: Dtypes, names: Sequence[str]) -> bool:
    """Whether different values of these columns always have different hashes."""
    first, *rest = (dtypes[name] for name in names)
    return not rest and first.is_integer() and first not in (pl.Int128, pl.UInt128)


def hash_column(column: pl.Series) -> Hashes:
    """One hash per value; the same for any integer width and for String, Categorical or Enum."""
    if isinstance(column.dtype, pl.Object):
        raise _unhashable(column)
    column = column.alias("values")  # See `names.series`.
    if not column.null_count():
        return _hash_values(column)
    hashes = np.full(len(column), NULL)
    present = column.is_not_null()
    if present.any():
        hashes[present.to_numpy()] = _hash_values(column.filter(present))
    return hashes


def _hash_values(column: pl.Series) -> Hashes:
    dtype = column.dtype
    if isinstance(dtype, pl.Enum) and len(dtype.categories) <= len(column):
        return _hash_bytes(dtype.categories).take(column.to_physical().to_numpy())
    if isinstance(dtype, pl.Enum | pl.Categorical):
        return _hash_bytes(column.cast(pl.String))
    if isinstance(dtype, pl.Decimal):  # The same at any scale.
        text = column.cast(pl.String)
        return _hash_bytes(
            text.str.strip_chars_end("0").str.strip_suffix(".") if dtype.scale else text
        )
    if isinstance(dtype, pl.String | pl.Binary):
        return _hash_bytes(column)
    if isinstance(dtype, pl.Int128 | pl.UInt128):
        return _hash_wide_integers(column)
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return _hash_values(column.to_physical()) * np.uint64(_NANOSECONDS[dtype.time_unit])
    if dtype.is_integer() or dtype.is_temporal() or isinstance(dtype, pl.Boolean):
        values = column.to_physical().to_numpy()
        return values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    if dtype.is_float():
        floats = column.cast(pl.Float64).to_numpy() + 0.0  # Turns -0.0 into 0.0.
        floats[np.isnan(floats)] = np.nan
        return np.asarray(floats.view(np.uint64))
    if isinstance(dtype, pl.Struct):
        return hash_rows(column.struct.unnest())
    if isinstance(dtype, pl.List | pl.Array):
        return _hash_lists(column.arr.to_list() if isinstance(dtype, pl.Array) else column)
    if isinstance(dtype, pl.Null):
        return np.full(len(column), NULL)
    if isinstance(dtype, pl.BaseExtension):
        return _hash_values(column.ext.storage())
    raise _unhashable(column)


def _unhashable(column: pl.Series) -> EvalError:
    return EvalError(
        f"The column {column.name!r} has dtype {column.dtype}, whose values cannot be compared. "
        "Convert it to numbers, text, dates or bytes."
    )


def _hash_bytes(column: pl.Series) -> Hashes:
    hashed = column.to_frame("value").select(polars_hash.col("value").nchash.xxh3_64())
    return hashed.to_series().to_numpy()


def _hash_wide_integers(column: pl.Series) -> Hashes:
    """Values that fit in 64 bits hash as they would there."""
    signed = column.cast(pl.Int64, strict=False).reinterpret(signed=False)
    narrow = signed.fill_null(column.cast(pl.UInt64, strict=False))
    return narrow.fill_null(pl.Series(_hash_bytes(column.cast(pl.String)))).to_numpy()


def _hash_lists(column: pl.Series) -> Hashes:
    lengths = column.list.len().to_numpy().astype(np.int64)
    ends = np.cumsum(lengths)
    items = hash_column(column.filter(pl.Series(lengths > 0)).explode())
    places = np.arange(len(items)) - np.repeat(ends - lengths, lengths)
    terms = scramble(combine(places.view(np.uint64), items))
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
    return combine(lengths.view(np.uint64), totals[ends] - totals[ends - lengths])


def fold_rows(frame: pl.DataFrame) -> Hashes:
    """As `hash_rows` in a third of the time. It mixes less, which is enough for a fingerprint."""
    folded, shifted = np.zeros(frame.height, np.uint64), np.empty(frame.height, np.uint64)
    for column in frame:
        folded ^= np.right_shift(folded, np.uint64(32), out=shifted)
        folded *= GOLDEN
        folded += hash_column(column)
    return folded


def digest(hashes: Hashes) -> int:
    """A 64-bit sum that ignores order. Digests of pieces add up to that of the whole."""
    mixed = scramble(hashes)
    mixed ^= mixed >> np.uint64(31)
    return int(mixed.sum())
