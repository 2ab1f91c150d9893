"""A model reads new rows by what it learned."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import unicodedata
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import refusal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import foldwise as fw
from foldwise.io import decoding

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


@pytest.fixture
def file(tmp_path):
    def file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file


@pytest.fixture
def answers(tmp_path):
    """What a line through the training rows gives for new rows, the same by every route."""

    def answers(training, new, **options):
        fitted = fw.fit("linear", fw.Dataset(training, "y", **options))
        fitted.save(tmp_path / "model.fw")
        model = fw.load(tmp_path / "model.fw")
        found = np.asarray(model.predict(new)["predicted"])
        np.testing.assert_array_equal(fitted.predict(new)["predicted"], found)
        if not isinstance(new, dict | list | pd.DataFrame | pd.Series | np.ndarray):
            model.predict_file(new, tmp_path / "out.csv")
            np.testing.assert_allclose(pl.read_csv(tmp_path / "out.csv")["predicted"], found)
        return pytest.approx(found.tolist(), abs=1e-4)

    return answers


def lines(header, cells, values, separator=","):
    rows = (f"{cell}{separator}{value}\n" for cell, value in zip(cells, values, strict=True))
    return header + "\n" + "".join(rows)


def test_the_decimal_mark_settles_only_what_is_ambiguous(file, answers):
    amounts = [f"{v / 4}".replace(".", ",") for v in range(40)]
    training = file(lines("a;y", amounts, amounts, ";"), "train.csv")
    assert answers(training, file('id,a\n1,"1,250"\n')) == [1.25]
    assert answers(training, {"a": "1,250"}) == [1.25]
    assert answers(training, file("id;a\nk;1.250\n")) == [1250]
    assert answers(training, file("id,a\nk,1.250\nl,2.5\n")) == [1.25, 2.5]


@pytest.mark.parametrize(("form", "day"), [("%d/%m/%Y", 93), ("%m/%d/%Y", 63)])
def test_the_order_of_dates(file, answers, form, day):
    days = pd.date_range("2024-01-01", periods=120).strftime(form)
    training = file(lines("day,y", days, np.arange(120) + 0.5), "train.csv")
    assert answers(training, {"day": "03/04/2024"}) == [day + 0.5]
    assert answers(training, file("id,day\nk,03/04/24\n")) == [day + 0.5]
    assert answers(training, {"day": ["2024-03-04", "20240304"]}) == [63.5, 63.5]


def test_each_column_has_its_own_order(answers):
    random = np.random.default_rng(0).integers(0, 300, (2, 40))
    a, b = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D") for days in random)
    training = {"a": a.strftime("%d/%m/%Y"), "b": b.strftime("%m/%d/%Y"), "y": random[1] + 0.5}
    assert answers(training, {"a": "25/01/2024", "b": "01/02/2024"}) == [1.5]


def test_options_given_to_read_are_remembered(file, answers):
    days = [f"{day:02}/01/2024" for day in range(1, 13)]
    frame = fw.read(file(lines("day,y", days, np.arange(12) + 0.5)), day_first=True)
    assert answers(frame, {"day": "03/01/2024"}) == [2.5]


def test_a_frame_that_was_changed_after_reading_is_taken_as_it_is(file):
    model = fw.fit(
        "linear", fw.Dataset({"a": ["u", "v"] * 5, "y": [0.5, 7.5] * 5}, "y", task="regression")
    )
    frame = fw.read(file("id,a\nk,u\n"))
    frame[0, "a"] = "v"
    assert model.predict(frame)["predicted"][0] == pytest.approx(7.5)


def test_the_century_is_that_of_training(answers):
    born = [dt.date(year, 3, 25) for year in range(1930, 2010)]
    days = [(day - born[0]).days + 0.5 for day in born]
    for training in (born, [day.strftime("%d/%m/%y") for day in born]):
        assert answers({"born": training, "y": days}, {"born": "25/03/35"}) == [days[5]]


@pytest.mark.parametrize(
    "zone", ["Asia/Tokyo", "Europe/Berlin", dt.timezone(dt.timedelta(hours=5.5))]
)
def test_times_with_no_zone_are_in_that_of_training(answers, zone):
    times = pd.date_range("2024-03-29", periods=100, freq="h", tz=zone)
    training, hours = pd.DataFrame({"t": times, "y": np.arange(100) + 0.5}), np.arange(100) + 0.5
    naive = times.tz_localize(None)
    for new in (times, times.tz_convert("UTC"), naive, naive.astype(str), times.astype(str)):
        assert answers(training, pd.DataFrame({"t": new})) == hours.tolist()


def test_several_offsets_do_not_settle_a_time_without_one(answers):
    times = pd.date_range("2024-03-29", periods=100, freq="h", tz="Europe/Berlin")
    with refusal("Give each its offset"):
        answers({"t": times.astype(str), "y": np.arange(100) + 0.5}, {"t": "2024-03-30 10:00"})


def test_na_is_a_level_if_the_model_learned_it(file, answers):
    training = {"region": ["NA", "EU", "AS"] * 9, "y": [100.5, 0.5, 10.5] * 9}
    new = file("id,region,y\nk,NA,1.5\nl,EU,2.5\nm,AS,3.5\n")
    assert answers(training, new) == [100.5, 0.5, 10.5]
    model = fw.fit("linear", fw.Dataset(training, "y"))
    for rows in (fw.read(new), fw.Dataset(new, "y", features="region")):
        assert model.predict(rows)["predicted"][0] == pytest.approx(100.5)


def test_missing_values_are_remembered(file, answers):
    a = np.array([-1, *range(1, 30), -1], float)
    training = {"a": a, "y": np.where(a < 0, 70.5, a + 0.5)}
    blank = answers(training, {"a": [None]}, missing=[-1, "x"]).expected
    for new in ({"a": -1}, {"a": "x"}, np.array([[-1.0]]), file("id,a\nk,-1.0\n")):
        assert answers(training, new, missing=[-1, "x"]) == blank


def test_codes_that_lost_their_zeros_are_the_same_codes(file, answers):
    training = file(lines("code,y", ["007", "012", "345"] * 9, [9.5, 1.5, 4.5] * 9), "train.csv")
    assert answers(training, {"code": [7, 12, 345]}) == [9.5, 1.5, 4.5]


def test_a_slip_in_new_numbers_is_named(answers):
    with refusal('row 3 is "about 3"'):
        answers({"a": np.arange(9.0), "y": np.arange(9) + 0.5}, {"a": ["1", "2", "about 3"]})


def test_records_and_single_rows(answers):
    a = np.random.default_rng(0).normal(size=(30, 2))
    training = pd.DataFrame({"a": a[:, 0], "b": a[:, 1], "y": a.sum(1)})
    row = {"b": 2, "extra": "text", "a": 1}
    for new in (row, [row], pd.Series(row), list(pd.DataFrame([row]).itertuples())):
        assert answers(training, new) == [3]
    assert answers(training.to_dict("records"), [row, {"a": 4, "b": 1}]) == [3, 5]


def test_a_text_pipeline_reads_new_text_by_every_route(tmp_path):
    rng, words = np.random.default_rng(0), [f"word{i}" for i in range(12)]
    y = rng.integers(0, 2, 200)
    text = [" ".join([*rng.choice(words, 6), "lost" if lost else "found"]) for lost in y]
    table = pl.DataFrame({"text": text, "y": y})
    pipeline = make_pipeline(
        make_column_transformer((TfidfVectorizer(), "text")), LogisticRegression()
    )
    train, test = fw.Dataset(table, "y", features="text").split()
    model, new = fw.fit(pipeline, train), table[test.positions]
    direct = pipeline.fit(table[train.positions].to_pandas(), y[train.positions])
    expected = direct.predict_proba(new.to_pandas())[:, 1]
    new.write_csv(path := tmp_path / "new.csv")
    model.predict_file(path, tmp_path / "out.csv")
    for found in (*map(model.predict, (test, new, path)), pl.read_csv(tmp_path / "out.csv")):
        np.testing.assert_allclose(found["p_1"], expected, rtol=1e-6)
    assert model.evaluate(new)["auc"].value == model.evaluate(test)["auc"].value > 0.95


def test_a_split_keeps_the_index_of_its_rows():
    table = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50) + 0.5}, index=range(100, 150))
    train, test = fw.Dataset(table, "y").split()
    found = fw.fit("linear", train).predict(test)
    np.testing.assert_allclose(found["predicted"], table["y"][found.index])


DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y", "%Y%m%d", "%B %d, %Y"]
MONTHS = ["%Y-%m", "%YM%m", "%b-%y", "%b-%Y", "%m/%Y"]
TIMES = ["%Y-%m-%d %H:%M", "%Y%m%dT%H%M%S", "%d/%m/%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%S+09:00"]
TIMES += ["%m/%d/%y %I:%M %p"]
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "\\N", "?"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]


def random_table(rng, rows=40):
    start = dt.datetime(2015, 1, 1)
    frame = pl.DataFrame(
        {
            "amount": (rng.uniform(0, 12, rows) ** 4).round(2),
            "ratio": rng.uniform(1, 9, rows).round(3),
            "count": rng.integers(0, 4000, rows),
            "share": rng.integers(0, 100, rows) / 100,
            "day": [start.date() + dt.timedelta(int(d)) for d in rng.integers(0, 3000, rows)],
            "month": [dt.date(2019, int(month), 1) for month in rng.integers(1, 13, rows)],
            "moment": [start + dt.timedelta(minutes=int(m)) for m in rng.integers(0, 10**6, rows)],
            "word": rng.choice(["Zoë", "None", "a b", "€50 off"], rows),
            "code": rng.choice(["007", "0412", "93270"], rows),
            "member": rng.random(rows) < 0.5,
            "y": rng.normal(size=rows).round(2),
        }
    )
    gaps = (pl.when(pl.Series(rng.random(rows) > 0.1)).then(name) for name in frame.columns[:-1])
    return frame.with_columns(gaps)


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return stream.getvalue()


def as_text_file(frame, rng):
    """The table in a form drawn from those in the manual."""

    def draw(options):
        return options[rng.integers(len(options))]

    separator, blank, pad = draw(",;\t| "), draw(BLANKS), draw(["", " "])
    pad = "" if separator == " " else pad
    marks = str.maketrans(draw([{}, {".": ",", ",": "."}, {".": ",", ",": " "}]))
    group, sign, quote_all = draw(["", ","]), draw(["", "€", "$"]), draw([False, True])
    day, month, time, percent = draw(DATES), draw(MONTHS), draw(TIMES), draw([False, True])
    spell = {
        "amount": lambda v: sign + f"{v:{group}.2f}".translate(marks),
        "ratio": lambda v: f"{v:.3f}".translate(marks),
        "count": lambda v: f"{v:{group}}".translate(marks),
        "share": lambda v: f"{v:.0%}" if percent else str(v).translate(marks),
        "day": lambda v: v.strftime(day),
        "month": lambda v: v.strftime(month),
        "moment": lambda v: v.strftime(time),
        "y": lambda v: str(v).translate(marks),
    }

    def field(name, value):
        cell = blank if value is None else spell.get(name, str)(value)
        return f'"{cell}"' if quote_all or separator in cell else pad + cell

    rows = [separator.join(map(field, frame.columns, row, strict=True)) for row in frame.rows()]
    above = draw([[], [f"sep={separator}"], *[["Sales by day", ""]] * (separator != " ")])
    text = draw(["\n", "\r\n", "\r"]).join([*above, separator.join(frame.columns), *rows, ""])
    content = unicodedata.normalize(draw(["NFC", "NFD"]), text).encode(draw(ENCODINGS))
    return draw([bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped])(content)


@pytest.mark.parametrize("seed", range(40))
def test_the_training_file_is_predicted_as_the_training_frame(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    frame, path = random_table(rng), tmp_path / "table"
    if seed % 10 == 0:
        frame.write_parquet(path)
    elif seed % 10 == 1:
        frame.write_excel(path := tmp_path / "table.xlsx")
    else:
        path.write_bytes(as_text_file(frame, rng))
    try:
        data = fw.Dataset(path, "y")
    except fw.FoldwiseError as error:
        assert "Cannot tell whether" in str(error)
        pytest.skip(str(error))
    model = fw.fit("linear", data)
    model.save(tmp_path / "model.fw")
    expected = fw.fit("linear", fw.Dataset(frame, "y")).predict(frame)["predicted"]
    for each in (model, fw.load(tmp_path / "model.fw")):
        for source in (path, frame, data, fw.read(path)):
            np.testing.assert_allclose(each.predict(source)["predicted"], expected, atol=1e-6)
    for rows in (frame, fw.read(path, as_text=lambda name: True)):
        singly = [model.predict(row)["predicted"][0] for row in rows.head(6).to_dicts()]
        np.testing.assert_allclose(singly, expected[:6], atol=1e-6)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 600)
    model.predict_file(path, tmp_path / "out.csv")
    np.testing.assert_allclose(pl.read_csv(tmp_path / "out.csv")["predicted"], expected, atol=1e-6)
