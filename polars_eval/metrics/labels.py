"""Comparing labels by value, whatever their dtypes, and telling which class is the positive one."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.assignments import is_text
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.inputs import Inputs
from polars_eval.wording import dtype_name, listing, shown


class LabelType(NamedTuple):
    """The dtype in which labels are compared, and the order that an Enum declares for them."""

    dtype: pl.DataType
    declared: pl.Series | None

    def convert(self, argument: str, values: Iterable[Any]) -> pl.Series:
        """Labels that the user typed, in our dtype."""
        given = list(values)
        with contextlib.suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            typed = pl.Series(given, strict=False)
            converted = typed.cast(self.dtype, strict=False)
            if converted.to_list() == given and None not in given:
                return converted
        known = (
            "" if self.declared is None else f", with the classes {listing(list(self.declared))}"
        )
        raise UsageError(
            f"`{argument}` has {listing(given)}, but the labels have dtype "
            f"{dtype_name(self.dtype)}{known}. Give values of that type."
        )

    def ordered(self, seen: pl.Series) -> pl.Series:
        """All classes, given those seen: an Enum's in its order, and then any others sorted."""
        seen = seen.unique().sort()
        if self.declared is not None:
            if isinstance(self.dtype, pl.Enum):
                return self.declared
            return pl.concat([self.declared.alias(seen.name), seen]).unique(maintain_order=True)
        return pl.Series([0, 1]).cast(self.dtype) if self.is_binary(seen) else seen

    def is_binary(self, classes: pl.Series) -> bool:
        """Whether the labels are Boolean, or 0 and 1."""
        numbers = self.dtype.is_numeric() or self.dtype == pl.Boolean
        return numbers and len(classes) <= 2 and set(classes) <= {0, 1}

    def positive(self, classes: pl.Series, given: pl.Series | None) -> int | None:
        """The place of the positive class among all classes, if it is given or beyond doubt."""
        if given is None:
            return 1 if self.is_binary(classes) else None
        known = classes.to_list()
        if given.item() not in known:
            raise UsageError(
                f"`positive` is {shown(given.item())}, which is not a label. The labels are "
                f"{listing(known)}. For a class that may be absent, make the column an Enum."
            )
        return known.index(given.item())


def label_type(dtypes: Dtypes, truth: str, predicted: str | None = None) -> LabelType:
    """The common type of one or two label columns."""
    first, second = dtypes[truth], dtypes[truth if predicted is None else predicted]
    if isinstance(first, pl.Null) or isinstance(second, pl.Null):
        first = second = second if isinstance(first, pl.Null) else first
    for name in filter(None, (truth, predicted)):
        if dtypes[name].is_nested():
            raise UsageError(
                f"A label must be one value per row, but {name!r} has dtype "
                f"{dtype_name(dtypes[name])}. For several labels, `unpivot` them and use `by=`."
            )
    if is_text(first) and is_text(second):
        enums = [dtype for dtype in (first, second) if isinstance(dtype, pl.Enum)]
        if not enums:
            return LabelType(pl.String(), None)
        declared = pl.concat([enum.categories for enum in enums]).unique(maintain_order=True)
        common = pl.Enum(declared) if len(enums) == 2 else pl.String()
        return LabelType(common, declared.cast(common))
    if first == second:
        return LabelType(first, None)
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in (first, second)):
        pair = pl.DataFrame(schema={"a": first, "b": second})
        return LabelType(pair.select(pl.coalesce("a", "b")).dtypes[0], None)
    raise UsageError(
        f"`truth` {truth!r} has dtype {dtype_name(first)} and `predicted` {predicted!r} has dtype "
        f"{dtype_name(second)}, so their labels cannot be compared. Cast one to the other's type."
    )


def refuse_scores_as_labels(inputs: Inputs, names: Iterable[str] = ("truth", "predicted")) -> None:
    """Stop at the first fraction, before a million scores become a million classes."""
    for name in names:
        dtype = inputs.dtypes.get(name)
        if dtype is None or not (dtype.is_float() or isinstance(dtype, pl.Decimal)):
            continue
        found = inputs.each_piece(functools.partial(_first_fraction, pl.col(name))).head(1)
        if found.height:
            remedy = (
                "Pass probabilities as `score=` to `classification`, with `threshold=` for labels"
                if name != "truth"
                else "The truth comes first and the `score=` after it"
            )
            raise EvalError(
                f"`{name}` {inputs.names[name]!r} holds fractions such as {found.item():.4g}, so "
                f"it is not a class label. {remedy}; for a continuous target, use `regression`."
            )


def _first_fraction(value: pl.Expr, frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.select(value).filter(value != value.floor()).head(1)


def places(values: pl.Series, classes: pl.Series) -> pl.Series:
    """The place of each value among the classes; null where it is none of them."""
    values = values.cast(classes.dtype)
    order = classes.arg_sort()
    ordered = classes.gather(order)
    if isinstance(classes.dtype, pl.Enum):
        values, ordered = values.to_physical(), ordered.to_physical()
    found = ordered.search_sorted(values).clip(upper_bound=len(classes) - 1)
    return order.gather(found).set(ordered.gather(found) != values, None)
