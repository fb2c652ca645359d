"""The frame of every splitter: check the plan, run a scheme, and add its columns to the rows."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.arguments import Frame
from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import Integers
from polars_eval.engine.facts import Facts
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import Rows, transform
from polars_eval.engine.steps import Replay
from polars_eval.errors import EvalWarning
from polars_eval.splitting.identity import Identity, confirm, identify
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Layout, Parts
from polars_eval.splitting.survey import Outcome, Survey
from polars_eval.wording import listing, plural

Added = Callable[[], Iterator[pl.DataFrame]]
"""Yields the new columns, in the order of the rows."""

_NAMED_STRATA = 10


def attach(
    frame: Frame,
    asked: Request,
    dtype: pl.DataType,
    scheme: Callable[[Rows, Facts, Identity], Added],
) -> Frame:
    """Add the columns that a scheme works out from the rows."""
    plan = inspect(frame)
    identity = identify(asked, plan.facts)

    def prepare() -> Replay:
        rows = Rows(frame, plan)
        confirm(rows, asked, plan.facts, identity)
        added = scheme(rows, plan.facts, identity)
        return lambda names: rows.beside([n for n in names if n in asked.dtypes], added())

    dtypes = {**asked.dtypes, **dict.fromkeys(asked.names, dtype)}
    return transform(frame, plan, asked.method, dtypes, asked.result_facts(plan.facts), prepare)


def attach_surveyed(
    frame: Frame,
    asked: Request,
    dtype: pl.DataType,
    scheme: Callable[[Survey], Sequence[Outcome]],
    layout: Layout | None = None,
) -> Frame:
    """As `attach`, for the schemes that work from ids, strata and groups."""

    def smallest(rows: int) -> int:
        if isinstance(layout, Parts):
            return min(layout.sizes(rows))
        return rows // (4 if layout is None else layout.count)

    def run(rows: Rows, facts: Facts, identity: Identity) -> Added:
        survey = Survey(rows, asked, facts, identity, smallest)
        outcomes = scheme(survey)
        if layout is not None and asked.strata:
            _warn_of_short_strata(survey, outcomes, layout)
        masks: Iterable[NDArray[np.bool_] | None] = survey.inside or [None] * len(survey.sizes)

        def build(item: tuple[NDArray[np.bool_] | None, Sequence[Integers]]) -> pl.DataFrame:
            inside, repeats = item
            return pl.DataFrame(
                as_column(name, spread(values, inside), dtype, inside)
                for name, values in zip(asked.names, repeats, strict=True)
            )

        def added() -> Iterator[pl.DataFrame]:
            repeats = zip(*(outcome.values for outcome in outcomes), strict=True)
            return parallel(build, zip(masks, repeats, strict=True))

        return added

    return attach(frame, asked, dtype, run)


def spread(values: Integers, inside: NDArray[np.bool_] | None) -> Integers:
    """The values of some rows, put in their places among all rows."""
    if inside is None:
        return values
    everywhere = np.zeros(len(inside), values.dtype)
    everywhere[np.flatnonzero(inside)] = values
    return everywhere


def as_column(
    name: str, values: Integers, dtype: pl.DataType, present: NDArray[np.bool_] | None = None
) -> pl.Series:
    """An assignment column from the numbers of its parts or folds; null where not `present`."""
    if isinstance(dtype, pl.Enum):
        # Choosing among two or three constants is many times faster than `cat.to`.
        first, *others = _constants(tuple(dtype.categories))
        column = first.new_from_index(0, len(values)).alias(name)
        for part, constant in enumerate(others, 1):
            column = column.zip_with(pl.Series(values != part), constant)
    else:
        column = pl.Series(name, values.astype(np.uint32, copy=False))
    return column if present is None else column.set(pl.Series(~present), None)


@functools.cache
def _constants(parts: tuple[str, ...]) -> list[pl.Series]:
    return [pl.Series([part], dtype=pl.Enum(parts)) for part in parts]


def _warn_of_short_strata(survey: Survey, outcomes: Sequence[Outcome], layout: Layout) -> None:
    short = np.concatenate([outcome.short for outcome in outcomes])
    if not len(short):
        return
    short = np.unique(short)
    names = survey.stratifier.describe(short[:_NAMED_STRATA])
    warnings.warn(
        f"{plural(len(short), 'stratum', 'strata')} of {listing(survey.asked.strata)} cannot "
        f"reach every {layout.noun}, for lack of {'groups' if survey.asked.group else 'rows'}: "
        f"{listing(names, most=_NAMED_STRATA, total=len(short))}. No row was dropped. To have "
        f"every class in every {layout.noun}, merge the rare classes or add data.",
        EvalWarning,
        stacklevel=2,
    )
