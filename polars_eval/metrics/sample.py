"""The rows of a measure in memory, for what cannot be worked out from sums."""

from __future__ import annotations

from functools import cached_property

from polars_eval.engine.hashing import hash_column
from polars_eval.metrics.inputs import Inputs, number_groups
from polars_eval.metrics.intervals import Confidence, Units, check_groups
from polars_eval.metrics.segments import Numbers


class Sample:
    """Usable rows, with their groups numbered."""

    def __init__(self, inputs: Inputs, confidence: Confidence | None = None) -> None:
        data = inputs.collect()
        if confidence is not None and not inputs.clustered:
            # So that a seed gives the same interval whatever order the rows come in.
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
