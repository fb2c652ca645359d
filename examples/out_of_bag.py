"""The bootstrap trains on as many rows as there are, and tests on those that it never drew."""

from pathlib import Path

from sklearn.tree import DecisionTreeClassifier

import polars_eval as pe

ROOT = Path(__file__).parent.parent
BreastCancer = pe.load_schema(ROOT / "schemas/breast_cancer.py")
masses = pe.scan(ROOT / "examples/data/wdbc.csv", schema=BreastCancer).eval.validate(BreastCancer)

drawn = masses.eval.bootstrap(repeats=30, schema=BreastCancer)
tree = DecisionTreeClassifier(random_state=0)
predictions = drawn.eval.cross_predict(tree, schema=BreastCancer, include_train=True)
print(f"Out of the bag: {(predictions['part'] == 'test').mean():.0%} of the rows")

# The part `test` is the out-of-bag rows. The training error of a full tree says nothing.
print(
    predictions.eval.classification("truth", "predicted", metrics="error_rate", by="part", ci=0.95)
)
