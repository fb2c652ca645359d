"""Handing features, labels and resamples to scikit-learn and its kin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import cols, pick, series
from polars_eval.schemas.roles import Roles, roles_of
from polars_eval.splitting.parts import Resamples
from polars_eval.wording import listing

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema

Indices: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]


class CrossValidator(Sequence[Indices]):
    """Pairs of train and test row numbers, usable as any `cv=` argument."""

    def __init__(self, resamples: Resamples[pl.DataFrame], assigned: pl.DataFrame) -> None:
        self.selections = [resamples.selection(index) for index in range(len(resamples))]
        self._assigned = assigned

    def __len__(self) -> int:
        return len(self.selections)

    @overload
    def __getitem__(self, index: int) -> Indices: ...
    @overload
    def __getitem__(self, index: slice) -> list[Indices]: ...
    def __getitem__(self, index: int | slice) -> Indices | list[Indices]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        chosen = self.selections[index]
        counts = self._assigned.select(
            train=chosen.train.cast(pl.Int64).fill_null(0), test=chosen.test.fill_null(False)
        )
        train = np.repeat(np.arange(counts.height), counts["train"].to_numpy())
        return train, np.flatnonzero(counts["test"].to_numpy())

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Indices]:  # noqa: N803
        """The pairs, as scikit-learn asks for them."""
        rows = None if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        if rows not in (None, self._assigned.height):
            raise UsageError(
                f"This `cv` numbers the {self._assigned.height:,} rows of the X that came with it, "
                f"but was given {rows:,} rows. For nested cross-validation, split each "
                "resample's train again and call `to_sklearn` on that."
            )
        return iter(self)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        """The number of pairs."""
        return len(self)

    def __repr__(self) -> str:
        return f"CrossValidator(n_splits={len(self)})"


class Arrays(NamedTuple):
    """What scikit-learn needs."""

    X: pl.DataFrame
    y: NDArray[Any] | None
    cv: CrossValidator


class Task(NamedTuple):
    """The columns of a learning task, checked against each other."""

    features: tuple[str, ...]
    label: tuple[str, ...]
    roles: Roles


def task(
    frame: AnyFrame,
    label: Columns | None,
    features: Columns | None,
    schema: Schema | None,
    assignment: Columns | None,
    **named: Columns | None,
) -> Task:
    """Work out the features and the label, and refuse features that would leak."""
    dtypes = arguments.dtypes_of(frame)
    roles = Roles() if schema is None else roles_of(schema, dtypes)
    for argument, value in named.items():
        if value is not None:
            role = {"key": "sample_id"}.get(argument, argument)
            roles = roles._replace(**{role: arguments.columns(argument, value, dtypes)})
    labels = arguments.columns("label", roles.label if label is None else label, dtypes)
    inputs = arguments.columns("features", roles.feature if features is None else features, dtypes)
    if not inputs:
        raise UsageError(
            "The features are never guessed, so that no id or label slips in. Pass `features=`, "
            "or a `schema` with feature roles."
        )
    barred = {
        **dict.fromkeys(Resamples(frame.lazy(), assignment).dropped, "an assignment"),
        **dict.fromkeys(roles.sample_id, "the sample id"),
        **dict.fromkeys(roles.group, "the group"),
        **dict.fromkeys([*roles.label, *labels], "the label"),
    }
    if leaks := [name for name in inputs if name in barred]:
        raise UsageError(
            f"The features include {listing(leaks[:1])}, which is {barred[leaks[0]]}. A model "
            "that sees it scores too well. Take it out of the features."
        )
    return Task(inputs, labels, roles)


def collect_used(
    frame: AnyFrame, names: Sequence[str], assignment: Columns | None, *, final: bool = False
) -> tuple[pl.DataFrame, CrossValidator, NDArray[np.int64]]:
    """In one collect: the rows that some resample uses, their `cv`, and where they were."""
    columns = Resamples(frame.lazy(), assignment).columns
    assigned = [column.name for column in columns]
    data = frame.lazy().select(cols(dict.fromkeys([*names, *assigned]))).collect()
    resamples = Resamples(pick(data, assigned), assigned, final=final)
    used = [
        pl.any_horizontal(chosen.train, chosen.test)
        for chosen in map(resamples.selection, range(len(columns)))
        if columns[0].kind == "split"
    ] or [value.is_not_null() for value in cols(assigned)]
    mask = data.select(pl.any_horizontal(used).fill_null(False)).to_series()
    data = data.filter(mask)
    return data, CrossValidator(resamples, pick(data, assigned)), np.flatnonzero(mask.to_numpy())


def label_array(labels: pl.DataFrame) -> NDArray[Any]:
    """The label as scikit-learn takes it: a vector, or a matrix for several."""
    name = labels.columns[0]
    column = series(labels, name)
    if isinstance(column.dtype, pl.Int128 | pl.UInt128):  # NumPy has no such type.
        column = column.cast(pl.Int64)
    if isinstance(column.dtype, pl.List):
        lengths = column.list.len().unique()
        if len(lengths) != 1:
            raise EvalError(
                f"The lists in the label {name!r} differ in length, so they make no matrix. "
                "Give each label a 0/1 column, and pass those as `label`."
            )
        column = column.list.to_array(lengths.item())
    return column.to_numpy(writable=True) if labels.width == 1 else labels.to_numpy()


def to_sklearn(
    frame: AnyFrame,
    label: Columns | None = None,
    *,
    features: Columns | None = None,
    schema: Schema | None = None,
    assignment: Columns | None = None,
) -> Arrays:
    """`X, y, cv` for `cross_val_score`, `GridSearchCV` and the like, from one collect.

    X is a DataFrame of exactly the features. Rows that no resample uses are left out, so with
    folds within train, or a three-way split, even a refit on all of X never sees the test rows.

    Args:
        frame: A frame with assignment columns.
        label: The column(s) to predict; by default the schema's label. With none, y is None.
        features: The columns of X; by default the schema's features. One of the two is required.
        schema: Fills `label` and `features` from the schema's roles.
        assignment: The assignment column(s), if they have other names or you want only some.

    Examples:
        >>> frame = pl.DataFrame({"x": range(10), "y": [0, 1] * 5}).eval.split().eval.kfold(4)
        >>> X, y, cv = frame.eval.to_sklearn("y", features=["x"])
        >>> X.shape, len(cv)
        ((8, 1), 4)
    """
    job = task(frame, label, features, schema, assignment)
    data, cv, _ = collect_used(frame, [*job.features, *job.label], assignment)
    y = label_array(pick(data, job.label)) if job.label else None
    return Arrays(pick(data, job.features), y, cv)
