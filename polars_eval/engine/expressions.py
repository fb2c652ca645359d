"""How much the value of an expression in a plan can differ between runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from polars_eval.engine.facts import Drift, Facts, Order

# Functions whose result depends on the position of a row.
_POSITIONAL = (
    "Slice", "Gather", "arg_m", "arg_unique", "argwhere", "cum_", "diff", "gather_every",
    "index_of", "interpolate", "pct_change", "peak_", "reverse", "rle", "shift", "shuffle",
    "sample", "unique_counts", "BooleanFunction.IsFirstDistinct", "BooleanFunction.IsLastDistinct",
    "EwmFunction.", "RollingFunction.", "RangeFunction.IntRange", "RangeFunction.LinearSpace",
)  # fmt: skip
_ROW_BY_ROW = (
    "RangeFunction.IntRanges",
    "RangeFunction.LinearSpaces",
    "interpolate_by",
    "EwmFunction.MeanBy",
)
# Functions that keep some rows out of several, by position or among ties.
_PICKING = {
    "first",
    "last",
    "first_non_null",
    "last_non_null",
    "implode",
    "min_by",
    "max_by",
    "StringFunction.ConcatVertical",
}
# Functions that return their values in no fixed order.
_SCATTERING = {"unique", "value_counts", "mode", "top_k", "top_k_by", "SortBy"}
_SUMMING = {"sum", "mean", "std", "var", "product", "skew", "kurtosis", "entropy", "corr", "cov"}
_SEEDED = {"shuffle", "sample", "ListFunction.Sample"}
# Functions that add floats in the order in which they come.
_ACCUMULATING = (
    "RollingFunctionBy.", "EwmFunction.MeanBy", "interpolate_by", "ListFunction.Sum",
    "ListFunction.Mean", "ListFunction.Std", "ListFunction.Var",
)  # fmt: skip
# Functions known to give the same value in any row order. Any other is checked by a second run.
_ORDERLESS = (
    "StringFunction.", "TemporalFunction.", "BooleanFunction.", "ListFunction.", "ArrayFunction.",
    "StructFunction.", "RangeFunction.", "BinaryExpr", "Cast", "Literal", "Ternary", "Len", "Alias",
    "Window", "Filter", "Sort", "abs", "as_struct", "ceil", "clip", "coalesce", "count", "exp",
    "fill_null", "floor", "hash", "log", "max", "mean", "median", "min", "n_unique", "negate",
    "null_count", "pow", "quantile", "rank", "replace", "round", "sign", "sqrt", "sum",
    "to_physical",
)  # fmt: skip
_CHILDREN = (
    "input", "arguments", "expr", "left", "right", "predicate", "truthy", "falsy", "by", "idx",
    "function", "partition_by", "order_by", "index_column",
)  # fmt: skip


class Expressions:
    """Reads the expressions of one plan node, whose input has the given facts."""

    def __init__(self, plan: Any, facts: Facts) -> None:
        self._plan = plan
        self._facts = facts
        self.scatters = False
        """Some expression returns its values in no fixed order."""
        self.positional = False

    def column(self, node: int) -> str | None:
        """The column that an expression passes on unchanged, if that is all it does."""
        view = self._view(node)
        return str(view.name) if type(view).__name__ == "Column" else None

    def permuted(self, nodes: list[int]) -> list[str] | None:
        """The columns that some expressions pass on, if all do so in the same new order."""
        views = [self._view(node) for node in nodes]
        functions = {str(getattr(view, "function_data", None)) for view in views}
        if len(functions) != 1 or not re.fullmatch(
            r"\('(reverse',|shuffle', \d+)\)", min(functions)
        ):
            return None
        names = [self.column(view.input[0]) for view in views]
        return None if None in names else [str(name) for name in names]

    def drift(self, node: int, dtype: pl.DataType | None, *, grouped: bool = False) -> Drift:
        """The drift of an expression's result. `grouped` is for the aggregates of a `group_by`."""
        level = self._drift(node, grouped)
        if level is Drift.ROUNDED and not (dtype is not None and dtype.is_float()):
            return Drift.PICKED  # A comparison or a rank of sums differs only on a knife's edge.
        if grouped and isinstance(dtype, pl.List) and self._facts.order is not Order.FIXED:
            return max(level, Drift.PICKED)
        return level

    def _view(self, node: int) -> Any:
        try:
            return self._plan.view_expression(node)
        except NotImplementedError:
            return None

    def _drift(self, node: int, grouped: bool) -> Drift:
        view, facts = self._view(node), self._facts
        kind = type(view).__name__
        if view is None or kind == "StructEval":
            # A user's function, a plugin, or anything else that cannot be looked into.
            return max(min(facts.drift_of(facts.drift), Drift.ROUNDED), Drift.PICKED)
        if kind == "Column":
            return facts.drift_of([view.name])
        name, *options = (
            view.function_data if kind == "Function" else [view.name if kind == "Agg" else kind]
        )
        grouped = grouped or kind == "Agg" or getattr(view, "order_by", None) is not None
        children = [self._drift(child, grouped) for child in _children(view)]
        return max([self._own_drift(node, str(name), options, grouped), *children])

    def _own_drift(self, node: int, name: str, options: list[Any], grouped: bool) -> Drift:
        order = self._facts.order
        by_chance = name in _SEEDED or (name == "rank" and options[0] == "random")
        if by_chance and options[-1] is None:
            return Drift.RANDOM
        filling = options[0] if name == "fill_null_with_strategy" else None
        if (name in _SUMMING or filling == "mean") and self._is_float(node):
            return Drift.ROUNDED
        if order is not Order.FIXED and name.startswith(_ACCUMULATING):
            return Drift.ROUNDED
        if name in _SCATTERING and not (name == "unique" and options[0]):
            self.scatters = True
            return Drift.PICKED
        if name in _PICKING or (name == "rank" and options[0] in ("ordinal", "random")):
            return Drift.NONE if order is Order.FIXED else Drift.PICKED
        positional = name.startswith(_POSITIONAL) and not name.startswith(_ROW_BY_ROW)
        if order is not Order.FIXED and (positional or filling in ("forward", "backward")):
            self.positional = self.positional or not grouped
            return Drift.PICKED if grouped or order is Order.LIKELY else Drift.RANDOM
        return Drift.NONE if order is Order.FIXED or name.startswith(_ORDERLESS) else Drift.PICKED

    def _is_float(self, node: int) -> bool:
        try:
            return bool(self._plan.get_dtype(node).is_float())
        except pl.exceptions.PolarsError:
            return True


def _children(view: Any) -> Iterator[int]:
    for attribute in _CHILDREN:
        value = getattr(view, attribute, None)
        yield from (
            node for node in (value if isinstance(value, list) else [value]) if type(node) is int
        )
