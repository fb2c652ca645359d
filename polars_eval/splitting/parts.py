"""Taking an assignment apart: the parts of a split, and the resamples of any scheme."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, NamedTuple, overload

import polars as pl

from polars_eval import arguments, assignments
from polars_eval.arguments import AnyFrame, Columns, Frame
from polars_eval.assignments import Assignment, Kind
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import col, cols, unused
from polars_eval.wording import listing


class Parts(tuple[Frame, ...]):
    """`train, test` or `train, validation, test`. It unpacks, and has those attributes."""

    _fields: tuple[str, ...]

    def __new__(cls, frames: dict[str, Frame]) -> Parts[Frame]:
        parts = super().__new__(cls, frames.values())  # type: ignore[arg-type]
        parts._fields = tuple(frames)
        return parts

    def __getnewargs__(self) -> tuple[dict[str, Frame]]:
        return (dict(zip(self._fields, self, strict=True)),)

    def _get(self, name: str) -> Frame:
        if name not in self._fields:
            raise AttributeError(f"This split has no {name} part, only {listing(self._fields)}.")
        return self[self._fields.index(name)]

    @property
    def train(self) -> Frame:
        return self._get("train")

    @property
    def validation(self) -> Frame:
        return self._get("validation")

    @property
    def test(self) -> Frame:
        return self._get("test")


def parts(frame: Frame, *, assignment: Columns | None = None) -> Parts[Frame]:
    """The parts of a split: `train, test` or `train, validation, test`.

    Assignment columns are dropped, except that train keeps its folds.

    Args:
        frame: A frame with a `split` column.
        assignment: The split column, if it has another name or there are several.

    Examples:
        >>> train, test = pl.DataFrame({"x": range(10)}).eval.split().eval.parts()
        >>> train.shape, test.shape
        ((8, 1), (2, 1))
    """
    dtypes = arguments.dtypes_of(frame)
    found = assignments.require(dtypes, assignment)
    splits = [column for column in found if column.kind == "split"]
    splits = [column for column in splits if column.name == "split"] or splits
    if len(splits) != 1:
        raise UsageError(
            f"`parts` needs one split column, but has {listing([c.name for c in found])}. "
            "Use `resamples()` for folds and repeats, or name one split with `assignment=`."
        )
    (split,) = splits
    everything = found + assignments.own(dtypes)
    frames = {}
    for part in part_names(frame, split):
        dropped = {c.name for c in everything if c.kind == "split" or part != "train"}
        frames[part] = _without(frame.filter(col(split.name) == part), dropped)
    return Parts(frames)


def part_names(frame: AnyFrame, split: Assignment) -> list[str]:
    """The parts of a split column, in order. Unless it is our Enum, the column is read."""
    if isinstance(split.dtype, pl.Enum) and assignments.is_split_dtype(split.dtype):
        names = split.dtype.categories.to_list()
    else:
        names = _distinct(frame, split.name).cast(pl.String).to_list()
    if "train" not in names or len(names) < 2 or not set(names) <= set(assignments.PARTS):
        raise EvalError(
            f"The split column {split.name!r} must hold 'train', and 'validation' or 'test', but "
            f"it holds {listing(names) or 'nothing'}. Rename its values with `replace`."
        )
    return [name for name in assignments.PARTS if name in names]


def _distinct(frame: AnyFrame, name: str) -> pl.Series:
    return frame.lazy().select(values=col(name).drop_nulls().unique()).collect().to_series().sort()


def _without(frame: Frame, names: set[str]) -> Frame:
    return frame.select(cols(name for name in arguments.dtypes_of(frame) if name not in names))


class Resample(NamedTuple, Generic[Frame]):
    """One pair of frames to fit on and to score on."""

    name: str
    train: Frame
    test: Frame


class Selection(NamedTuple):
    """Which rows make one resample."""

    name: str
    kind: Kind
    train: pl.Expr
    """True in the training rows or, for a bootstrap, how often each is drawn."""
    test: pl.Expr
    held_out: str = "test"
    """The part that `test` selects."""


class Resamples(Sequence[Resample[Frame]]):
    """The resamples of a frame, each made when it is asked for.

    On a LazyFrame, the first use reads the fold columns to learn how many folds there are.
    """

    def __init__(self, frame: Frame, assignment: Columns | None, *, final: bool = False) -> None:
        dtypes = arguments.dtypes_of(frame)
        found = assignments.require(dtypes, assignment)
        self._frame: Frame = frame
        self._final = final
        self.columns = assignments.resampling(found)
        self.dropped = assignments.every_name(dtypes, found)

    @cached_property
    def _folds(self) -> list[pl.Series | None]:
        names = [column.name for column in self.columns if column.kind == "fold"]
        unique = (col(name).drop_nulls().unique().sort().implode() for name in names)
        found = self._frame.lazy().select(unique).collect() if names else pl.DataFrame()
        folds = [found[c.name][0] if c.kind == "fold" else None for c in self.columns]
        for column, values in zip(self.columns, folds, strict=True):
            if values is not None and len(values) < 2:
                raise EvalError(
                    f"The fold column {column.name!r} has {listing(values.to_list()) or 'no fold'} "
                    "alone, but resampling needs at least 2. Were its rows filtered out?"
                )
        return folds

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(1 if f is None else len(f) for f in self._folds)]

    def __len__(self) -> int:
        return self._starts[-1]

    def selection(self, index: int) -> Selection:
        """The rows of one resample, as expressions."""
        place = bisect.bisect_right(self._starts, index) - 1
        column, folds = self.columns[place], self._folds[place]
        value = col(column.name)
        if folds is not None:
            fold = folds[index - self._starts[place]]
            return Selection(f"{column.name}={fold}", "fold", value != fold, value == fold)
        if column.kind == "draws":
            return Selection(column.name, "draws", value, value == 0)
        _, *others = part_names(self._frame, column)
        held_out = others[-1 if self._final else 0]
        return Selection(column.name, "split", value == "train", value == held_out, held_out)

    @overload
    def __getitem__(self, index: int) -> Resample[Frame]: ...
    @overload
    def __getitem__(self, index: slice) -> list[Resample[Frame]]: ...
    def __getitem__(self, index: int | slice) -> Resample[Frame] | list[Resample[Frame]]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        frame, chosen = self._frame, self.selection(range(len(self))[index])
        dropped = self.dropped
        if chosen.kind == "draws":
            copy = unused("_copy", arguments.dtypes_of(frame))
            drawn = frame.filter(chosen.train > 0)
            train = drawn.with_columns(pl.int_ranges(chosen.train).alias(copy)).explode(copy)
            dropped = dropped | {copy}
        else:
            train = frame.filter(chosen.train)
        test = frame.filter(chosen.test)
        return Resample(chosen.name, _without(train, dropped), _without(test, dropped))

    def __repr__(self) -> str:
        return f"<Resamples from {listing([column.name for column in self.columns])}>"


def resamples(frame: Frame, *, assignment: Columns | None = None) -> Resamples[Frame]:
    """A sequence of items with `.name`, `.train` and `.test`, from any assignment.

    Folds or bootstrap draws are used when there is also a split. In a three-way split `.test` is
    the validation part. A bootstrap's train repeats its rows. The frames have no assignment
    columns, so a `.train` can be split again for nested cross-validation.

    Args:
        frame: A frame with assignment columns.
        assignment: The column(s) to use, if they have other names or you want only some.

    Examples:
        >>> folds = pl.DataFrame({"x": range(10)}).eval.kfold(2).eval.resamples()
        >>> [(fold.name, fold.train.height, fold.test.height) for fold in folds]
        [('fold=0', 5, 5), ('fold=1', 5, 5)]
    """
    return Resamples(frame, assignment)
