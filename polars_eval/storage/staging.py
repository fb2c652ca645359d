"""Streaming a frame into one set of Parquet files per part, counting as it goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from polars_eval import assignments
from polars_eval.engine import hashing
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import concat, run, source
from polars_eval.engine.steps import hold
from polars_eval.errors import EvalError
from polars_eval.names import col, pick, series, unused
from polars_eval.storage.folder import Folder
from polars_eval.wording import listing

PART_ORDER = (*assignments.PARTS, "unassigned", "data")
ROWS_PER_FILE = 20_000_000
MOST_CLASSES = 1_000
_COUNTED_ROWS = 1 << 20
_GROUP_CELLS = 3 << 18  # Several row groups of each part are in memory at once.
_ZSTD_LEVEL = 1  # On tables of numbers the default, 3, is slower and no smaller.


class Shelf(NamedTuple):
    """Where and how to stage."""

    folder: Folder
    write_id: str
    split: str | None
    """The column that decides the file."""
    fingerprinted: tuple[str, ...]
    labels: tuple[str, ...]
    """The columns whose classes are counted."""


@dataclass
class Staged:
    """What was written."""

    files: dict[str, int] = field(default_factory=dict)
    """The rows in each file."""
    digest: int = 0
    classes: dict[str, pl.DataFrame | None] = field(default_factory=dict)
    """For each label, the `rows` of each `part` and `label`; None if its classes are too many."""

    def add(self, more: Staged) -> Staged:
        """Take in what else was written."""
        self.files |= more.files
        self.digest += more.digest
        for name, counts in more.classes.items():
            known = self.classes.get(name, pl.DataFrame())
            self.classes[name] = None
            if known is not None and counts is not None:
                both = known.vstack(counts).group_by("part", "label").sum()
                self.classes[name] = both if both["label"].n_unique() <= MOST_CLASSES else None
        return self


def stage(frame: pl.LazyFrame, shelf: Shelf, number: str = "") -> Staged:
    """Write the files. `number` starts each file's number, to keep several writers apart."""
    staged = Staged()
    dtypes = frame.collect_schema()
    plan = inspect(frame)
    rows: Counter[str] = Counter()

    def counted(_: Sequence[str]) -> Iterator[pl.DataFrame]:
        waiting: list[pl.DataFrame] = []
        for piece in run(frame, plan, dtypes.names()):
            staged.digest += hashing.digest(hashing.fold_rows(pick(piece, shelf.fingerprinted)))
            rows.update(_rows_per_part(piece, shelf.split))
            waiting.append(
                pick(piece, dict.fromkeys([*shelf.labels, *filter(None, [shelf.split])]))
            )
            if sum(each.height for each in waiting) > _COUNTED_ROWS:
                count_classes(waiting)
            yield piece
        count_classes(waiting)

    def count_classes(pieces: list[pl.DataFrame]) -> None:
        for name in shelf.labels if pieces else ():
            if staged.classes.get(name, True) is not None:
                staged.add(Staged(classes={name: _classes(concat(pieces), name, shelf.split)}))
        pieces.clear()

    def file_name(part: str, index: int) -> str:
        return f"{part}-{shelf.write_id}-{number}{index:05d}.parquet"

    def provide(file: Any) -> str:
        part = (file.partition_keys.item() or "unassigned") if shelf.split else "data"
        return file_name(part, file.index_in_partition)

    key = unused("_part", dtypes)
    target = pl.PartitionBy(
        shelf.folder.url(""),
        file_path_provider=provide,
        max_rows_per_file=ROWS_PER_FILE,
        approximate_bytes_per_file=None,
        **({"key": {key: col(shelf.split)}, "include_key": False} if shelf.split else {}),  # type: ignore[arg-type]
    )
    options = shelf.folder.storage_options
    group_rows = min(max(_GROUP_CELLS // len(dtypes), 1 << 14), 1 << 17)
    with hold(plan.steps):
        source(counted, dtypes, "write").sink_parquet(
            target,
            compression_level=_ZSTD_LEVEL,
            row_group_size=group_rows,
            storage_options=options,
        )
    for part, total in rows.items():
        for index, start in enumerate(range(0, total, ROWS_PER_FILE)):
            staged.files[file_name(part, index)] = min(ROWS_PER_FILE, total - start)
    return staged


def _classes(piece: pl.DataFrame, label: str, split: str | None) -> pl.DataFrame:
    part = pl.lit("data") if split is None else col(split)
    keyed = piece.lazy().select(part=part, label=col(label))
    counts = keyed.group_by("part", "label").agg(rows=pl.len().cast(pl.Int64)).collect()
    return counts.with_columns(pl.col("part").cast(pl.String).fill_null("unassigned"))


def _rows_per_part(piece: pl.DataFrame, split: str | None) -> dict[str, int]:
    if split is None:
        return {"data": piece.height}
    column = series(piece, split)
    names = column.dtype.categories if isinstance(column.dtype, pl.Enum) else assignments.PARTS
    counts = {name: int((column == name).sum()) for name in assignments.PARTS if name in names}
    counts["unassigned"] = column.null_count()
    if sum(counts.values()) != piece.height:
        others = sorted(set(column.drop_nulls().unique()) - set(assignments.PARTS))
        raise EvalError(
            f"The split column {split!r} may hold only train, validation, test or null, but it "
            f"holds {listing(others)}. Rename its values with `replace`."
        )
    return counts
