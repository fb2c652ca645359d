"""What a scan that parses its files lets validation see: the cells that it could not parse."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl


class Parsed(NamedTuple):
    """Two more views of the rows of a scan, in the same order."""

    marked: pl.LazyFrame
    """The parsed columns, null where parsing failed, and the columns of `unparsed`."""
    unparsed: Mapping[str, str]
    """For each parsed column, one that holds a cell's text where parsing failed, and else null."""
    raw: pl.LazyFrame
    """The cells as they are written."""
    where: Callable[[int], str]
    """From a row's position to its file and line."""
