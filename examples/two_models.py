"""Is logistic regression really better than naive Bayes here?"""

from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

models = {"logistic": make_pipeline(StandardScaler(), LogisticRegression()), "bayes": GaussianNB()}


def predict(assigned):
    return {
        name: assigned.eval.cross_predict(model, schema=BreastCancer)
        for name, model in models.items()
    }


# On one test set: compare the models row by row.
first, second = predict(masses.eval.stratified(ratio="7:3", schema=BreastCancer)).values()
both = first.join(second, on="sample", suffix="_bayes")
scores = "score_malignant", "score_malignant_bayes"
print(pe.compare.mcnemar(both, "truth", "predicted", "predicted_bayes"))
print(pe.compare.delong(both, "truth", *scores, positive="malignant"))
print(pe.compare.dominance(both, "truth", *scores, positive="malignant"))

# Over repeated folds: compare them resample by resample.
first, second = (
    predictions.eval.classification("truth", "predicted", metrics="accuracy", by="resample")
    for predictions in predict(masses.eval.kfold(10, repeats=3, schema=BreastCancer)).values()
)
paired = first.join(second, on="resample", suffix="_bayes")
print(pe.compare.corrected_t(paired, "value", "value_bayes", k=10))
