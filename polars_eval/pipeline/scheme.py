"""From a schema's roles and the options of `prepare` to a chain of splitters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns
from polars_eval.errors import UsageError
from polars_eval.schemas.roles import Roles, roles_of
from polars_eval.splitting.folds import kfold
from polars_eval.splitting.holdout import split, stratified
from polars_eval.splitting.timeline import Span

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


@dataclass(frozen=True)
class Scheme:
    """The split and the folds that `prepare` was asked for."""

    sizes: dict[str, Any]
    shared: dict[str, Any]
    label: Columns | None
    stratify: Columns | None
    bins: int | None
    time: str | Literal[False] | None
    gap: Span
    k: int | None

    def roles(self, declared: Roles, frame: pl.LazyFrame) -> Roles:
        """The schema's roles, with those that the arguments name in their place."""
        dtypes = frame.collect_schema()
        given = {
            "label": self.label,
            "sample_id": self.shared["key"],
            "group": self.shared["group"],
        }
        named = {r: arguments.columns(r, n, dtypes) for r, n in given.items() if n is not None}
        if self.time:
            named["timestamp"] = (self.time,)
        return declared._replace(**named)

    def apply(self, frame: pl.LazyFrame, schema: Schema) -> pl.LazyFrame:
        """Add the assignment columns."""
        roles = self.roles(roles_of(schema, frame.collect_schema()), frame)
        by_time = self.time is not False and bool(roles.timestamp)
        strata = self.stratify
        if strata is None:
            strata = (
                roles.label
                if self.shared["exact"] and self.shared["shuffle"] and not by_time
                else ()
            )
        if by_time and (strata or self.k):
            raise UsageError(
                f"The split follows the time in {roles.timestamp[0]!r}, but "
                f"`{'k' if self.k else 'stratify'}` would mix earlier and later rows. Drop it, or "
                "pass `time=False`; for folds in time, use `rolling` on the train part."
            )
        options = {**self.shared, "schema": schema}
        if strata:
            frame = stratified(frame, strata, bins=self.bins, time=False, **self.sizes, **options)
        else:
            frame = split(frame, time=self.time, gap=self.gap, **self.sizes, **options)
        if self.gap is not None and not by_time:
            raise UsageError("`gap` is a length of time, so it needs `time=` or a timestamp too.")
        if self.k is None:
            return frame
        if options["keep"] is not None and "fold" not in arguments.dtypes_of(options["keep"]):
            options["keep"] = None
        return kfold(frame, self.k, stratify=strata, bins=self.bins, time=False, **options)
