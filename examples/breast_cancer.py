"""The textbook hold-out: the first 70% of the file trains, and the rest tests."""

from pathlib import Path

import polars as pl

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

assigned = masses.eval.split(ratio="7:3", shuffle=False)
print(assigned.eval.write("datasets/breast-cancer", schema=BreastCancer, overwrite=True)["parts"])
dataset = pe.read("datasets/breast-cancer")

# The file is not in random order, and the audit notices.
for finding in dataset.eval.audit(schema=BreastCancer).collect().rows(named=True):
    print(f"{finding['check']}: {finding['detail']}")

# The model: one measurement, cut where F1 is best on train.
train, test = dataset.eval.parts()
options = {"score": "worst perimeter", "positive": "malignant"}
precision, recall = pl.col("precision"), pl.col("recall")
curve = train.eval.pr_curve("diagnosis", **options)
best = curve.select(pl.col("threshold").max_by(precision * recall / (precision + recall)))
metrics = ["accuracy", "precision", "recall", "roc_auc"]
threshold = best.collect().item()
print(
    test.eval.classification(
        "diagnosis", threshold=threshold, metrics=metrics, ci=0.95, **options
    ).collect()
)
