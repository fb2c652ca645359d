"""Cross-prediction, comparison and reports."""

import numpy as np
import polars as pl
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import in_new_process, scratch, seconds


def cross_predict(bench):
    title = "cross_predict, a trivial model, 1,000,000 rows of 20 features"
    if not bench.wants(title):
        return
    random = np.random.default_rng(0)
    features = pl.DataFrame(random.random((10**6, 20)))
    frame = features.with_columns(y=random.integers(0, 2, 10**6)).eval.kfold()
    X, y, cv = frame.eval.to_sklearn("y", features=features.columns)
    X, cv, model = X.to_numpy(order="c"), list(cv), DummyClassifier()
    bench.race(
        title,
        lambda: frame.eval.cross_predict(model, "y", features=features.columns),
        {"scikit-learn": (lambda: cross_val_predict(model, X, y, cv=cv), 1)},
        lambda result: (
            result.sort("sample")["predicted"] == cross_val_predict(model, X, y, cv=cv)
        ).all(),
    )


def delong(bench):
    frame = data.scores(10**6).with_columns(rival=pl.col("score") + pl.col("guess") / 50)
    bench.race(
        "delong, 1,000,000 rows",
        lambda: pe.compare.delong(frame, "truth", "score", "rival"),
        {
            "one ROC AUC": (
                lambda: frame.eval.classification("truth", score="score", metrics="roc_auc"),
                1 / 5,
            )
        },
        lambda result: result["p_value"].item() < 0.001,
    )


def report(bench):
    title = "report on 10,000,000 predictions with scores and folds, in a new process"
    if not bench.wants(title):
        return
    path, page = scratch("predictions.parquet"), scratch("report.html")
    columns = {"predicted": pl.col("score") > 0.5, "fold": pl.col("id") % 5}
    data.scores(10**7).select("truth", "score", **columns).write_parquet(path)
    code, setup = (
        f"pe.report(frame, {str(page)!r}, score='score')",
        f"frame = pl.read_parquet({str(path)!r})",
    )
    ours, _ = min(in_new_process(code, setup) for _ in range(2))
    size = page.stat().st_size / 1e6
    bench.row(title, seconds(ours), "the limit", "5 s", 5 / ours, 1)
    bench.row("the size of that report", f"{size:.2f} MB", "the limit", "3 MB", 3 / size, 1)


def run(bench):
    cross_predict(bench)
    delong(bench)
    report(bench)
