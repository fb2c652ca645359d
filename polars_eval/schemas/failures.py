"""Reporting every failed check in one error."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from polars_eval.errors import EvalWarning, ValidationError
from polars_eval.wording import plural

EXAMPLES = 5
_MOST_LINES = 50
_DTYPES = {
    "column": pl.String(),
    "check": pl.String(),
    "rows": pl.Int64(),
    "examples": pl.List(pl.String),
}


class Failure(NamedTuple):
    """One failed check. `rows` is None where the fault is not in particular rows."""

    column: str | None
    check: str
    rows: int | None
    examples: list[str]

    def __str__(self) -> str:
        where = "" if self.column is None else f"{self.column}: "
        count = "" if self.rows is None else f" fails in {plural(self.rows, 'row')}"
        lead = ": " if self.rows is None or self.rows <= len(self.examples) else ", such as "
        return (
            f"{where}{self.check}{count}{lead + '; '.join(self.examples) if self.examples else ''}"
        )


def merged(pieces: Iterable[Sequence[Failure]]) -> list[Failure]:
    """The failures of a frame, from those of its consecutive pieces."""
    found: dict[tuple[str | None, str], Failure] = {}
    for failure in (failure for piece in pieces for failure in piece):
        first = found.setdefault(failure[:2], failure)
        if first is not failure and first.rows and failure.rows:
            examples = [*first.examples, *failure.examples][:EXAMPLES]
            found[failure[:2]] = first._replace(rows=first.rows + failure.rows, examples=examples)
    return list(found.values())


def warn_of(failures: Iterable[Failure]) -> None:
    """For checks with Pandera's `raise_warning`."""
    for failure in failures:
        warnings.warn(str(failure), EvalWarning, stacklevel=2)


def validation_error(schema: str, failures: Sequence[Failure], remedy: str = "") -> ValidationError:
    """The error that lists some failures."""
    lines = [f"  - {failure}" for failure in failures[:_MOST_LINES]]
    if len(failures) > _MOST_LINES:
        lines.append(f"  ... and {len(failures) - _MOST_LINES:,} more, in the error's `failures`")
    if not remedy:
        in_rows = all(failure.rows is not None for failure in failures)
        remedy = "Correct the data or the schema"
        remedy += ", or use `quarantine` to set the bad rows aside." if in_rows else "."
    head = f"The data fails {plural(len(failures), 'check')} of {schema}:"
    table = pl.DataFrame([tuple(failure) for failure in failures], _DTYPES, orient="row")
    return ValidationError("\n".join([head, *lines, remedy]), table)
