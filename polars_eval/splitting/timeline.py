"""Splitting by time. Cuts fall between timestamps, never inside one."""

from __future__ import annotations

import bisect
import datetime
import itertools
import numbers
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.arguments import Frame
from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import starts_of_runs
from polars_eval.engine.facts import Facts
from polars_eval.engine.rows import BLOCK_ROWS, Source, collect
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import series
from polars_eval.splitting.attach import Added, as_column, attach
from polars_eval.splitting.identity import Identity
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Parts, nearest_cuts
from polars_eval.splitting.survey import Survey, inside_mask, refuse_empty
from polars_eval.wording import dtype_name, plural, shown

Span: TypeAlias = str | datetime.timedelta | float | None
Ranges: TypeAlias = list[tuple[int, int]]
"""For each part, the index of its first timestamp and of the one after its last."""

_DURATION = re.compile(r"(\d{1,12}(ns|us|ms|mo|s|m|h|d|w|q|y))+")
_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3}


class Length(NamedTuple):
    """A length of time, checked against the time column."""

    argument: str
    given: Span
    amount: str | float

    def __str__(self) -> str:
        return f"`{self.argument}={self.given!r}`"


def length(argument: str, given: Span, asked: Request) -> Length | None:
    """Check `gap`, `window` or `horizon`."""
    if given is None:
        return None
    if asked.time is None:
        raise UsageError(f"`{argument}` is a length of time, so it needs `time=` too.")
    dtype = asked.dtypes[asked.time]
    amount: str | float | None = None
    if dtype.is_numeric():
        rule = "a number"
        if isinstance(given, numbers.Real) and not isinstance(given, bool) and 0 <= given < np.inf:
            amount = given
    else:
        rule = "a duration such as '7d', '12h' or '1mo', or a timedelta"
        if isinstance(given, datetime.timedelta) and given.days >= 0:
            amount = f"{given // datetime.timedelta(microseconds=1)}us"
        elif isinstance(given, str) and _DURATION.fullmatch(given):
            amount = given
    is_zero = not re.search("[1-9]", amount) if isinstance(amount, str) else amount == 0
    if amount is None or (is_zero and argument != "gap"):
        raise UsageError(
            f"{asked.time!r} has dtype {dtype_name(dtype)}, so `{argument}` must be positive and "
            f"{rule}, but it is {given!r}."
        )
    return Length(argument, given, amount)


class Timeline:
    """The distinct times of the rows, in order."""

    def __init__(self, name: str, column: pl.Series) -> None:
        missing = (column.fill_nan(None) if column.dtype.is_float() else column).null_count()
        if missing:
            raise EvalError(
                f"`time` must not be null, but {name!r} is null or NaN in "
                f"{plural(missing, 'row')}. Drop them, or fill in a time."
            )
        self.name = name
        self._dtype = column.dtype
        self.size = len(column)
        ordered: NDArray[Any] = np.sort(column.to_physical().to_numpy())
        self.starts = np.flatnonzero(starts_of_runs(ordered))
        self.times = ordered[self.starts]

    def cuts(self, sizes: list[int]) -> list[int]:
        """The first timestamp of each piece after the first, nearest to the sizes asked for."""
        if len(self.times) < len(sizes):
            raise EvalError(
                f"`time` {self.name!r} has only {plural(len(self.times), 'distinct value')}, but "
                f"{len(sizes)} are needed, as no timestamp is cut in two. Ask for fewer parts."
            )
        cuts: list[int] = nearest_cuts(self.starts, sizes).tolist()
        return cuts

    def back(self, index: int, *lengths: Length | None, inclusive: bool = True) -> int:
        """The first timestamp that is at most these lengths before the one at `index`."""
        amounts = [length.amount for length in lengths if length is not None]
        if not amounts:
            return index
        time = self.times[index].item()
        if self._dtype.is_numeric():
            moment, scale = time - sum(amounts), 1  # type: ignore[arg-type]
        else:
            moment, scale = self._subtract(time, "".join(map(str, amounts)))
        # Python's own numbers compare exactly, whatever their types, and never overflow.
        find = bisect.bisect_left if inclusive else bisect.bisect_right
        return find(self.times, moment, key=lambda time: time.item() * scale)

    def _subtract(self, time: int, duration: str) -> tuple[int, int]:
        """Calendar arithmetic. Returns the moment, and how many of its units make one of ours."""
        dtype, scale = self._dtype, 1
        if isinstance(dtype, pl.Date):
            dtype, scale = pl.Datetime("us"), 86_400 * _PER_SECOND["us"]
        elif isinstance(dtype, pl.Duration):
            dtype = pl.Datetime(dtype.time_unit)
        moment = pl.Series([time * scale], dtype=pl.Int64).cast(dtype)
        try:
            return moment.dt.offset_by(f"-{duration}").to_physical().item(), scale
        except pl.exceptions.PolarsError:
            raise EvalError(
                f"Going back {duration!r} from a time in {self.name!r} leaves the calendar. "
                "Use a shorter `gap`, `window` or `horizon`."
            ) from None

    def show(self, index: int) -> str:
        """A timestamp, for a message."""
        return shown(pl.Series(self.times[index : index + 1]).cast(self._dtype).item())


def attach_ranges(
    frame: Frame, asked: Request, dtype: pl.DataType, find: Callable[[Timeline], list[Ranges]]
) -> Frame:
    """Add one column per set of ranges. Rows outside them all get null."""

    def scheme(rows: Source, facts: Facts, identity: Identity) -> Added:
        assert asked.time is not None
        if asked.key:
            Survey(rows, asked, facts, identity, int)  # Checks the key.
        name = asked.time
        read = collect(rows, list(dict.fromkeys([name, *(["split"] if asked.within else [])])))
        mask = inside_mask(read, asked) if read.height else None
        refuse_empty(read.height if mask is None else int(mask.sum()), asked)
        column = series(read, name)
        line = Timeline(name, column if mask is None else column.filter(mask))
        columns = dict(zip(asked.names, find(line), strict=True))

        def assign(block: pl.DataFrame, new: str) -> pl.Series:
            times, mask = (
                series(block, name).to_physical().fill_null(0).to_numpy(),
                inside_mask(block, asked),
            )
            parts, present = np.zeros(len(times), np.uint8), np.zeros(len(times), bool)
            for part, (first, end) in enumerate(columns[new]):
                inside = (times >= line.times[first]) & (times <= line.times[end - 1])
                parts += inside.view(np.uint8) * np.uint8(part)
                present |= inside
            return as_column(
                new, parts, dtype, present if mask is None else present & mask.to_numpy()
            )

        return lambda: parallel(
            lambda block: pl.DataFrame(assign(block, new) for new in columns),
            read.iter_slices(BLOCK_ROWS),
        )

    return attach(frame, asked, dtype, scheme)


def split_by_time(frame: Frame, asked: Request, parts: Parts, gap: Length | None) -> Frame:
    """The earliest rows train and the latest test. A gap takes rows from the earlier side."""

    def find(line: Timeline) -> list[Ranges]:
        cuts = line.cuts(parts.sizes(line.size))
        ends = [line.back(cut, gap) for cut in cuts]
        ranges = list(
            zip(itertools.chain([0], cuts), itertools.chain(ends, [len(line.times)]), strict=True)
        )
        for name, (first, end), cut in zip(parts.names, ranges, cuts, strict=False):
            if end <= first:
                raise EvalError(
                    f"{gap} leaves no {name} rows: they start at {line.show(first)}, and the next "
                    f"part starts at {line.show(cut)}. Shorten the gap, or make {name} larger."
                )
        return [ranges]

    return attach_ranges(frame, asked, parts.dtype, find)
