"""A file as people save it gives the clean result, or a refusal with the line and the way out."""

import datetime
import gzip
import io
import unicodedata
import zipfile

import polars as pl
import pytest

import foldwise as fw
from foldwise.io import decoding

HEADER = ["café", "amount", "n", "day", "left"]
ROWS = [
    ["Zoë", "1234.5", "3", "2024-01-13", "yes"],
    ["€50", "2.25", "", "2024-02-01", "no"],
    ["None", "-7.5", "11", "2024-03-02", "no"],
    ["Zoë", "0.125", "5", "2024-12-25", "yes"],
    ["a b", "10", "8", "2024-06-07", "no"],
]
CLEAN = pl.DataFrame(
    {
        "café": [row[0] for row in ROWS],
        "amount": [1234.5, 2.25, -7.5, 0.125, 10],
        "n": [3, None, 11, 5, 8],
        "day": [datetime.date.fromisoformat(row[3]) for row in ROWS],
        "left": [row[4] for row in ROWS],
    }
)


def text(separator=",", end="\n", cell=str, rows=ROWS):
    return "".join(separator.join(map(cell, row)) + end for row in [HEADER, *rows])


def dated(form):
    return text(
        rows=[
            [*row[:3], datetime.date.fromisoformat(row[3]).strftime(form), row[4]] for row in ROWS
        ]
    )


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


FORMS = {
    "clean": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "decimal commas": text(";").replace(".", ","),
    "thousands points": text(";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": text().replace("1234.5", '"1,234.5"'),
    "currency": text().replace("2.25", "$2.25"),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "no last line end": text().rstrip(),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text("\t", "\r\n").encode("utf-16"),
    "UTF-16, big end first": b"\xfe\xff" + text().encode("utf-16-be"),
    "two CRs": text(end="\r\r\n"),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "title": "Sales, 2024\nExported on: Monday\n\n" + text(),
    "padded title": "Sales,,,,\n,,,,\n" + text(),
    "sep line": "sep=;\n" + text(";"),
    "empty rows": text(end="\n\n") + ",,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in text().splitlines()),
    "spaces": text(cell=lambda cell: f" {cell} "),
    "quotes": text(cell=lambda cell: f'"{cell}"'),
    "spaces before quotes": text(", ", cell=lambda cell: f'"{cell}"'),
    "NA": text().replace(",,", ",NA,"),
    "a dash": text().replace(",,", ",-,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%d %b %Y"),
    "gzip": gzip.compress(text().encode()),
    "zip": zipped(text()),
}


@pytest.fixture(params=[decoding.PIECE_BYTES, 40], ids=["whole", "in pieces"])
def read(tmp_path, monkeypatch, request):
    monkeypatch.setattr(decoding, "PIECE_BYTES", request.param)

    def read(content, **options):
        path = tmp_path / "t [1].CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fw.read(path, **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_the_same_table(read, form):
    assert read(FORMS[form]).to_dict(as_series=False) == CLEAN.to_dict(as_series=False)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (text() + "Total,1239.375,27,,\n", 7, "totals"),
        (text(rows=[["", "EUR", "pieces", "", ""], *ROWS]), 2, "units"),
        (text(rows=[*ROWS[:2], ["Zoë", "1"], *ROWS[2:]]), 4, "2 fields"),
        (text(rows=[*ROWS[:2], [*ROWS[0], "more"], *ROWS[2:]]), 4, "6 fields"),
        (text(rows=[*ROWS[:2], HEADER, *ROWS[2:]]), 4, "repeats the header"),
        (text() + "Source: our books,,,,\n", 7, "note"),
    ],
)
def test_a_line_that_is_not_data_is_named_and_can_be_skipped(read, content, line, cause):
    with pytest.raises(fw.FoldwiseError, match=f"Line {line} .*{cause}.*--skip-line {line}"):
        read(content)
    assert read(content, skip_lines=[line]).equals(CLEAN)


def test_what_could_be_read_two_ways_needs_an_option(read):
    days, amounts = "d,y\n01/02/2024,1\n03/04/2024,2\n", "x;y\n1.234;a\n2.500;b\n"
    with pytest.raises(fw.FoldwiseError, match=r'"01/02/2024" in row 1 of column "d".*day_first'):
        read(days)
    with pytest.raises(fw.FoldwiseError, match=r'"1.234" in row 1 of column "x".*decimal='):
        read(amounts)
    assert [read(days, day_first=first)["d"][0].month for first in (True, False)] == [2, 1]
    assert [read(amounts, decimal=mark)["x"][0] for mark in ".,"] == [1.234, 1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,^b$\n1,2\n", "for a pattern"),
        ("a,a\n1,2\n", "more than once"),
        ("1.5,2.5\n3,4\n", "Add a header"),
        (gzip.compress(b"a,b\n" * 99)[:-12], "again"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        read(content)


def test_spaces_before_a_quote_go_only_between_fields(read):
    assert read('a,b\n1, "x, ""y"""\n2, "z"\n')["b"].to_list() == ['x, "y"', "z"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_late_accents_and_line_ends_within_quotes(read, encoding):
    notes = ["one\ntwo\nthree", "plain"] * 150 + ["Zoë paid €50"]
    table = pl.DataFrame({"n": range(301), "note": notes})
    assert read(table.write_csv().encode(encoding)).equals(table)


def test_text_that_starts_as_a_zlib_stream_does(read):
    assert read("x^2,n\nx^3,1\nx^4,\n").rows() == [("x^3", 1), ("x^4", None)]


def test_a_long_run_of_empty_lines(read):
    assert read("a,b\n1,\n" + "\n" * 200 + "2,3\n").rows() == [(1, None), (2, 3)]


def test_types_that_change_after_the_first_rows(read):
    frame = read("a,b,c\n" + "1,2,3\n" * 500 + "1.5,NA,4\n")
    assert frame.row(-1) == (1.5, None, 4)
    assert frame.dtypes == [pl.Float64, pl.Int64, pl.Int64]


@pytest.mark.parametrize("header", ['"",x,y', "x,y"])
def test_rs_row_names_are_not_a_predictor(read, header):
    assert fw.Dataset(
        read(header + "\n" + "".join(f"{i},{i % 3},{i / 2}\n" for i in range(9))), "y"
    ).features == ["x"]


@pytest.mark.parametrize("twin", ["Yes", "yes."])
def test_two_spellings_of_a_class_are_refused(read, twin):
    with pytest.raises(fw.FoldwiseError, match=f'both .*"{twin}"'):
        fw.Dataset(read(text().replace("yes", twin, 1)), "LEFT")


def test_workbooks(tmp_path):
    import xlsxwriter

    exact = CLEAN.with_columns(pl.col("amount") / 3e9)
    with xlsxwriter.Workbook(path := tmp_path / "t.XLSX") as book:
        CLEAN.write_excel(book, "first", position="B3")
        exact.write_excel(book, "second")
    with pytest.raises(fw.FoldwiseError, match=r'"first", "second". Choose one with --sheet'):
        fw.read(path)
    assert fw.read(path, sheet="first").equals(CLEAN)
    assert fw.read(path, sheet=2)["amount"].to_list() == pytest.approx(
        exact["amount"].to_list(), rel=1e-14, abs=0
    )


def test_a_workbooks_text_keeps_its_spelling_and_its_numbers_their_digits(tmp_path):
    frame = pl.DataFrame({"x": [1 / 3, 0.1, 2.5, 4e-12] * 5, "y": ["1.1", "1.10"] * 10})
    frame.write_excel(path := tmp_path / "t.xlsx")
    sample = fw.Dataset(path, "y").sample
    assert sample.labels == ("1.1", "1.10")
    assert sample.x.values[:, 0].tolist() == frame["x"].to_list()


def test_a_model_remembers_what_meant_blank_in_a_parquet_file(tmp_path):
    frame = pl.DataFrame({"x": [-5, *range(1, 30)], "y": [i * 1.5 for i in range(30)]})
    frame.write_parquet(path := tmp_path / "t.parquet")
    model = fw.fit("linear", fw.Dataset(fw.read(path, missing=[-5]), "y"))
    coded, blank = model.predict({"x": [-5, None]})["predicted"]
    assert coded == blank
