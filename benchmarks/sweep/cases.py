"""The inputs of the sweep. Whatever a job or a peer needs is made once, before any timing."""

from functools import cached_property

import dataframely as dy
import duckdb
import numpy as np
import polars as pl

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import remove, scratch

SIZES = (1_000, 100_000, 10_000_000)
_SPLITS = ["stratified", "stratified, key", "stratified kfold"]
_LABELS = ["confusion", "label metrics"]
SHAPES = {
    "2,000 columns": (
        100_000,
        ["split", "stratified", "validate", "infer_schema", "audit", "write"],
    ),
    "1,000 classes": (
        1_000_000,
        [*_SPLITS, *_LABELS, "per_class", "summary", "validate", "prepare"],
    ),
    "long string keys": (
        1_000_000,
        ["stratified, key", "group kfold", "validate", "audit", "prepare"],
    ),
    "one giant group": (1_000_000, ["group kfold", "roc_auc by group"]),
    "99.9% one class": (1_000_000, [*_SPLITS, *_LABELS, "roc_auc", "pr_curve", "intervals"]),
    "sorted": (1_000_000, [*_SPLITS, "group kfold", "split by time", "validate", "roc_auc"]),
    "2,000 chunks or files": (
        1_000_000,
        ["split", *_SPLITS, "validate", "confusion", "roc_auc", "regression", "write"],
    ),
}


class Case:
    def __init__(self, shape, rows):
        self.shape, self.rows = shape, rows
        self.classes = 1_000 if shape == "1,000 classes" else 10
        self._arrays = {}

    def __str__(self):
        return f"{self.shape}, {self.rows:,} rows"

    def __getitem__(self, name):
        """A column as scikit-learn likes it."""
        if name not in self._arrays:
            self._arrays[name] = self.frame[name].to_numpy()
        return self._arrays[name]

    @cached_property
    def frame(self):
        rows, random, row = self.rows, np.random.default_rng(7), pl.col("id")
        frame = data.scores(rows).drop("tied")
        frame = frame.with_columns(
            label=random.integers(0, self.classes, rows),
            group=row * 7 % max(rows // 100, 50),
            time=(row * 1_000).cast(pl.Datetime("ms")),
            rival=(pl.col("score") + random.random(rows)) / 2,
        )
        if self.shape == "2,000 columns":
            frame = frame.hstack(
                pl.DataFrame(random.random((2_000 - frame.width - 1, rows), np.float32).T)
            )
        frame = frame.with_columns(
            **{
                "long string keys": {
                    n: pl.format("https://example.org/{}/{}", pl.lit("x" * 60), n)
                    for n in ("id", "group")
                },
                "one giant group": {"group": pl.when(row % 2 == 0).then(-1).otherwise("group")},
                "99.9% one class": {
                    "label": pl.col("label") * (row % 1_000 == 0),
                    "truth": pl.col("truth") & (row % 400 == 0),
                },
                "sorted": {n: pl.col(n).sort() for n in ("id", "label", "group", "time", "score")},
            }.get(self.shape, {})
        )
        frame = frame.with_columns(data.guesses(frame["label"])).rechunk()
        if self.shape == "2,000 chunks or files":
            return pl.concat(
                [piece.rechunk() for piece in frame.iter_slices(rows // 2_000)], rechunk=False
            )
        return frame

    @cached_property
    def assigned(self):
        return self.frame.eval.stratified("label").eval.kfold(stratify="label")

    def parquet(self, name="frame"):
        """The folder that holds the frame of this name."""
        folder = scratch(f"sweep-{name}")
        if not folder.exists():
            folder.mkdir()
            files = 2_000 if self.shape == "2,000 chunks or files" else 1
            for index, piece in enumerate(getattr(self, name).iter_slices(self.rows // files)):
                piece.write_parquet(folder / f"{index:04}.parquet")
        return str(folder)

    @cached_property
    def csv(self):
        self.frame.write_csv(scratch("sweep.csv"))
        return str(scratch("sweep.csv"))

    @cached_property
    def dataset(self):
        self.assigned.eval.write(scratch("sweep-dataset"), schema=self.schema)
        return str(scratch("sweep-dataset"))

    @property
    def target(self):
        return str(scratch("sweep-target"))

    @cached_property
    def floats(self):
        return [name for name, dtype in self.frame.schema.items() if dtype.is_float()]

    @cached_property
    def schema_file(self):
        fields = [
            f"{name}: pl.{self.frame.schema[name]} = pe.feature(ge=-100)" for name in self.floats
        ]
        fields += [f"id: pl.{self.frame.schema['id']} = pe.sample_id()"]
        fields += [f"label: int = pe.label(isin=list(range({self.classes})))"]
        head = "import polars as pl, polars_eval as pe\nclass Table(pe.Dataset):"
        scratch("sweep.py").write_text("\n    ".join([head, *fields]))
        return str(scratch("sweep.py"))

    @cached_property
    def schema(self):
        return pe.load_schema(self.schema_file)

    @cached_property
    def dataframely(self):
        kinds = {name: getattr(dy, str(self.frame.schema[name])) for name in ["id", *self.floats]}
        columns = {name: kinds[name](min=-100) for name in self.floats}
        columns["id"] = kinds["id"](primary_key=True)
        columns["label"] = dy.Int64(is_in=list(range(self.classes)))
        return type("Table", (dy.Schema,), columns)

    @cached_property
    def _duckdb(self):
        connection = duckdb.connect()
        connection.register("rows", self.assigned.to_arrow())
        return connection

    def sql(self, query):
        result = self._duckdb.sql(query)
        return None if result is None else result.pl()

    def remove_files(self):
        for path in scratch("").glob("sweep*"):
            remove(path)
