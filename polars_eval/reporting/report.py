"""The `report` function."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from polars_eval import arguments
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.errors import UsageError
from polars_eval.metrics.inputs import Nulls
from polars_eval.metrics.scores import Score
from polars_eval.reporting.dataset import describe_dataset
from polars_eval.reporting.page import Page
from polars_eval.reporting.predictions import Asked, describe_predictions
from polars_eval.storage import manifest as manifests
from polars_eval.storage.folder import Location, StorageOptions, open_folder
from polars_eval.storage.scanning import scan


def report(
    source: AnyFrame | Location,
    path: Location,
    *,
    truth: str | None = None,
    predicted: str | None = None,
    score: Score | None = None,
    positive: Any = None,
    regression: bool | None = None,
    by: Columns | None = None,
    weight: str | None = None,
    nulls: Nulls = "raise",
    ci: float | None = 0.95,
    cluster: Columns | None = None,
    title: str | None = None,
    storage_options: StorageOptions = None,
) -> Path:
    """Write one HTML file, which opens offline and runs no script, and return its path.

    For a dataset it shows the parts, their balance, the audit, the rejected rows and the schema.
    For predictions it shows the main metrics with intervals, the confusion matrix, the curves and
    each fold. The result of `cross_predict` needs no further argument. The options not listed here
    are those of `classification`.

    Args:
        source: The folder of a dataset; or predictions, as a frame or as what `scan` takes.
        path: The file to write or replace. Its name must end in `.html`.
        truth: The column of true values; by default `truth`.
        predicted: The column of predictions; by default `predicted`.
        regression: Whether the values are numbers, and not classes. By default, if any has a
            fraction or they are very many.
        by: The column(s) of the table per fold; by default `resample` or `fold`.
        title: The heading of the page.
    """
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in (
        ".html",
        ".htm",
    ):
        raise UsageError(
            f"The report's `path` must be a file name that ends in .html, but it is {path!r}."
        )
    if isinstance(source, str | os.PathLike):
        folder = open_folder(source, storage_options)
        found = manifests.load(folder)
        named = truth or predicted or score
        if found is not None and not named and not {"truth", "predicted"} <= set(found["columns"]):
            page = Page(title or f"Dataset {Path(str(folder)).name}")
            describe_dataset(page, source, storage_options)
            return _save(page, path)
        source = scan(source, storage_options=storage_options)
    arguments.dtypes_of(source, "source")
    page = Page(title or "Predictions")
    asked = Asked(
        truth or "truth", predicted, score, positive, by, weight, nulls, ci, cluster, regression
    )
    describe_predictions(page, source.lazy().collect(), asked)
    return _save(page, path)


def _save(page: Page, path: Location) -> Path:
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page.html(), encoding="utf-8")
    return target
