"""Cross-validation in time: each test window is later than the rows that it trains on."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from polars_eval import arguments
from polars_eval.arguments import Columns, Frame
from polars_eval.errors import EvalError, UsageError
from polars_eval.splitting.request import MOST_REPEATS, request
from polars_eval.splitting.sizes import parts_from
from polars_eval.splitting.timeline import Length, Ranges, Span, Timeline, attach_ranges, length

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def rolling(
    frame: Frame,
    time: str | None = None,
    k: int = 5,
    *,
    gap: Span = None,
    window: Span = None,
    horizon: Span = None,
    within: Columns | None = None,
    key: Columns | None = None,
    schema: Schema | None = None,
    name: str = "split",
) -> Frame:
    """Add the columns `split_0` to `split_{k-1}`: train, test, or null where the row is unused.

    The k test windows follow one another and end with the last row. No timestamp is on both sides
    of a cut, and the frame need not be sorted. Lengths are durations such as `"7d"`, or numbers
    for a numeric time.

    Args:
        frame: A DataFrame or a LazyFrame.
        time: The column to cut by; by default the schema's timestamp.
        k: The number of test windows.
        gap: Rows this close before a test window are left out of its train.
        window: Train on only this much time. By default train expands from the first row.
        horizon: The length of each test window. By default each has 1/(k+1) of the rows.
        within: As for `kfold`: after `split`, the windows stay within train.
        key: Checked to be unique and not null.
        schema: Fills `time` and `key` from the schema's roles.
        name: The new columns' names start with this.

    Examples:
        >>> pl.DataFrame({"day": [1, 2, 3]}).eval.rolling("day", 2)["split_0"].to_list()
        ['train', 'test', None]
    """
    k = arguments.integer("k", k, 2, MOST_REPEATS)
    asked = request(
        "rolling", frame, name=name, schema=schema, key=key, time=time, repeats=k, within=within
    )
    if asked.time is None:
        raise UsageError("`rolling` needs `time`, or a `schema` with a timestamp. Name the column.")
    pause, reach = length("gap", gap, asked), length("window", window, asked)
    ahead = length("horizon", horizon, asked)

    def find(line: Timeline) -> list[Ranges]:
        found = []
        for first, end in itertools.pairwise(_test_edges(line, k, ahead)):
            train = (line.back(first, pause, reach) if reach else 0, line.back(first, pause))
            if train[1] <= train[0]:
                causes = " with ".join(str(cause) for cause in (pause, reach) if cause)
                raise EvalError(
                    f"{causes} leaves no train rows for the test window that starts at "
                    f"{line.show(first)}; the data starts at {line.show(0)}. Shorten the gap, "
                    "lengthen the window, or lower `k`."
                )
            found.append([train, (first, end)])
        return found

    return attach_ranges(frame, asked, parts_from(None, None, None, None).dtype, find)


def _test_edges(line: Timeline, k: int, horizon: Length | None) -> list[int]:
    """The first timestamp of each test window, and the end of the last."""
    if horizon is None:
        size = line.size // (k + 1)
        return [*line.cuts([line.size - k * size, *[size] * k]), len(line.times)]
    last = len(line.times) - 1
    starts = [line.back(last, *[horizon] * n, inclusive=False) for n in range(k, 0, -1)]
    if starts[0] == 0 or len({*starts, last + 1}) <= k:
        problem = "leave no rows to train on" if starts[0] == 0 else "include one with no rows"
        raise EvalError(
            f"{k} test windows of {horizon} {problem}: the data runs from {line.show(0)} to "
            f"{line.show(last)}. Change `horizon`, or lower `k`."
        )
    return [*starts, len(line.times)]
