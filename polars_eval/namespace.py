"""Binds the library's functions to `.eval` on DataFrame and LazyFrame."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from polars_eval.arguments import AnyFrame


class EvalNamespace:
    """Splitting, validation and measures. Each method is `pe.<name>` with the frame filled in."""

    def __init__(self, frame: AnyFrame) -> None:
        self._frame = frame


def register(functions: Iterable[Callable[..., Any]]) -> None:
    """Make each function a method of `.eval`."""
    for function in functions:
        setattr(EvalNamespace, function.__name__, _method(function))
    pl.api.register_dataframe_namespace("eval")(EvalNamespace)
    pl.api.register_lazyframe_namespace("eval")(EvalNamespace)
    # Polars would cache the namespace on the frame: a cycle that delays freeing its memory.
    for kind in (pl.DataFrame, pl.LazyFrame):
        setattr(kind, "eval", _Accessor())  # noqa: B010


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(self: EvalNamespace, /, *args: Any, **kwargs: Any) -> Any:
        return function(self._frame, *args, **kwargs)

    return method


class _Accessor:
    def __get__(self, frame: AnyFrame | None, owner: type) -> EvalNamespace | type[EvalNamespace]:
        return EvalNamespace if frame is None else EvalNamespace(frame)
