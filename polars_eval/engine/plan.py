"""Reading a LazyFrame's plan, without running it, to learn what it promises about its rows.

This is an allow-list: a step that is not understood leaves the order undefined.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from polars_eval.arguments import AnyFrame, Dtypes
from polars_eval.engine.expressions import Expressions
from polars_eval.engine.facts import Drift, Facts, Order
from polars_eval.engine.steps import Step
from polars_eval.errors import EvalError

_PROJECTIONS = ("SimpleProjection", "HStack", "Select")


@dataclass
class Plan:
    """What was learnt about a frame."""

    facts: Facts = field(default_factory=Facts)
    steps: list[Step] = field(default_factory=list)
    """Our own steps that run whenever the frame does."""
    in_memory: pl.DataFrame | None = None
    """The frame's data, if it is a DataFrame or a LazyFrame that only wraps one."""
    root: Step | None = None
    """Our step, if the frame is its result with nothing done to it since."""
    stamps: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The size and modification time of each local Parquet or IPC file that is scanned."""
    sliceable: bool = False
    """The frame only adds or drops columns of such files, so a slice need not read other rows."""

    @property
    def file_bytes(self) -> int:
        return sum(size for size, _ in self.stamps.values())

    @contextlib.contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Polars does not say which of the files it cannot read."""
        try:
            yield
        except pl.exceptions.ComputeError as error:
            for path in self.stamps if str(error).startswith("parquet") else ():
                try:
                    for _ in pl.scan_parquet(path, glob=False).collect_batches():
                        pass
                except pl.exceptions.ComputeError:
                    raise EvalError(f"{path!r} cannot be read ({error}). Restore it.") from None
            raise

    def refuse_stale(self) -> None:
        """Polars keeps a file's footer in the plan, and would apply it to a new file."""
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise EvalError(
                    f"The file {path!r} has changed since the query was built, and Polars still "
                    "holds its old layout. Scan it again, and rebuild the query."
                )


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def inspect(frame: AnyFrame) -> Plan:
    """Learn about a frame without reading a row."""
    if isinstance(frame, pl.DataFrame):
        return Plan(in_memory=frame)
    outcome: list[Plan | Exception] = []

    def read(traverser: Any, *_: object) -> None:
        try:
            outcome.append(_Reader(traverser).read())
        except Exception as error:  # Polars would replace it with an error of its own.
            outcome.append(error)
        raise InterruptedError  # Stops the query before it starts.

    # The hook that Polars' GPU engine uses. `LazyFrame._ldf.visit()` gives the same view, but
    # holds the interpreter lock, and so deadlocks on scans that are resolved in Python.
    frame.collect_schema()
    with contextlib.suppress(pl.exceptions.ComputeError):
        frame.collect(  # type: ignore[call-overload]
            engine="in-memory", optimizations=pl.QueryOptFlags.none(), post_opt_callback=read
        )
    if not outcome:
        return Plan(Facts().disordered("a plan that cannot be read"))
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


class _Reader:
    def __init__(self, traverser: Any) -> None:
        self._plan = traverser
        self._steps: dict[Step, None] = {}
        self._inputs: list[int] = []
        self._stamps: dict[str, tuple[int, int]] = {}
        self._sliceable = True

    def read(self) -> Plan:
        root = self._plan.get_node()
        known: dict[int, Facts] = {}
        stack = [root]
        while stack:  # No recursion: plans that loops build are thousands of steps deep.
            self._plan.set_node(stack[-1])
            self._inputs = self._plan.get_inputs()
            waiting = [node for node in self._inputs if node not in known]
            if waiting:
                stack += waiting
            else:
                known[stack.pop()] = self._facts([known[node] for node in self._inputs])
        self._plan.set_node(root)
        view = self._view()
        bare = type(view).__name__ == "DataFrameScan" and view.projection is None
        data = pl.DataFrame._from_pydf(view.df) if bare else None
        facts = known[root]
        sliceable = self._sliceable and facts.repeatable
        return Plan(facts, list(self._steps), data, _own_step(view), self._stamps, sliceable)

    def _view(self) -> Any:
        try:
            return self._plan.view_current_node()
        except NotImplementedError:
            return None

    def _facts(self, inputs: list[Facts]) -> Facts:
        view = self._view()
        kind = type(view).__name__
        self._sliceable &= kind in _PROJECTIONS or self._is_columnar_scan(view)
        rule: Callable[..., Facts] | None = getattr(self, f"_{kind.lower()}", None)
        if rule is not None:
            return rule(view, *inputs)
        if not inputs and self._unviewable_scan():
            return Facts()
        unknown = self._unknown(inputs, "a step whose order is unknown, such as `map_batches`")
        return replace(unknown, doubtful_rows=True)

    def _unviewable_scan(self) -> str | None:
        """Polars has no view of a scan of some file formats, but says that it is a scan."""
        try:
            self._plan.view_current_node()
        except NotImplementedError as error:
            if str(error) in ("ipc scan", "scan with hive partitioning", "lines scan"):
                return str(error)
        return None

    def _is_columnar_scan(self, view: Any) -> bool:
        if type(view).__name__ == "Scan":
            with contextlib.suppress(NotImplementedError):
                return view.scan_type[0] in ("parquet", "ipc")
        return view is None and self._unviewable_scan() not in (None, "lines scan")

    def _unknown(self, inputs: list[Facts], step: str) -> Facts:
        merged = _merge(inputs).disordered(step)
        dtypes: Dtypes = self._plan.get_schema()
        worst = merged.drift_of(merged.drift)
        seen = {name for node in self._inputs for name in self._dtypes(node)}
        new = {name: _for_dtype(worst, dtype) for name, dtype in dtypes.items() if name not in seen}
        return replace(merged, drift={**merged.drift, **new})

    def _dtypes(self, node: int) -> Dtypes:
        current = self._plan.get_node()
        self._plan.set_node(node)
        dtypes: Dtypes = self._plan.get_schema()
        self._plan.set_node(current)
        return dtypes

    def _expressions(self, facts: Facts, side: int = 0) -> Expressions:
        """A reader of this node's expressions. Afterwards the traverser is at its input."""
        self._plan.set_node(self._inputs[side])
        return Expressions(self._plan, facts)

    # One method per kind of node, named after it.

    def _dataframescan(self, _: Any) -> Facts:
        return Facts()

    def _scan(self, view: Any) -> Facts:
        if self._is_columnar_scan(view):
            self._stamps |= {path: stamp for path in view.paths if (stamp := _stamp(path))}
        return Facts()

    def _pythonscan(self, view: Any) -> Facts:
        step = _own_step(view)
        if step is None:
            return Facts().disordered("a Python source, whose order is unknown")
        self._steps.update(dict.fromkeys([*step.upstream, step]))
        return step.facts

    def _cache(self, _: Any, facts: Facts) -> Facts:
        return facts

    def _simpleprojection(self, _: Any, facts: Facts) -> Facts:
        return facts.renamed({name: name for name in self._plan.get_schema()})

    def _hstack(self, view: Any, facts: Facts) -> Facts:
        return self._project(view.exprs, facts)

    def _select(self, view: Any, facts: Facts) -> Facts:
        return self._project(view.expr, facts)

    def _project(self, outputs: list[Any], facts: Facts) -> Facts:
        dtypes = self._plan.get_schema()
        reader = self._expressions(facts)
        assigned = {output.output_name for output in outputs}
        passed = {name: name for name in dtypes if name not in assigned}
        if not passed and (sources := reader.permuted([output.node for output in outputs])):
            return facts.renamed(
                {old: o.output_name for old, o in zip(sources, outputs, strict=True)}
            )
        drift = {}
        for output in outputs:
            name = output.output_name
            drift[name] = reader.drift(output.node, dtypes.get(name))
            if (source := reader.column(output.node)) is not None:
                passed.setdefault(source, name)
        facts = facts.renamed(passed)
        if reader.scatters and not passed:
            facts = facts.disordered("an expression that reorders its values")
        uses_order = facts.uses_order or (reader.positional and facts.order is Order.LIKELY)
        return replace(facts, drift={**facts.drift, **drift}, uses_order=uses_order)

    def _filter(self, view: Any, facts: Facts) -> Facts:
        level = self._expressions(facts).drift(view.predicate.node, None)
        return _selected_by(level, facts, "a `filter` on random or position-based values")

    def _slice(self, _: Any, facts: Facts) -> Facts:
        if facts.order is Order.UNDEFINED:
            step = f"`head`, `tail` or `slice` after {facts.disorder}"
            return _selected_by(Drift.RANDOM, facts, step)
        if facts.order is Order.LIKELY:
            return replace(facts, uses_order=True, doubtful_rows=True)
        return facts

    def _sort(self, view: Any, facts: Facts) -> Facts:
        everything = self._plan.get_schema()
        reader = self._expressions(facts)
        names = [reader.column(key.node) for key in view.by_column]
        level = max(reader.drift(key.node, None) for key in view.by_column)
        no_ties = set(everything if facts.unique is None else facts.unique) <= set(names)
        if level is Drift.RANDOM:
            facts = facts.disordered("a `sort` by random values")
        elif not level and (no_ties or (view.sort_options[0] and facts.order is Order.FIXED)):
            facts = replace(facts, order=Order.FIXED, sorted_by=None)
        else:
            plain = tuple(name for name in names if name is not None)
            settled = no_ties or (view.sort_options[0] and facts.order is not Order.UNDEFINED)
            by = plain if len(plain) == len(names) and not settled else None
            facts = replace(facts, order=Order.LIKELY, disorder="a `sort`", sorted_by=by)
        return facts if view.slice is None else self._slice(view, facts)

    def _distinct(self, view: Any, facts: Facts) -> Facts:
        keep, subset, maintain_order, _ = view.options
        everything = tuple(self._plan.get_schema())
        subset = tuple(subset or everything)
        drift = dict(facts.drift)
        already = facts.unique is not None and set(facts.unique) <= set(subset)
        any_will_do = keep == "any" and not maintain_order  # Then threads race, even on a scan.
        if (any_will_do or facts.order is not Order.FIXED) and keep != "none" and not already:
            others = set(everything) - set(subset)
            drift |= {name: max(facts.drift_of([name]), Drift.PICKED) for name in others}
        if not already:
            facts = _selected_by(facts.drift_of(subset), facts, "`unique` on random values")
            facts = replace(facts, drift=drift, unique=subset)
        return facts if maintain_order else _with_ties_of(facts, facts.disordered("`unique`"))

    def _groupby(self, view: Any, facts: Facts) -> Facts:
        dtypes = self._plan.get_schema()
        reader = self._expressions(facts)
        drift = {key.output_name: reader.drift(key.node, None) for key in view.keys}
        keys = tuple(drift)
        facts = _selected_by(
            max(drift.values(), default=Drift.NONE), facts, "`group_by` on random values"
        )
        for output in view.aggs:
            name = output.output_name
            drift[name] = reader.drift(output.node, dtypes.get(name), grouped=True)
        windowed = view.options.dynamic is not None or view.options.rolling is not None
        passed = {reader.column(key.node) or "": key.output_name for key in view.keys}
        relied = facts.renamed(passed)
        facts = replace(facts.renamed({}), drift=drift, unique=None if windowed else keys)
        if view.maintain_order or (windowed and not keys):
            return facts
        return _with_ties_of(relied, facts.disordered("`group_by`"))

    def _join(self, view: Any, left: Facts, right: Facts) -> Facts:
        how, *_, suffix, _, maintain_order = view.options
        how = how if isinstance(how, str) else how[0]
        dtypes = self._plan.get_schema()
        left_names = self._dtypes(self._inputs[0])
        merged = _merge([left, right])
        keys: set[str | None] = set()
        for side, (facts, on) in enumerate([(left, view.left_on), (right, view.right_on)]):
            reader = self._expressions(facts, side)
            keys = {reader.column(key.node) for key in on}
            level = max((reader.drift(key.node, None) for key in on), default=Drift.NONE)
            merged = _selected_by(level, merged, "a `join` on random values")
        drift = dict(left.drift)
        for name, level in right.drift.items():
            new = name + suffix if name in left_names and name + suffix in dtypes else name
            if how not in ("Semi", "Anti"):
                drift[new] = max(level, drift.get(new, Drift.NONE))
        one_match = how in ("Semi", "Anti", "AsOf") or (
            how in ("Inner", "Left") and right.unique is not None and set(right.unique) <= keys
        )
        merged = replace(merged, drift=drift, unique=left.unique if one_match else None)
        if one_match and (how == "AsOf" or maintain_order.startswith("left")):
            return replace(merged, order=left.order, disorder=left.disorder)
        if maintain_order == "none" or how == "Full":
            return merged.disordered("a `join`")
        if maintain_order in ("left_right", "right_left"):
            return merged
        leader = left if maintain_order == "left" else right
        merged = replace(merged, order=leader.order, disorder=leader.disorder)
        return merged.disordered("a `join` with several matches", Order.LIKELY)

    def _union(self, view: Any, *inputs: Facts) -> Facts:
        merged = _merge(list(inputs))
        ordered = getattr(view, "maintain_order", True)
        return merged if ordered else merged.disordered("`union`")

    def _hconcat(self, _: Any, *inputs: Facts) -> Facts:
        merged = _merge(list(inputs))
        if merged.order is Order.FIXED:
            return merged
        level = Drift.RANDOM if merged.order is Order.UNDEFINED else Drift.PICKED
        return _selected_by(level, merged, f"a horizontal `concat` after {merged.disorder}")

    def _gather(self, view: Any, facts: Facts, indices: Facts) -> Facts:
        merged = replace(_merge([self._slice(view, facts), indices]), drift=facts.drift)
        return _selected_by(indices.drift_of(indices.drift), merged, "`gather` at random rows")

    def _mapfunction(self, view: Any, facts: Facts) -> Facts:
        name, *options = view.function
        if name == "row_index":
            if facts.order is Order.FIXED:
                return facts
            level = Drift.PICKED if facts.order is Order.LIKELY else Drift.RANDOM
            uses_order = facts.uses_order or facts.order is Order.LIKELY
            return replace(facts, drift={**facts.drift, options[0]: level}, uses_order=uses_order)
        if name in ("rechunk", "hint"):
            return facts
        unknown = self._unknown([facts], f"`{name}`")
        if name == "explode" and (level := facts.drift_of(options[0])):
            return _selected_by(level, unknown, "`explode` of randomly chosen values")
        if name in ("explode", "unnest"):
            return replace(unknown, order=facts.order, disorder=facts.disorder)
        return unknown


def _own_step(view: Any) -> Step | None:
    is_source = type(view).__name__ == "PythonScan"
    step = getattr(view.options[0], "io_source", None) if is_source else None
    return step if isinstance(step, Step) else None


def _merge(inputs: list[Facts]) -> Facts:
    """What still holds of several inputs whose rows are put together."""
    worst = max(inputs, key=lambda facts: facts.order, default=Facts())
    names = {name for facts in inputs for name in facts.drift}
    return Facts(
        order=worst.order,
        disorder=worst.disorder,
        drift={name: max(facts.drift_of([name]) for facts in inputs) for name in names},
        uses_order=any(facts.uses_order for facts in inputs),
        doubtful_rows=any(facts.doubtful_rows for facts in inputs),
        varying_rows=next((facts.varying_rows for facts in inputs if facts.varying_rows), ""),
    )


def _with_ties_of(before: Facts, after: Facts) -> Facts:
    """If a sort's order was relied on, its ties still matter after a step that adds no rows."""
    return replace(after, sorted_by=before.sorted_by) if before.uses_order else after


def _selected_by(level: Drift, facts: Facts, step: str) -> Facts:
    """The facts after choosing rows by values that drift this much."""
    if level is Drift.RANDOM:
        return replace(facts, varying_rows=facts.varying_rows or step)
    return replace(facts, doubtful_rows=True) if level else facts


def _for_dtype(level: Drift, dtype: pl.DataType) -> Drift:
    return Drift.PICKED if level is Drift.ROUNDED and not dtype.is_float() else level
