"""The same verdict as Pandera gives on the collected frame."""

import pandera.polars as pa
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from pandera.backends.polars import builtin_checks

import polars_eval as pe

C = pa.Check
NUMBER_CHECKS = [
    lambda **o: C.eq(1, **o),
    lambda **o: C.ne(1, **o),
    lambda **o: C.gt(0, **o),
    lambda **o: C.ge(0, **o),
    lambda **o: C.lt(2, **o),
    lambda **o: C.le(2.5, **o),
    lambda **o: C.in_range(0, 2, include_max=False, **o),
    lambda **o: C.isin([0, 1, 2], **o),
    lambda **o: C.notin([2.0], **o),
    lambda **o: C.unique_values_eq({1, 2}, **o),
    lambda **o: C(lambda value: value < 2, element_wise=True, **o),
    lambda **o: C(lambda data: data.lazyframe.select(pl.col(data.key).sum() > 1), **o),
]
TEXT_CHECKS = [
    lambda **o: C.str_matches("a|b", **o),
    lambda **o: C.str_contains("b$", **o),
    lambda **o: C.str_startswith("a", **o),
    lambda **o: C.str_endswith("b", **o),
    lambda **o: C.str_length(1, 2, **o),
    lambda **o: C.isin(["a", "ab"], **o),
]
KINDS = {
    pl.Int64: ([1, 2, 0, -1, None], NUMBER_CHECKS),
    pl.Float64: ([1.0, 2.0, 0.0, float("nan"), float("inf"), None], NUMBER_CHECKS),
    pl.String: (["ab", "a", "cb", "", None], TEXT_CHECKS),
}
rarely = st.sampled_from([False, False, False, True])


def test_every_built_in_check_is_tried():
    built_in = {
        name for name, value in vars(builtin_checks).items() if hasattr(C, name) and callable(value)
    }
    assert len(built_in) >= 15
    assert built_in <= {make().name for make in NUMBER_CHECKS + TEXT_CHECKS}


@st.composite
def cases(draw):
    rows, data, columns = draw(st.integers(0, 3)), {}, {}
    for name in ("a1", "a2", "b"):
        dtype = draw(st.sampled_from(list(KINDS)))
        values, checks = KINDS[dtype]
        data[name] = pl.Series(
            draw(st.lists(st.sampled_from(values), min_size=rows, max_size=rows)), dtype=dtype
        )
        chosen = draw(st.lists(st.sampled_from(checks), max_size=1))
        columns[name] = pa.Column(
            dtype,
            [make(ignore_na=not draw(rarely)) for make in chosen],
            nullable=not draw(rarely),
            unique=draw(rarely),
            required=not draw(rarely),
        )
    if draw(rarely):
        columns[r"^a\d$"] = columns.pop("a1")
        if draw(st.booleans()):
            del columns["a2"]
    if draw(rarely):
        del columns["b"]
    frame = pl.DataFrame(data).select(
        draw(st.sampled_from([["a1", "a2", "b"]] * 3 + [["b", "a1", "a2"], ["a1", "a2"]]))
    )
    schema = pa.DataFrameSchema(
        columns,
        strict=draw(st.sampled_from([False, True, "filter"])),
        ordered=draw(rarely),
        unique=["a1", "a2"] if draw(rarely) else None,
    )
    return frame, schema


def outcome(validate, errors):
    try:
        return validate()
    except errors:
        return None


@settings(max_examples=400)
@given(cases())
def test_same_verdict_and_result(case):
    frame, schema = case
    theirs = outcome(
        lambda: schema.validate(frame), (pa.errors.SchemaError, pa.errors.SchemaErrors)
    )
    ours = outcome(lambda: frame.lazy().eval.validate(schema).collect(), pe.ValidationError)
    assert (ours is None) == (theirs is None)
    assert ours is None or ours.equals(theirs)
