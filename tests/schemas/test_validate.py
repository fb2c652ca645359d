import datetime as dt

import pandera.polars as pa
import polars as pl
import pytest
from pandera.api.parsers import Parser

import polars_eval as pe
from tests.helpers import Labelled, is_partition, labelled


def failures(frame, schema):
    with pytest.raises(pe.ValidationError) as raised:
        frame.lazy().eval.validate(schema).collect()
    return pe.schemas.Failures.validate(raised.value.failures)


def test_valid_rows_pass_unchanged(run):
    assert run(labelled(), "validate", Labelled).equals(labelled())


@pytest.mark.parametrize(
    "later",
    [
        lambda f: f.head(1),
        lambda f: f.filter(pl.col("y") < 2),
        lambda f: f.select("id"),
        lambda f: f.select(pl.len()),
        lambda f: f.eval.split(test=1).filter(split="test"),
    ],
)
def test_no_later_step_skips_the_check(later):
    frame = pl.LazyFrame({"id": [1, 2, 3], "x": 0.5, "y": [0, 1, 7]})
    with pytest.raises(pe.ValidationError, match="7 at id 3"):
        later(frame.eval.validate(Labelled)).collect()


@pytest.mark.usefixtures("small_blocks")
def test_one_error_lists_every_failed_check():
    id_ = pl.col("id")
    frame = labelled(1000).with_columns(
        id=id_.replace(5, 6),
        x=pl.when(id_ < 100).then(-1.0).when(id_ == 200).then(float("inf")).otherwise("x"),
        y=pl.when(id_ != 999).then("y"),
    )
    found = failures(frame.lazy().unique(), Labelled)
    assert found.drop("examples").rows() == [
        ("id", "unique", 2),
        ("x", "greater_than_or_equal_to(0)", 100),
        ("x", "finite", 1),
        ("y", "not_nullable", 1),
    ]
    assert found["examples"].list.len().to_list() == [2, 5, 1, 1]
    assert found["examples"][2].item() == "inf at id 200"


def test_names_and_dtypes_fail_at_the_call():
    with pytest.raises(pe.ValidationError, match=r"(?s)Did you mean 'ID'.*y: dtype\(Int64\)"):
        labelled().lazy().rename({"id": "ID"}).cast({"y": pl.String}).eval.validate(Labelled)


def test_features_are_finite_unless_allowed():
    class Loose(pe.Dataset):
        strict: float = pe.feature()
        gaps: float = pe.feature(nullable=True)
        wild: float = pe.feature(allow_inf=True)

    odd = [float("nan"), float("-inf"), None, 1e308, 1e308]
    frame = pl.DataFrame({"strict": odd, "gaps": odd, "wild": odd})
    assert failures(frame, Loose).drop("examples").rows() == [
        ("strict", "not_nullable", 2),
        ("strict", "finite", 1),
        ("gaps", "finite", 1),
        ("wild", "not_nullable", 2),
    ]
    assert frame.tail(2).eval.validate(Loose).height == 2


def test_several_sample_ids_are_unique_together_also_for_pandera():
    class Visits(pe.Dataset):
        patient: int = pe.sample_id()
        visit: int = pe.sample_id()
        x: float = pe.feature()

    frame = pl.DataFrame({"patient": [1, 1, 2, 2], "visit": [1, 2, 1, 1], "x": 0.0})
    assert failures(frame, Visits).row(0)[:3] == ("patient, visit", "unique", 2)
    assert Visits.validate(frame.head(3)).height == 3
    with pytest.raises(pa.errors.SchemaError):
        Visits.validate(frame)


class Custom(pe.Dataset):
    id: int = pe.sample_id()
    x: float = pe.feature()

    @pa.check("id")
    def below_ninety(cls, data):  # noqa: N805
        return data.lazyframe.select(pl.col(data.key) < 90)

    @pa.dataframe_check
    def enough_rows(cls, data):  # noqa: N805
        return data.lazyframe.select(pl.len() > 10)


def test_custom_checks_run_whatever_panderas_settings_and_the_row_order(run):
    with pa.config.config_context(validation_enabled=False):
        assert failures(labelled().lazy().unique(), Custom).row(0)[:3] == ("id", "below_ninety", 10)
    assert failures(labelled(5), Custom).row(0)[:3] == (None, "enough_rows", None)
    assert run(labelled(50), "validate", Custom).height == 50


def test_a_check_that_cannot_run_is_a_failure():
    schema = pa.DataFrameSchema({"x": pa.Column(checks=pa.Check.str_length(1, 2))})
    assert "could not run" in failures(labelled(), schema)["examples"][0][0]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([2.0, 1.9], pl.Int64),
        ([1, 300], pl.Int8),
        (["1", "one"], pl.Int64),
        ([1, 2], pl.Boolean),
        ([1, 2**53 + 1], pl.Float64),
        ([0.1, 1e300], pl.Float32),
        (["a", "z"], pl.Enum(["a"])),
        ([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 5)], pl.Date),
    ],
    ids=str,
)
def test_lossy_coercion_is_refused(values, dtype, run):
    frame, schema = (
        pl.DataFrame({"v": values}),
        pa.DataFrameSchema({"v": pa.Column(dtype, coerce=True)}),
    )
    assert run(frame.head(1), "validate", schema).dtypes == [dtype]
    assert failures(frame, schema)["rows"].to_list() == [1]
    assert frame.eval.quarantine(schema).rejected["v"].to_list() == values[1:]


def test_panderas_other_options(run):
    columns = {
        "a": pa.Column(int, pa.Check.lt(2, raise_warning=True), default=5),
        "b": pa.Column(str, default="new"),
        "c": pa.Column(int, pa.Check.ge(0), drop_invalid_rows=True),
        "d": pa.Column(int, parsers=Parser(lambda column: column * 2)),
    }
    schema = pa.DataFrameSchema(columns, add_missing_columns=True, strict="filter")
    frame = pl.DataFrame({"z": 0, "a": [1, None, 1], "c": [0, 1, -1], "d": [4] * 3})
    with pytest.warns(pe.EvalWarning, match=r"less_than\(2\) fails in 1 row"):
        assert run(frame, "validate", schema).rows() == [(1, "new", 0, 8), (5, "new", 1, 8)]


@pytest.mark.usefixtures("small_blocks")
def test_quarantine_gives_exactly_the_input_after_an_unordered_step():
    frame = labelled(2000).with_columns(
        id=pl.col("id").replace(7, 8), x=pl.col("x") - 0.1, y=pl.col("y").replace(2, None)
    )
    valid, rejected = (half.collect() for half in frame.lazy().unique().eval.quarantine(Labelled))
    assert is_partition(frame["x"], valid["x"], rejected["x"])
    assert (
        Labelled.validate(valid).height
        == frame.drop_nulls().filter(pl.col("x") >= 0, pl.col("id") != 8).height
    )
    assert rejected.filter(id=8)["reasons"].list.first().to_list() == ["id: unique"] * 2
    both = rejected.filter(pl.col("x") < 0, pl.col("y").is_null(), pl.col("id") != 8)["reasons"][0]
    assert both.to_list() == ["x: greater_than_or_equal_to(0)", "y: not_nullable"]


def test_quarantine_raises_for_what_is_not_a_rows_fault():
    with pytest.raises(pe.ValidationError, match="missing"):
        labelled().drop("x").eval.quarantine(Labelled)
    with pytest.raises(pe.ValidationError, match="enough_rows"):
        labelled(5).eval.quarantine(Custom)
    assert labelled().eval.quarantine(Labelled).rejected.columns == ["id", "x", "y", "reasons"]


@pytest.mark.parametrize("odd", ["*", "^a$", "a b", "好瓜", "_row", "_raw_0", "0", "reasons"])
def test_any_column_name_works(odd, tmp_path):
    column = pa.Column(int, pa.Check.isin([1, 2]), coerce=True, unique=True)
    schema = pa.DataFrameSchema({odd: column})
    frame = pl.DataFrame({odd: ["1", "3", "2", "2", "x"], "a": 0})
    valid, rejected = frame.eval.quarantine(schema)
    assert (valid.rows(), rejected[odd].to_list()) == ([(1, 0)], ["3", "2", "2", "x"])
    assert failures(frame, schema).height == 3
    valid.eval.write(tmp_path, schema=schema)
    assert pe.read(tmp_path).collect().equals(valid)
