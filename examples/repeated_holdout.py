"""One hold-out is noisy, so repeat it and report the mean and the spread."""

from pathlib import Path

import polars as pl
from sklearn.naive_bayes import GaussianNB

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

repeated = masses.eval.stratified(ratio="7:3", repeats=30, schema=BreastCancer)
predictions = repeated.eval.cross_predict(GaussianNB(), schema=BreastCancer)
scores = predictions.eval.classification("truth", "predicted", metrics="error_rate", by="resample")
value = pl.col("value")
print(scores.select(repeats=pl.len(), mean=value.mean(), std=value.std(), max=value.max()))
