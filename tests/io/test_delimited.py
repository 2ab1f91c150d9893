"""From a file's bytes to its cells: packing, encoding, separators, quotes, header and notes."""

import bz2
import csv
import io
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.data.reading import Options, pieces
from foldwise.io import decoding, delimited

PLAIN = b"a,b\n1,2\n3,4\n"
AREAS = "area,y,a,b\n" + "".join(
    f"{['north', 'south'][i % 2]},{['no', 'yes'][i % 3 % 2]},{i}.5,{i % 7}\n" for i in range(30)
)


@pytest.fixture(params=["whole", "in pieces"])
def read(tmp_path, monkeypatch, request):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if request.param == "whole":
            return fw.read(path, **options)
        frames = [rows.frame for rows in pieces(path, Options(**options))]
        return pl.concat(frames, how="vertical_relaxed")

    if request.param == "in pieces":
        monkeypatch.setattr(decoding, "PIECE_BYTES", 101)
        monkeypatch.setattr(delimited, "START_BYTES", 300)
    return read


def refusal(message):
    return pytest.raises(fw.FoldwiseError, match=message)


def zipped(flags=0, method=0, name="t.csv"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, PLAIN)
    data = bytearray(buffer.getvalue())
    for place in (6, data.index(b"PK\x01\x02") + 8):
        struct.pack_into("<HH", data, place, flags, method)
    return bytes(data)


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(read, level):
    assert read(bz2.compress(PLAIN, level)).rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize("name", ["PAR1", "PAR10", "PK", "BZh9", "x^"])
def test_text_that_starts_as_another_format_does(read, name):
    assert read(f"{name},b\n1,2\n").to_dicts() == [{name: 1, "b": 2}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(flags=1), "encrypted zip.*password"),
        (zipped(flags=1, method=99), "encrypted zip"),
        (zipped(method=9), "Deflate64.*Unpack it"),
        (zipped(name="t.xlsx"), '"t.xlsx". Unpack it'),
        (b"% a toy\n\n@RELATION toy\n@attribute a numeric\n@data\n1\n", "ARFF"),
        (b"PAR1\x15\x04\x15" + bytes(40), "again"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_named(read, content, message):
    with refusal(message):
        read(content)


def test_a_workbook_is_known_by_its_content(read):
    pl.DataFrame({"a": [1, 3], "b": [2, 4]}).write_excel(book := io.BytesIO())
    assert read(book.getvalue()).rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Zoë €5", "cp1252"), ("Москва", "cp1251"), ("Łódź", "cp1250"), ("東京", "shift_jis")],
)
def test_a_code_page_can_be_named(read, word, encoding):
    content = ("city,x\n" + "Oslo,1\n" * 99 + f"{word},2\n" * 99).encode(encoding)
    assert read(content, encoding=encoding)["city"].to_list() == ["Oslo"] * 99 + [word] * 99


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le"])
def test_the_usual_encodings_need_no_name(read, encoding):
    content = ("é,x\n" + "Zoë €5,1\n" * 9).encode(encoding)
    assert read(content).to_dicts() == [{"é": "Zoë €5", "x": 1}] * 9


def test_a_byte_that_the_named_encoding_lacks_is_named_by_its_line(read):
    with refusal("Line 102 has the byte 0xE9"):
        read(("city,x\n" + "Zürich,1\n" * 100).encode() + b"caf\xe9,1\n", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "zlib", 1252])
def test_an_unknown_encoding(read, encoding):
    with refusal(f'no encoding "{encoding}"'):
        read(PLAIN, encoding=encoding)


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b" "y"\n"1" 0.5 "u, v" 1\n"2" 1.5 "w" NA\n"3" 12.5 "w" 3\n',
        'a b y\n0.5 "u, v" 1\n1.5 w \n12.5 w 3\n',
        '   a       b  y\n 0.5  "u, v"  1\n 1.5       w NA \n12.5       w  3\n',
    ],
    ids=["R", "pandas", "lined up"],
)
def test_spaces_between_values(read, content):
    assert read(content)["a", "b", "y"].rows() == [
        (0.5, "u, v", 1),
        (1.5, "w", None),
        (12.5, "w", 3),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "full name\nAda King\nAlan Kay\n",
        "date of birth\n31 Jan 2024\n13 Feb 2024\n",
        "n\n1 000\n2 000\n",
    ],
)
def test_one_column_with_spaces_stays_one(read, content):
    assert read(content).shape == (2, 1)


def test_a_long_cell(read):
    assert read('note,x\n"' + "a,\n" * 50_000 + 'z",1\nb,2\n')["x"].to_list() == [1, 2]


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_those_that_pythons_reader_finds(read, seed):
    random = np.random.default_rng(seed)
    cells = [
        "p",
        '5" pipe',
        'a""b',
        '"q,r"',
        '"s\nt"',
        '"u ""v"" w"',
        'x"',
        '"""y"',
        "z z",
        '"k\n\nl"',
    ]
    lines = [f"{i},{random.choice(cells)},{random.choice(cells)}\n" for i in range(60)]
    expected = [(int(n), a, b) for n, a, b in csv.reader(io.StringIO("".join(lines)))]
    assert read("n,a,b\n" + "".join(lines)).rows() == expected


def test_a_quote_that_nothing_closes_rightly_is_text(read):
    frame = read('d,a\n"Big Joe,1\nbolt,2\n"x",3\n"Al" Ray,4\n')
    assert frame["d"].to_list() == ['"Big Joe', "bolt", "x", '"Al" Ray']


@pytest.mark.parametrize(
    "content",
    [
        'd,a,b\n",1,1\nbolt,2,2\n",4,4\nx,5,5\n',
        'a,b,d\n1,1,"\n2,2,"\n3,3,x\n',
        'a,b\n1,"\n2,2\n\n3,"\n4,4\n',
        'a,d,b\n1,"Big,1\n2,nut,2\n3,5",3\n4,x,4\n',
        'd,e\n",p\nq,r\n",s\nt,u\n',
        'd,e,b\n",p,1\nq,r,2\ns,",3\nt,u,4\n',
        'a,d\n1,"open\n2,x\n',
        'd\n"\np\n"\nq\n',
    ],
)
def test_stray_quotes_swallow_no_rows(read, content):
    with refusal("(?i)line 2.*quote|quote on line 2"):
        read(content)


def test_lines_with_commas_within_a_cell_are_no_rows(read):
    assert read('n,address\n1,"4 Elm St\nLeeds, UK"\n2,"5 Oak St\nYork, UK"\n').height == 2


@pytest.mark.parametrize(
    "rows",
    [
        [[39, 75, 8, 2], [40, 70, 0, 1], [41, 71, 1, 2]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[0, 1], [1, 1], [0, 0]],
        [[5.1, 3.5, "setosa"], [4.9, 3.0, "iris"], [4.7, 3.2, "iris"]],
        [["Ada", 39, "clerk", "no"], ["Bo", 50, "cook", "no"], ["Cy", 38, "cook", "yes"]],
        [["Ada", 2001], ["Bo", 2002], ["Cy", 2003]],
        [["p", "x", "s"], ["e", "x", "y"], ["p", "b", "s"], ["e", "x", "s"]],
        [[7], [3], [9]],
    ],
)
def test_no_header(read, rows):
    content = "".join(",".join(map(str, row)) + "\n" for row in rows)
    with refusal("Line 1 .*--no-header.*header=False"):
        read(content)
    frame = read(content, header=False)
    assert frame.columns == [f"x{j}" for j in range(len(rows[0]))]
    assert frame.rows() == [tuple(row) for row in rows]


def test_no_header_keeps_a_first_row_with_blanks(read):
    assert read("1,,\n2,3,4\n5,6,7\n", header=False).rows() == [
        (1, None, None),
        (2, 3, 4),
        (5, 6, 7),
    ]


def test_a_workbook_with_no_header(read):
    pl.DataFrame({"a": [9, 3], "b": [2, 4]}).write_excel(
        book := io.BytesIO(), include_header=False, position="B2"
    )
    with refusal("Line 2 .*header=False"):
        read(book.getvalue())
    assert read(book.getvalue(), header=False).to_dict(as_series=False) == {
        "x0": [9, 3],
        "x1": [2, 4],
    }


@pytest.mark.parametrize(
    "content",
    [
        "country,2019,2020\nChad,5,6\nPeru,7,9\n",
        "country,2019,2020\nChad,1500,1600\nPeru,7000,9000\n",
        "0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n",
        "0,1,2,y\n1,0,1,no\n0,1,2,yes\n",
        "400,410,420,kind\n0.1,0.2,0.3,oak\n0.2,0.3,0.5,elm\n",
        "id,7,3\n1,5,6\n2,7,9\n",
    ],
)
def test_numbers_that_name_columns(read, content):
    assert read(content).columns == content.partition("\n")[0].split(",")


def test_any_names_are_taken_when_they_are_declared(read):
    assert read("0.5,1.5\n3,4\n", header=True).to_dicts() == [{"0.5": 3, "1.5": 4}]


@pytest.mark.parametrize(
    ("notes", "lines"),
    [
        (",,,\n(1),Figures are provisional,,\nSource:,Annual survey,,\n", [33, 34]),
        ("Source:,Census,,\n", [32]),
        ("*,provisional,,\n", [32]),
        (",Figures are provisional,,\n", [32]),
        ("\nNotes,,,\n1,Rounded to halves,,\n", [33, 34]),
        ("Total,,450,85\n,,,\nFigures are provisional,,,\n", [32, 34]),
    ],
)
def test_notes_under_the_table_are_all_named(read, notes, lines):
    with refusal(f"Line {lines[0]} ") as caught:
        read(AREAS + notes)
    assert f"skip_lines={lines}" in str(caught.value)
    assert read(AREAS + notes, skip_lines=lines).equals(read(AREAS))


@pytest.mark.parametrize(
    "content",
    [
        AREAS + "north,yes,,\n",
        AREAS + "east,,,\n",
        "name,a,b\n" + "".join(f"Ada King{i},{i},1\n" for i in range(30)) + "Alan Kay,,\n",
    ],
    ids=range(3),
)
def test_a_last_row_with_blanks_is_no_note(read, content):
    assert read(content).height == 31


def test_marks_for_missing_in_the_first_row_are_no_units(read):
    rest = "".join(f"r{i},.{i + 1},.{i + 3}\n" for i in range(20))
    assert read("id,a,b\nr,***,***\n" + rest, as_text=bool).height == 21
    with refusal('Line 2 has words \\("n.d.", "n.d."\\).*--missing'):
        read("id,a,b\nr,n.d.,n.d.\n" + rest)
    assert read("id,a,b\nr,n.d.,n.d.\n" + rest, missing=["n.d."], as_text=bool).height == 21


@pytest.mark.parametrize("code", ["00412", "12345678901234567891"])
def test_a_code_in_a_late_row_is_not_parsed_as_a_number(code):
    content = b"a,b\n" + b"10560,1\n" * 500 + f"{code},2.5\n".encode()
    frame = delimited.read_delimited(io.BytesIO(content), Options()).frame
    assert frame.row(-1) == (code, 2.5)


def test_a_file_that_excel_holds_open(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    (path := tmp_path / "t.csv").write_bytes(PLAIN)
    monkeypatch.setattr(Path, "open", denied)
    monkeypatch.setattr(sys, "platform", "linux")
    with refusal("Permission denied"):
        fw.read(path)
    monkeypatch.setattr(sys, "platform", "win32")
    with refusal("such as Excel, has it open.*Close it"):
        fw.read(path)
