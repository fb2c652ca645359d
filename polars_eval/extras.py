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


class OnFirstUse:
    """Stands in for a module, and requires it when one of its names is used."""

    def __init__(self, module: str, extra: str, feature: str) -> None:
        self._arguments = module, extra, feature

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools that inspect modules must not set off the import.
            raise AttributeError(name)
        return getattr(require(*self._arguments), name)
