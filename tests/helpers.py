import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

import polars_eval as pe

ROOT = Path(__file__).parent.parent


class Labelled(pe.Dataset):
    id: int = pe.sample_id()
    x: float = pe.feature(ge=0)
    y: int = pe.label(isin=[0, 1, 2])


def labelled(rows=100, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {"id": random.permutation(rows), "x": random.random(rows), "y": np.arange(rows) % 3}
    )


def of_classes(*sizes):
    """A frame whose class `c` has `sizes[c]` rows."""
    return pl.DataFrame({"y": np.repeat(np.arange(len(sizes)), sizes)}).with_row_index("id")


def sizes(frame, column="split"):
    """The rows in each part or fold, in their order."""
    return frame.drop_nulls(column).group_by(column).len().sort(column)["len"].to_list()


def crosstab(frame, rows, columns):
    """Counts as an array, with a row and a column for each value that occurs."""
    codes = [frame[name].rank("dense").to_numpy() - 1 for name in (rows, columns)]
    table = np.zeros([code.max() + 1 for code in codes], int)
    np.add.at(table, tuple(codes), 1)
    return table


def is_partition(ids, *parts):
    return np.array_equal(np.sort(np.concatenate(parts)), np.sort(ids))


def counting_source(frame):
    """A lazy query of the frame, and a list that grows each time it is read."""
    reads = []

    def source(columns, predicate, n_rows, batch_size):
        reads.append(columns)
        piece = frame.select(columns or frame.columns).head(n_rows or frame.height)
        yield piece if predicate is None else piece.filter(predicate)

    return register_io_source(source, schema=frame.schema), reads


def python(code, *arguments, check=True, **environment):
    """Run code in a new interpreter."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=240,
        cwd=ROOT,
        env=os.environ | environment,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def check_snapshot(path, text):
    """The file must hold this text. With POLARS_EVAL_UPDATE set, it is made to."""
    if os.environ.get("POLARS_EVAL_UPDATE"):
        path.write_text(text, encoding="utf-8")
    assert path.read_text(encoding="utf-8") == text
