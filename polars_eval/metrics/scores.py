"""The `score` argument: one column for the positive class, or one for each class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError, UsageError
from polars_eval.metrics.inputs import numeric
from polars_eval.metrics.labels import LabelType
from polars_eval.metrics.sums import EPSILON
from polars_eval.names import col
from polars_eval.wording import listing

Score: TypeAlias = str | Mapping[Any, str]


class Scores(NamedTuple):
    """The score columns, which go by the names `score_0`, `score_1` and so on."""

    names: dict[str, str]
    classes: pl.Series | None
    """The class of each column; None if there is one column, for the positive class."""

    def values(self) -> dict[str, pl.Expr]:
        return {ours: col(name).cast(pl.Float64) for ours, name in self.names.items()}

    def columns(self, positive: pl.Series | None) -> list[tuple[str, pl.Series]]:
        """Each column with its class, as a Series of one value."""
        classes = positive if self.classes is None else self.classes
        assert classes is not None
        return [(name, classes.slice(index, 1)) for index, name in enumerate(self.names)]

    def check_classes(self, seen: pl.Series) -> None:
        """Every true class needs a column."""
        if self.classes is not None and (lacking := set(seen) - set(self.classes)):
            raise EvalError(
                f"`score` must have a column for every class, but has none for "
                f"{listing(sorted(lacking))}. Add it, or filter those rows out."
            )

    def terms(self, positive: pl.Series | None) -> dict[str, pl.Expr]:
        """Each row's part in log loss and in the Brier score."""
        pairs = [(pl.col(name), is_class(label)) for name, label in self.columns(positive)]
        distance = pl.sum_horizontal((score - hit) ** 2 for score, hit in pairs)
        if self.classes is None:
            ((score, hit),) = pairs
            chance = pl.when(hit).then(score).otherwise(1 - score)
        else:
            chance = pl.sum_horizontal(score * hit for score, hit in pairs)
        surprise = -chance.clip(EPSILON, 1 - EPSILON).log()
        return {"surprise": surprise, "distance": distance / 2 if len(pairs) == 2 else distance}

    def improper(self) -> pl.Expr:
        """The number of rows whose scores are not probabilities."""
        scores = [pl.col(name) for name in self.names]
        wrong = [~score.is_between(0, 1) for score in scores]
        if self.classes is not None:  # Allows for probabilities rounded to two decimals.
            wrong.append((pl.sum_horizontal(scores) - 1).abs() > 0.005 * len(scores) + 1e-9)
        return pl.any_horizontal(wrong).sum()


def read_scores(score: Score, dtypes: Dtypes, kind: LabelType) -> Scores:
    """Check the `score` argument."""
    if not isinstance(score, Mapping):
        if isinstance(score, list | tuple) and len(score) > 1:
            raise UsageError(
                "`score` is a list, which does not say whose score each column is. Pass a mapping "
                "from class to column, such as {'cat': 'p_cat', 'dog': 'p_dog'}."
            )
        return Scores({"score_0": numeric("score", score, dtypes)}, None)
    if len(score) < 2:
        raise UsageError(
            f"`score` must map at least two classes to columns, but it is {dict(score)!r}. For one "
            "class, pass the column's name, and the class as `positive=`."
        )
    names = {f"score_{i}": numeric("score", name, dtypes) for i, name in enumerate(score.values())}
    return Scores(names, kind.convert("score", score))


def is_class(label: pl.Series) -> pl.Expr:
    """Whether the truth is the class that a Series of one value holds."""
    # A scalar, as a query that takes the first of a Series no longer streams in flat memory.
    return pl.col("truth") == pl.lit(label.item(), label.dtype)


def members(truth: pl.Series, label: pl.Series) -> NDArray[np.bool_]:
    """As `is_class`, in memory."""
    return (truth == label).to_numpy()
