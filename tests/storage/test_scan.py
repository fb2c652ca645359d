import datetime as dt
import gzip

import pandera.polars as pa
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.storage.formats import text as text_format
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
            sheet.write(5, 2, last_items, *[None, "#DIV/0!"] * (last_items == "=1/0"))
        return pe.scan(tmp_path / "a.xlsx", schema=Order).collect()

    assert_frame_equal(workbook(0), EXPECTED)
    with pytest.raises(pe.ValidationError, match="'many' at row 6"):
        workbook("many")
    with pytest.raises(pe.ValidationError, match="#DIV/0!"):
        workbook("=1/0")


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
    monkeypatch.setattr(text_format, "_BLOCK_BYTES", 1 << 12)
    with pytest.raises(pe.EvalError, match="line 1203:"):
        pe.scan(saved(f"Title\n{HEADER}\n{BODY * 400}{line}\n{BODY}"), schema=Order).collect()


@pytest.mark.parametrize("suffix", ["csv", "csv.gz"])
@pytest.mark.parametrize("form", ["blank rows", "CRLF", "CR", "NA", "thousands", "whole floats"])
def test_untidy_rows_deep_in_a_clean_file(form, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(text_format, "_BLOCK_BYTES", 1 << 12)
    untidy = AS_SAVED[form][len(HEADER) :].lstrip()
    content = f"{HEADER}\n{BODY * 400}{untidy}{BODY * 99}".encode()
    (tmp_path / f"a.{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    assert_frame_equal(pe.scan(tmp_path, schema=Order).collect(), pl.concat([EXPECTED] * 500))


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
    schema = pe.load_schema(str(ROOT / "schemas" / "watermelon.py"))
    first, *others = (
        pe.scan(path, schema=schema, encoding="gbk" if "gbk" in path.name else "utf-8")
        .eval.validate(schema)
        .drop("编号", "触感", strict=False)
        .collect()
        for path in public_data.glob("watermelon3_*.csv")
    )
    assert (first.height, first["好瓜"].sum(), len(others)) == (17, 8, 2)
    assert all(first.equals(other) for other in others)


def typed(**dtypes):
    return pa.DataFrameSchema({name: pa.Column(d, nullable=True) for name, d in dtypes.items()})


NOON = dt.datetime(2024, 1, 15, 12, 0, 0, 123000)
READ_AS = [
    (
        "1,,,\n2,3,4,5\n3,4,5,6",
        {"schema": typed(a=int, b=int, c=int, d=int)},
        (1, None, None, None),
    ),
    ("1,,a\n2,3.5,b\n3,4.5,c", {}, (1, None, "a")),
    ("country,2020,2021\nFR,1,2\nDE,3,4", {}, ("FR", 1, 2)),
    (",,a,b\nx,y,1,2\nz,w,3,4", {}, ("x", "y", 1, 2)),
    ("# generated, by a tool\na,b\n1,2\n3,4", {}, (1, 2)),
    ("ip,phone\n192.168.100.200,+4915112345678", {}, ("192.168.100.200", "+4915112345678")),
    ('id, name\n1, "Smith"', {}, (1, "Smith")),
    ("x\n1,5\n2,5", {"schema": typed(x=float)}, (1.5,)),
    ("a,n\n,1\nu,2", {"schema": typed(a=pl.Enum(["", "u"]), n=int)}, ("", 1)),
    ("x,y\n1,2", {"schema": typed(x=None, y=int)}, (1, 2)),
    ('a\tb\n"Hello" she said\t1', {"quotes": False}, ('"Hello" she said', 1)),
    (
        "t\n15/01/2024 12:00:00.123000",
        {"schema": typed(t=pl.Datetime), "date_format": "%d/%m/%Y %H:%M:%S.%f"},
        (NOON,),
    ),
    (
        "t\n2024-01-15T14:00:00.123+0200",
        {"schema": typed(t=pl.Datetime("us", "UTC")), "date_format": "%Y-%m-%dT%H:%M:%S.%f%z"},
        (NOON.replace(tzinfo=dt.UTC),),
    ),
]


@pytest.mark.parametrize(("text", "options", "first"), READ_AS)
def test_the_first_row_is_read_as_it_was_meant(text, options, first, saved):
    assert pe.scan(saved(text), **options).collect().row(0) == first


NEVER_MISREAD = [
    ("1,2\n2,3,4,5\n3,4,5,6", {}, "line 1: it has 2 cells"),
    ('a\tb\n1\t"Best\n2\tplain\n3\tever"\n4\tok', {}, "line 2: .*`quotes=False`"),
    ('a\tb\n"Hello" she said\t1', {}, "line 2: .*`quotes=False`"),
    ('a,b\n1,"abc', {}, "line 2: a quote"),
    ("a\tb\n25.000\t1", {"schema": typed(a=int)}, "`decimal="),
    ("a\tb\n1.500\t1\n1.250.000\t1", {"schema": typed(a=float)}, "`decimal="),
    ("a,b\n15/01/24,1", {"schema": typed(a=pl.Date), "date_format": "%d/%m/%Y"}, "parse"),
    ('a,b\n"[1, 2]",1\n[1.9],1\noops,1', {"schema": typed(a=pl.List(pl.Int64))}, "fails in 2 rows"),
    ("a,b\n1e-3,1", {"schema": typed(a=pl.Decimal(10, 2))}, "parse"),
]


@pytest.mark.parametrize(("text", "options", "message"), NEVER_MISREAD)
def test_what_would_be_misread_is_refused(text, options, message, saved):
    with pytest.raises(pe.EvalError, match=message):
        pe.scan(saved(text), **options).collect()


def test_json_lines_as_python_and_windows_write_them(saved):
    path = saved('\ufeff{"a": NaN, "b": "é"}\r\r{"a": Infinity}\r{"a": 1.5}', "a.jsonl")
    assert pe.scan(path, schema=typed(a=float)).collect().rows() == [
        (None, "é"),
        (float("inf"), None),
        (1.5, None),
    ]
    with pytest.raises(pe.EvalError, match=r"line 3: '\{'"):
        pe.scan(saved('{"a": 1}\n\n{', "b.jsonl"))


def test_hive_folders_become_columns_and_unread_files_are_named(tmp_path):
    for piece in EXPECTED.iter_slices(1):
        folder = tmp_path / f"code={piece['code'][0]}" / f"items={piece['items'][0]}"
        folder.mkdir(parents=True)
        piece.drop("code", "items").write_parquet(folder / "0.parquet")
    for source in (tmp_path, [tmp_path / "**" / "*.parquet", tmp_path]):
        assert_frame_equal(
            pe.scan(source, schema=Order).collect(), EXPECTED, check_column_order=False
        )
    (tmp_path / "more.csv.zip").touch()
    with pytest.warns(pe.EvalWarning, match="more.csv.zip"):
        pe.scan(tmp_path)


def test_rejects_keep_their_values_when_files_and_schemas_differ(tmp_path):
    for index, value in enumerate([1, 1.5, "oops"]):
        pl.DataFrame({"a": [value], "b": [index]}).write_parquet(tmp_path / f"{index}.parquet")
    _, rejected = pe.scan(tmp_path, schema=typed(a=int)).eval.quarantine(typed(b=int))
    assert rejected.collect()["a"].to_list() == ["1.5", "oops"]
