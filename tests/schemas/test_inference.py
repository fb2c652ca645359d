import datetime as dt

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.schemas import inference

ODD = pl.DataFrame(
    {
        "id": [1, 2],
        "class": ["a", "b"],
        "2 好 *": [1.5, None],
        "Config": [float("inf"), 0.0],
        '"""\nraise SystemExit': [[1], []],
        "when": [dt.datetime(2024, 1, 1, tzinfo=dt.UTC)] * 2,
        "size": pl.Series(["s", "m"], dtype=pl.Enum(["s", "m"])),
    }
)


def printed(frame, **roles):
    names = {}
    exec(inference.source_code(inference.draft(frame, **roles), "Draft"), names)
    return names["Draft"]


@pytest.mark.parametrize("draft", [pe.infer_schema, printed])
def test_a_draft_accepts_its_data_and_has_its_roles(draft):
    schema = draft(ODD, label="class", sample_id="id")
    assert ODD.eval.validate(schema).equals(ODD)
    with pytest.raises(pe.ValidationError) as raised:
        ODD.with_columns(id=pl.lit(1, pl.Int64), **{"class": pl.lit("c")}).eval.validate(schema)
    assert raised.value.failures["column"].to_list() == ["id", "class"]
