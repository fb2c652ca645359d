"""Checking a frame against a schema: all or nothing, or with the bad rows set aside."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, NamedTuple

import polars as pl

from polars_eval import arguments
from polars_eval.arguments import Dtypes, Frame
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import Rows, stream, transform
from polars_eval.engine.steps import Replay
from polars_eval.errors import EvalError
from polars_eval.names import cols, unused
from polars_eval.schemas.roles import as_schema

if TYPE_CHECKING:
    import pandera.polars as pa

    from polars_eval.schemas.inspection import Inspection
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
    """A frame and the contract that a schema makes for it."""

    def __init__(self, frame: Frame, schema: Schema, exempt: Collection[str] = ()) -> None:
        from polars_eval.schemas.contract import compile_contract

        arguments.dtypes_of(frame)
        pandera_schema = as_schema(schema)
        self._frame: Frame = _run_parsers(frame, pandera_schema)
        self._plan = inspect(self._frame)
        dtypes = arguments.dtypes_of(self._frame)
        self.contract = compile_contract(pandera_schema, dtypes, exempt=exempt)
        self.alters_frame = (
            self._frame is not frame
            or bool(self.contract.changes)
            or list(self.contract.dtypes) != list(dtypes)
            or any(rule.effect == "drop" for rule in self.contract.rules)
        )

    def check(self, *, keep: bool = False) -> tuple[Rows, Inspection]:
        """Read the rows now, and raise if any breaks a rule."""
        rows, inspection = self._inspect(keep=keep)
        inspection.raise_for([b for b in inspection.breaches if b.rule.effect == "fail"])
        return rows, inspection

    def validated(self) -> Frame:
        """The conformed rows, unless any breaks a rule."""

        def prepare(*, keep: bool = False) -> Replay:
            rows, inspection = self.check(keep=keep)
            if inspection.breaches or self.contract.changes:
                return _replay(_valid(inspection))
            return rows.frames

        return self._step("validate", self.contract.dtypes, prepare, lambda: prepare(keep=True))

    def quarantined(self) -> Quarantined[Frame]:
        """The rows that break no rule, and those that do."""
        if cause := self._plan.facts.varying_rows:
            raise EvalError(
                f"The query has {cause}, which can give other rows on each run, so the valid and "
                "the rejected rows might not add up. Sort before that step, or collect first."
            )
        contract = self.contract
        reasons = unused("reasons", contract.source)
        dtypes = {**contract.source, reasons: pl.List(pl.String)}

        def inspected() -> Inspection:
            _, inspection = self._inspect()
            inspection.raise_for([])
            return inspection

        def rejected(inspection: Inspection) -> pl.LazyFrame:
            if not inspection.breaches:
                return pl.LazyFrame(schema=dtypes)
            why = (pl.when(b.broken).then(pl.lit(str(b.rule))) for b in inspection.breaches)
            return inspection.frame.filter(_any_broken(inspection)).select(
                *(contract.as_it_came(name).alias(name) for name in contract.source),
                pl.concat_list(why).list.drop_nulls().alias(reasons),
            )

        once = inspected() if isinstance(self._frame, pl.DataFrame) else None
        return Quarantined(
            self._step("valid", contract.dtypes, lambda: _replay(_valid(once or inspected()))),
            self._step("rejected", dtypes, lambda: _replay(rejected(once or inspected()))),
        )

    def _inspect(self, *, keep: bool = False) -> tuple[Rows, Inspection]:
        from polars_eval.schemas.inspection import Inspection

        rows = Rows(self._frame, self._plan, keep=keep)
        return rows, Inspection(self.contract, rows)

    def _step(self, name: str, dtypes: Dtypes, *prepare: Callable[[], Replay]) -> Frame:
        facts = self._plan.facts.renamed({column: column for column in dtypes})
        ids = self.contract.sample_id
        if name != "rejected" and any(r.unique and r.columns == ids for r in self.contract.rules):
            facts = replace(facts, checked_key=ids)
        return transform(self._frame, self._plan, name, dtypes, facts, *prepare)


def _any_broken(inspection: Inspection) -> pl.Expr:
    return pl.any_horizontal(breach.broken for breach in inspection.breaches)


def _valid(inspection: Inspection) -> pl.LazyFrame:
    frame = inspection.frame
    return frame.filter(~_any_broken(inspection)) if inspection.breaches else frame


def _replay(frame: pl.LazyFrame) -> Replay:
    def replay(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return stream(frame.select(cols(names)))

    return replay


def _run_parsers(frame: Frame, schema: pa.DataFrameSchema) -> Frame:
    """Apply a schema's own parser functions, which Pandera runs on the whole frame in memory."""
    if not schema.parsers and not any(column.parsers for column in schema.columns.values()):
        return frame

    def parse(data: pl.DataFrame) -> pl.DataFrame:
        parsed: pl.LazyFrame = schema.get_backend(data).run_parsers(data.lazy(), schema)
        return parsed.collect()

    def prepare() -> Replay:
        return _replay(parse(frame.lazy().collect()).lazy())

    plan = inspect(frame)
    dtypes = parse(pl.DataFrame(schema=arguments.dtypes_of(frame))).schema
    return transform(frame, plan, "parse", dtypes, plan.facts, prepare)
