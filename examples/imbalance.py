"""At 99:1, a model that finds nothing has an accuracy of 99%."""

from pathlib import Path

import polars as pl
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

benign, malignant = (masses.filter(diagnosis=name) for name in ("benign", "malignant"))
rare = pl.concat([benign.head(297), malignant.head(3)]).eval.kfold(3, schema=BreastCancer)

models = {
    "always benign": DummyClassifier(),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
}
metrics = ["accuracy", "precision", "recall", "f1"]
for name, model in models.items():
    predictions = rare.eval.cross_predict(model, schema=BreastCancer)
    scores = predictions.eval.classification(
        "truth", "predicted", positive="malignant", metrics=metrics
    )
    print(f"{name}:", ", ".join(f"{metric} {value:.2f}" for metric, value in scores.rows()))
