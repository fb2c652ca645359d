"""Finding samples, groups and times that are on both sides of an assignment."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from polars_eval import assignments
from polars_eval.assignments import Assignment
from polars_eval.engine.codes import locate
from polars_eval.engine.duplicates import shared_hashes
from polars_eval.engine.hashing import hash_rows
from polars_eval.engine.rows import Batch, rows_of, source
from polars_eval.errors import EvalError, LeakageError
from polars_eval.names import col, cols, pick
from polars_eval.schemas.roles import Roles
from polars_eval.wording import listing, plural, shown

FINDINGS = {
    "check": pl.String(),
    "severity": pl.String(),
    "rows": pl.Int64(),
    "detail": pl.String(),
}
_EXAMPLES = 3
_OTHER_NAMES = {
    "training": "train",
    **dict.fromkeys(("val", "valid", "dev"), "validation"),
    **dict.fromkeys(("testing", "holdout"), "test"),
}


class Finding(NamedTuple):
    """One row of an audit."""

    check: str
    severity: str
    rows: int
    detail: str


def table(findings: Sequence[Finding]) -> pl.DataFrame:
    """The findings as a frame."""
    return pl.DataFrame([tuple(finding) for finding in findings], FINDINGS, orient="row")


def leakage_error(findings: Sequence[Finding]) -> LeakageError:
    """The refusal to publish a dataset with these findings."""
    lines = [f"  - {finding.check}: {finding.detail}" for finding in findings]
    remedy = "Split with `schema=`, so that its sample id, group and timestamp are respected."
    if any(finding.check == "time_overlap" for finding in findings):
        remedy += " If time is meant to be ignored, pass `time=False` here too."
    message = "\n".join(["The assignment leaks, so nothing was written:", *lines, remedy])
    return LeakageError(message, table(findings))


class Overlap(NamedTuple):
    """Values that are in more than one part or fold."""

    values: int
    rows: int
    examples: list[tuple[object, ...]]


def overlap(frame: pl.LazyFrame, column: Assignment, names: Sequence[str]) -> Overlap | None:
    """The values of some columns that the assignment puts on several sides, if any."""
    side = assignments.side(column)
    side = side.to_physical() if not isinstance(column.dtype, pl.String) else side
    keys = [key.alias(f"key_{index}") for index, key in enumerate(cols(names))]
    torn = (
        frame.filter(col(column.name).is_not_null())
        .group_by(keys)
        .agg(rows=pl.len().cast(pl.Int64), low=side.min(), high=side.max())
        .filter(pl.col("low") != pl.col("high"))
        .drop("low", "high")
        .collect()
    )
    if torn.is_empty():
        return None
    values = torn.drop("rows")
    examples = values.bottom_k(_EXAMPLES, by=values.columns).sort(values.columns).rows()
    return Overlap(torn.height, int(torn["rows"].sum()), examples)


def shared(
    frame: pl.LazyFrame, column: Assignment, check: str, names: Sequence[str]
) -> list[Finding]:
    """`key_overlap` or `group_overlap`."""
    found = overlap(frame, column, names) if names else None
    if found is None:
        return []
    detail = (
        f"{plural(found.values, 'value')} of {listing(names)} in more than one "
        f"{column.noun} of {column.name!r}: "
        f"{listing(found.examples, total=found.values)}"
    )
    return [Finding(check, "error", found.rows, detail)]


def out_of_time(frame: pl.LazyFrame, column: Assignment, time: str) -> Iterator[Finding]:
    """`time_overlap`: rows of a later part that are no later than the end of an earlier one."""
    part, moment = col(column.name).cast(pl.String), col(time)
    if not assignments.is_split_dtype(column.dtype):
        part = part.str.strip_chars().str.to_lowercase().replace(_OTHER_NAMES)
    ends = frame.group_by(part.alias("part")).agg(moment.max().alias("end")).collect().drop_nulls()
    if unknown := sorted(set(ends["part"]) - set(assignments.PARTS)):
        raise EvalError(
            f"It is unclear where the part {listing(unknown)} of {column.name!r} is in time. "
            "Call the parts train, validation and test."
        )
    present = [name for name in assignments.PARTS if name in ends["part"]]
    for earlier, later in itertools.combinations(present, 2):
        end = ends.filter(part=earlier)["end"]
        early = (part == later) & (moment <= pl.lit(end).first())
        if rows := frame.select(early.sum()).collect().item():
            detail = (
                f"{plural(rows, f'{later} row')} of {column.name!r} not later in {time!r} than "
                f"{earlier}, which ends at {shown(end.item())}"
            )
            yield Finding("time_overlap", "error", rows, detail)


def leaks(
    frame: pl.LazyFrame, columns: Sequence[Assignment], roles: Roles, *, either: bool
) -> list[Finding]:
    """The findings of severity `error`.

    With `either`, a split need only keep groups whole or follow time, and not do both.
    """
    findings = []
    copies = repeated_rows(frame, roles.sample_id, columns) if roles.sample_id else frame
    for column in columns:
        findings += shared(copies, column, "key_overlap", roles.sample_id)
        torn = shared(frame, column, "group_overlap", roles.group)
        if roles.timestamp and column.kind == "split":
            mixed = list(out_of_time(frame, column, roles.timestamp[0]))
            if either and roles.group and not (torn and mixed):
                continue
            findings += mixed
        findings += torn
    return findings


def repeated_rows(
    frame: pl.LazyFrame, names: Sequence[str], columns: Sequence[Assignment]
) -> pl.LazyFrame:
    """The rows that may share these columns with another, and their assignments."""
    again = shared_hashes(rows_of(frame), names)
    wanted = frame.select(cols(dict.fromkeys([*names, *(column.name for column in columns)])))
    if not len(again):
        return wanted.clear()

    def twins(batch: Batch) -> pl.DataFrame:
        return batch.frame.filter(locate(again, hash_rows(pick(batch.frame, names)))[1])

    dtypes = wanted.collect_schema()
    found = rows_of(frame).blocks(dtypes.names(), twins, hashes=True)
    return source(lambda _: iter(found), dtypes, "copies")
