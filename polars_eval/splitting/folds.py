"""Cross-validation folds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from polars_eval import arguments, assignments
from polars_eval.arguments import AnyFrame, Columns, Frame
from polars_eval.errors import EvalError
from polars_eval.splitting.attach import attach_surveyed
from polars_eval.splitting.partition import partition
from polars_eval.splitting.request import DEFAULT_SEED, request
from polars_eval.splitting.sizes import MOST_FOLDS, Folds
from polars_eval.splitting.survey import Outcome, Survey
from polars_eval.splitting.units import population

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def kfold(
    frame: Frame,
    k: int = 5,
    *,
    stratify: Columns | None = None,
    bins: int | None = None,
    within: Columns | None = None,
    seed: int = DEFAULT_SEED,
    key: Columns | None = None,
    group: Columns | None = None,
    shuffle: bool = True,
    repeats: int | None = None,
    exact: bool = True,
    keep: AnyFrame | None = None,
    schema: Schema | None = None,
    time: Literal[False] | None = None,
    name: str = "fold",
) -> Frame:
    """Add a `fold` column, from 0 to k-1: the fold in which the row is held out.

    Fold sizes differ by at most 1, overall and within each stratum. The options not listed here
    are those of `split` and `stratified`.

    Args:
        frame: A DataFrame or a LazyFrame.
        k: The number of folds, from 2 up to the number of rows or groups.
        stratify: Keep the shares of these column(s) even; by default the schema's label, and
            `[]` for none.
        within: The part(s) of the `split` column to fold; other rows get null. It is `"train"` if
            the frame has that column, so that no test row is in any fold. `"all"` opts out.

    Examples:
        >>> frame = pl.DataFrame({"x": range(10)}).eval.split(test=4).eval.kfold(3)
        >>> frame["fold"].sort().to_list()
        [None, None, None, None, 0, 0, 1, 1, 2, 2]
    """
    folds = Folds(arguments.integer("k", k, 2, MOST_FOLDS))
    asked = request(
        "kfold", frame, name=name, schema=schema, key=key, group=group, time=time, seed=seed,
        shuffle=shuffle, repeats=repeats, exact=exact, keep=keep, stratify=stratify, bins=bins,
        within=within,
    )  # fmt: skip
    return partition(frame, asked, folds)


def leave_one_out(
    frame: Frame,
    *,
    key: Columns | None = None,
    group: Columns | None = None,
    within: Columns | None = None,
    schema: Schema | None = None,
    time: Literal[False] | None = None,
    name: str = "fold",
) -> Frame:
    """Add a `fold` column with one fold per row, or per group. The options are those of `kfold`.

    Examples:
        >>> pl.DataFrame({"site": [7, 7, 9]}).eval.leave_one_out(group="site")["fold"].to_list()
        [0, 0, 1]
    """
    asked = request(
        "leave_one_out", frame, name=name, schema=schema, key=key, group=group, time=time,
        within=within,
    )  # fmt: skip

    def scheme(survey: Survey) -> list[Outcome]:
        people = population(survey)
        ids = people.units.ids
        if len(ids) < 2:
            raise EvalError(
                f"There is only 1 {'group' if asked.group else 'row'}, and leaving it out leaves "
                "nothing to train on. At least 2 are needed."
            )
        folds = np.empty(len(ids), np.uint32)
        folds[np.argsort(ids)] = np.arange(len(ids))
        return [people.outcome(folds)]

    return attach_surveyed(frame, asked, assignments.FOLD, scheme)
