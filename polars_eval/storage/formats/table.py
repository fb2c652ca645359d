"""What the readers of all formats share."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol

import polars as pl

from polars_eval.arguments import Dtypes
from polars_eval.errors import EvalError
from polars_eval.storage.files import File
from polars_eval.storage.folder import without_secrets
from polars_eval.storage.header import (
    Header,
)
from polars_eval.wording import shown

if TYPE_CHECKING:
    pass


class Options(NamedTuple):
    """The options of `scan`."""

    separator: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    quotes: bool = True


class Table(Protocol):
    """The rows of one file."""

    file: File
    dtypes: dict[str, pl.DataType]
    separator: str | None
    """None if the file's format has types of its own."""
    padded: bool

    def batches(self, numbers: Dtypes | None = None) -> Iterator[pl.DataFrame]:
        """The rows, without blank ones. Columns in `numbers` may come with those dtypes."""

    def where(self, row: int) -> str:
        """How the user finds a row, such as `line 12`."""


def without_blanks(cells: pl.DataFrame, header: Header, table: Table, start: int) -> pl.DataFrame:
    """Drop blank rows and the columns with no name, and name the rest."""
    blank = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        blank &= column.str.strip_chars() == ""
        if not blank.any():
            break
    else:
        cells = cells.filter(~blank)
    for place, (name, column) in enumerate(zip(header.names, cells, strict=True)):
        if name is None and len(rows := (column.str.strip_chars() != "").arg_true()):
            raise EvalError(
                f"{table.file}, {table.where(start + rows[0])}: {shown(column[rows[0]])} is in "
                f"column {place + 1}, which has no name. Name the column, or remove the value."
            )
    return pl.DataFrame({n: c for n, c in zip(header.names, cells, strict=True) if n is not None})


def unreadable(file: File, error: BaseException) -> EvalError:
    """The error for a file that its reader gave up on."""
    cause = without_secrets(str(error).partition("\n")[0], file.folder.storage_options)
    return EvalError(
        f"{file} cannot be read as {file.suffix} ({cause}). Check that it is complete, and that it "
        "is what its name says."
    )


@contextlib.contextmanager
def lines_of(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    """A text file's lines, with their endings as they are."""
    try:
        with io.TextIOWrapper(
            file.open(), "utf-8-sig" if encoding == "utf-8" else encoding, newline=""
        ) as lines:
            yield lines
    except UnicodeError:
        raise EvalError(
            f"{file} is not {encoding} text. Pass `encoding=` with the one it was saved in, such "
            "as 'cp1252', 'gbk' or 'utf-16'."
        ) from None
    except OSError as error:
        raise unreadable(file, error) from None
