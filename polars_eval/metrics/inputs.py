"""The columns that a measure reads: checked once, renamed, and with unusable rows dealt with."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
import polars as pl

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns, Dtypes, Frame
from polars_eval.assignments import is_split_dtype, is_text
from polars_eval.engine.cluster import Cluster
from polars_eval.engine.codes import Codebook, Integers, encode, narrow
from polars_eval.engine.duplicates import shared_hashes
from polars_eval.engine.rows import rows_of
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import col, pick
from polars_eval.wording import dtype_name, listing, plural

Nulls: TypeAlias = Literal["raise", "drop"]


@dataclass(frozen=True)
class Inputs:
    """Inside `frame` the columns have our names: `truth`, `weight`, `by_0` and so on."""

    frame: pl.LazyFrame
    """Without rows of weight 0 and, for `nulls="drop"`, without rows that miss a value."""
    dtypes: Dtypes
    names: Mapping[str, str]
    """The user's name for each of ours."""
    by: tuple[str, ...]
    source: pl.LazyFrame
    """The user's frame."""
    select: Callable[[pl.LazyFrame], pl.LazyFrame]
    """From that frame, or a piece of it, to ours."""
    workers: Cluster | None

    @property
    def weighted(self) -> bool:
        return "weight" in self.names

    @property
    def clustered(self) -> bool:
        return "cluster" in self.names

    def result_dtypes(self, columns: Dtypes) -> dict[str, pl.DataType]:
        """The `by` columns, and then those of a result."""
        keys = {self.names[name]: self.dtypes[name] for name in self.by}
        if clash := [name for name in keys if name in columns]:
            raise UsageError(
                f"`by` names {clash[0]!r}, which is also a column of the result. Rename it first."
            )
        return {**keys, **columns}

    def table(self, keys: pl.DataFrame, groups: Integers, columns: list[pl.Series]) -> pl.DataFrame:
        """A result whose rows belong to the given groups."""
        front = [keys[name].gather(groups).alias(self.names[name]) for name in self.by]
        return pl.DataFrame({column.name: column for column in [*front, *columns]})

    def each_piece(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        """A summary of `frame` or, on a cluster, those of its pieces one after another."""
        if self.workers is None:
            return query(self.frame).collect()
        select = self.select
        return self._of_source(lambda piece: query(select(piece)))

    def _of_source(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        if self.workers is None:
            return query(self.source).collect()
        pieces = self.workers.divide([self.source])
        return pl.concat(self.workers.each(lambda piece: query(piece).collect(), pieces))

    def without_idle_clusters(self) -> Inputs:
        """Clusters of one row each change nothing, and rows are far cheaper to resample."""
        if not self.clustered or self.workers is not None:
            return self
        ids = self.frame.select("cluster").collect()
        if not is_usable(ids.to_series()) or len(shared_hashes(rows_of(ids), ["cluster"])):
            return self
        names = {ours: name for ours, name in self.names.items() if ours != "cluster"}
        return replace(self, frame=self.frame.drop("cluster"), names=names)

    def refuse_pooling(self) -> None:
        """Scores on training rows must not be mixed into scores on held-out ones."""
        by = [self.names[name] for name in self.by]
        if "part" in by or not has_parts(self.source.collect_schema()):
            return
        keys = [col(name).alias(ours) for name, ours in zip(by, self.by, strict=True)]
        trains = pl.col("part").eq_missing("train")
        kinds = self._of_source(lambda rows: rows.group_by(*keys, trains).agg()).unique()
        if kinds.height > (kinds.n_unique(list(self.by)) if by else 1):
            raise EvalError(
                "These predictions hold training rows as well as held-out ones, and pooling them "
                "would flatter the model. Add 'part' to `by`, or filter on it."
            )

    def collect(self) -> pl.DataFrame:
        """The rows in memory, with every value usable."""
        data = self.frame.collect()
        if not all(map(is_usable, data.get_columns()[len(self.by) :])):
            self.refuse()
        if data.is_empty() or (self.weighted and (data["weight"] < 0).any()):
            self.refuse()
        return data

    def refuse(self) -> NoReturn:
        """Some value is unusable, or there is none. Count them, and say which."""
        faults = {}
        for name in [name for name in self.names if name not in self.by]:
            value = pl.col(name)
            faults[name, "null"] = value.is_null()
            if self.dtypes[name].is_float():
                faults[name, "NaN"] = value.is_nan()
                faults[name, "infinite"] = value.is_infinite()
            if name == "weight":
                faults[name, "negative"] = value < 0
        sums = [fault.sum().alias(str(index)) for index, fault in enumerate(faults.values())]
        totals = self.each_piece(lambda frame: frame.select(pl.len(), *sums))
        rows, *counts = totals.cast(pl.Int64).sum().row(0)
        found = {fault: count for fault, count in zip(faults, counts, strict=True) if count}
        if not rows:
            raise EvalError(
                "The frame is empty, or all its rows are dropped or have weight 0, so there is "
                "nothing to measure. Check its filters."
            )
        if not found:
            raise EvalError("The values are too large to add up in Float64. Scale them down.")
        parts = [
            f"`{name.partition('_')[0]}` {self.names[name]!r} is {kind} in {plural(count, 'row')}"
            for (name, kind), count in found.items()
        ]
        droppable = any(kind in ("null", "NaN") for _, kind in found)
        remedy = "Pass `nulls='drop'` to leave out rows with null or NaN." if droppable else ""
        raise EvalError(f"{'; '.join(parts)}. {remedy or 'Correct or drop those rows.'}")


def read_inputs(
    frame: AnyFrame,
    values: Mapping[str, pl.Expr],
    names: Mapping[str, str],
    *,
    by: Columns | None,
    weight: str | None,
    nulls: Nulls,
    cluster: Columns | None = None,
    ci: float | None = None,
    client: Any = None,
) -> Inputs:
    """Check the arguments that all measures take.

    Args:
        frame: The user's frame.
        values: The measure's own columns, under our names.
        names: The user's name for each of them.
    """
    dtypes = arguments.dtypes_of(frame)
    arguments.choice("nulls", nulls, ("raise", "drop"))
    keys = {f"by_{i}": name for i, name in enumerate(arguments.columns("by", by, dtypes))}
    values, names = dict(values), dict(names)
    if weight is not None:
        names["weight"] = numeric("weight", weight, dtypes)
        values["weight"] = col(names["weight"]).cast(pl.Float64)
    if cluster is not None and ci is None:
        raise UsageError("`cluster` affects only the interval, so it needs `ci=`, such as 0.95.")
    if cluster is None and ci is not None:
        cluster = units_of(dtypes)
    if clusters := arguments.columns("cluster", cluster, dtypes):
        names["cluster"] = ", ".join(clusters)
        parts = list(map(col, clusters))
        values["cluster"] = parts[0] if len(parts) == 1 else pl.struct(parts)
    columns = {key: col(name) for key, name in keys.items()} | values
    own = frame.lazy().select(**columns).collect_schema()

    def select(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.select(**columns)
        if weight is not None:
            rows = rows.filter(pl.col("weight").ne_missing(0))
        if nulls == "drop":
            floats = [name for name in values if own[name].is_float()]
            rows = rows.drop_nulls(list(values))
            rows = rows.drop_nans(floats) if floats else rows
        return rows

    source, workers = frame.lazy(), None if client is None else Cluster(client)
    return Inputs(select(source), own, keys | names, tuple(keys), source, select, workers)


def has_parts(dtypes: Dtypes) -> bool:
    """Whether `part` says, as it does from `cross_predict`, which rows a model was fitted on."""
    part = dtypes.get("part", pl.Null())
    return is_split_dtype(part) or (is_text(part) and ("resample" in dtypes or "sample" in dtypes))


def held_out(frame: Frame) -> Frame:
    """Predictions without those on training rows."""
    has_train = has_parts(arguments.dtypes_of(frame))
    return frame.filter(~pl.col("part").eq_missing("train")) if has_train else frame


def units_of(dtypes: Dtypes) -> str | None:
    """In a result of `cross_predict`, the column whose values are independent of one another."""
    if "sample" in dtypes and ("resample" in dtypes or has_parts(dtypes)):
        return "group" if "group" in dtypes else "sample"
    return None


def is_usable(column: pl.Series) -> bool:
    """Whether there is no null, NaN or infinity."""
    if column.null_count():
        return False
    return not column.dtype.is_float() or math.isfinite(column.sum()) or column.is_finite().all()


def numeric(argument: str, value: str, dtypes: Dtypes) -> str:
    """One column of numbers."""
    name = arguments.column(argument, value, dtypes)
    if not (dtypes[name].is_numeric() or isinstance(dtypes[name], pl.Boolean | pl.Null)):
        raise UsageError(
            f"`{argument}` must hold numbers, but {listing([name])} has dtype "
            f"{dtype_name(dtypes[name])}. Cast it, or name another column."
        )
    return name


def number_groups(data: pl.DataFrame, by: Collection[str]) -> tuple[Integers, pl.DataFrame]:
    """The group of each row, and the keys of the groups, sorted."""
    if not by:
        return np.zeros(data.height, np.uint8), pl.DataFrame(height=1)
    keys = pick(data, by)
    coded = encode(keys)
    book = Codebook([coded.candidates()])
    codes = book.codes(coded)
    example = np.full(book.size, -1)
    for start in range(0, data.height, 1 << 16):  # With few groups, the first rows have them all.
        piece = codes[start : start + (1 << 16)]
        example[piece] = np.arange(start, start + len(piece))
        if book.size <= 1 << 16 and example.min() >= 0:
            break
    present = np.flatnonzero(example >= 0)
    found = keys[example[present]].with_row_index("place").sort(list(by), nulls_last=True)
    numbers = np.zeros(book.size, np.int64)
    numbers[present[found["place"].to_numpy()]] = np.arange(len(present))
    if not np.array_equal(numbers, np.arange(book.size)):
        codes = narrow(numbers, len(present)).take(codes)
    return codes, found.drop("place")
