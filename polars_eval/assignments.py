"""Assignment columns: their names and dtypes, and finding them in a frame."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns, Dtypes
from polars_eval.errors import UsageError
from polars_eval.names import col, cols
from polars_eval.wording import dtype_name, listing

Kind: TypeAlias = Literal["split", "fold", "draws"]

PARTS = ("train", "validation", "test")
FOLD = pl.UInt32()
DRAWS = pl.UInt16()
"""Unlike that of folds, so that draws are known under any name."""

_KINDS = get_args(Kind)
_NAME = re.compile(r"(split|fold|draws)(_\d+)?")


class Assignment(NamedTuple):
    """One column that says where each row goes."""

    name: str
    kind: Kind
    dtype: pl.DataType

    @property
    def noun(self) -> str:
        return "fold" if self.kind == "fold" else "part"

    def describe(self, part: object) -> str:
        """One part or fold, in words."""
        return str(part) if self.name == "split" else f"{self.name}={part}"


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
        match = name.startswith(_KINDS) and _NAME.fullmatch(name)
        if match and (is_split_dtype(dtype) if match[1] == "split" else dtype in (FOLD, DRAWS)):
            found.append(_classify(name, dtype))
    return found


def by_name(dtypes: Dtypes) -> list[str]:
    """Our own columns, and any split or folds of someone else's that have our names."""
    ours = {column.name for column in own(dtypes)}
    return [
        name
        for name, dtype in dtypes.items()
        if name in ours
        or (
            _NAME.fullmatch(name) and "draws" not in name and (is_text(dtype) or dtype.is_integer())
        )
    ]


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
    raise UsageError(f"The frame has no `split`, `fold` or `draws` column made by us. {remedy}")


def resampling(found: list[Assignment]) -> list[Assignment]:
    """The columns that define resamples: folds or draws, else several splits, else `split`."""
    inner = [column for column in found if column.name != "split"]
    return [column for column in inner if column.kind != "split"] or inner or found


def every_name(dtypes: Dtypes, found: list[Assignment]) -> set[str]:
    """The names of the chosen assignment columns, and of any others of ours."""
    return {column.name for column in [*found, *own(dtypes)]}


def side(column: Assignment) -> pl.Expr:
    """The part or fold of each row. A bootstrap trains on drawn rows and tests on the others."""
    value = col(column.name)
    if column.kind != "draws":
        return value
    return (value == 0).cast(pl.UInt8).cat.to(pl.Enum(["train", "test"]))


def count_parts(
    frame: pl.LazyFrame, columns: Sequence[Assignment], labels: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """For each column: the `rows` of each `part` and `label`, zeros too, and the part's `total`."""
    label = (
        {"label": col(labels[0]) if len(labels) == 1 else pl.struct(cols(labels))} if labels else {}
    )
    for start in range(0, len(columns), 2):  # A split and its folds take one pass.
        sides = {f"side_{at}": side(column) for at, column in enumerate(columns[start : start + 2])}
        keyed = frame.select(**sides, **label)
        joint = keyed.group_by(*sides, *label).agg(rows=pl.len().cast(pl.Int64)).collect()
        for name in sides:
            yield _with_zeros(joint.select(*label, "rows", part=name))


def _with_zeros(counts: pl.DataFrame) -> pl.DataFrame:
    keys = [name for name in ("part", "label") if name in counts.columns]
    table = counts.lazy().group_by("part").agg(total=pl.sum("rows"))
    if "label" in keys:
        if isinstance(counts["label"].dtype, pl.List | pl.Array):
            counts = counts.explode("label")
        table = table.join(counts.lazy().select("label").unique(), how="cross")
    sums = counts.lazy().group_by(keys).agg(pl.sum("rows"))
    table = table.join(sums, keys, how="left", nulls_equal=True)
    filled = table.with_columns(pl.col("rows").fill_null(0)).sort(keys, nulls_last=True)
    return filled.collect(engine="in-memory")


def _classify(name: str, dtype: pl.DataType) -> Assignment:
    if is_text(dtype):
        return Assignment(name, "split", dtype)
    if dtype.is_integer():
        drawn = "draws" in name or (dtype == DRAWS and "fold" not in name)
        return Assignment(name, "draws" if drawn else "fold", dtype)
    raise UsageError(
        f"`assignment` names {name!r}, of dtype {dtype_name(dtype)}. An assignment holds either "
        "the words train, validation and test, or whole numbers for folds. Convert it first."
    )
