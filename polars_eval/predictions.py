"""Fitting a model on each resample, and collecting what it predicts."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval import arguments, assignments, extras
from polars_eval.arguments import AnyFrame, Columns
from polars_eval.assignments import is_text
from polars_eval.engine.facts import Drift, Order
from polars_eval.engine.plan import inspect
from polars_eval.errors import EvalError, UsageError
from polars_eval.names import cols, pick, series
from polars_eval.splitting.arrays import collect_used, label_array, task
from polars_eval.splitting.parts import Selection
from polars_eval.wording import listing, plural

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def cross_predict(
    frame: AnyFrame,
    model: Any,
    label: str | None = None,
    *,
    features: Columns | None = None,
    schema: Schema | None = None,
    key: Columns | None = None,
    group: Columns | None = None,
    include_train: bool = False,
    fit_weights: bool = True,
    on: Literal["validation", "test"] = "validation",
    n_jobs: int | None = None,
    progress: bool | None = None,
    assignment: Columns | None = None,
) -> pl.DataFrame:
    """Fit a fresh copy of a model on each resample, and predict the rows that it held out.

    The result has `resample`, `part`, `sample`, `truth` and `predicted`, and `score_<class>` for
    each class if the model gives probabilities or decision values. Measure it with
    `by="resample"`. Measures refuse to pool training rows with held-out ones, and their intervals
    resample whole samples, since repeats predict a sample more than once.

    Args:
        frame: A frame with assignment columns. It is collected, and the result is a DataFrame.
        model: Anything with scikit-learn's `fit` and `predict`. It is given Polars DataFrames.
        label: The column to predict; by default the schema's label.
        features: The columns that the model sees; by default the schema's features.
        schema: Fills `label`, `features`, `key` and `group`. Its weight is kept as `weight`.
        key: The column(s) to report as `sample`; by default the row's position in the frame.
        group: The column(s) to keep as `group`, so that intervals resample whole groups.
        include_train: Also predict the training rows, as the part `train`.
        fit_weights: Whether the model is given the schema's weight as `sample_weight`.
        on: The part to predict in a three-way split. Test is left alone unless it is named.
        n_jobs: The number of processes: by default 1, and -1 for one per core.
        progress: Show a progress bar; by default, only on a terminal.
        assignment: The assignment column(s), if they have other names or you want only some.

    Raises:
        EvalError: If the model fails. The message names the resample.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> frame = pl.DataFrame({"x": range(20), "y": ["a"] * 10 + ["b"] * 10})
        >>> folds = frame.eval.kfold(2, stratify="y")
        >>> folds.eval.cross_predict(GaussianNB(), "y", features="x").columns
        ['resample', 'part', 'sample', 'truth', 'predicted', 'score_a', 'score_b']
    """
    joblib = extras.require("joblib", "sklearn", "`cross_predict`")
    job = task(frame, label, features, schema, assignment, key=key, group=group)
    arguments.choice("on", on, ("validation", "test"))
    jobs = arguments.integer("n_jobs", 1 if n_jobs is None else n_jobs, -1024, 1024) or 1
    if len(job.label) != 1:
        raise UsageError(
            f"`cross_predict` needs one `label`, but got {listing(job.label) or 'none'}. Name it."
        )
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise UsageError(
            "`model` must be an instance with `fit` and `predict`, such as `SVC()`, "
            f"but it is {model!r}."
        )
    roles = job.roles
    names = [*job.features, *job.label, *roles.sample_id, *roles.group, *roles.weight]
    ordered = frame if roles.sample_id else _in_fixed_order(frame)
    data, cv, positions = collect_used(ordered, names, assignment, final=on == "test")
    if on == "test" and cv.selections[0].kind != "split":
        raise UsageError(
            "`on='test'` scores the test part of a split, but the resamples here are folds or "
            "draws. Pass `assignment='split'` too, to fit on all of train."
        )
    truth = series(data, job.label[0])
    if truth.null_count():
        raise EvalError(
            f"The label {job.label[0]!r} is null in {plural(truth.null_count(), 'row')}. Drop them "
            "before splitting, for example with `quarantine`."
        )
    after = {"group": _as_one(data, roles.group)} if roles.group else {}
    after |= {"weight": _as_one(data, roles.weight).cast(pl.Float64)} if roles.weight else {}
    weight = after.get("weight") if fit_weights else None
    rows = _Rows(pick(data, job.features), label_array(pick(data, job.label)), weight)
    fits = (
        joblib.delayed(_fit)(model, rows, chosen.name, train, test, include_train)
        for chosen, (train, test) in zip(cv.selections, cv, strict=True)
    )
    results = joblib.Parallel(jobs, return_as="generator")(fits)
    fitted = list(_with_progress(results, len(cv), progress))
    sample = _as_one(data, roles.sample_id) if roles.sample_id else pl.Series(positions)
    return _assemble(fitted, cv.selections, {"sample": sample, "truth": truth}, after)


def _in_fixed_order(frame: AnyFrame) -> AnyFrame:
    """So that a row's position is the same for each model, and their predictions can be paired."""
    facts, dtypes = inspect(frame).facts, arguments.dtypes_of(frame)
    steady = [
        n for n, d in dtypes.items() if d != pl.Object and facts.drift_of([n]) < Drift.ROUNDED
    ]
    return frame if facts.order is Order.FIXED else frame.sort(cols(steady))


def _as_one(data: pl.DataFrame, names: tuple[str, ...]) -> pl.Series:
    return series(data, names[0]) if len(names) == 1 else pick(data, names).to_struct()


class _Rows(NamedTuple):
    features: pl.DataFrame
    label: NDArray[Any]
    weight: pl.Series | None


class _Fitted(NamedTuple):
    rows: NDArray[np.int64]
    held_out: int
    """The number of rows, from the first, that the model did not see."""
    predicted: NDArray[Any]
    classes: list[Any]
    scores: NDArray[np.float64] | None
    are_probabilities: bool


def _fit(
    model: Any,
    data: _Rows,
    name: str,
    train: NDArray[np.int64],
    test: NDArray[np.int64],
    include_train: bool,
) -> _Fitted:
    rows = np.concatenate([test, np.unique(train)]) if include_train else test
    if not len(rows):  # A bootstrap of few rows can draw them all.
        return _Fitted(rows, 0, data.label[rows], [], None, True)
    try:
        fresh = _fresh_copy(model)
        weighted = (
            {} if data.weight is None else {_weight_argument(fresh): data.weight.to_numpy()[train]}
        )
        fresh.fit(data.features[train], data.label[train], **weighted)
        features = data.features[rows]
        predicted = np.asarray(fresh.predict(features)).reshape(len(rows))
        classes = np.asarray(getattr(fresh, "classes_", [])).tolist()
        method = getattr(fresh, "predict_proba", None) or getattr(fresh, "decision_function", None)
        scores = np.asarray(method(features), np.float64) if classes and method else None
    except Exception as error:
        hint = " For a model without weights, pass `fit_weights=False`." * ("weight" in str(error))
        raise EvalError(
            f"The model failed on the resample {name!r}, with {len(train):,} rows to train on and "
            f"{len(test):,} held out: {type(error).__name__}: {error}{hint}"
        ) from error
    are_probabilities = hasattr(fresh, "predict_proba")
    if scores is not None and scores.ndim == 1:  # A binary decision is for the second class.
        scores = np.column_stack([-scores, scores])
    elif scores is not None and not are_probabilities and _decides_by_pairs(fresh):
        scores = None
    return _Fitted(rows, len(test), predicted, classes, scores, are_probabilities)


def _fresh_copy(model: Any) -> Any:
    if not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    return extras.require("sklearn.base", "sklearn", "`cross_predict`").clone(model)


def _weight_argument(model: Any) -> str:
    """A pipeline passes weights to its last step by that step's name, also inside a search."""
    sklearn = sys.modules.get("sklearn")
    if sklearn is not None and sklearn.get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if steps := getattr(model, "steps", None):
        return f"{steps[-1][0]}__{_weight_argument(steps[-1][1])}"
    is_search = hasattr(model, "refit") and hasattr(model, "estimator")
    return _weight_argument(model.estimator) if is_search else "sample_weight"


def _decides_by_pairs(model: Any) -> bool:
    """Whether the decision values are for each pair of classes, as an SVC's can be."""
    chosen = getattr(model, "best_estimator_", model)
    options = chosen.get_params() if hasattr(chosen, "get_params") else {}
    return any(n.endswith("decision_function_shape") and v == "ovo" for n, v in options.items())


def _with_progress(results: Iterable[_Fitted], total: int, shown: bool | None) -> Iterable[_Fitted]:
    if not (sys.stderr.isatty() if shown is None else shown):
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, "Fitting", total, console=Console(stderr=True))


def _assemble(
    fitted: list[_Fitted],
    selections: list[Selection],
    known: dict[str, pl.Series],
    after: dict[str, pl.Series],
) -> pl.DataFrame:
    rows = np.concatenate([fit.rows for fit in fitted])
    sizes = [size for fit in fitted for size in (fit.held_out, len(fit.rows) - fit.held_out)]
    names = [chosen.name for chosen in selections]
    parts = [part for chosen in selections for part in (chosen.held_out, "train")]
    runs = np.repeat(np.arange(len(sizes)), sizes)
    truth = known["truth"]
    predicted = pl.Series(np.concatenate([fit.predicted for fit in fitted]))
    classes = sorted({label for fit in fitted for label in fit.classes})
    if classes or (is_text(truth.dtype) and is_text(predicted.dtype)):
        predicted = predicted.cast(truth.dtype)
    columns = {
        "resample": pl.Series(names, dtype=pl.Enum(names)).gather(runs // 2),
        "part": pl.Series(parts, dtype=pl.Enum(assignments.PARTS)).gather(runs),
        **{name: column.gather(rows) for name, column in known.items()},
        "predicted": predicted,
    }
    if classes and all(fit.scores is not None for fit in fitted if len(fit.rows)):
        for label in sorted({*classes, *np.unique(label_array(truth.to_frame())).tolist()}):
            columns[f"score_{label}"] = pl.Series(
                np.concatenate([_scores_of(fit, label) for fit in fitted])
            )
    return pl.DataFrame(columns | {name: column.gather(rows) for name, column in after.items()})


def _scores_of(fit: _Fitted, label: Any) -> NDArray[np.float64]:
    """A class that a fit never saw has probability 0, or the lowest of its decision values."""
    if fit.scores is not None and label in fit.classes:
        return fit.scores[:, fit.classes.index(label)]
    lowest = 0.0 if fit.are_probabilities or fit.scores is None else fit.scores.min()
    return np.full(len(fit.rows), lowest)
