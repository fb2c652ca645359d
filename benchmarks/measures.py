"""Measures against their peers."""

import numpy as np
import polarbearings as pb
import polars as pl
import polars_ds as pds
import rapidstats
from sklearn import metrics as sk

from benchmarks import data
from benchmarks.harness import in_new_process, scratch

ROWS = 10_000_000


def labels(bench, rows, text):
    frame = data.table(rows, text=text).select("label")
    frame = frame.with_columns(data.guesses(frame["label"]))
    truth, guess = (column.to_numpy() for column in frame)
    size, large = f"{rows:,} rows, {'string' if text else 'integer'} labels", rows == ROWS
    for kind, source in {"eager": frame, "lazy": frame.lazy()}.items():
        if kind == "eager" or not (text and large):
            bench.race(
                f"confusion, {kind}, {size}",
                lambda source=source: source.eval.confusion("label", "predicted").lazy().collect(),
                {
                    "scikit-learn": (
                        lambda: sk.confusion_matrix(truth, guess),
                        20 if large else 0.25,
                    )
                },
                lambda result: result["count"].sum() == rows,
            )
    if large and not text:
        bench.race(
            f"all label metrics, {size}",
            lambda: frame.eval.classification("label", "predicted"),
            {"scikit-learn": (lambda: sk.classification_report(truth, guess), 40)},
            lambda result: result["value"][0] == (truth == guess).mean(),
        )


def ranking(bench):
    frame = data.scores(ROWS)
    peers = {
        "roc_auc": (sk.roc_auc_score, pds.query_roc_auc),
        "average_precision": (
            sk.average_precision_score,
            lambda t, s: pds.query_binary_metrics(t, s).struct.field("avg_precision"),
        ),
    }
    for metric, (sklearn, polars_ds) in peers.items():
        for score in ("score", "tied"):
            arrays = frame["truth"], frame[score]
            bearings = getattr(pb, metric)("truth", score)
            bench.race(
                f"{metric}, 10,000,000 rows{', 101 distinct scores' * (score == 'tied')}",
                lambda m=metric, s=score: frame.eval.classification("truth", score=s, metrics=m),
                {
                    "scikit-learn": (lambda f=sklearn, a=arrays: f(*a), 10),
                    "rapidstats": (
                        lambda m=metric, a=arrays: getattr(rapidstats.metrics, m)(*a),
                        2,
                    ),
                    "polars-ds": (lambda f=polars_ds, s=score: frame.select(f("truth", s)), 2),
                    "polarbearings": (lambda e=bearings: frame.select(e), 2),
                },
                lambda result, e=bearings: np.isclose(result["value"][0], frame.select(e).item()),
            )
    for groups, target in ((1_000, 2), (1_000_000, 1)):
        grouped = frame.with_columns(group=pl.col("id") % groups)
        rivals = {
            "polarbearings": pb.roc_auc("truth", "score"),
            "polars-ds": pds.query_roc_auc("truth", "score"),
        }
        bench.race(
            f"roc_auc, 10,000,000 rows in {groups:,} groups",
            lambda f=grouped: f.eval.classification(
                "truth", score="score", metrics="roc_auc", by="group"
            ),
            {
                name: (lambda e=expression, f=grouped: f.group_by("group").agg(e), target)
                for name, expression in rivals.items()
                if groups == 1_000 or name != "polars-ds"  # It takes minutes on tiny groups.
            },
            lambda result, groups=groups: result.height == groups,
        )


def others(bench):
    frame = data.scores(ROWS)
    pair = frame["target"].to_numpy(), frame["guess"].to_numpy()
    functions = (sk.mean_squared_error, sk.mean_absolute_error, sk.r2_score)
    bearings = [f("target", "guess") for f in (pb.mse, pb.mae, pb.r2_score)]
    bench.race(
        "mse, mae and r2, 10,000,000 rows",
        lambda: frame.eval.regression("target", "guess", metrics=["mse", "mae", "r2"]),
        {
            "scikit-learn": (lambda: [function(*pair) for function in functions], 4),
            "polarbearings": (lambda: frame.select(bearings), 1),
        },
        lambda result: np.allclose(result["value"], [function(*pair) for function in functions]),
    )
    million = frame.head(10**6).select("truth", predicted=pl.col("score") > 0.5)
    bench.race(
        "intervals of all label metrics, 1,000 resamples, 1,000,000 rows",
        lambda: million.eval.classification("truth", "predicted", ci=0.95),
        {
            "rapidstats": (
                lambda: rapidstats.Bootstrap(1000, seed=0).confusion_matrix(*million),
                100,
            )
        },
        lambda result: (result["low"] < result["high"]).all(),
    )
    title = "label and mean-type metrics, Parquet scan of 100,000,000 rows"
    if bench.wants(title):
        frame.write_parquet(scratch("scores.parquet"))
        code = f"""
            scan = pl.scan_parquet([{str(scratch("scores.parquet"))!r}] * 10)
            names = ["accuracy", "f1", "mcc", "log_loss", "brier"]
            scan.eval.classification("truth", score="score", threshold=0.5, metrics=names).collect()
            scan.eval.regression("target", "guess", metrics=["mse", "mae", "mape", "r2"]).collect()
        """
        bench.memory(title, in_new_process(code)[1], 500)


def run(bench):
    for rows in (1_000, ROWS):
        for text in (False, True):
            labels(bench, rows, text)
    ranking(bench)
    others(bench)
