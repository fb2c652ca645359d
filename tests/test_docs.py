"""The manual's code runs, prints what the manual shows, and leaves nothing public out."""

import contextlib
import inspect
import io
import re
import shlex
import subprocess
import sys
import textwrap

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.metrics import catalog
from tests.helpers import ROOT, check_snapshot

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
)


def run_shell(code):
    """Only our own command is run: the rest installs or tests the package."""
    lines = re.findall(r"(?:^|&& )polars-eval (.*)", code.replace("\\\n", ""), re.MULTILINE)
    command = [sys.executable, "-m", "polars_eval"]
    options = {"stdout": subprocess.PIPE, "encoding": "utf-8", "check": True}
    return "".join(subprocess.run(command + shlex.split(line), **options).stdout for line in lines)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_code_of_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    for folder in ("examples", "schemas"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(match):
        language, code, shown = match.groups()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names) if language == "python" else print(run_shell(code), end="")
        output = re.sub(r" +\n", "\n", printed.getvalue())
        return match[0] if shown is None else f"```{language}\n{code}```\n\n```text\n{output}```\n"

    with pl.Config(
        tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True, float_precision=3
    ):
        check_snapshot(page, BLOCK.sub(run, page.read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_every_metric_has_its_formula():
    text = (ROOT / "docs" / "measures.md").read_text("utf-8")
    names = {
        re.sub("_(macro|micro|weighted)$", "", n)
        for n in catalog.CLASSIFICATION | catalog.REGRESSION
    }
    assert [name for name in names if f"| `{name}` |" not in text] == []


def reference(name, thing):
    head = name
    if inspect.isfunction(thing):
        signature = inspect.signature(thing)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        head += str(inspect.Signature(bare))
    head = textwrap.fill(head, 96, subsequent_indent="    ")
    summary, *sections = re.split(r"\n\n(?=\w+:\n)", inspect.getdoc(thing))
    parts = [f"### {name}", f"```\n{head}\n```", summary]
    for section in sections:
        title, body = section.split("\n", 1)
        body = textwrap.dedent(body)
        listed = re.sub(r"^(\w+):", r"- `\1`:", body, flags=re.MULTILINE)
        parts += [f"```pycon\n{body}\n```"] if title == "Examples:" else [title, listed]
    return "\n\n".join(parts)


def test_the_api_reference_is_the_docstrings():
    entries = []
    for module, prefix in ((pe, "pe"), (pe.compare, "pe.compare"), (pe.plot, "pe.plot")):
        things = {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
        entries += [f"## {prefix}"]
        entries += [reference(*item) for item in things.items() if callable(item[1])]
    head = (
        "# API reference\n\nGenerated from the docstrings. A function whose first argument is "
        "`frame` is also a method of\n`frame.eval`, except for `infer_schema` and those of "
        "`pe.compare` and `pe.plot`."
    )
    check_snapshot(ROOT / "docs" / "api.md", "\n\n".join([head, *entries]) + "\n")
