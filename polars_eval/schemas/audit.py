"""Looking for leaks and imbalances in any split or folds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval import arguments, assignments
from polars_eval.arguments import Columns, Frame
from polars_eval.assignments import Assignment, count_parts
from polars_eval.engine.codes import distinct
from polars_eval.engine.duplicates import shared_hashes
from polars_eval.engine.hashing import combine, hash_column, hash_rows
from polars_eval.engine.rows import reduce, rows_of
from polars_eval.errors import UsageError
from polars_eval.names import col, cols, series
from polars_eval.schemas import leaks
from polars_eval.schemas.leaks import Finding
from polars_eval.schemas.roles import Roles, roles_of
from polars_eval.wording import listing, plural, shown

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

_MOST_CLASSES = 1_000
_FLOAT_CLASSES = 20
_SCREENED_ROWS = 2_000
_SAMPLED_ROWS = 100_000
_BEYOND_CHANCE = 3.0  # Standard errors, for one comparison.
_CORRELATED = 0.999


def audit(
    frame: Frame,
    *,
    label: Columns | None = None,
    key: Columns | None = None,
    group: Columns | None = None,
    time: str | Literal[False] | None = None,
    schema: Schema | None = None,
    assignment: Columns | None = None,
) -> Frame:
    """One row per finding: `check`, `severity`, `rows`, `detail`. No rows means a clean split.

    Errors are `key_overlap`, `group_overlap` and `time_overlap`. Warnings are `duplicate_rows`
    across parts, `missing_class`, `label_shift` and `label_in_features`. A check runs if the
    columns that it needs are named. Under a schema with both a group and a timestamp, a split must
    respect one of the two.

    Args:
        frame: A frame with a split or folds, made by us or not.
        label: The column(s) that a model is to predict.
        key: The column(s) that identify a sample.
        group: The column(s) that make a group.
        time: The column that a split should follow. `False` ignores a schema's timestamp.
        schema: Fills the four above, and says which columns are features.
        assignment: The assignment column(s), unless they are called `split` and `fold`.

    Examples:
        >>> frame = pl.DataFrame({"id": [1, 2, 2], "x": [5, 6, 7], "fold": [0, 0, 1]})
        >>> frame.eval.audit(key="id").select("check", "severity", "rows").rows()
        [('key_overlap', 'error', 2)]
    """
    dtypes = arguments.dtypes_of(frame)
    columns = assignments.require(dtypes, assignment or assignments.by_name(dtypes) or None)
    declared = Roles() if schema is None else roles_of(schema, dtypes)
    timestamp = declared.timestamp if time is None else time or ()
    roles = declared._replace(
        sample_id=arguments.columns("key", declared.sample_id if key is None else key, dtypes),
        label=arguments.columns("label", declared.label if label is None else label, dtypes),
        group=arguments.columns("group", declared.group if group is None else group, dtypes),
        timestamp=(arguments.time(timestamp, dtypes),) if timestamp else (),
        feature=arguments.columns("schema", declared.feature, dtypes),
    )

    if time and not any(column.kind == "split" for column in columns):
        raise UsageError(
            f"`time` checks that test comes after train, but {columns[0].name!r} holds numbers, "
            "not the names of parts. Give its values those names, or drop `time`."
        )

    def compute() -> pl.DataFrame:
        rows = rows_of(frame).scan()
        errors = leaks.leaks(rows, columns, roles, either=group is None and time is None)
        return leaks.table(errors + list(cautions(rows, columns, roles)))

    return reduce(frame, "audit", leaks.FINDINGS, compute)


def cautions(frame: pl.LazyFrame, columns: Sequence[Assignment], roles: Roles) -> Iterator[Finding]:
    """The findings of severity `warning`."""
    dtypes = frame.collect_schema()
    ignored = assignments.every_name(dtypes, list(columns)) | set(roles.sample_id)
    others = [name for name, dtype in dtypes.items() if name not in ignored and dtype != pl.Object]
    content = [*roles.feature, *roles.label] if roles.feature else others
    features = [name for name in content if name not in roles.label]
    if features:
        yield from _duplicates(frame, columns, list(dict.fromkeys(content)))
    for label in roles.label:
        classes = _count_classes(frame, label, dtypes[label])
        tables = count_parts(frame, columns, [label]) if classes else []
        for column, counts in zip(columns, tables, strict=False):
            yield from _class_balance(counts.drop_nulls("part"), column, label)
        if not classes and dtypes[label].is_numeric():
            for column in columns:
                yield from _mean_shift(frame, column, label)
        yield from _giveaways(frame, label, features, classes)


def _duplicates(
    frame: pl.LazyFrame, columns: Sequence[Assignment], names: list[str]
) -> Iterator[Finding]:
    floats = [
        name
        for name, dtype in frame.select(cols(names)).collect_schema().items()
        if dtype.is_float()
    ]
    if floats and len(names) > 3 and not len(shared_hashes(rows_of(frame), floats[:2])):
        return  # Two columns of measurements usually show that no rows are equal.
    head = frame.select(cols(names)).head(_SAMPLED_ROWS).collect()
    mostly_copies = len(distinct(hash_rows(head))) < 0.9 * head.height
    copies = frame if mostly_copies else leaks.repeated_rows(frame, names, columns)
    for column in columns:
        if found := leaks.overlap(copies, column, names):
            detail = (
                f"{plural(found.rows, 'row')} with an exact copy in another {column.noun} of "
                f"{column.name!r}, such as {shown(found.examples[0])}"
            )
            yield Finding("duplicate_rows", "warning", found.rows, detail)


def _count_classes(frame: pl.LazyFrame, label: str, dtype: pl.DataType) -> int:
    """The number of classes, or 0 if the label is not made of classes."""
    most = _FLOAT_CLASSES if dtype.is_float() else _MOST_CLASSES
    for rows in (frame.head(_SCREENED_ROWS), frame):
        classes, size = rows.select(classes=col(label).n_unique(), size=pl.len()).collect().row(0)
        if classes > most or (dtype.is_numeric() and classes > max(_FLOAT_CLASSES, size / 5)):
            return 0
    return int(classes)


def _bar(comparisons: int) -> float:
    """How many standard errors chance will rarely reach in so many comparisons."""
    return math.sqrt(_BEYOND_CHANCE**2 + 2 * math.log(max(comparisons, 1)))


def _class_balance(counts: pl.DataFrame, column: Assignment, label: str) -> Iterator[Finding]:
    size, everyone = pl.col("total"), pl.col("rows").sum()
    table = counts.with_columns(
        overall=everyone.over("label"), all=pl.col("total").sum() / pl.col("label").n_unique()
    )
    table = table.with_columns(share=pl.col("rows") / size, usual=pl.col("overall") / pl.col("all"))
    share, usual = pl.col("share"), pl.col("usual")
    error = (usual * (1 - usual) / size * (1 - size / pl.col("all"))).sqrt()
    gap = (share - usual).abs()
    table = table.with_columns(gap=gap)
    absent = table.filter(rows=0)
    if absent.height:
        pairs = absent.select("label", "part").rows()
        lost = absent.unique("label")["overall"].sum()
        detail = f"{label!r} lacks " + "; ".join(
            f"{shown(value)} in {column.describe(part)}" for value, part in pairs[:5]
        )
        more = f"; and {len(pairs) - 5:,} more" if len(pairs) > 5 else ""
        yield Finding("missing_class", "warning", int(lost), detail + more)
    matters = (gap > 0.05) | (gap > usual / 2)
    comparisons = (table["part"].n_unique() - 1) * (table["label"].n_unique() - 1)
    shifted = table.filter(matters, gap * size > 2, gap > _bar(comparisons) * error)
    if shifted.height:
        worst = shifted.sort("gap", descending=True, maintain_order=True).row(0, named=True)
        detail = (
            f"{label!r} is {shown(worst['label'])} in {worst['share']:.1%} of "
            f"{column.describe(worst['part'])}, but in {worst['usual']:.1%} of all rows"
        )
        yield Finding("label_shift", "warning", worst["total"], detail)


def _mean_shift(frame: pl.LazyFrame, column: Assignment, label: str) -> Iterator[Finding]:
    value = pl.col("value")
    rows = frame.select(part=assignments.side(column), value=col(label).cast(pl.Float64))
    rows = rows.drop_nulls().filter(value.is_finite())
    usual, spread = rows.select(mean=value.mean(), std=value.std()).collect().row(0)
    parts = rows.group_by("part").agg(value.mean(), pl.len()).collect().sort("part").rows()
    shifted = [
        (abs(mean - usual), part, mean, size)
        for part, mean, size in (parts if spread else [])
        if abs(mean - usual) / spread > max(0.1, _bar(len(parts) - 1) / math.sqrt(size))
    ]
    if shifted:
        _, part, mean, size = max(shifted)
        detail = (
            f"the mean of {label!r} is {mean:.4g} in {column.describe(part)}, "
            f"but {usual:.4g} in all rows"
        )
        yield Finding("label_shift", "warning", size, detail)


def _giveaways(
    frame: pl.LazyFrame, label: str, features: list[str], classes: int
) -> Iterator[Finding]:
    """Features that are the label in disguise: its classes renamed, or its values rescaled."""

    def suspects(rows: pl.DataFrame) -> list[str]:
        truth = series(rows, label)
        truths = hash_column(truth)
        kinds, numbers = len(distinct(truths)), _as_numbers(truth)

        def gives_away(column: pl.Series) -> bool:
            if classes > 1 and len(distinct(own := hash_column(column))) == kinds == len(
                distinct(combine(own, truths))
            ):
                return True
            values = None if numbers is None else _as_numbers(column)
            if values is None or numbers is None:
                return False
            known = np.isfinite(values + numbers)
            a, b = (
                each[known] - each[known].sum() / max(known.sum(), 1) for each in (values, numbers)
            )
            return bool(abs(a @ b) > _CORRELATED * math.sqrt((a @ a) * (b @ b)) > 0) or not (
                a.any() or b.any()
            )

        return [name for name in features if gives_away(series(rows, name))]

    # The first rows rule most features out cheaply.
    features = suspects(frame.select(cols([label, *features])).head(_SCREENED_ROWS).collect())
    size = 0
    for batch in rows_of(frame).batches([label, *features]) if features else ():
        size += batch.frame.height
        if not (features := suspects(batch.frame)):
            return
    if size >= max(2 * classes, 3) and classes != 1:
        detail = f"{listing(features)} gives away the label {label!r} in every row"
        yield Finding("label_in_features", "warning", size, detail)


def _as_numbers(column: pl.Series) -> NDArray[np.float64] | None:
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return column.cast(pl.Float64).to_numpy() if is_number else None
