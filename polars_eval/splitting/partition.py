"""Choosing how to make a random partition: by exact cuts, by balancing units, or row by row."""

from __future__ import annotations

import numpy as np

from polars_eval.arguments import Frame
from polars_eval.engine.codes import narrow
from polars_eval.errors import EvalError, UsageError
from polars_eval.splitting import keep
from polars_eval.splitting.attach import attach_surveyed
from polars_eval.splitting.balance import balance
from polars_eval.splitting.cuts import cut
from polars_eval.splitting.inexact import attach_inexact
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Folds, Layout, nearest_cuts
from polars_eval.splitting.survey import Outcome, Survey
from polars_eval.splitting.units import Counts, Population, population
from polars_eval.wording import listing, plural

MOST_BALANCED_CELLS = 20_000_000


def partition(frame: Frame, asked: Request, layout: Layout) -> Frame:
    """Add a column per repeat that puts each row in one part or fold."""
    if not asked.exact:
        return attach_inexact(frame, asked, layout)
    if asked.keep is not None:
        keep.check(asked, layout)
    if asked.group and asked.strata and not asked.shuffle:
        raise UsageError(
            "`shuffle=False` cannot be combined with both `group` and `stratify`: strata are "
            "balanced by moving groups out of their order. Drop one of them."
        )

    def scheme(survey: Survey) -> list[Outcome]:
        if asked.group or asked.multilabel or asked.keep is not None:
            return _balanced(population(survey), layout)
        repeats = map(asked.draws, range(len(asked.names)))
        return [cut(survey, layout, draws, shuffle=asked.shuffle) for draws in repeats]

    return attach_surveyed(frame, asked, layout.dtype, scheme, layout)


def _balanced(people: Population, layout: Layout) -> list[Outcome]:
    asked, units, strata = people.survey.asked, people.units, len(people.strata)
    _check_room(people, layout)
    sizes = layout.sizes(people.survey.size)
    if not asked.shuffle:
        return [people.outcome(narrow(_in_order(people, sizes), layout.count))]
    earlier = None if asked.keep is None else keep.earlier_parts(asked, layout, units.ids)
    outcomes = []
    for repeat in range(len(asked.names)):
        part = np.full(len(units.ids), keep.NEW) if earlier is None else earlier[repeat]
        old, new = np.flatnonzero(part != keep.NEW), np.flatnonzero(part == keep.NEW)
        kept = units.take(old).table(part[old], layout.count, strata)
        if isinstance(layout, Folds):  # The folds that are fullest already are to be the larger.
            sizes = np.sort(sizes)[np.argsort(np.argsort(kept[:, -1], kind="stable"))].tolist()
        if len(new):
            draws = asked.draws(repeat)
            part[new] = balance(
                units.take(new), strata, sizes, kept, draws, single_rows=not asked.group
            )
        table = units.table(part, layout.count, strata)
        if not table[:, -1].all():
            raise EvalError(
                f"The rows in `keep` leave a {layout.noun} empty, and there are too few new rows "
                f"to fill it. Ask for the same {layout.noun}s as before, or drop `keep`."
            )
        short = people.strata[(table[:, :-1] == 0).any(axis=0)]
        outcomes.append(people.outcome(narrow(part, layout.count), short))
    return outcomes


def _check_room(people: Population, layout: Layout) -> None:
    group, count = people.survey.asked.group, len(people.units.ids)
    if isinstance(layout, Folds):
        layout.check(count, "group" if group else "row")
    elif group and count < layout.count:
        raise EvalError(
            f"`group` {listing(group)} has only {plural(count, 'group')}, but each of the "
            f"{layout.count} parts needs one. Use finer groups, or fewer parts."
        )
    if len(people.strata) * layout.count > MOST_BALANCED_CELLS:
        raise EvalError(
            f"Balancing {plural(len(people.strata), 'stratum', 'strata')} over "
            f"{plural(layout.count, layout.noun)} is past the limit of {MOST_BALANCED_CELLS:,} "
            "pairs. Use fewer strata, for example with `bins=`."
        )


def _in_order(people: Population, sizes: list[int]) -> Counts:
    """Cut the groups in the order in which they first appear."""
    order = people.in_order_of_appearance()
    rows = people.units.rows[order]
    cuts = nearest_cuts(np.cumsum(rows) - rows, sizes)
    part = np.empty(len(order), np.int64)
    part[order] = np.searchsorted(cuts, np.arange(len(order)), side="right")
    return part
