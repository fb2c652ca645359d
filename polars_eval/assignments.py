"""Assignment columns: their names and dtypes, and finding them in a frame."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns, Dtypes
from polars_eval.errors import EvalError
from polars_eval.names import col
from polars_eval.wording import dtype_name, listing

Kind: TypeAlias = Literal["split", "fold", "draws"]

PARTS = ("train", "validation", "test")
COUNT = pl.UInt32()
"""The dtype of `fold` and `draws`."""

_NAME = re.compile(r"(split|fold|draws)(_\d+)?")


class Assignment(NamedTuple):
    """One column that says where each row goes."""

    name: str
    kind: Kind
    dtype: pl.DataType


def is_split_dtype(dtype: pl.DataType) -> bool:
    """Whether this is an Enum of parts, as the splitters make."""
    if not isinstance(dtype, pl.Enum) or not 2 <= len(dtype.categories) <= len(PARTS):
        return False
    return set(dtype.categories) <= set(PARTS)


def is_text(dtype: pl.DataType) -> bool:
    """Whether the values are strings, however they are stored."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def own(dtypes: Dtypes) -> list[Assignment]:
    """The columns that have our names and our dtypes."""
    found = []
    for name, dtype in dtypes.items():
        match = _NAME.fullmatch(name)
        if match and (is_split_dtype(dtype) if match[1] == "split" else dtype == COUNT):
            found.append(_classify(name, dtype))
    return found


def find(dtypes: Dtypes, assignment: Columns | None) -> list[Assignment]:
    """The named assignment columns, or by default our own."""
    if assignment is None:
        return own(dtypes)
    names = arguments.columns("assignment", assignment, dtypes)
    return [_classify(name, dtypes[name]) for name in names]


def require(dtypes: Dtypes, assignment: Columns | None) -> list[Assignment]:
    """As `find`, but there must be one."""
    found = find(dtypes, assignment)
    if found:
        return found
    near = [name for name in dtypes if _NAME.fullmatch(name) or is_split_dtype(dtypes[name])]
    remedy = (
        f"To use {listing(near)}, pass `assignment={near[0]!r}`."
        if near
        else "Call a splitter such as `split` or `kfold` first, or pass `assignment=`."
    )
    raise EvalError(f"The frame has no `split`, `fold` or `draws` column made by us. {remedy}")


def resampling(found: list[Assignment]) -> list[Assignment]:
    """The columns that define resamples: folds or draws if there are any, otherwise splits."""
    return [column for column in found if column.kind != "split"] or found


def every_name(dtypes: Dtypes, found: list[Assignment]) -> set[str]:
    """The names of the chosen assignment columns, and of any others of ours."""
    return {column.name for column in [*found, *own(dtypes)]}


def side(column: Assignment) -> pl.Expr:
    """The part or fold of each row. A bootstrap trains on drawn rows and tests on the others."""
    value = col(column.name)
    if column.kind != "draws":
        return value
    return (value == 0).cast(pl.UInt8).cat.to(pl.Enum(["train", "test"]))


def _classify(name: str, dtype: pl.DataType) -> Assignment:
    if is_text(dtype):
        return Assignment(name, "split", dtype)
    if dtype.is_integer():
        return Assignment(name, "draws" if "draws" in name else "fold", dtype)
    raise EvalError(
        f"`assignment` names {name!r}, of dtype {dtype_name(dtype)}. An assignment holds either "
        "the words train, validation and test, or whole numbers for folds. Convert it first."
    )
