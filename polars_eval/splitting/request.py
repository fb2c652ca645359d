"""The options that splitters share, checked once and turned into one typed value."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import polars as pl

from polars_eval import arguments, assignments
from polars_eval.arguments import AnyFrame, Columns, Dtypes
from polars_eval.engine.facts import Facts
from polars_eval.errors import EvalWarning, UsageError
from polars_eval.schemas.roles import Roles, roles_of
from polars_eval.splitting.draws import Draws
from polars_eval.wording import dtype_name, listing

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

MOST_REPEATS = 1_000
MOST_BINS = 10_000


class _DefaultSeed(int):
    """Equal to 0, but can be told from a 0 that the user chose."""


DEFAULT_SEED: int = _DefaultSeed(0)


@dataclass(frozen=True)
class Request:
    """What a splitter was asked for."""

    method: str
    dtypes: Dtypes
    names: tuple[str, ...]
    """The columns to add, one per repeat."""
    seed: int
    key: tuple[str, ...]
    group: tuple[str, ...]
    strata: tuple[str, ...]
    bins: int | None
    time: str | None
    ignores_time: bool
    within: tuple[str, ...]
    """The parts whose rows are assigned; empty for all rows."""
    shuffle: bool
    exact: bool
    keep: AnyFrame | None

    @property
    def multilabel(self) -> bool:
        return any(isinstance(self.dtypes[name], pl.List | pl.Array) for name in self.strata)

    @property
    def deciding(self) -> tuple[str, ...]:
        """The named columns that the assignment depends on."""
        others = [*([self.time] if self.time else []), *(["split"] if self.within else [])]
        return tuple(dict.fromkeys([*self.key, *self.group, *self.strata, *others]))

    def result_facts(self, facts: Facts) -> Facts:
        """The facts of the frame once the columns are added."""
        return replace(
            facts,
            ignores_time=facts.ignores_time or self.ignores_time,
            checked_key=self.key if self.key and self.exact else facts.checked_key,
        )

    def draws(self, repeat: int) -> Draws:
        return Draws(self.method, self.seed, repeat)


def request(
    method: str,
    frame: AnyFrame,
    *,
    name: str,
    schema: Schema | None,
    key: Columns | None = None,
    group: Columns | None = None,
    stratify: Columns | None = (),
    bins: int | None = None,
    time: str | Literal[False] | None = None,
    within: Columns | None = "all",
    seed: int = DEFAULT_SEED,
    shuffle: bool = True,
    repeats: int | None = None,
    exact: bool = True,
    keep: AnyFrame | None = None,
) -> Request:
    """Check the options against each other and the frame; `schema` fills those left as None."""
    dtypes = arguments.dtypes_of(frame)
    roles = Roles() if schema is None else roles_of(schema, dtypes)
    timed = _time(method, time, roles, dtypes)
    if group is None and timed is None:
        group = roles.group
    if stratify is None and exact:
        stratify = roles.label
    checked = Request(
        method=method,
        dtypes=dtypes,
        names=_new_names(name, repeats, dtypes),
        seed=arguments.seed(seed),
        key=arguments.columns("key", roles.sample_id if key is None else key, dtypes),
        group=arguments.columns("group", group, dtypes),
        strata=arguments.columns("stratify", stratify, dtypes),
        bins=None if bins is None else arguments.integer("bins", bins, 2, MOST_BINS),
        time=timed,
        ignores_time=time is False,
        within=_within(within, dtypes),
        shuffle=shuffle,
        exact=exact,
        keep=keep,
    )
    if checked.names == ("split",) and (earlier := assignments.own(dtypes)):
        warnings.warn(
            f"The frame already has {earlier[0].name!r}, so its resamples will hold rows that this "
            "split puts in test. Split first, and then resample within train.",
            EvalWarning,
            stacklevel=4,
        )
    _check_strata(checked)
    _check_combination(checked, seed_given=seed is not DEFAULT_SEED)
    return checked


def _time(
    method: str, time: str | Literal[False] | None, roles: Roles, dtypes: Dtypes
) -> str | None:
    if time is False or (time is None and not roles.timestamp):
        return None
    if method not in ("split", "rolling"):
        why = f"The schema declares the timestamp {roles.timestamp[0]!r}" if time is None else None
        raise UsageError(
            f"{why or f'`time` is {time!r}'}, but `{method}` mixes earlier and later rows. Use "
            "`split(time=...)` or `rolling`, or pass `time=False` to ignore time."
        )
    return arguments.time(roles.timestamp if time is None else time, dtypes)


def _new_names(name: object, repeats: int | None, dtypes: Dtypes) -> tuple[str, ...]:
    if not isinstance(name, str) or not name:
        raise UsageError(f"`name` must be a name for the new column, but it is {name!r}.")
    names: tuple[str, ...] = (name,)
    if repeats is not None:
        count = arguments.integer("repeats", repeats, 1, MOST_REPEATS)
        names = tuple(f"{name}_{repeat}" for repeat in range(count))
    if taken := [name for name in names if name in dtypes]:
        raise UsageError(
            f"The frame already has a column {taken[0]!r}, and it is never overwritten. Drop it, "
            "or pass `name=` to call the new column something else."
        )
    return names


def _within(within: Columns | None, dtypes: Dtypes) -> tuple[str, ...]:
    split = dtypes.get("split")
    unsplit = dtypes.items() if within is None and split is None else ()
    if others := [name for name, dtype in unsplit if assignments.is_split_dtype(dtype)]:
        warnings.warn(
            f"The frame is split by {listing(others)}, but `within` looks only at a column named "
            "`split`, so test rows are assigned too. Rename it, or pass `within='all'`.",
            EvalWarning,
            stacklevel=5,
        )
    if within == "all" or (within is None and split is None):
        return ()
    if split is None or not assignments.is_text(split):
        found = "no such column" if split is None else f"its dtype is {dtype_name(split)}"
        raise UsageError(
            f"`within={within or 'train'!r}` needs a `split` column with the names of the parts, "
            f"but {'the frame has ' if split is None else ''}{found}. Split first, or pass "
            "`within='all'`."
        )
    wanted = ["train"] if within is None else within
    parts = tuple(wanted) if isinstance(wanted, Sequence) and not isinstance(wanted, str) else ()
    known = split.categories.to_list() if isinstance(split, pl.Enum) else assignments.PARTS
    for part in parts or (wanted,):
        if part not in known:
            raise UsageError(
                f"`within` must be 'all' or among the parts {listing(known)}, but got {part!r}."
            )
    return parts or (str(wanted),)


def _check_strata(asked: Request) -> None:
    if asked.multilabel and len(asked.strata) > 1:
        raise UsageError(
            f"`stratify` names {listing(asked.strata)}, but a List column must stand alone. "
            "Put all the labels in one list."
        )
    if asked.bins is not None and not any(asked.dtypes[n].is_numeric() for n in asked.strata):
        raise UsageError(
            f"`bins={asked.bins}` cuts a numeric `stratify` column into strata, but there is none. "
            "Name one, or drop `bins`."
        )
    if shared := [name for name in asked.strata if (name,) == asked.key]:
        raise UsageError(
            f"`stratify` and `key` both name {shared[0]!r}, so every stratum would be one row. "
            "Stratify by the label."
        )


def _check_combination(asked: Request, *, seed_given: bool) -> None:
    given = {
        "`time`": asked.time is not None,
        "`group`": bool(asked.group),
        "`stratify`": bool(asked.strata),
        "a List in `stratify`": asked.multilabel,
        "`repeats`": len(asked.names) > 1 and asked.method != "rolling",
        "`shuffle=False`": not asked.shuffle,
        "`exact=False`": not asked.exact,
        "`keep`": asked.keep is not None,
    }
    for first, second, reason in _CONTRADICTIONS:
        if given[first] and given[second]:
            raise UsageError(
                f"{first} cannot be combined with {second}: {reason}. Drop one of them."
            )
    for option in ("`exact=False`", "`keep`"):
        if given[option] and not (asked.key or asked.group):
            raise UsageError(
                f"{option} must recognise a row when the data has grown, so it needs `key=` or "
                "`group=`. Pass the column that identifies a row."
            )
    if not asked.exact and not seed_given:
        raise UsageError(
            "`exact=False` needs an explicit `seed`. A part that is split again with the same "
            "seed comes out skewed, so choose a different seed for each split."
        )


_CONTRADICTIONS = [
    ("`time`", "`group`", "a cut in time passes through groups"),
    ("`time`", "`repeats`", "a cut in time is not random, so all repeats would be equal"),
    ("`time`", "`exact=False`", "one orders rows by time, the other by a random draw"),
    ("`time`", "`keep`", "a cut in time moves as the data grows"),
    ("`shuffle=False`", "`repeats`", "without shuffling, all repeats would be equal"),
    ("`shuffle=False`", "`exact=False`", "one cuts rows in their order, the other by a draw"),
    ("`shuffle=False`", "`keep`", "kept rows would break the order"),
    ("`shuffle=False`", "a List in `stratify`", "labels are balanced by moving rows"),
    ("`exact=False`", "`stratify`", "a row's part then depends on its key alone"),
    ("`exact=False`", "`keep`", "with `exact=False` no row ever changes its part anyway"),
]
