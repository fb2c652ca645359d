"""Gives the examples in docstrings their two imports."""

import polars as pl
import pytest

import polars_eval as pe


@pytest.fixture(autouse=True)
def _docstring_imports(doctest_namespace):
    doctest_namespace.update(pl=pl, pe=pe)
