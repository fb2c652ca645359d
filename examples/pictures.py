"""The pictures in the README, and a report."""

from pathlib import Path

import polars as pl
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

folds = masses.eval.stratified(schema=BreastCancer).eval.kfold(5, schema=BreastCancer).collect()
trees = pl.concat(
    folds.eval.cross_predict(
        DecisionTreeClassifier(max_depth=depth, min_samples_leaf=2, random_state=0),
        schema=BreastCancer,
        include_train=True,
    ).with_columns(depth=depth)
    for depth in range(1, 9)
)
errors = trees.eval.classification(
    "truth", "predicted", metrics="error_rate", by=["depth", "part", "resample"]
)

bayes = folds.eval.cross_predict(GaussianNB(), schema=BreastCancer)
curve = bayes.eval.pr_curve("truth", "score_malignant", positive="malignant")
charts = (
    pe.plot.confusion(bayes.eval.confusion("truth", "predicted"))
    | pe.plot.pr_curve(curve)
    | pe.plot.train_validation(errors, "depth")
)
charts.resolve_scale(color="independent").save("charts.png")
print("Wrote charts.png and", pe.report(bayes, "report.html", positive="malignant"))
