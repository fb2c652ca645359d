"""Running a contract's rules on the rows of a frame."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.engine.blocks import Blocks, parallel
from polars_eval.engine.duplicates import find_twins, repeated_hashes
from polars_eval.engine.hashing import hash_rows
from polars_eval.engine.rows import Batch, Rows, in_batches, stream
from polars_eval.errors import EvalWarning
from polars_eval.names import col, cols, unused
from polars_eval.schemas.contract import Contract, Rule
from polars_eval.schemas.failures import EXAMPLES, Failure, validation_error
from polars_eval.wording import shown

_LOCATED_ROWS = 100_000  # Finding a line's number means reading the file up to it, slowly.


class Breach(NamedTuple):
    """A rule that some rows break."""

    rule: Rule
    broken: pl.Expr
    """True in those rows of `Inspection.frame`."""
    rows: int


class Inspection:
    """The outcome of all rules. Checks on single values are fused into one pass."""

    def __init__(self, contract: Contract, rows: Rows, where: Callable[[int], str] | None) -> None:
        """`where` turns a row's position into its file and line."""
        self._where = where
        self._contract = contract
        self.rows = rows
        self._row = unused("_row", {*contract.source, *contract.dtypes})
        self.frame = contract.conform(rows.scan())
        """The conformed rows, with the temporary columns that the breaches refer to."""
        self._faults: list[Failure] = []
        found = self._by_value()
        marked = [*self._by_uniqueness(), *self._by_custom_checks()]
        if marked:
            self.frame = self.frame.with_row_index(self._row)
        for rule, positions in marked:
            broken = col(self._row).is_in(pl.Series(positions, dtype=pl.get_index_type()).implode())
            found.append(Breach(rule, broken, len(positions)))
        place = {id(rule): index for index, rule in enumerate(contract.rules)}
        found.sort(key=lambda breach: place[id(breach.rule)])
        self.breaches = [breach for breach in found if breach.rule.effect != "warn"]
        for failure in self._describe([b for b in found if b.rule.effect == "warn"]):
            warnings.warn(str(failure), EvalWarning, stacklevel=2)

    @property
    def broken(self) -> pl.Expr:
        """True in the rows of `frame` that break any rule. There must be some."""
        return pl.any_horizontal(breach.broken for breach in self.breaches)

    def raise_for(self, breaches: Sequence[Breach]) -> None:
        """Raise for these breaches, and for faults of the frame as a whole, if there are any."""
        if breaches or self._faults:
            raise validation_error(self._contract.name, self._describe(breaches) + self._faults)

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
        return list(self.frame.select(named).collect().row(0)) if named else []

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
        self._faults.append(Failure(rule.subject, rule.check, None, [cause]))

    def _by_uniqueness(self) -> Iterator[tuple[Rule, pl.Series]]:
        for rule in self._contract.rules:
            if not rule.unique:
                continue
            hashed = parallel(lambda batch: hash_rows(batch.frame), self._batches(rule.columns))
            shared = repeated_hashes(
                Blocks(hashed, self.rows.budget(hashes=True)), lambda hashes: hashes
            )
            if len(shared):
                twins = find_twins(self._batches(rule.columns), shared)
                if twins.repeated.any():
                    yield rule, pl.Series(np.sort(twins.positions[twins.repeated]))

    def _batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if self._contract.changes.keys().isdisjoint(names):
            return self.rows.batches(names)
        return in_batches(stream(self.frame.select(cols(names))))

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
            elif not passed and rule.effect == "warn":
                warnings.warn(f"{rule} fails", EvalWarning, stacklevel=2)
            elif not passed:
                self._faults.append(
                    Failure(rule.subject, rule.check, None, ["the whole frame fails"])
                )

    def _describe(self, breaches: Sequence[Breach]) -> list[Failure]:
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
            where = f"at {', '.join(places) or f'row {batch.start + row}'}"
            return f"{values(rule.columns)} {where}" if rule.columns else where

        for batch in in_batches(stream(query)):
            for index, (breach, failure) in enumerate(zip(breaches, failures, strict=True)):
                rows = batch.frame.to_series(index).arg_true()[: EXAMPLES - len(failure.examples)]
                failure.examples.extend(example(batch, row, breach.rule) for row in rows)
            if all(len(f.examples) == min(EXAMPLES, f.rows or 0) for f in failures):
                break
        return failures
