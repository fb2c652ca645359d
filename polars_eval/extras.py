"""Importing the libraries that only some features need."""

from __future__ import annotations

import importlib
from typing import Any

from polars_eval.errors import UsageError


def require(module: str, extra: str, feature: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{feature} needs the package {module.partition('.')[0]!r}. Install polars-eval with "
            f'its `{extra}` extra: in a copy of the project, run `pip install ".[{extra}]"`.'
        ) from error
