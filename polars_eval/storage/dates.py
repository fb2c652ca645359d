"""Parsing dates and times as people write them, and refusing those that could mean two days."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

import polars as pl

from polars_eval.errors import EvalError
from polars_eval.storage.numbers import Cells

_DAYS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y",
    "%B %d, %Y", "%B %d %Y",
)  # fmt: skip
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_SHAPE = (
    r"(?i)^(?<day>.*?\d{4}.*?)(?:[T ,]+(?<clock>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)"
    r" ?(?<zone>Z|UTC|GMT|(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_TWO_WAYS = r"^(\d{1,2})[-/](\d{1,2})[-/]\d{4}"


def _first_that_fits(text: pl.Series, dtype: pl.DataType, formats: Iterable[str]) -> pl.Series:
    values = pl.repeat(None, len(text), dtype=dtype, eager=True)
    for form in formats:
        if values.null_count() == text.null_count():
            break
        values = values.fill_null(text.str.strptime(dtype, form, strict=False))  # type: ignore[arg-type]
    return values


def _for_polars(form: str) -> str:
    """In Python, `%f` is a fraction of a second; to Polars it is a number of nanoseconds."""
    return form.replace(".%f", "%.f")


def is_format(form: object) -> bool:
    """Whether dates can be parsed with this."""
    try:
        pl.Series([""]).str.to_datetime(_for_polars(str(form)), strict=False)
    except pl.exceptions.PolarsError:
        return False
    return "%" in str(form)


def clock(text: pl.Series) -> pl.Series:
    """Times of day."""
    spaced = text.str.strip_chars().str.replace(r"(?i)(\d)([ap]m)$", "$1 $2")
    return _first_that_fits(spaced, pl.Time(), _CLOCKS)


class Dates:
    """Parses the dates of one file.

    In `01/02/2024` either number could be the day, so another date in the file must show which.
    """

    def __init__(self, cells: Cells, file: str, date_format: str | None) -> None:
        self._cells = cells
        self._file = file
        self._format = date_format and _for_polars(date_format)

    def plain(self, text: pl.Series, dtype: pl.DataType) -> pl.Series:
        """The values in ISO's form; null for the rest."""
        form = "%Y-%m-%d" if isinstance(dtype, pl.Date) else "%Y-%m-%dT%H:%M:%S%.f"
        if self._format is not None or getattr(dtype, "time_zone", None):
            return pl.repeat(None, len(text), dtype=dtype, eager=True)
        text = text.set(text.str.slice(4, 1) != "-", None).str.replace(" ", "T", literal=True)
        return text.str.strptime(dtype, form, strict=False)  # type: ignore[arg-type]

    def untidy(self, text: pl.Series, dtype: pl.DataType) -> pl.Series:
        """The values of the rest; null for what is no date, and for a Date with a time of day."""
        text = text.str.strip_chars()
        unit = dtype.time_unit if isinstance(dtype, pl.Datetime) else "us"
        parts = text.str.extract_groups(_SHAPE).struct.unnest()
        given = [] if self._format is None else [self._format]
        days = _first_that_fits(text, pl.Date(), [f for f in given if not re.search("%[HIT]", f)])
        days = days.fill_null(self._days(parts["day"]))
        in_full = text.str.contains(r"\d{4}") | ("%Y" not in "".join(given))  # Or 24 is a year.
        moments = pl.DataFrame({"day": days, "time": clock(parts["clock"].fill_null("0:00"))})
        naive = moments.select(pl.col("day").dt.combine(pl.col("time"), unit)).to_series()
        if given and re.search("%[HIT]", given[0]):
            timed = text.str.to_datetime(given[0], time_unit=unit, strict=False)
            naive = timed.dt.replace_time_zone(None).fill_null(naive)
            if getattr(timed.dtype, "time_zone", None):  # The offset has been applied.
                known = pl.lit(timed.is_not_null())
                applied = {"zone": pl.when(known).then(pl.lit("Z")).otherwise("zone")}
                parts = parts.with_columns(**applied, hours=pl.when(~known).then("hours"))
        naive = naive.set(~in_full.fill_null(True), None)
        if isinstance(dtype, pl.Date):
            return naive.dt.date().set(naive.dt.truncate("1d") != naive, None)
        offset = pl.duration(
            hours=pl.col("hours").cast(int),
            minutes=pl.col("minutes").cast(int).fill_null(0),
            time_unit=unit,
        )
        offset = offset * pl.when(sign="-").then(-1).otherwise(1)
        utc = pl.when(pl.col("hours").is_null()).then("naive").otherwise(pl.col("naive") - offset)
        zone = getattr(dtype, "time_zone", None)
        if zone is not None:
            local = pl.col("naive").dt.replace_time_zone(
                zone, ambiguous="null", non_existent="null"
            )
            utc = (
                pl.when(pl.col("zone").is_null())
                .then(local)
                .otherwise(utc.dt.convert_time_zone(zone))
            )
        return parts.with_columns(naive=naive).select(utc).to_series()

    def _days(self, days: pl.Series) -> pl.Series:
        days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
        if self._format is not None:
            formats = [re.split(r"[T ,]*%[HIT]", self._format)[0], _DAYS[0]]
        elif days.str.contains(_TWO_WAYS).any():
            formats = [self._order, self._order.replace("/", "-"), *_DAYS]
        else:
            formats = list(_DAYS)
        return _first_that_fits(days, pl.Date(), formats)

    @cached_property
    def _order(self) -> str:
        """Day first or month first. Raises if a date in the file stays ambiguous."""
        shown: set[str] = set()
        example = None
        for cells in self._cells():
            cells = cells.str.strip_chars()
            first, second = (cells.str.extract(_TWO_WAYS, n).cast(pl.Int8) for n in (1, 2))
            shown |= {"%d/%m/%Y"} if ((first > 12) & (second <= 12)).any() else set()
            shown |= {"%m/%d/%Y"} if ((second > 12) & (first <= 12)).any() else set()
            doubtful = cells.filter((first <= 12) & (second <= 12) & (first != second))
            example = example or (doubtful[0] if len(doubtful) else None)
        if example and len(shown) != 1:
            mark = "/" if "/" in example else "-"
            raise EvalError(
                f"{self._file} has the date {example!r}, and does not show whether the day or the "
                f"month comes first. Pass `date_format='%d{mark}%m{mark}%Y'` or "
                f"`date_format='%m{mark}%d{mark}%Y'`."
            )
        return min(shown, default="%d/%m/%Y")
