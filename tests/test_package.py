import gc
import inspect
import pickle
import weakref

import pandas as pd
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.namespace import EvalNamespace
from tests.helpers import Labelled, labelled, python

METHODS = [name for name in vars(EvalNamespace) if not name.startswith("_")]


def test_import_loads_no_heavy_library():
    loaded = python("import sys, polars_eval; print(*sys.modules)").stdout.split()
    heavy = {"pandera", "pyarrow", "scipy", "pandas", "sklearn", "altair", "typer", "distributed"}
    assert "polars" in loaded
    assert not heavy & set(loaded)


@pytest.mark.parametrize("name", METHODS)
def test_method_and_function_share_signature_and_docstring(name):
    method, function = getattr(pl.LazyFrame().eval, name), getattr(pe, name)
    assert method.__doc__ == function.__doc__ != None  # noqa: E711
    expected = list(inspect.signature(function).parameters.values())[1:]
    assert list(inspect.signature(method).parameters.values()) == expected


def test_every_public_name_loads():
    assert all(getattr(pe, name) is not None for name in pe.__all__)
    assert all(getattr(pe.schemas, name).to_schema().columns for name in pe.schemas.__all__)


def test_functions_work_in_pipe():
    frame = labelled()
    assert frame.pipe(pe.stratified, "y", seed=1).equals(frame.eval.stratified("y", seed=1))


def test_using_the_namespace_does_not_keep_a_frame_alive():
    frame = labelled()
    frame.eval.split()
    reference = weakref.ref(frame)
    gc.disable()
    try:
        del frame
        assert reference() is None
    finally:
        gc.enable()


def test_other_kinds_of_frame_are_refused():
    with pytest.raises(pe.EvalError, match=r"Polars DataFrame or LazyFrame.*pandas.DataFrame"):
        pe.split(pd.DataFrame({"x": [1, 2]}))


def test_errors_survive_pickling():
    with pytest.raises(pe.ValidationError) as raised:
        labelled().with_columns(x=-1.0).eval.validate(Labelled)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert str(copy) == str(raised.value)
    assert copy.failures.equals(raised.value.failures)
