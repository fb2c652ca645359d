"""What a query plan promises about its rows from one run to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum


class Order(IntEnum):
    """Whether the rows come in the same order on every run."""

    FIXED = 0
    LIKELY = 1
    """Fixed unless there are ties that the plan cannot show; checked when it is relied on."""
    UNDEFINED = 2


class Drift(IntEnum):
    """How a column's values can differ between runs."""

    NONE = 0
    PICKED = 1
    """Taken from any one of several rows. Usually they agree; checked when it is relied on."""
    ROUNDED = 2
    """A float whose last bits depend on the order of summation."""
    RANDOM = 3


@dataclass(frozen=True)
class Facts:
    """The promises of one plan. The defaults describe a DataFrame or a plain scan."""

    order: Order = Order.FIXED
    disorder: str = ""
    """The step that left the order in doubt."""
    drift: Mapping[str, Drift] = field(default_factory=dict)
    unique: tuple[str, ...] | None = None
    """Columns known to tell the rows apart."""
    checked_key: tuple[str, ...] | None = None
    """Columns that one of our steps has found unique, so that later ones need not check."""
    sorted_by: tuple[str, ...] | None = None
    """Columns whose ties, if there are any, leave the order undefined."""
    uses_order: bool = False
    """A step relied on an order that is only likely."""
    doubtful_rows: bool = False
    """Which rows there are depends on something only likely."""
    varying_rows: str = ""
    """The step that can yield other rows on another run."""
    ignores_time: bool = False
    """The rows were split with `time=False`, so earlier and later ones are meant to mix."""

    @property
    def repeatable(self) -> bool:
        """Whether two runs are sure to line up row for row."""
        steady = set(self.drift.values()) <= {Drift.NONE, Drift.ROUNDED}
        return (
            self.order is Order.FIXED and steady and not (self.varying_rows or self.doubtful_rows)
        )

    def drift_of(self, names: Iterable[str]) -> Drift:
        """The worst drift among some columns."""
        return max((self.drift.get(name, Drift.NONE) for name in names), default=Drift.NONE)

    def disordered(self, step: str, order: Order = Order.UNDEFINED) -> Facts:
        """These facts after a step that may reorder the rows."""
        if order <= self.order:
            return replace(self, sorted_by=None)
        return replace(self, order=order, disorder=step, sorted_by=None)

    def renamed(self, new_names: Mapping[str, str]) -> Facts:
        """These facts when only some columns go on, unchanged, under the given names."""

        def follow(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
            if names is None or not all(name in new_names for name in names):
                return None
            return tuple(new_names[name] for name in names)

        drift = {new_names[old]: level for old, level in self.drift.items() if old in new_names}
        return replace(
            self,
            drift=drift,
            unique=follow(self.unique),
            checked_key=follow(self.checked_key),
            sorted_by=follow(self.sorted_by),
        )
