import runpy

import pytest

from tests.helpers import ROOT

PRINTS = {
    "iris": "{'train': 105, 'test': 45}",
    "breast_cancer": "{'train': 398, 'test': 171}\nlabel_shift",
    "grouped": "By patient: 0 findings",
    "growing": "With keep: 0 rows moved, 300 in test\nWith exact=False: 0 rows moved",
    "grid_search": "refitted on 455 rows",
    "repeated_holdout": "│ 30 ",
    "out_of_bag": "Out of the bag: 37% of the rows",
    "imbalance": "always benign: accuracy 0.99, precision 0.00, recall 0.00",
    "two_models": "p_value",
    "pictures": "Wrote charts.png and report.html",
}


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example(path, tmp_path, monkeypatch, capsys):
    assert "import polars_eval" in path.read_text("utf-8")  # Here it is imported already.
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert PRINTS[path.stem] in capsys.readouterr().out
