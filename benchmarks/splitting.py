"""Splitters against their peers."""

import warnings

import numpy as np
import polarbearings
import polars as pl
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from polars_ds.sample_and_split import split_by_ratio
from sklearn import model_selection as sk

import polars_eval as pe
from benchmarks import data

ROWS = 10_000_000


def test_rows(expected):
    return lambda frame: (frame["split"] == "test").sum() == expected


def even_folds(tolerance=1):
    return lambda frame: np.ptp(frame["fold"].drop_nulls().unique_counts().to_numpy()) <= tolerance


def main_job(bench, rows, text, targets):
    """Hold-out and k-fold. `targets` is False for the small frame, where the aim is 0.25x."""
    frame = data.table(rows, text=text)
    labels, indices = frame["label"].to_numpy(), np.arange(rows)
    size = f"{rows:,} rows, {'string' if text else 'integer'} labels"

    def rivals(sklearn, ratio, peer=None, peer_ratio=None):
        found = {"scikit-learn": (sklearn, ratio if targets else 0.25)}
        return found | ({"polars-ds": (peer, peer_ratio)} if peer and targets else {})

    def stratify():
        return sk.train_test_split(indices, test_size=0.2, stratify=labels, random_state=0)

    def folds():
        return list(sk.StratifiedKFold(5, shuffle=True, random_state=0).split(indices, labels))

    exact = test_rows(rows // 5)
    for kind, source in {"eager": frame, "lazy": frame.lazy()}.items():

        def run(function, *arguments, source=source, **options):
            return lambda: function(source, *arguments, **options).lazy().collect()

        if not text:
            bench.race(
                f"split, {kind}, {rows:,} rows",
                run(pe.split),
                rivals(
                    lambda: sk.train_test_split(indices, test_size=0.2, random_state=0),
                    10,
                    lambda: split_by_ratio(frame, 0.8, seed=0),
                    5,
                ),
                exact,
            )
        if text and targets and kind == "lazy":
            continue
        bench.race(
            f"stratified, {kind}, {size}",
            run(pe.stratified, "label"),
            rivals(stratify, 15, lambda: split_by_ratio(frame, 0.8, by="label", seed=0), 4),
            exact,
        )
        bench.race(
            f"stratified k-fold, {kind}, {size}",
            run(pe.kfold, stratify="label"),
            rivals(folds, 10),
            even_folds(),
        )
    bench.race(
        f"stratified with a key, {size}",
        lambda: frame.eval.stratified("label", key="id"),
        rivals(stratify, 5),
        exact,
    )
    if targets:
        lookup = frame.lazy().select("label").unique().with_columns(extra=1).collect()
        joined = frame.lazy().join(lookup.lazy(), on="label")
        bench.race(
            f"stratified after a join, no key, join included, {size}",
            lambda: joined.eval.stratified("label").collect(),
            rivals(stratify, 2),
            exact,
        )


def schemes(bench):
    random = np.random.default_rng(0)
    million = pl.DataFrame(
        {"group": random.integers(0, 100_000, 10**6), "label": random.integers(0, 10, 10**6)}
    )
    bench.race(
        "stratified group k-fold, 1,000,000 rows, 100,000 groups",
        lambda: million.eval.kfold(stratify="label", group="group"),
        {
            "scikit-learn": (
                lambda: list(sk.StratifiedGroupKFold().split(million, *million["label", "group"])),
                20,
            )
        },
        even_folds(10),
    )
    frame = data.table(ROWS).with_columns(group=pl.col("id") % 100_000, tiny=pl.col("id") // 10)
    bench.race(
        "group k-fold, 10,000,000 rows, 100,000 groups",
        lambda: frame.eval.kfold(group="group"),
        {"scikit-learn": (lambda: list(sk.GroupKFold().split(frame, groups=frame["group"])), 3)},
        even_folds(),
    )
    bench.race(
        "stratified, 10,000,000 rows, 1,000,000 strata",
        lambda: frame.eval.stratified("tiny"),
        {"scikit-learn": (lambda: sk.train_test_split(frame["id"], stratify=frame["tiny"]), 2)},
        test_rows(ROWS // 5),
    )
    flags = (random.random((100_000, 20)) < np.geomspace(0.4, 0.005, 20)).astype(int)
    tagged = pl.DataFrame({"tags": [np.flatnonzero(row).tolist() for row in flags]})
    iterative = MultilabelStratifiedKFold(5, shuffle=True, random_state=0)
    bench.race(
        "multilabel k-fold, 100,000 rows, 20 labels",
        lambda: tagged.eval.kfold(stratify="tags"),
        {"iterative-stratification": (lambda: list(iterative.split(flags, flags)), 10)},
        even_folds(),
    )
    bench.race(
        "bootstrap, 10,000,000 rows",
        frame.eval.bootstrap,
        {"NumPy": (lambda: np.bincount(random.integers(0, ROWS, ROWS), minlength=ROWS), 1)},
        lambda result: result["draws"].sum() == ROWS,
    )
    hashed = polarbearings.hash_split(1, "id", fraction=0.2).alias("split")
    bench.race(
        "split with exact=False, 10,000,000 rows",
        lambda: frame.eval.split(key="id", exact=False, seed=1),
        {"polarbearings": (lambda: frame.with_columns(hashed), 1)},
        lambda result: abs((result["split"] == "test").mean() - 0.2) < 0.001,
    )


def run(bench):
    warnings.simplefilter("ignore")
    for text in (False, True):
        main_job(bench, 1_000, text, targets=False)
        main_job(bench, ROWS, text, targets=True)
    schemes(bench)
