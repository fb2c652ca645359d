"""A step of ours inside a lazy query: it does its counting passes when the query is collected.

A step is a Polars source, so no later `filter`, `head` or `select` can reach past it or skip its
checks. It reads its input several times, and each reading would make the steps before it repeat
their own passes. So while a step starts up it holds those steps, and they do their passes once.
"""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from polars_eval.arguments import Dtypes
from polars_eval.engine.facts import Facts
from polars_eval.errors import EvalError
from polars_eval.names import pick

Replay: TypeAlias = Callable[[Sequence[str]], Iterator[pl.DataFrame]]
"""Yields the rows of a prepared step, with at least the named columns, as often as it is called."""

_HOLDING = threading.Lock()


class _Held:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.replay: Replay | None = None


class Step:
    """Calls `prepare` at each collection, and serves the rows that it makes ready.

    `prepare` is told whether the user's own query wants the whole result, as `collect` does.
    """

    def __init__(
        self,
        prepare: Callable[[bool], Replay],
        dtypes: Dtypes,
        facts: Facts,
        upstream: Sequence[Step],
        details: object = None,
    ) -> None:
        self._prepare = prepare
        self._dtypes = dict(dtypes)
        self.facts = facts
        self.upstream = upstream
        self.details = details
        """Anything more that this step offers to a step that follows it directly."""
        self.held: _Held | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "held": None}

    def lazy(self, name: str) -> pl.LazyFrame:
        """The step's result, shown as `name` in `explain`."""
        return register_io_source(self, schema=self._dtypes, is_pure=True, explain_name=name)

    def __call__(
        self,
        columns: list[str] | None,
        predicate: pl.Expr | None,
        n_rows: int | None,
        batch_size: int | None,
    ) -> Iterator[pl.DataFrame]:
        names = list(self._dtypes) if columns is None else columns
        # The hold ends before the first yield, as a caller may leave this generator suspended.
        with hold(self.upstream), row_limit():
            whole = columns is None and predicate is None and n_rows is None
            batches = self._replay(whole and self.held is None)(names or list(self._dtypes)[:1])
            batch = next(batches, None)
        if batch is None:
            batch = pl.DataFrame(schema=self._dtypes)
        while batch is not None:
            if n_rows is not None:
                batch = batch.head(n_rows)
                n_rows -= batch.height
            if batch.columns != names:
                batch = pick(batch, names) if names else batch.drop(pl.selectors.all())
            yield batch if predicate is None else batch.filter(predicate)
            batch = None if n_rows == 0 else next(batches, None)

    def _replay(self, whole: bool) -> Replay:
        held = self.held or _Held()
        with held.lock:
            if held.replay is None:
                held.replay = self._prepare(whole)
            return held.replay


@contextlib.contextmanager
def row_limit() -> Iterator[None]:
    """Explain the error that Polars gives when it cannot count the rows."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if not re.search("maximum length reached|row index with offset .* overflows", str(error)):
            raise
        raise EvalError(
            f"The frame has more than {2**32 - 1:,} rows, which this build of Polars cannot count. "
            'Install the 64-bit build with `pip install "polars[rt64]"`, or use `prepare` on a '
            "cluster."
        ) from None


@contextlib.contextmanager
def hold(steps: Iterable[Step]) -> Iterator[None]:
    """Within this block each of the steps is prepared at most once."""
    with _HOLDING:
        mine = [step for step in steps if step.held is None]
        for step in mine:
            step.held = _Held()
    try:
        yield
    finally:
        for step in mine:
            step.held = None
