"""What the sweep times: our call, a check of its result, the peers, and the bare Polars recipe."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polarbearings as pb
import polars as pl
import polars_ds as pds
import rapidstats
from polars_ds.sample_and_split import split_by_ratio
from sklearn import metrics as skm
from sklearn import model_selection as sk
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.utils import resample

import polars_eval as pe
from benchmarks.harness import scratch


def frames(name):
    def inputs(case):
        frame = getattr(case, name)
        return {
            "eager": frame,
            "lazy": frame.lazy(),
            "Parquet": pl.scan_parquet(case.parquet(name)),
        }

    return inputs


@dataclass
class Job:
    ours: Callable
    """From an input and the case. Peers take the case, and `bare` its frame."""
    check: Callable
    reads: list | pl.Expr | None = None
    peers: dict = field(default_factory=dict)
    bare: Callable | None = None
    command: Callable | None = None
    inputs: Callable = field(default=frames("frame"))


def splitters(function, *arguments, **options):
    """polars-splitters asks for Polars 1, so it is timed only if it was installed by hand."""
    if importlib.util.find_spec("polars_splitters") is None:
        return {}
    import polars_splitters
    from loguru import logger

    logger.remove()
    call = getattr(polars_splitters, function)
    options["rel_size_deviation_tolerance"] = None
    return {"polars-splitters": lambda c: call(c.frame, *arguments, **options)}


def fifth_in_test(result, case):
    return (result["split"] == "test").sum() == case.rows // 5


def five_folds(result, _):
    return result["fold"].n_unique() == 5


def first_value(expected):
    return lambda result, case: np.isclose(result["value"][0], expected(case))


def is_chart(chart, _):
    return sum(map(len, chart["datasets"].values())) <= 5_000


ALL = pl.all()
RANK = pl.int_range(pl.len()).shuffle(0)
STRATIFYING = {
    "polars-ds": lambda c: split_by_ratio(c.frame, 0.8, by="label", seed=0),
    **splitters("split_into_train_eval", 0.2, "label", max_numeric_cardinality=10_000),
    "scikit-learn": lambda c: sk.train_test_split(c["label"], test_size=0.2, stratify=c["label"]),
}

SPLITTING = {
    "split": Job(
        lambda f, c: f.eval.split(),
        fifth_in_test,
        ALL,
        {
            "polars-ds": lambda c: split_by_ratio(c.frame, 0.8, seed=0),
            **splitters("split_into_train_eval", 0.2),
            "scikit-learn": lambda c: sk.train_test_split(c["label"], test_size=0.2),
        },
        lambda f: f.with_columns(test=pl.len() // 5 > RANK),
    ),
    "stratified": Job(
        lambda f, c: f.eval.stratified("label"),
        fifth_in_test,
        ALL,
        STRATIFYING,
        lambda f: f.with_columns(test=(pl.len() // 5 > RANK).over("label")),
    ),
    "stratified, key": Job(
        lambda f, c: f.eval.stratified("label", key="id"), fifth_in_test, ALL, STRATIFYING
    ),
    "stratified, continuous": Job(lambda f, c: f.eval.stratified("target"), fifth_in_test, ALL),
    "stratified kfold": Job(
        lambda f, c: f.eval.kfold(stratify="label"),
        five_folds,
        ALL,
        {
            "scikit-learn": lambda c: list(
                sk.StratifiedKFold(shuffle=True).split(c["label"], c["label"])
            ),
            **splitters("split_into_k_folds", 5, "label", max_numeric_cardinality=10_000),
        },
        lambda f: f.with_columns(fold=RANK.over("label") % 5),
    ),
    "group kfold": Job(
        lambda f, c: f.eval.kfold(group="group"),
        lambda result, c: result.n_unique(["group", "fold"]) == result["group"].n_unique(),
        ALL,
        {"scikit-learn": lambda c: list(sk.GroupKFold().split(c["label"], groups=c["group"]))},
    ),
    "leave_one_out": Job(
        lambda f, c: f.eval.leave_one_out(),
        lambda result, c: result["fold"].n_unique() == c.rows,
        ALL,
    ),
    "bootstrap": Job(
        lambda f, c: f.eval.bootstrap(),
        lambda result, c: result["draws"].sum() == c.rows,
        ALL,
        {"scikit-learn": lambda c: resample(c["label"])},
        lambda f: f.sample(fraction=1, with_replacement=True),
    ),
    "split by time": Job(
        lambda f, c: f.eval.split(time="time"),
        fifth_in_test,
        ALL,
        bare=lambda f: f.with_columns(test=pl.col("time") > pl.col("time").quantile(0.8)),
    ),
    "rolling": Job(
        lambda f, c: f.eval.rolling("time"),
        lambda result, c: (result["split_4"] == "test").sum() == c.rows // 6,
        ALL,
        {"scikit-learn": lambda c: list(sk.TimeSeriesSplit().split(np.argsort(c["time"])))},
    ),
}

ASSIGNED = frames("assigned")
USING = {
    "parts": Job(
        lambda f, c: f.eval.parts(),
        lambda parts, c: parts[1].height == c.rows // 5,
        ALL,
        inputs=ASSIGNED,
    ),
    "resamples": Job(
        lambda f, c: f.eval.resamples()[0][1:],
        lambda pair, c: pair[0].height + pair[1].height == c.rows * 0.8,
        ALL,
        inputs=ASSIGNED,
    ),
    "to_sklearn": Job(
        lambda f, c: f.eval.to_sklearn("label", features=c.floats)[:2],
        lambda arrays, c: len(arrays[1]) == c.rows * 0.8,
        inputs=ASSIGNED,
    ),
    "summary": Job(
        lambda f, c: f.eval.summary("label"),
        lambda result, c: result["rows"].sum() == c.rows * 1.8,
        ["split", "fold", "label"],
        {"DuckDB": lambda c: c.sql("select split, fold, label, count(*) from rows group by all")},
        inputs=ASSIGNED,
    ),
    "audit": Job(
        lambda f, c: f.eval.audit(schema=c.schema),
        lambda result, c: result.is_empty(),
        ALL,
        command=lambda c: ["audit", c.dataset],
        inputs=ASSIGNED,
    ),
    "cross_predict": Job(
        lambda f, c: f.eval.cross_predict(DummyClassifier(), "truth", features=c.floats),
        lambda result, c: result.height == c.rows * 0.8,
        inputs=ASSIGNED,
    ),
}

FILES = {
    "validate": Job(
        lambda f, c: f.eval.validate(c.schema),
        lambda result, c: result.height == c.rows,
        ALL,
        {
            "dataframely": lambda c: c.dataframely.validate(c.frame),
            "Pandera": lambda c: c.schema.validate(c.frame),
        },
        command=lambda c: ["validate", c.parquet(), "--schema", c.schema_file],
    ),
    "quarantine": Job(
        lambda f, c: f.eval.quarantine(c.schema),
        lambda halves, c: halves[0].height == c.rows,
        ALL,
        {"dataframely": lambda c: c.dataframely.filter(c.frame)[0]},
    ),
    "infer_schema": Job(
        lambda f, c: pe.infer_schema(f, label="label"),
        lambda schema, c: len(schema.to_schema().columns) == c.frame.width,
        ALL,
        command=lambda c: ["infer-schema", c.parquet(), "--label", "label"],
    ),
    "write": Job(
        lambda f, c: f.eval.write(c.target, overwrite=True),
        lambda manifest, c: manifest["parts"]["test"] == c.rows // 5,
        ALL,
        {
            "DuckDB": lambda c: c.sql(
                f"copy rows to '{c.target}-duckdb' "
                "(format parquet, compression zstd, partition_by split, overwrite)"
            )
        },
        lambda f: f.write_parquet(scratch("sweep-bare.parquet")),
        inputs=ASSIGNED,
    ),
    "read": Job(
        lambda path, c: pe.read(path),
        lambda result, c: result.height == c.rows,
        peers={"DuckDB": lambda c: c.sql(f"from '{c.dataset}/*.parquet'")},
        inputs=lambda c: {"Parquet": c.dataset},
    ),
    "manifest": Job(
        lambda path, c: pe.manifest(path),
        lambda manifest, c: manifest["rows"] == c.rows,
        command=lambda c: ["info", c.dataset],
        inputs=lambda c: {"Parquet": c.dataset},
    ),
    "scan of CSV": Job(
        lambda path, c: pe.scan(path, schema=c.schema),
        lambda result, c: result["score"].equals(c.frame["score"]),
        peers={"DuckDB": lambda c: c.sql(f"from '{c.csv}'")},
        inputs=lambda c: {"lazy": c.csv},
    ),
    "prepare": Job(
        lambda f, c: pe.prepare(f, c.target, schema=c.schema, overwrite=True),
        lambda manifest, c: manifest["parts"]["test"] == c.rows // 5,
        ALL,
        command=lambda c: [
            "prepare",
            c.parquet(),
            c.target,
            "--schema",
            c.schema_file,
            "--overwrite",
        ],
    ),
}

LABELS, SCORES = ["label", "predicted"], ["truth", "score"]
PAIRS = "select label, predicted, count(*) from rows group by all"
ERRORS = [pb.mse, pb.rmse, pb.mae, pb.median_absolute_error, pb.max_error, pb.mape, pb.r2_score]


def metrics_command(*options):
    return lambda c: ["metrics", c.parquet(), *options]


def curve(name, **peers):
    return Job(
        lambda f, c: getattr(f.eval, name)(*SCORES),
        lambda result, c: result[:, -1].max() <= 1,
        SCORES,
        {"polarbearings": lambda c: getattr(pb, name)(c.frame, *SCORES), **peers},
    )


MEASURES = {
    "confusion": Job(
        lambda f, c: f.eval.confusion(*LABELS),
        lambda result, c: result["count"].sum() == c.rows,
        LABELS,
        {
            "DuckDB": lambda c: c.sql(PAIRS),
            "scikit-learn": lambda c: skm.confusion_matrix(c["label"], c["predicted"]),
        },
        lambda f: f.group_by(LABELS).len(),
        metrics_command("--truth", "label", "--confusion", "--json"),
    ),
    "label metrics": Job(
        lambda f, c: f.eval.classification(*LABELS),
        first_value(lambda c: (c["label"] == c["predicted"]).mean()),
        LABELS,
        {"scikit-learn": lambda c: skm.classification_report(c["label"], c["predicted"])},
        command=metrics_command("--truth", "label"),
    ),
    "per_class": Job(
        lambda f, c: f.eval.per_class(*LABELS),
        lambda result, c: result["support"].sum() == c.rows,
        LABELS,
        {"scikit-learn": lambda c: skm.precision_recall_fscore_support(c["label"], c["predicted"])},
    ),
    "roc_auc": Job(
        lambda f, c: f.eval.classification("truth", score="score", metrics="roc_auc"),
        first_value(lambda c: rapidstats.metrics.roc_auc(c["truth"], c["score"])),
        SCORES,
        {
            "rapidstats": lambda c: rapidstats.metrics.roc_auc(*c.frame[SCORES]),
            "polars-ds": lambda c: c.frame.select(pds.query_roc_auc(*SCORES)),
            "polarbearings": lambda c: c.frame.select(pb.roc_auc(*SCORES)),
        },
        command=metrics_command("--score", "score", "--metric", "roc_auc"),
    ),
    "roc_auc by group": Job(
        lambda f, c: f.eval.classification("truth", score="score", metrics="roc_auc", by="group"),
        lambda result, c: result.height == c.frame["group"].n_unique(),
        [*SCORES, "group"],
        {"polarbearings": lambda c: c.frame.group_by("group").agg(pb.roc_auc(*SCORES))},
    ),
    "log_loss and brier": Job(
        lambda f, c: f.eval.classification("truth", score="score", metrics=["log_loss", "brier"]),
        first_value(lambda c: c.frame.select(pb.log_loss(*SCORES)).item()),
        SCORES,
        {"polarbearings": lambda c: c.frame.select(pb.log_loss(*SCORES), pb.brier_score(*SCORES))},
    ),
    "regression": Job(
        lambda f, c: f.eval.regression("target", "guess"),
        first_value(lambda c: skm.mean_squared_error(c["target"], c["guess"])),
        ["target", "guess"],
        {"polarbearings": lambda c: c.frame.select(f("target", "guess") for f in ERRORS)},
        command=metrics_command("--truth", "target", "--predicted", "guess", "--regression"),
    ),
    "intervals": Job(
        lambda f, c: f.eval.classification("truth", score="score", threshold=0.5, ci=0.95),
        lambda result, c: (result["low"] < result["high"]).all(),
        SCORES,
    ),
    "regression intervals": Job(
        lambda f, c: f.eval.regression("target", "guess", ci=0.95),
        lambda result, c: (result["low"] < result["high"]).all(),
        ["target", "guess"],
    ),
    "pr_curve": curve(
        "pr_curve", **{"scikit-learn": lambda c: skm.precision_recall_curve(c["truth"], c["score"])}
    ),
    "roc_curve": curve(
        "roc_curve", **{"polars-ds": lambda c: c.frame.select(pds.query_tpr_fpr(*SCORES))}
    ),
    "calibration_curve": curve(
        "calibration_curve",
        **{"scikit-learn": lambda c: calibration_curve(c["truth"], c["score"], n_bins=10)},
    ),
}


def has_p_value(result, _):
    return 0 <= result["p_value"][0] <= 1


DECISIONS = {
    "mcnemar": Job(
        lambda f, c: pe.compare.mcnemar(f, "label", "label", "predicted"), has_p_value, LABELS
    ),
    "delong": Job(
        lambda f, c: pe.compare.delong(f, *SCORES, "rival"), has_p_value, [*SCORES, "rival"]
    ),
    "dominance": Job(
        lambda f, c: pe.compare.dominance(f, *SCORES, "rival"),
        lambda result, c: result["break_even_a"][0] > result["break_even_b"][0],
        [*SCORES, "rival"],
    ),
    "corrected_t": Job(lambda f, c: pe.compare.corrected_t(f, "score", "rival", k=10), has_p_value),
    "friedman": Job(lambda f, c: pe.compare.friedman(f, ["score", "rival", "guess"]), has_p_value),
    "plot.pr_curve": Job(
        lambda f, c: pe.plot.pr_curve(f.eval.pr_curve(*SCORES)).to_dict(), is_chart
    ),
    "plot.residuals": Job(lambda f, c: pe.plot.residuals(f, "target", "guess").to_dict(), is_chart),
    "plot.folds": Job(lambda f, c: pe.plot.folds(f).to_dict(), is_chart, inputs=ASSIGNED),
    "report": Job(
        lambda f, c: pe.report(f, c.target + ".html", truth="label"),
        lambda path, c: "accuracy" in path.read_text(),
        command=lambda c: ["report", c.parquet(), c.target + ".html", "--truth", "label"],
    ),
}

JOBS = SPLITTING | USING | FILES | MEASURES | DECISIONS
