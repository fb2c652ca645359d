"""How many rows each part or fold gets. Exact arithmetic on integers and fractions."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval import assignments
from polars_eval.errors import EvalError, UsageError
from polars_eval.wording import plural

Size: TypeAlias = float | int | None
Ratio: TypeAlias = str | Sequence[float] | None

MOST_FOLDS = 2**31 - 1
_TOLERANCE = Fraction(1, 10**12)
_DEFAULT_TEST = Fraction(1, 5)


@functools.lru_cache(maxsize=256)
def simplest_fraction(value: float) -> Fraction:
    """The fraction with the smallest denominator within 1e-12 of a positive float."""
    exact = Fraction(value)
    return _simplest_between(max(exact - _TOLERANCE, Fraction(0)), exact + _TOLERANCE)


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    if math.ceil(low) <= high:
        return Fraction(math.ceil(low))
    whole = math.floor(low)
    return whole + 1 / _simplest_between(1 / (high - whole), 1 / (low - whole))


@dataclass(frozen=True)
class Parts:
    """The parts of a hold-out split. An amount is a share, a number of rows, or None: the rest."""

    names: tuple[str, ...]
    amounts: tuple[Fraction | int | None, ...]

    noun = "part"

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def dtype(self) -> pl.DataType:
        return _enum(self.names)

    def shares(self) -> list[Fraction]:
        """Each part's share, for when the number of rows is not known."""
        if any(isinstance(amount, int) for amount in self.amounts):
            raise UsageError(
                f"With `exact=False` the rows are not counted, so sizes must be shares, but got "
                f"{self}. Pass floats such as `test=0.2`, or drop `exact=False`."
            )
        return [Fraction(amount) for amount in self._rows(1)]

    def sizes(self, rows: int) -> list[int]:
        """The number of rows in each part."""
        wanted = self._rows(rows)
        if sum(wanted) != rows or min(wanted) < 0:
            raise EvalError(
                f"The sizes {self} do not add up to the frame's {plural(rows, 'row')}. "
                "Leave out `train` or `test`, and it takes the rest."
            )
        edges = [0, *map(math.floor, itertools.accumulate(wanted))]
        sizes = [end - start for start, end in itertools.pairwise(edges)]
        if 0 in sizes:
            raise EvalError(
                f"Splitting {plural(rows, 'row')} with {self} leaves "
                f"{self.names[sizes.index(0)]} empty. Give it a larger size, or use more rows."
            )
        return sizes

    def _rows(self, rows: int) -> list[Fraction | int]:
        given = [a * rows if isinstance(a, Fraction) else a for a in self.amounts]
        rest = rows - sum(amount for amount in given if amount is not None)
        return [rest if amount is None else amount for amount in given]

    def __str__(self) -> str:
        return ", ".join(
            f"{name}={amount if isinstance(amount, int) else format(float(amount), '.12g')}"
            for name, amount in zip(self.names, self.amounts, strict=True)
            if amount is not None
        )


@dataclass(frozen=True)
class Folds:
    """The folds of a cross-validation."""

    count: int

    noun = "fold"
    dtype = assignments.FOLD

    def check(self, units: int, unit: str) -> None:
        """Every fold needs a row, or a group."""
        if units < self.count:
            raise EvalError(
                f"`k` is {self.count:,}, but there {'is' if units == 1 else 'are'} only "
                f"{plural(units, unit)} to share out, and no fold may be empty. Lower `k`."
            )

    def sizes(self, rows: int) -> list[int]:
        """The number of rows in each fold, the larger ones first."""
        self.check(rows, "row")
        size, larger = divmod(rows, self.count)
        return [size + 1] * larger + [size] * (self.count - larger)


Layout: TypeAlias = Parts | Folds


@functools.cache
def _enum(names: tuple[str, ...]) -> pl.Enum:
    return pl.Enum(names)


def parts_from(train: Size, validation: Size, test: Size, ratio: Ratio) -> Parts:
    """Check the size arguments of a hold-out split."""
    given = dict(zip(assignments.PARTS, (train, validation, test), strict=True))
    if ratio is not None:
        if any(size is not None for size in given.values()):
            raise UsageError(
                "`ratio` stands in place of `train`, `validation` and `test`. Drop one of them."
            )
        return _from_ratio(ratio)
    amounts = {name: _amount(name, size) for name, size in given.items()}
    if train is None and test is None:
        amounts["test"] = _DEFAULT_TEST
    if validation is None:
        del amounts["validation"]
    parts = Parts(tuple(amounts), tuple(amounts.values()))
    shares = [amount for amount in parts.amounts if isinstance(amount, Fraction)]
    if sum(shares) != 1 if len(shares) == parts.count else sum(shares) >= 1:
        raise UsageError(
            f"The shares {parts} add up to {float(sum(shares)):.12g}, but all parts together must "
            "make 1, with none empty. Change them, or leave out `train` and it takes the rest."
        )
    return parts


def _amount(name: str, size: object) -> Fraction | int | None:
    if size is None:
        return None
    if isinstance(size, numbers.Integral):
        if int(size) > 0 and not isinstance(size, bool):
            return int(size)
    elif isinstance(size, numbers.Real) and _TOLERANCE < float(size) < 1:
        return simplest_fraction(float(size))
    raise UsageError(
        f"`{name}` must be a share between 0 and 1, such as 0.2, or a positive whole number of "
        f"rows, such as 200, but it is {size!r}."
    )


def _from_ratio(ratio: str | Sequence[float]) -> Parts:
    terms = (
        ratio.replace("\N{FULLWIDTH COLON}", ":").split(":") if isinstance(ratio, str) else ratio
    )
    try:
        weights = [simplest_fraction(max(float(term), 0.0)) for term in terms]
    except (TypeError, ValueError, OverflowError):
        weights = []
    if len(weights) not in (2, 3) or 0 in weights:
        raise UsageError(
            f"`ratio` must be two or three positive numbers, as in '7:3', '8:1:1' or (7, 1, 2), "
            f"but it is {ratio!r}."
        )
    names = assignments.PARTS if len(weights) == 3 else ("train", "test")
    return Parts(names, tuple(weight / sum(weights) for weight in weights))


def nearest_cuts(starts: NDArray[np.int64], sizes: Sequence[int]) -> NDArray[np.int64]:
    """Which run of rows begins each part after the first, when runs must stay whole.

    Args:
        starts: The first row of each run. There are at least as many runs as parts.
        sizes: The rows that each part should have.
    """
    wanted = np.cumsum(sizes)[:-1]
    after = np.clip(np.searchsorted(starts, wanted), 1, len(starts) - 1)
    nearest = after - (wanted - starts[after - 1] < starts[after] - wanted)
    # Keep the cuts apart, so that every part has a run.
    steps = np.arange(1, len(sizes))
    slack = np.clip(nearest - steps, 0, len(starts) - len(sizes))
    return np.maximum.accumulate(slack) + steps
