"""The frame of every splitter: check the plan, run a scheme, and add its columns to the rows."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.arguments import Frame
from polars_eval.assignments import DRAWS
from polars_eval.engine.codes import Integers
from polars_eval.engine.facts import Facts
from polars_eval.engine.plan import Plan, inspect
from polars_eval.engine.rows import Rows, Source, transform
from polars_eval.engine.steps import Replay
from polars_eval.errors import EvalWarning
from polars_eval.splitting.identity import Identity, confirm, identify
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Layout, Parts
from polars_eval.splitting.survey import Outcome, Survey
from polars_eval.wording import listing, plural

Added = Callable[[], Iterable[pl.DataFrame]]
"""Gives the new columns, in the order of the rows."""

_NAMED_STRATA = 10


class Splitter(NamedTuple):
    """The details of a splitter's step, from which it can be run on a cluster's rows."""

    asked: Request
    run: Callable[[Source], Added]
    source: Plan


def last_splitters(plan: Plan) -> tuple[Plan, list[Splitter]]:
    """What comes before the splitters that a plan ends with, and those splitters in order."""
    found: list[Splitter] = []
    while plan.root is not None and isinstance(splitter := plan.root.details, Splitter):
        plan, found = splitter.source, [splitter, *found]
    return plan, found


def attach(
    frame: Frame,
    asked: Request,
    dtype: pl.DataType,
    scheme: Callable[[Source, Facts, Identity], Added],
) -> Frame:
    """Add the columns that a scheme works out from the rows."""
    plan = inspect(frame)
    identity = identify(asked, plan.facts)
    splitter = Splitter(asked, lambda rows: scheme(rows, plan.facts, identity), plan)

    def prepare() -> Replay:
        rows = Rows(frame, plan)
        confirm(rows, asked, plan.facts, identity)
        added = splitter.run(rows)
        return lambda names: rows.beside([n for n in names if n in asked.dtypes], added())

    dtypes = {**asked.dtypes, **dict.fromkeys(asked.names, dtype)}
    facts = asked.result_facts(plan.facts)
    return transform(frame, plan, asked.method, dtypes, facts, prepare, details=splitter)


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

    def run(rows: Source, facts: Facts, identity: Identity) -> Added:
        survey = Survey(rows, asked, facts, identity, smallest)
        outcomes = scheme(survey)
        if layout is not None and asked.strata:
            _warn_of_short_strata(survey, outcomes, layout)
        sequences: list[Iterable[Any]] = [outcome.values for outcome in outcomes]
        sequences += [] if survey.inside is None else [survey.inside]

        def build(*arrays: NDArray[Any]) -> pl.DataFrame:
            inside = arrays[-1] if asked.within else None
            return pl.DataFrame(
                as_column(name, spread(values, inside), dtype, inside)
                for name, values in zip(asked.names, arrays, strict=False)
            )

        return lambda: survey.blocks.together(build, *sequences)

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
        column = pl.Series(
            name, values.astype(np.uint16 if dtype == DRAWS else np.uint32, copy=False)
        )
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
