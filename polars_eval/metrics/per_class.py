"""Each class against the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_eval.arguments import Columns, Frame
from polars_eval.engine.rows import reduce
from polars_eval.metrics import tallies
from polars_eval.metrics.counts import count_cells, label_inputs
from polars_eval.metrics.inputs import Nulls
from polars_eval.metrics.segments import as_series


def per_class(
    frame: Frame,
    truth: str,
    predicted: str,
    *,
    beta: float | None = None,
    zero_division: float | None = 0.0,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
    client: Any = None,
) -> Frame:
    """One row per class: `label`, `tp`, `fp`, `fn`, `tn`, `precision`, `recall`, `f1`, `support`.

    A group lists the classes that are in its truth or its predictions, so a mean of its rows is
    the macro average. `beta` adds `fbeta`. The options are those of `classification`.

    Examples:
        >>> frame = pl.DataFrame({"y": ["a", "a", "b"], "guess": ["a", "b", "b"]})
        >>> frame.eval.per_class("y", "guess").select("label", "precision", "recall").rows()
        [('a', 1.0, 0.5), ('b', 0.5, 1.0)]
    """
    inputs, kind = label_inputs(frame, truth, predicted, by, weight, nulls, client)
    options = tallies.options(beta, zero_division)
    count = pl.Float64() if inputs.weighted else pl.Int64()
    ratios = ["precision", "recall", "f1", *([] if beta is None else ["fbeta"])]
    columns = {"label": kind.dtype, **dict.fromkeys(("tp", "fp", "fn", "tn"), count)}
    columns |= dict.fromkeys(ratios[:3], pl.Float64()) | {"support": count}
    columns |= dict.fromkeys(ratios[3:], pl.Float64())

    def compute() -> pl.DataFrame:
        cells = count_cells(inputs, kind)
        layout = tallies.Layout(cells, None)
        tally = layout.tally(cells.total, options)

        def column(name: str) -> pl.Series:
            if name == "label":
                return cells.classes.gather(layout.label).alias(name)
            if name in ratios:
                return as_series(name, getattr(tallies, name).each(tally))
            return pl.Series(name, getattr(tally, name).astype(np.float64)).cast(count)

        return inputs.table(cells.keys, layout.group, [column(name) for name in columns])

    return reduce(frame, "per_class", inputs.result_dtypes(columns), compute)
