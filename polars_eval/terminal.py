"""How the command line shows tables, progress, warnings and errors."""

from __future__ import annotations

import contextlib
import io
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator

import polars as pl
from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from polars_eval.errors import EvalWarning, ValidationError
from polars_eval.storage.folder import without_secrets
from polars_eval.storage.manifest import Manifest
from polars_eval.wording import plural

_FLAGS = {"k": "--folds", "metrics": "--metric", "path": "the path", "assignment": "--assignment"}
_OPTIONS = (
    "overwrite|encoding|separator|decimal|date_format|sheet|quotes|max_rejected|key|group|time|gap|seed|"
    "ratio|train|validation|test|stratify|bins|keep|exact|shuffle|label|truth|predicted|score|"
    "positive|threshold|beta|ci|cluster|by|weight|nulls|schema|header|regression|"
) + "|".join(_FLAGS)


def _printable(text: str) -> str:
    """Users' text stays text: it cannot move the cursor or change colours."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: repr(m[0])[1:-1], text)


def _as_flags(message: str) -> str:
    """Say `--encoding` where the library says `encoding=`."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2]
        option = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if value == "False":
            return option.replace("--", "--no-")
        return option if value in (None, "", "True") else f"{option} {value}"

    message = re.sub(
        "(straight after `scan`, )?use `quarantine`", "use `prepare --max-rejected`", message
    )
    return _printable(re.sub(rf"`({_OPTIONS})(?:=([^`]*))?`", flag, message))


@contextlib.contextmanager
def working(stage: str = "Starting") -> Iterator[Callable[[str], None]]:
    """Show the stage and the time taken, on a terminal. Gives a way to set the stage."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task(stage, total=None)
        yield lambda stage: progress.update(task, description=stage)


@contextlib.contextmanager
def showing_warnings() -> Iterator[None]:
    """Print our warnings as plain lines, and escape what the terminal cannot encode."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", EvalWarning)
        warnings.showwarning = lambda message, *_: print(
            f"Warning: {_as_flags(str(message))}", file=sys.stderr
        )
        yield


def show_error(error: Exception, *, as_json: bool) -> None:
    """Print an error, and with `--json` also give it as data."""
    message = _as_flags(str(error))
    print(f"Error: {message}", file=sys.stderr)
    if as_json:
        failures = error.failures.to_dicts() if isinstance(error, ValidationError) else []
        _show_json({"valid": False, "error": message, "failures": failures})


def _show_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def show_table(frame: pl.DataFrame, *, as_json: bool, empty: str = "") -> None:
    """Print every row of a result."""
    if as_json:
        return _show_json(frame.to_dicts())
    if frame.is_empty():
        return print(empty)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        table.add_column(
            Text(_printable(name)),
            justify="right" if dtype.is_numeric() else "left",
            overflow="fold",
        )
    for row in frame.iter_rows():
        table.add_row(
            *(
                Text(
                    f"{v:.6g}"
                    if isinstance(v, float)
                    else _printable(str("null" if v is None else v))
                )
                for v in row
            )
        )
    return Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def show_manifest(manifest: Manifest, path: str, *, as_json: bool) -> None:
    """Print what a dataset holds."""
    if as_json:
        return _show_json(manifest)
    size = f"{plural(manifest['rows'], 'row')} and {plural(len(manifest['columns']), 'column')}"
    where = _printable(without_secrets(path, None))
    print(f"{where}: {size}, fingerprint {manifest['fingerprint']}\n")
    parts = {part: {"part": part, "rows": rows} for part, rows in manifest["parts"].items()}
    if len(manifest["classes"]) <= 12 * len(parts):
        for count in manifest["classes"]:
            parts[count["part"]][f"{count['column']}={count['label']}"] = count["rows"]
    show_table(pl.DataFrame(list(parts.values())).fill_null(0), as_json=False)
    if preparation := manifest["preparation"]:
        counts = (preparation[f"rows_{kind}"] for kind in ("in", "written", "rejected"))
        print("\n{:,} rows in = {:,} written + {:,} rejected".format(*counts), end="")
        print(f", kept in {preparation['rejected']}" if preparation["rejected"] else "")
        if preparation["audit"] is None:
            print("A cluster does not look for the audit's warnings; `polars-eval audit` does.")
        for finding in preparation["audit"] or []:
            print(_printable(f"Audit warning, {finding['check']}: {finding['detail']}"))
    return None
