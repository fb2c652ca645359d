"""Finding the header among the first rows of a table that is read as text."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from polars_eval.errors import EvalError
from polars_eval.schemas.failures import Failure, validation_error
from polars_eval.storage.targets import target_of
from polars_eval.wording import listing, suggestion

if TYPE_CHECKING:
    import pandera.polars as pa

Row = Sequence[str]

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_YEARS = f" {' '.join(map(str, range(1900, 2100)))} "


class Header(NamedTuple):
    """Where the data starts, and what its columns are called."""

    skip: int
    """The number of rows before the data."""
    names: list[str | None]
    """One for each cell of a row; None for a column with no name and, so far, no values."""
    padded: bool
    """Whether the file puts spaces round its cells, so that they are not part of any text."""


def fold(name: str) -> str:
    """A name without its padding and letter case."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip("\ufeff").split())


def filled(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    return max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if filled(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def matches(rows: Sequence[Row], schema: pa.DataFrameSchema | None) -> list[int]:
    """How many of the schema's columns each row names."""
    wanted = set() if schema is None else set(map(fold, schema.columns))
    return [len(wanted.intersection(map(fold, row))) for row in rows]


def find_header(
    rows: Sequence[Row], schema: pa.DataFrameSchema | None, header: bool | None, file: str
) -> Header:
    """The header is the row with the schema's columns or, failing that, the first full one."""
    width, _ = usual_width(rows)
    if not width:
        raise EvalError(f"{file} is empty. Check that it was saved or copied completely.")
    scores = matches(rows[:200], schema)
    if header is not False and max(scores):
        at = scores.index(max(scores))
    else:
        at = _first_full_row(rows, width)
        is_data = _looks_like_data(rows[at:], schema) if header is None else not header
        if is_data:  # Above its first row, only a lone word or phrase is taken for a title.
            at = next(n for n, row in enumerate(rows) if n == at or not _is_title(row))
            return _headerless(rows, at, schema, file)
        if rows[at][0].startswith("#") and list(map(_has_number, rows[at + 1 : at + 3])) == [
            False,
            True,
        ]:
            at += 1  # A comment that happens to have the table's width.
    cells, below = list(rows[at]), [row for row in rows[at + 1 :] if filled(row)]
    width, _ = usual_width(below or [cells])
    if filled(cells) <= width and all(filled(row) <= len(cells) for row in below):
        cells = (cells + [""] * width)[:width]  # Only one side has separators at the line's end.
    used = {place for row in below for place, cell in enumerate(row) if cell.strip()}
    names = [
        cell.strip().strip("\ufeff") or (f"column_{place + 1}" if place in used else None)
        for place, cell in enumerate(cells)
    ]
    padded = any(cell.strip() and cell != cell.strip() for cell in cells)
    return Header(at + 1, as_in_schema(names, schema, file), padded)


def _has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _is_title(row: Row) -> bool:
    return not filled(row) or (len(row) == 1 and not _has_number(row))


def _first_full_row(rows: Sequence[Row], width: int) -> int:
    """Titles have fewer cells than the table, or leave most of them blank."""
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    most = max(count for count, row in zip(counts, rows, strict=True) if len(row) == width)
    return next(
        at
        for at, (row, count) in enumerate(zip(rows, counts, strict=True))
        if (count > most / 2 and abs(len(row) - width) <= (width > 2))
        or (len(row) == width == filled(row) and not row[0].strip())
    )


def _are_years(row: Row) -> bool:
    """Whether the numbers are two or more years in a row, which name columns."""
    years = [cell.strip() for cell in row if _NUMBER.fullmatch(cell)]
    return len(years) > 1 and f" {' '.join(years)} " in _YEARS


def _looks_like_data(rows: Sequence[Row], schema: pa.DataFrameSchema | None) -> bool:
    """Whether the first row has a number, or an allowed class, wherever one is to be expected."""
    first, *rest = rows[:50]
    targets = [] if schema is None else [target_of(schema, c) for c in schema.columns.values()]
    if schema is None and _are_years(first):
        return False
    signs = []
    for place, cell in enumerate(first):
        if not cell.strip():
            continue
        below = [row[place] for row in rest if place < len(row) and row[place].strip()]
        numbers = sum(bool(_NUMBER.fullmatch(value)) for value in below)
        target = targets[place] if place < len(targets) else None
        if target is not None and target.classes is not None:
            signs.append(cell.strip() in target.classes)
        elif numbers > len(below) / 2 or (target is not None and target.dtype.is_numeric()):
            signs.append(bool(_NUMBER.fullmatch(cell)) or cell.strip() in ("?", "NA"))
        elif schema is None and cell not in below and len(set(below)) < len(below) / 4:
            signs.append(False)  # A word that never comes again, above a few that repeat.
    return bool(signs) and (all(signs) if schema is None else sum(signs) > len(signs) / 2)


def _headerless(
    rows: Sequence[Row], at: int, schema: pa.DataFrameSchema | None, file: str
) -> Header:
    width, used = usual_width(rows)[0], max(map(filled, rows[at:]))
    names: list[str | None] = [f"column_{place + 1}" for place in range(min(used, width))]
    if schema is not None:
        if not len(names) <= len(schema.columns) <= width:
            raise EvalError(
                f"{file} has no header with the schema's columns, and its rows have {width} cells "
                f"where the schema has {len(schema.columns)} columns. Add a header line, or check "
                "`separator=`."
            )
        names = list(schema.columns)
    padded = all(cell.startswith(" ") for cell in rows[at][1:]) and width > 1
    return Header(at, names + [None] * (width - len(names)), padded)


def as_in_schema(
    names: Sequence[str | None], schema: pa.DataFrameSchema | None, file: str
) -> list[str | None]:
    """The names, spelt as the schema spells them. Each required column must be among them."""
    columns = {} if schema is None else schema.columns
    spelling = {fold(name): name for name in columns if name not in names}
    found = [n if n is None or n in columns else spelling.get(fold(n), n) for n in names]
    if twice := [name for name, count in Counter(found).items() if name and count > 1]:
        raise EvalError(f"{file} has more than one column named {listing(twice)}. Rename one.")
    others = [name for name in found if name and name not in columns]
    missing = [
        Failure(
            name,
            "column_in_dataframe",
            None,
            [f"{file} lacks it. {suggestion(name, others, 'other columns')}"],
        )
        for name, column in columns.items()
        if column.required and not column.regex and name not in found
    ]
    if missing and schema is not None and not schema.add_missing_columns:
        raise validation_error("the schema", missing)
    return found
