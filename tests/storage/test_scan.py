import datetime as dt
import gzip

import pandera.polars as pa
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.schemas.loading import load_schema
from polars_eval.storage import tables
from tests.helpers import ROOT


class Order(pe.Dataset):
    code: str = pe.sample_id()
    price: float = pe.feature(nullable=True)
    items: int = pe.feature()
    day: pl.Date = pe.feature()
    paid: bool = pe.feature()
    region: str = pe.label(isin=["NA", "EU"])


CLEAN = """code,price,items,day,paid,region
007,1.5,3,2024-01-31,true,NA
008,,1200,2024-02-01,false,EU
é9,0.25,0,2024-12-13,true,EU
"""
EXPECTED = pl.DataFrame(
    {
        "code": ["007", "008", "é9"],
        "price": [1.5, None, 0.25],
        "items": [3, 1200, 0],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1), dt.date(2024, 12, 13)],
        "paid": [True, False, True],
        "region": ["NA", "EU", "EU"],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


def dated(form):
    text = CLEAN
    for day in EXPECTED["day"]:
        text = text.replace(day.isoformat(), day.strftime(form))
    return text


AS_SAVED = {
    "clean": CLEAN,
    "title rows": "Orders, 2024\nexported by hand\n\n" + CLEAN,
    "padded title": "Orders,,,,,\n,,,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,,,\n  \n",
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "padding": CLEAN.replace(",", " , "),
    "upper case": HEADER.upper() + "\n" + BODY,
    "no header": BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "NO"),
    "whole floats": CLEAN.replace(",3,", ",3.0,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%d %B %Y"),
    "midnight": dated("%Y-%m-%d 00:00:00"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="orders [1].csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_frame(form, saved):
    assert_frame_equal(pe.scan(saved(AS_SAVED[form]), schema=Order).collect(), EXPECTED)


@pytest.mark.parametrize("form", ["clean", "title rows", "decimal commas", "day first", "NA"])
def test_without_a_schema_each_column_gets_the_dtype_that_fits(form, saved):
    assert_frame_equal(pe.scan(saved(AS_SAVED[form])).collect(), EXPECTED)


@pytest.mark.parametrize("suffix", ["parquet", "ipc", "ndjson"])
def test_typed_formats_as_a_file_a_folder_and_a_glob(suffix, tmp_path):
    for index, piece in enumerate(EXPECTED.iter_slices(2)):
        getattr(piece, f"write_{suffix}")(tmp_path / f"{index}.{suffix}")
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, tmp_path / f"*.{suffix}"):
        assert_frame_equal(pe.scan(source, schema=Order).collect(), EXPECTED)
    assert pe.scan(tmp_path / f"1.{suffix}", schema=Order).collect().equals(EXPECTED.tail(1))


def test_a_workbook_with_a_title_and_late_text_in_a_number_column(tmp_path):
    def workbook(last_items):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}) as book:
            sheet = book.add_worksheet()
            rows = [["Orders"], [], EXPECTED.columns, *EXPECTED.rows()]
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            sheet.write(5, 2, last_items)
        return pe.scan(tmp_path / "a.xlsx", schema=Order).collect()

    assert_frame_equal(workbook(0), EXPECTED)
    with pytest.raises(pe.ValidationError, match="'many' at row 6"):
        workbook("many")


def test_compressed_text(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_frame_equal(pe.scan(tmp_path, schema=Order).collect(), EXPECTED)


@pytest.mark.parametrize(
    ("text", "option", "column", "values"),
    [
        ("n;d\n1.234;2024-01-01\n2,5;2024-01-01", {"decimal": ","}, "n", [1234, 2.5]),
        ("n,d\n1,01/02/2024", {"date_format": "%d/%m/%Y"}, "d", [dt.date(2024, 2, 1)]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, option, column, values, saved):
    schema = pa.DataFrameSchema({"n": pa.Column(float), "d": pa.Column(pl.Date)})
    with pytest.raises(pe.EvalError, match=f"`{next(iter(option))}="):
        pe.scan(saved(text), schema=schema).collect()
    assert pe.scan(saved(text), schema=schema, **option).collect()[column].to_list() == values


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_never_guessed(encoding, saved):
    path = saved(CLEAN, encoding=encoding)
    with pytest.raises(pe.EvalError, match="Pass `encoding=`"):
        pe.scan(path, schema=Order).collect()
    assert_frame_equal(pe.scan(path, schema=Order, encoding=encoding).collect(), EXPECTED)


@pytest.mark.parametrize("line", ["1,2,3", "1,2,3,2024-01-01,true,EU,7", '1,2,3,4,true,"EU'])
def test_a_malformed_line_is_reported_with_its_number(line, saved, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 1 << 12)
    with pytest.raises(pe.EvalError, match="line 1203:"):
        pe.scan(saved(f"Title\n{HEADER}\n{BODY * 400}{line}\n{BODY}"), schema=Order).collect()


def test_unparsable_cells_raise_or_are_quarantined_as_they_came(saved):
    rows = pe.scan(saved(CLEAN.replace(",3,", ",1.9,").replace("0.25", "cheap")), schema=Order)
    with pytest.raises(pe.ValidationError, match=r"'1\.9' at line 2"):
        rows.collect()
    valid, rejected = rows.eval.quarantine(Order)
    assert_frame_equal(valid.collect(), EXPECTED[1])
    assert rejected.select("items", "price", "reasons").collect().rows() == [
        ("1.9", "1.5", ["items: parse(Int64)"]),
        ("0", "cheap", ["price: parse(Float64)"]),
    ]


def test_files_that_differ_or_are_corrupt_are_named(tmp_path):
    EXPECTED.write_parquet(tmp_path / "a.parquet")
    EXPECTED.drop("paid").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(pe.EvalError, match=r"b\.parquet.*only one has 'paid'"):
        pe.scan(tmp_path)
    (tmp_path / "b.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(pe.EvalError, match=r"b\.parquet' cannot be read"):
        pe.scan(tmp_path)


def test_every_public_file_loads(public_data):
    shapes = {
        path.name: pe.scan(path, encoding="gbk" if "gbk" in path.name else "utf-8").collect()
        for path in public_data.iterdir()
    }
    assert shapes["iris_bezdek.csv"].shape == (150, 5)
    assert shapes["emotions.csv"].shape == (593, 78)
    wisconsin = shapes["breast-cancer-wisconsin.data"]
    assert (wisconsin.height, wisconsin.null_count().sum_horizontal().item()) == (699, 16)


def test_the_watermelon_files_agree(public_data):
    schema = load_schema(str(ROOT / "schemas" / "watermelon.py"))
    first, *others = (
        pe.scan(path, schema=schema, encoding="gbk" if "gbk" in path.name else "utf-8")
        .eval.validate(schema)
        .drop("编号", "触感", strict=False)
        .collect()
        for path in public_data.glob("watermelon3_*.csv")
    )
    assert (first.height, first["好瓜"].sum(), len(others)) == (17, 8, 2)
    assert all(first.equals(other) for other in others)
