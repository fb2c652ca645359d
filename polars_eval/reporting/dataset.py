"""The report on a dataset: its schema, parts, balance, audit and rejected rows."""

from __future__ import annotations

import json

import polars as pl

from polars_eval import plot
from polars_eval.reporting.page import Page
from polars_eval.schemas.audit import audit
from polars_eval.splitting.summary import summary
from polars_eval.storage import rejects
from polars_eval.storage.folder import Location, StorageOptions, open_folder
from polars_eval.storage.manifest import Manifest
from polars_eval.storage.reading import manifest, read, recorded_schema, scan_files
from polars_eval.wording import plural

_EXAMPLES = 10


def describe_dataset(page: Page, path: Location, storage_options: StorageOptions) -> None:
    """Fill a page."""
    frame = read(path, storage_options=storage_options)
    found = manifest(path, storage_options=storage_options)
    page.text(
        f"{plural(found['rows'], 'row')} and {plural(len(found['columns']), 'column')} in "
        f"{plural(len(found['files']), 'file')}, written {found['created']}. "
        f"Fingerprint {found['fingerprint']}."
    )
    if assigned := found["assignment"]:
        page.heading("Parts")
        page.table(summary(frame, assignment=assigned).collect())
        labels = dict.fromkeys(count["column"] for count in found["classes"])
        charts: list[object] = [
            plot.balance(summary(frame, label, assignment=assigned)) for label in labels
        ]
        for time in found["roles"].get("timestamp", []) if found["rows"] else []:
            charts.append(plot.folds(frame, time=time, assignment=assigned))
        page.charts(*charts)
        page.heading("Audit")
        findings = audit(
            frame, schema=recorded_schema(path, storage_options), assignment=assigned
        ).collect()
        page.table(findings) if findings.height else page.text("No findings.")
    elif found["classes"]:
        page.heading("Classes")
        counts = [(c["column"], str(c["label"]), c["rows"]) for c in found["classes"]]
        page.table(pl.DataFrame(counts, ["column", "label", "rows"], orient="row"))
    if preparation := found["preparation"]:
        page.heading("Rejected rows")
        totals = (preparation[f"rows_{kind}"] for kind in ("in", "written", "rejected"))
        page.text("{:,} rows in = {:,} written + {:,} rejected.".format(*totals))
        _rejected(page, path, found, storage_options)
    page.heading("Schema")
    page.table(_columns(found))
    settings = {**found["metadata"], **(preparation["options"] if preparation else {})}
    if given := {name: value for name, value in settings.items() if value is not None}:
        page.heading("Metadata and options")
        values = [json.dumps(value, ensure_ascii=False) for value in given.values()]
        page.table(pl.DataFrame({"name": list(given), "value": values}))


def _rejected(page: Page, path: Location, found: Manifest, storage_options: StorageOptions) -> None:
    folder = rejects.beside(open_folder(path, storage_options))
    if names := sorted(name for name in folder.sizes() if found["write_id"] in name):
        rows = scan_files(folder, names)
        reasons = rows.select(reason=pl.last()).explode("reason").group_by("reason").len("rows")
        page.table(reasons.sort("rows", "reason", descending=[True, False]).collect())
        page.text(f"The first of them, from {folder}:")
        page.table(rows.head(_EXAMPLES).collect())


def _columns(found: Manifest) -> pl.DataFrame:
    declared = found["schema"]["columns"] if found["schema"] else {}
    roles = {name: role for role, names in found["roles"].items() for name in names}
    roles |= dict.fromkeys(found["assignment"], "assignment")

    def rules(name: str) -> str | None:
        column = declared.get(name)
        if column is None:
            return None
        flags = ["nullable" if column["nullable"] else "not null", *["unique"] * column["unique"]]
        return "; ".join([*flags, *map(str, column["checks"])])

    rows = [(name, dtype, roles.get(name), rules(name)) for name, dtype in found["columns"].items()]
    return pl.DataFrame(
        rows, dict.fromkeys(["column", "dtype", "role", "rules"], pl.String), orient="row"
    )
