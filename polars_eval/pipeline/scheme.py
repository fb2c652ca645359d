"""From a schema's roles and the options of `prepare` to a chain of splitters."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Columns
from polars_eval.errors import UsageError
from polars_eval.schemas.roles import Roles, as_schema, matching, roles_of, unique_sets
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

    def constrained(self, schema: Schema, frame: pl.LazyFrame) -> Schema:
        """The schema, in which a label or key that only the arguments name is checked as one."""
        import pandera.polars as pa

        contract, dtypes = as_schema(schema), frame.collect_schema()
        declared = roles_of(contract, dtypes)
        roles = self.roles(declared, frame)
        new = [
            n
            for n in (*roles.label, *roles.sample_id)
            if n not in (*declared.label, *declared.sample_id)
        ]
        if not new:
            return schema
        contract = copy.deepcopy(contract)
        governing = {
            name: column for _, column, names in matching(contract, dtypes) for name in names
        }
        for name in new:
            if name not in governing:
                governing[name] = contract.columns[name] = pa.Column(name=name)
            governing[name].nullable &= governing[name].regex
        if roles.sample_id != declared.sample_id:
            contract.unique = [*unique_sets(contract), list(roles.sample_id)]  # type: ignore[list-item]
        return contract

    def apply(self, frame: pl.LazyFrame, schema: Schema) -> pl.LazyFrame:
        """Add the assignment columns."""
        dtypes = frame.collect_schema()
        if taken := [name for name in ("split", "fold")[: 1 + bool(self.k)] if name in dtypes]:
            raise UsageError(
                f"The source already has a column {taken[0]!r}, and it is never overwritten. "
                "Rename or drop it; to check the split that it holds, use `audit`."
            )
        roles = self.roles(roles_of(schema, dtypes), frame)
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
