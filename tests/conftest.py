import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=int(os.environ.get("POLARS_EVAL_EXAMPLES", "40")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(params=["eager", "lazy"])
def run(request):
    """Calls `frame.eval.<method>` on a DataFrame or on a lazy query, and gives a DataFrame."""

    def call(frame, method, *arguments, **options):
        if request.param == "eager":
            result = getattr(frame.eval, method)(*arguments, **options)
            assert isinstance(result, pl.DataFrame)
            return result
        query = frame.lazy().filter(pl.lit(True))  # More than a wrapper round a DataFrame.
        lazy = getattr(query.eval, method)(*arguments, **options)
        result = lazy.collect()
        assert result.schema == lazy.collect_schema()
        return result

    return call


@pytest.fixture
def public_data():
    """The folder of public data sets that are not part of this project."""
    folder = os.environ.get("POLARS_EVAL_DATA")
    if not folder:
        pytest.skip("POLARS_EVAL_DATA is not set")
    return Path(folder)


@pytest.fixture
def small_blocks(monkeypatch):
    """Shrinks every budget, so that small frames take the paths that large ones do."""
    import sys

    limits = {
        "BLOCK_ROWS": 64,
        "SUMMARY_BYTES": 300,
        "HASH_BYTES": 300,
        "KEPT_BYTES": 300,
        "SORT_ROWS": 256,
        "FEW_ROWS": 0,
        "ROWS_PER_FILE": 100,
    }
    for name, module in list(sys.modules.items()):
        for limit, value in limits.items():
            if name.startswith("polars_eval.") and limit in vars(module):
                monkeypatch.setattr(module, limit, value)
