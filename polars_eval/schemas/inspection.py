"""Running a contract's rules on the rows of a frame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.engine.duplicates import repeated_positions
from polars_eval.engine.rows import Batch, Rows, Source, in_batches, rows_of, stream
from polars_eval.names import col, cols, unused
from polars_eval.schemas.contract import Contract, Rule
from polars_eval.schemas.failures import EXAMPLES, Failure, validation_error
from polars_eval.wording import shown

_LOCATED_ROWS = 100_000  # Finding a line's number means reading the file up to it, slowly.


Repeats: TypeAlias = Mapping[tuple[str, ...], NDArray[np.int64]]
"""For each set of columns that must be unique, the rows that share their values."""


def find_repeats(contract: Contract, conformed: Source) -> Repeats:
    """The one kind of rule that needs more than a row at a time."""
    sets = dict.fromkeys(rule.columns for rule in contract.rules if rule.unique)
    return {columns: repeated_positions(conformed, columns) for columns in sets}


class Breach(NamedTuple):
    """A rule that some rows break."""

    rule: Rule
    broken: pl.Expr
    """True in those rows of `Inspection.frame`."""
    rows: int


class Inspection:
    """The outcome of all rules. Checks on single values are fused into one pass."""

    def __init__(
        self,
        contract: Contract,
        rows: Rows,
        where: Callable[[int], str] | None,
        start: int = 0,
        repeats: Repeats | None = None,
    ) -> None:
        """`where` turns a row's position into its file and line.

        A piece of a larger frame is told its `start` there, and the `repeats` among all rows.
        """
        self._where = where
        self._start = start
        self._contract = contract
        self.rows = rows
        self._row = unused("_row", {*contract.source, *contract.dtypes})
        self.frame = contract.conform(rows.scan())
        """The conformed rows, with the temporary columns that the breaches refer to."""
        self.faults: list[Failure] = []
        """The failures of the frame as a whole."""
        self.cautions: list[Failure] = []
        """Those of checks that only warn."""
        found = self._by_value()
        marked = [*self._by_uniqueness(repeats), *self._by_custom_checks()]
        if marked:
            self.frame = self.frame.with_row_index(self._row)
        for rule, positions in marked:
            broken = col(self._row).is_in(pl.Series(positions, dtype=pl.get_index_type()).implode())
            found.append(Breach(rule, broken, len(positions)))
        place = {id(rule): index for index, rule in enumerate(contract.rules)}
        found.sort(key=lambda breach: place[id(breach.rule)])
        self.breaches = [breach for breach in found if breach.rule.effect != "warn"]
        self.cautions += self.describe([b for b in found if b.rule.effect == "warn"])

    @property
    def broken(self) -> pl.Expr:
        """True in the rows of `frame` that break any rule. There must be some."""
        return pl.any_horizontal(breach.broken for breach in self.breaches)

    def count(self) -> tuple[int, int]:
        """The number of rows, and of those that break a rule."""
        broken = self._aggregate([self.broken.sum()])[0] if self.breaches else 0
        return self.rows.height, broken

    def raise_for(self, breaches: Sequence[Breach]) -> None:
        """Raise for these breaches, and for faults of the frame as a whole, if there are any."""
        if breaches or self.faults:
            raise validation_error(self._contract.name, self.describe(breaches) + self.faults)

    def _by_value(self) -> list[Breach]:
        rules = [(rule, rule.broken) for rule in self._contract.rules if rule.broken is not None]
        try:
            counts = self._aggregate(
                broken.sum() if rule.suspect is None else rule.suspect for rule, broken in rules
            )
            doubts = [
                i for i, (rule, _) in enumerate(rules) if counts[i] and rule.suspect is not None
            ]
            for index, count in zip(
                doubts, self._aggregate(rules[i][1].sum() for i in doubts), strict=True
            ):
                counts[index] = count
        except pl.exceptions.PolarsError:
            self._blame(rules)
            raise
        return [Breach(*pair, count) for pair, count in zip(rules, counts, strict=True) if count]

    def _aggregate(self, aggregates: Iterable[pl.Expr]) -> list[int]:
        named = [aggregate.alias(str(index)) for index, aggregate in enumerate(aggregates)]
        # With the length, as Polars refuses one that is too large, but lets a sum wrap round.
        return list(self.frame.select(*named, pl.len()).collect().row(0)[:-1]) if named else []

    def _blame(self, rules: list[tuple[Rule, pl.Expr]]) -> None:
        """Raise for any rule that cannot apply to its column, such as `ge=0` on text."""
        blank = pl.DataFrame(schema=self.frame.collect_schema()).clear(1)
        for rule, broken in rules:
            try:
                blank.select(broken)
            except pl.exceptions.PolarsError as error:
                self._cannot_run(rule, error)
        self.raise_for([])

    def _cannot_run(self, rule: Rule, error: Exception) -> None:
        cause = (
            f"the check could not run ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
        )
        self.faults.append(Failure(rule.subject, rule.check, None, [cause]))

    def _by_uniqueness(self, repeats: Repeats | None) -> Iterator[tuple[Rule, pl.Series]]:
        if repeats is None:
            changed = rows_of(self.frame) if self._contract.changes else self.rows
            repeats = find_repeats(self._contract, changed)
        for rule in self._contract.rules:
            if rule.unique and len(repeats[rule.columns]):
                yield rule, pl.Series(repeats[rule.columns])

    def _by_custom_checks(self) -> Iterator[tuple[Rule, pl.Series]]:
        rules = [(rule, rule.custom) for rule in self._contract.rules if rule.custom is not None]
        if not rules:
            return
        whole = self.frame.select(cols(self._contract.dtypes)).collect()
        for rule, run in rules:
            try:
                passed = run(whole)
            except Exception as error:  # As in Pandera, a check that raises has failed.
                self._cannot_run(rule, error)
                continue
            if isinstance(passed, pl.Series):
                if not passed.all():
                    yield rule, (~passed).arg_true()
            elif not passed:
                (self.cautions if rule.effect == "warn" else self.faults).append(
                    Failure(rule.subject, rule.check, None, ["the whole frame fails"])
                )

    def describe(self, breaches: Sequence[Breach]) -> list[Failure]:
        """Read only as far as it takes to find a few examples of each breach."""
        if not breaches:
            return []
        contract = self._contract
        names = dict.fromkeys([*contract.sample_id, *(c for b in breaches for c in b.rule.columns)])
        place = {name: len(breaches) + 2 * index for index, name in enumerate(names)}
        outputs = [
            *(breach.broken for breach in breaches),
            *(e for n in names for e in contract.as_shown(n)),
        ]
        query = self.frame.select(output.alias(str(i)) for i, output in enumerate(outputs))
        failures = [Failure(b.rule.subject, b.rule.check, b.rows, []) for b in breaches]

        def example(batch: Batch, row: int, rule: Rule) -> str:
            cells = batch.frame.row(row)

            def values(names: Sequence[str]) -> str:
                return shown(tuple(cells[place[name] + 1] or cells[place[name]] for name in names))

            ids = contract.sample_id
            places = [f"{', '.join(ids)} {values(ids)}"] if ids and ids != rule.columns else []
            if self._where is not None and batch.start + row < _LOCATED_ROWS:
                places.append(self._where(batch.start + row))
            where = f"at {', '.join(places) or f'row {self._start + batch.start + row}'}"
            return f"{values(rule.columns)} {where}" if rule.columns else where

        for batch in in_batches(stream(query)):
            for index, (breach, failure) in enumerate(zip(breaches, failures, strict=True)):
                rows = batch.frame.to_series(index).arg_true()[: EXAMPLES - len(failure.examples)]
                failure.examples.extend(example(batch, row, breach.rule) for row in rows)
            if all(len(f.examples) == min(EXAMPLES, f.rows or 0) for f in failures):
                break
        return failures
