"""The whole job on iris: validate, split, fold, write, read back, and count the mistakes."""

from pathlib import Path

import polars as pl

import polars_eval as pe

ROOT = Path(__file__).parent.parent
Iris = pe.load_schema(ROOT / "schemas/iris.py")

manifest = (
    pe.scan(ROOT / "examples/data/iris_uci.csv", schema=Iris)
    .eval.validate(Iris)
    .eval.stratified("class", ratio="7:3", seed=42)
    .eval.kfold(5, stratify="class", seed=42)
    .eval.write("datasets/iris-example", schema=Iris, overwrite=True)
)
print(manifest["parts"])

# The model: the species whose mean petal width in train is nearest.
train, test = pe.read("datasets/iris-example").eval.parts()
means = train.group_by(predicted="class").agg(pl.mean("petalwidth")).sort("petalwidth")
predictions = test.sort("petalwidth").join_asof(means, on="petalwidth", strategy="nearest")
print(pe.matrix(predictions.eval.confusion("class", "predicted")))
