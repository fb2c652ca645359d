"""Tune on the folds of train, refit on all of train, and look at test once."""

from pathlib import Path

import polars as pl
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

assigned = masses.eval.stratified(schema=BreastCancer).eval.kfold(5, schema=BreastCancer).collect()

# X holds no test row, so neither the search nor its refit can see one.
X, y, cv = assigned.eval.to_sklearn(schema=BreastCancer)
grid = {"max_depth": range(1, 10, 2)}
search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=cv).fit(X, y)
print(f"Best of {list(grid['max_depth'])}: {search.best_params_}, refitted on {len(X)} rows")

test = assigned.eval.parts().test
predictions = test.with_columns(predicted=pl.Series(search.predict(test.select(X.columns))))
print(predictions.eval.classification("diagnosis", "predicted", metrics="accuracy", ci=0.95))
