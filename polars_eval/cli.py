"""The `polars-eval` command. It parses arguments and shows results; the library does the rest."""

import contextlib
import functools
import inspect
import json
import sys
from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
import typer

import polars_eval as pe
from polars_eval import extras, terminal
from polars_eval.errors import UsageError
from polars_eval.schemas import inference
from polars_eval.schemas.validation import Checker
from polars_eval.splitting.request import DEFAULT_SEED
from polars_eval.storage.reading import recorded_schema

app = typer.Typer(
    help="Prepare validated, leak-free datasets, and measure predictions.",
    epilog="Exit status: 0 for success, 1 for bad data, 2 for bad usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Source = Annotated[list[str], typer.Argument(help="Files, folders, globs or URLs.")]
Dataset = Annotated[str, typer.Argument(help="The folder or URL of a dataset.")]
SchemaPath = Annotated[str | None, _option("The contract.", metavar="FILE.py:Class")]
Label = Annotated[list[str] | None, _option("The column to predict.")]
Key = Annotated[
    list[str] | None, _option("The column that identifies a row.", "--key", "--sample-id")
]
Group = Annotated[list[str] | None, _option("Rows that share this column stay together.")]
Time = Annotated[str | None, _option("The column that a split follows: train is earliest.")]
Size = Annotated[str | None, _option("A share such as 0.2, or a number of rows.", metavar="SIZE")]
Truth = Annotated[str | None, _option("The column of true values.")]
Predicted = Annotated[str | None, _option("The column of predictions.")]
Score = Annotated[list[str] | None, _option("A score column, or CLASS=COLUMN for each class.")]
Positive = Annotated[str | None, _option("The positive class.")]
By = Annotated[list[str] | None, _option("Measure each group of this column.")]
Weight = Annotated[str | None, _option("A column of weights.")]
Cluster = Annotated[list[str] | None, _option("Intervals resample these groups whole.")]
Nulls = Annotated[str, _option("Null or NaN is an error (raise), or drops its row (drop).")]
Json = Annotated[bool, _option("Print JSON.", "--json")]

_READING = {
    "separator": Annotated[str | None, _option("Between cells; by default the one that fits.")],
    "encoding": Annotated[str | None, _option("Of text files; utf-8 by default.")],
    "header": Annotated[bool | None, _option("Whether there is one.", "--header/--no-header")],
    "decimal": Annotated[str | None, _option("The decimal mark: . or ,")],
    "date_format": Annotated[str | None, _option("Such as %d/%m/%Y.")],
    "sheet": Annotated[str | None, _option("The worksheet of an xlsx file.")],
    "quotes": Annotated[bool | None, _option('Without, " is just text.', "--quotes/--no-quotes")],
}


def _reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `scan`. It finds their values in its context."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in _READING})

    own = list(inspect.signature(command).parameters.values())
    more = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
    wrapper.__annotations__ = command.__annotations__ | _READING
    return wrapper


def _given(context: typer.Context, *names: str) -> dict[str, Any]:
    """Options that go to the library under the same names."""
    values = {name: context.params[name] for name in names}
    return {name: value for name, value in values.items() if value not in (None, (), [])}


def _number(text: str | None, option: str) -> float | None:
    for kind in (int, float) if text is not None else ():
        with contextlib.suppress(ValueError):
            return kind(text)  # type: ignore[arg-type]
    if text is not None:
        raise typer.BadParameter(f"{text!r} is not a number.", param_hint=option)
    return None


def _scan(context: typer.Context, source: list[str], schema: Any = None) -> pl.LazyFrame:
    return pe.scan(source, schema=schema, **_given(context, *_READING))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"polars-eval {pe.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


@app.command()
@_reads_files
def prepare(
    context: typer.Context,
    source: Source,
    destination: Annotated[str, typer.Argument(help="The folder or URL to write.")],
    schema: SchemaPath = None,
    label: Label = None,
    ratio: Annotated[str | None, _option("Such as 7:3 or 8:1:1; 8:2 by default.")] = None,
    train: Size = None,
    validation: Size = None,
    test: Size = None,
    k: Annotated[
        int | None, _option("Give the train rows this many folds.", "--folds", "-k")
    ] = None,
    seed: Annotated[int | None, _option("0 by default.")] = None,
    stratify: Annotated[list[str] | None, _option("By default, the label.")] = None,
    no_stratify: Annotated[bool, _option("Do not stratify by the label.", "--no-stratify")] = False,
    bins: Annotated[int | None, _option("Cut a numeric stratum into this many bins.")] = None,
    key: Key = None,
    group: Group = None,
    time: Time = None,
    no_time: Annotated[bool, _option("Ignore the schema's timestamp.", "--no-time")] = False,
    gap: Annotated[str | None, _option("Time left out before each later part, such as 7d.")] = None,
    shuffle: Annotated[bool, _option("Without it, rows are cut in their order.")] = True,
    exact: Annotated[bool, _option("Without it, a row's part depends on its key alone.")] = True,
    keep: Annotated[str | None, _option("An earlier dataset, whose rows keep their parts.")] = None,
    max_rejected: Annotated[str | None, _option("Rows, or a share, that may be set aside.")] = None,
    overwrite: Annotated[bool, _option("Replace an earlier dataset.", "--overwrite")] = False,
    scheduler: Annotated[
        str | None, _option("Run on this Dask cluster.", metavar="ADDRESS")
    ] = None,
    as_json: Json = False,
) -> None:
    """Validate, split, audit and write a dataset."""
    if not (schema or label):
        raise typer.BadParameter("Pass --schema FILE.py:Class, or --label COLUMN.")
    numbers = {"train": train, "validation": validation, "test": test, "max_rejected": max_rejected}
    options = {name: _number(text, "--" + name.replace("_", "-")) for name, text in numbers.items()}
    options |= _given(context, *_READING, "label", "ratio", "k", "stratify", "bins", "key", "group")
    options |= _given(context, "shuffle", "exact", "keep", "overwrite")
    options |= {"stratify": []} if no_stratify else {}  # type: ignore[dict-item]
    with contextlib.ExitStack() as stack:
        if scheduler is not None:
            distributed = extras.require("distributed", "dask", "`--scheduler`")
            options["client"] = stack.enter_context(distributed.Client(scheduler))
        manifest = pe.prepare(
            source,
            destination,
            schema=pe.load_schema(schema) if schema else None,
            seed=DEFAULT_SEED if seed is None else seed,
            time=False if no_time else time,
            gap=gap if gap is None or gap[-1:].isalpha() else _number(gap, "--gap"),
            progress=stack.enter_context(terminal.working()),
            **options,  # type: ignore[arg-type]
        )
    terminal.show_manifest(manifest, destination, as_json=as_json)


@app.command()
@_reads_files
def validate(
    context: typer.Context,
    source: Source,
    schema: Annotated[str, _option("The contract.", metavar="FILE.py:Class")],
    as_json: Json = False,
) -> None:
    """Check files against a schema."""
    contract = pe.load_schema(schema)
    with terminal.working("Validating"):
        rows, dropped = Checker(_scan(context, source, contract), contract).check().count()
    text = (
        f"The schema drops {dropped:,} of {rows:,} rows; the others"
        if dropped
        else f"All {rows:,} rows"
    )
    result = {"valid": True, "rows": rows, "dropped": dropped}
    typer.echo(json.dumps(result) if as_json else f"{text} are valid.")


@app.command()
@_reads_files
def audit(
    context: typer.Context,
    source: Source,
    schema: SchemaPath = None,
    label: Label = None,
    key: Key = None,
    group: Group = None,
    time: Time = None,
    assignment: Annotated[list[str] | None, _option("The split or fold column.")] = None,
    as_json: Json = False,
) -> None:
    """Look for leaks in a split. A dataset's own roles are the defaults."""
    contract = pe.load_schema(schema) if schema else None
    named = _given(context, "label", "key", "group", "time", "assignment")
    with terminal.working("Auditing"):
        frame = _scan(context, source, contract)
        contract = contract or (recorded_schema(source[0]) if len(source) == 1 else None)
        findings = pe.audit(frame, schema=contract, **named).collect()
    terminal.show_table(findings, as_json=as_json, empty="No findings.")
    if contract is None and not (key or group or time):
        typer.echo(
            "No leak was looked for: that needs --key, --group, --time or --schema.", err=True
        )
    raise typer.Exit(int("error" in findings["severity"]))


@app.command()
@_reads_files
def metrics(
    context: typer.Context,
    source: Source,
    truth: Annotated[str, _option("The column of true values.")] = "truth",
    predicted: Predicted = None,
    score: Score = None,
    positive: Positive = None,
    threshold: Annotated[float | None, _option("Scores this high predict positive.")] = None,
    beta: Annotated[float | None, _option("Adds fbeta.")] = None,
    metrics: Annotated[list[str] | None, _option("A metric; by default all.", "--metric")] = None,
    regression: Annotated[
        bool, _option("The values are numbers, not classes.", "--regression")
    ] = False,
    confusion: Annotated[bool, _option("Show the confusion matrix.", "--confusion")] = False,
    ci: Annotated[float | None, _option("The level of intervals, such as 0.95.")] = None,
    cluster: Cluster = None,
    seed: Annotated[int | None, _option("Of the intervals.")] = None,
    by: By = None,
    weight: Weight = None,
    nulls: Nulls = "raise",
    as_json: Json = False,
) -> None:
    """Measure predictions."""
    shared = _given(context, "by", "weight", "nulls")
    options = shared | _given(context, "metrics", "ci", "cluster", "seed")
    guess = predicted or "predicted"
    with terminal.working("Measuring"):
        frame = _scan(context, source)
        if confusion:
            result = pe.confusion(frame, truth, guess, **shared).collect()
            result = result if as_json else pe.matrix(result)
        elif regression:
            result = pe.regression(frame, truth, guess, **options).collect()
        else:
            options |= _given(context, "threshold", "beta") | _classes(
                frame, truth, score, positive
            )
            result = pe.classification(
                frame, truth, predicted if score else guess, **options
            ).collect()
    terminal.show_table(result, as_json=as_json)


def _classes(
    frame: pl.LazyFrame, truth: str, score: list[str] | None, positive: str | None
) -> dict[str, Any]:
    """`score` and `positive`, with the classes that were typed turned into the labels' dtype."""
    dtypes = frame.collect_schema()

    def label(text: str) -> Any:
        with contextlib.suppress(ValueError):
            dtype = dtypes.get(truth, pl.String())
            return json.loads(text.lower()) if dtype.is_numeric() or dtype == pl.Boolean else text
        return text

    options = {} if positive is None else {"positive": label(positive)}
    if score and len(score) == 1 and "=" in score[0] and score[0] not in dtypes:
        name, _, column = score[0].partition("=")
        return {"positive": label(name), "score": column} | options
    if score and len(score) > 1:
        if not all("=" in each for each in score):
            raise typer.BadParameter("Give each of several as CLASS=COLUMN.", param_hint="--score")
        pairs = (each.partition("=") for each in score)
        return options | {"score": {label(name): column for name, _, column in pairs}}
    return options | ({"score": score[0]} if score else {})


@app.command()
@_reads_files
def report(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A dataset, or a file of predictions.")],
    page: Annotated[str, typer.Argument(help="The HTML file to write.")],
    truth: Truth = None,
    predicted: Predicted = None,
    score: Score = None,
    positive: Positive = None,
    regression: Annotated[
        bool | None,
        _option("By default, if a value has a fraction.", "--regression/--no-regression"),
    ] = None,
    by: By = None,
    weight: Weight = None,
    cluster: Cluster = None,
    nulls: Nulls = "raise",
    title: Annotated[str | None, _option("The heading of the page.")] = None,
) -> None:
    """Write an HTML report on a dataset or on predictions."""
    options = _given(
        context, "truth", "predicted", "regression", "by", "weight", "cluster", "nulls", "title"
    )
    with terminal.working("Reporting"):
        frame = None if recorded_schema(source) else _scan(context, [source])
        options |= _classes(
            pe.read(source) if frame is None else frame, truth or "truth", score, positive
        )
        written = pe.report(source if frame is None else frame, page, **options)
    typer.echo(f"Wrote {written}")


@app.command()
def info(dataset: Dataset, as_json: Json = False) -> None:
    """Show what a dataset holds, having checked that it is whole."""
    pe.read(dataset)
    terminal.show_manifest(pe.manifest(dataset), dataset, as_json=as_json)


@app.command()
@_reads_files
def infer_schema(
    context: typer.Context,
    source: Source,
    label: Label = None,
    key: Key = None,
    group: Group = None,
    time: Time = None,
    name: Annotated[str, _option("The name of the class.")] = "Contract",
) -> None:
    """Print a Pandera model drafted from the data."""
    with terminal.working("Reading"):
        frame = _scan(context, source)
        fields = inference.draft(frame, label=label, sample_id=key, group=group, timestamp=time)
    typer.echo(inference.source_code(fields, name))


def main() -> None:
    """Run the command, turning a user's mistake into a message and an exit status."""
    with terminal.showing_warnings():
        try:
            app()
        except (pe.EvalError, OSError, pl.exceptions.PolarsError) as error:
            terminal.show_error(error, as_json="--json" in sys.argv)
            sys.exit(2 if isinstance(error, UsageError) else 1)
