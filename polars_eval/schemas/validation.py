"""Checking a frame against a schema: all or nothing, or with the bad rows set aside."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, NamedTuple

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Frame
from polars_eval.engine.plan import Plan, inspect
from polars_eval.engine.rows import Rows, stream, transform
from polars_eval.engine.steps import Replay
from polars_eval.errors import EvalError
from polars_eval.names import cols, unused
from polars_eval.schemas.failures import warn_of
from polars_eval.schemas.parsed import Parsed
from polars_eval.schemas.roles import as_schema

if TYPE_CHECKING:
    import pandera.polars as pa

    from polars_eval.schemas.inspection import Inspection, Repeats
    from polars_eval.schemas.roles import Schema


class Quarantined(NamedTuple, Generic[Frame]):
    """The two halves of a quarantined frame."""

    valid: Frame
    rejected: Frame


def validate(frame: Frame, schema: Schema) -> Frame:
    """Check names, dtypes and values against a Pandera schema, and pass the rows on.

    Unlike Pandera, this checks the values of a LazyFrame too, when it is collected, and no later
    `filter`, `head` or `select` skips that. Built-in checks take one streaming pass. Custom checks
    are run by Pandera, on the whole frame in memory. A `coerce` that would change a value fails.

    Args:
        frame: A DataFrame or a LazyFrame.
        schema: A `pe.Dataset`, or any Pandera model or `DataFrameSchema` for Polars.

    Raises:
        ValidationError: At the call for names and dtypes; at collection for values. It lists
            every failed check with its count and a few rows, also as the frame `.failures`.

    Examples:
        >>> class Scores(pe.Dataset):
        ...     score: float = pe.feature(ge=0)
        >>> pl.LazyFrame({"score": [1.0, -2.0]}).eval.validate(Scores).head(1).collect()
        Traceback (most recent call last):
        ...
        polars_eval.errors.ValidationError: The data fails 1 check of the schema Scores:
          - score: greater_than_or_equal_to(0) fails in 1 row: -2.0 at row 1
        Correct the data or the schema, or use `quarantine` to set the bad rows aside.
    """
    return Checker(frame, schema).validated()


def quarantine(frame: Frame, schema: Schema) -> Quarantined[Frame]:
    """Separate the rows that meet a schema from those that do not: `valid, rejected`.

    Together they are exactly the input. Rejected rows are as they came, plus `reasons`: a list of
    all the checks that they fail. Every copy of a repeated id is rejected.

    Raises:
        ValidationError: For faults that are not in particular rows: a missing or forbidden column,
            a wrong dtype, or a custom check on the frame as a whole.

    Examples:
        >>> class Scores(pe.Dataset):
        ...     score: float = pe.feature(ge=0)
        >>> valid, rejected = pl.DataFrame({"score": [1.0, -2.0]}).eval.quarantine(Scores)
        >>> rejected.rows()
        [(-2.0, ['score: greater_than_or_equal_to(0)'])]
    """
    return Checker(frame, schema).quarantined()


class Checker(Generic[Frame]):
    """A frame and the contract that a schema makes for it.

    Args:
        frame: The frame.
        schema: The schema.
        exempt: Columns that may be present even if the schema is strict.
        parsed: The views of the scan behind the frame; by default, those that it offers.
    """

    def __init__(
        self,
        frame: Frame,
        schema: Schema,
        exempt: Collection[str] = (),
        parsed: Parsed | None = None,
    ) -> None:
        from polars_eval.schemas.contract import compile_contract

        arguments.dtypes_of(frame)
        pandera_schema = as_schema(schema)
        self._frame: Frame = _run_parsers(frame, pandera_schema)
        dtypes = arguments.dtypes_of(self._frame)
        self._schema = pandera_schema
        self._plan = inspect(self._frame)
        self._parsed = (parsed or parsed_views(self._plan)) if self._frame is frame else None
        self._read: AnyFrame = self._frame
        if self._parsed is not None:
            self._read = self._parsed.marked
            self._plan = inspect(self._read)
        unparsed = self._parsed.unparsed if self._parsed else None
        self.contract = compile_contract(pandera_schema, dtypes, exempt=exempt, unparsed=unparsed)
        self.alters_frame = (
            self._frame is not frame
            or bool(self.contract.changes)
            or list(self.contract.dtypes) != list(dtypes)
            or any(rule.effect == "drop" for rule in self.contract.rules)
        )

    def conformed(self) -> pl.LazyFrame:
        """The rows as the rules see them."""
        return self.contract.conform(self._read.lazy())

    def examine(
        self, start: int = 0, repeats: Repeats | None = None, *, keep: bool = False
    ) -> Inspection:
        """Read the rows now, and run every rule. The arguments are those of `Inspection`."""
        from polars_eval.schemas.inspection import Inspection

        rows = Rows(self._read, self._plan, keep=keep)
        where = self._parsed.where if self._parsed else None
        return Inspection(self.contract, rows, where, start, repeats)

    def inspect(self, *, keep: bool = False) -> Inspection:
        """As `examine`, and give any warnings."""
        inspection = self.examine(keep=keep)
        warn_of(inspection.cautions)
        return inspection

    def check(self, *, keep: bool = False) -> Inspection:
        """Read the rows now, and raise if any breaks a rule."""
        inspection = self.inspect(keep=keep)
        inspection.raise_for([b for b in inspection.breaches if b.rule.effect == "fail"])
        return inspection

    def validated(self) -> Frame:
        """The conformed rows, unless any breaks a rule."""
        return self.valid(self.check, lambda: self.check(keep=True))

    def quarantined(self) -> Quarantined[Frame]:
        """The rows that break no rule, and those that do."""
        if cause := self._plan.facts.varying_rows:
            raise EvalError(
                f"The query has {cause}, which can give other rows on each run, so the valid and "
                "the rejected rows might not add up. Sort before that step, or collect first."
            )

        def inspected() -> Inspection:
            inspection = self.inspect()
            inspection.raise_for([])
            return inspection

        once = functools.cache(inspected) if isinstance(self._frame, pl.DataFrame) else inspected
        return Quarantined(self.valid(once), self.rejected(once))

    def valid(self, *inspected: Callable[[], Inspection]) -> Frame:
        """The conformed rows that an inspection finds no fault with."""

        def prepare(inspect: Callable[[], Inspection]) -> Replay:
            inspection = inspect()
            if inspection.breaches:
                return _replay(inspection.frame.filter(~inspection.broken))
            return _replay(inspection.frame) if self.contract.changes else inspection.rows.frames

        contract = self.contract
        facts = self._plan.facts.renamed({column: column for column in contract.dtypes})
        if any(rule.unique and rule.columns == contract.sample_id for rule in contract.rules):
            facts = replace(facts, checked_key=contract.sample_id)
        steps = (functools.partial(prepare, inspect) for inspect in inspected)
        return transform(
            self._frame, self._plan, "validate", contract.dtypes, facts, *steps, details=self
        )

    def proven_by(self, plan: Plan) -> Plan | None:
        """The source of a plan that ends by checking these rules, if it cannot change unseen."""
        other = None if plan.root is None else plan.root.details
        if not isinstance(other, Checker) or other._schema is not self._schema:
            return None
        ours, theirs = (
            [(str(rule), rule.custom) for rule in c.contract.rules] for c in (self, other)
        )
        steady = other._plan.in_memory is not None or (other._plan.sliceable and other._plan.stamps)
        return other._plan if ours == theirs and steady else None

    def rejected(self, inspected: Callable[[], Inspection]) -> Frame:
        """The other rows, as they came, with their reasons."""
        contract, raw = self.contract, self._parsed.raw if self._parsed else None
        reasons = unused("reasons", contract.source)
        dtypes = {
            **(contract.source if raw is None else raw.collect_schema()),
            reasons: pl.List(pl.String),
        }

        def prepare() -> Replay:
            inspection = inspected()
            if not inspection.breaches:
                return lambda _: iter(())
            why = (pl.when(b.broken).then(pl.lit(str(b.rule))) for b in inspection.breaches)
            listed = pl.concat_list(why).list.drop_nulls().alias(reasons)
            if raw is None:
                originals = (contract.as_it_came(name).alias(name) for name in contract.source)
                return _replay(
                    inspection.frame.filter(inspection.broken).select(*originals, listed)
                )
            row = unused("_position", dtypes | inspection.frame.collect_schema())
            found = (
                inspection.frame.with_row_index(row).filter(inspection.broken).select(row, listed)
            )
            return _replay(
                raw.with_row_index(row).join(found.collect().lazy(), row, maintain_order="left")
            )

        facts = self._plan.facts.renamed({column: column for column in dtypes})
        return transform(self._frame, self._plan, "quarantine", dtypes, facts, prepare)


def parsed_views(plan: Plan) -> Parsed | None:
    """The further views of a frame that comes straight from a scan that parses."""
    details = None if plan.root is None else plan.root.details
    return details if isinstance(details, Parsed) else None


def _replay(frame: pl.LazyFrame) -> Replay:
    def replay(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return stream(frame.select(cols(names)))

    return replay


def has_parsers(schema: pa.DataFrameSchema) -> bool:
    """Whether a schema has parser functions of its own."""
    return bool(schema.parsers) or any(column.parsers for column in schema.columns.values())


def _run_parsers(frame: Frame, schema: pa.DataFrameSchema) -> Frame:
    """Apply a schema's own parser functions, which Pandera runs on the whole frame in memory."""
    if not has_parsers(schema):
        return frame

    def parse(data: pl.DataFrame) -> pl.DataFrame:
        parsed: pl.LazyFrame = schema.get_backend(data).run_parsers(data.lazy(), schema)  # type: ignore[attr-defined]
        return parsed.collect()

    def prepare() -> Replay:
        return _replay(parse(frame.lazy().collect()).lazy())

    plan = inspect(frame)
    dtypes = parse(pl.DataFrame(schema=arguments.dtypes_of(frame))).schema
    return transform(frame, plan, "parse", dtypes, plan.facts, prepare)
