"""The rows of a measure in memory, for what cannot be worked out from sums."""

from __future__ import annotations

from functools import cached_property

from polars_eval.engine.hashing import hash_column
from polars_eval.engine.plan import inspect
from polars_eval.metrics.inputs import Inputs, number_groups
from polars_eval.metrics.intervals import Confidence, Units, check_groups
from polars_eval.metrics.segments import Numbers

_FEW_ROWS = 50_000


class Sample:
    """Usable rows, with their groups numbered."""

    def __init__(self, inputs: Inputs, confidence: Confidence | None = None) -> None:
        data = inputs.collect()
        # So that a seed gives the same interval whatever order the rows come in. For many rows
        # that is worth its cost only if their order can change from run to run.
        resampled = confidence is not None and not inputs.clustered
        if resampled and (data.height <= _FEW_ROWS or not inspect(inputs.frame).facts.repeatable):
            data = data.sort(data.columns, nulls_last=True)
        self.data = data
        self.size = data.height
        self.group, self.keys = number_groups(data, inputs.by)
        self.weights: Numbers | None = data["weight"].to_numpy() if inputs.weighted else None
        self.clustered = inputs.clustered
        self._seed = 0 if confidence is None else confidence.seed
        if confidence is not None:
            check_groups(self.keys.height)

    @cached_property
    def units(self) -> Units:
        """What an interval resamples."""
        clusters = hash_column(self.data["cluster"]) if self.clustered else None
        return Units(self.group, clusters, self._seed)
