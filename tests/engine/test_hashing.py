import datetime as dt
import decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe
from polars_eval.engine import hashing
from polars_eval.engine.codes import Codebook, factorize, order_by
from polars_eval.engine.hashing import hash_column, hash_rows
from tests.helpers import sizes


@pytest.mark.parametrize(
    "rows", [[("a,b", "c"), ("a", "b,c")], [(1, 2), (2, 1)], [(0, 1), (None, 1)]]
)
def test_keys_of_several_columns_do_not_run_together(rows):
    assert len(set(hash_rows(pl.DataFrame(rows, orient="row")))) == 2


@pytest.mark.parametrize(
    "values",
    [
        [b"a", b"b", None],
        [dt.date(2020, 1, 1), dt.date(1960, 1, 1), None],
        [dt.time(1), dt.time(2), None],
        [decimal.Decimal("1.5"), decimal.Decimal("1.25"), None],
        [[1, 2], [2, 1], [], None, [None]],
        [{"a": 1, "b": [1.0]}, {"a": 1, "b": [2.0]}, None],
        [0.0, float("nan"), 1.0, None],
        pl.Series([2**100, 2**101, 2**63, -1, None], dtype=pl.Int128),
    ],
    ids=str,
)
def test_every_dtype_hashes_by_value(values):
    column = pl.Series(values)
    hashes = hash_column(column)
    assert len(set(hashes)) == len(column)
    assert hash_column(pl.concat([column, column]).reverse()).tolist() == [*hashes[::-1]] * 2


@given(st.sampled_from([3, 300, 2**20, 2**64 - 1]), st.sampled_from([5, 3000]), st.integers(0, 99))
def test_codes_of_blocks_agree_with_one_numbering(top, kinds, seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, top, kinds, np.uint64)
    blocks = [values[random.zipf(1.5, size) % kinds] for size in (10, 20_000)]
    coded = [factorize(block) for block in blocks]
    book = Codebook(block.candidates() for block in coded)
    assert all((book.hashes[book.codes(c)] == b).all() for c, b in zip(coded, blocks, strict=True))


def test_ordering_settles_hashes_that_share_their_top_bits():
    codes, hashes = np.array([5, 5, 5, 0]), np.array([3, 1, 2, 9], np.uint64)
    assert order_by(codes, hashes).tolist() == [3, 1, 2, 0]


@pytest.mark.usefixtures("small_blocks")
def test_colliding_keys_are_neither_duplicates_nor_inexact(monkeypatch, run):
    honest = hashing._hash_bytes
    monkeypatch.setattr(hashing, "_hash_bytes", lambda column: honest(column) % np.uint64(50))
    frame = pl.DataFrame({"id": [f"key {n}" for n in range(1000)]})
    result = run(frame, "split", key="id")
    assert sizes(result) == [800, 200]
    assert run(frame.reverse(), "split", key="id").reverse().equals(result)
    with pytest.raises(pe.EvalError, match="'key 7'"):
        run(pl.concat([frame, frame[7]]), "split", key="id")
