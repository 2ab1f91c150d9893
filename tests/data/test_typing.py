"""How cells become typed columns, in files and in frames of text."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import refusal

import foldwise as fw
from foldwise.data import dates

Y = list(np.linspace(0.5, 9.5, 24))


@pytest.fixture
def saved(tmp_path):
    def saved(separator=",", quote_style="necessary", **columns):
        path = tmp_path / "table.csv"
        pl.DataFrame(columns).write_csv(path, separator=separator, quote_style=quote_style)
        return path

    return saved


@pytest.fixture(params=["file", "quoted file", "frame"])
def table(request, saved):
    """A column `a` of these cells, repeated beside a target."""

    def table(cells):
        columns = {"a": (cells * 24)[:24], "y": Y}
        if request.param == "frame":
            return pd.DataFrame(columns)
        return saved(quote_style="always" if "quoted" in request.param else "necessary", **columns)

    return table


def first_values(source, count, **options):
    return fw.Dataset(source, "y", **options).frame()["a"].head(count).to_list()


@pytest.mark.parametrize(
    "codes",
    [
        ["00412", "02950", "10560"],
        ["7", "07", "007"],
        ["1234567890123456781", "1234567890123456782"],
        ["91234567890123456781", "91234567890123456782"],
        ["1001", "1002", "1003", "PC 17", "1004", "1005", "1006", "A/5 21"],
        ["250.01", "428", "V45", "414", "E849", "786"],
        ["2010-11", "2011-12"],
        ["2009-10", "2011-12", "2012-13"],
    ],
)
def test_codes_stay_as_they_are(table, codes):
    assert first_values(table(codes), len(codes)) == codes


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0", "10", "-3"], [0, 10, -3]),
        (["93.5-", "1,200.25-", "12-"], [-93.5, -1200.25, -12]),
        (["12,-", "1.200,-", "3,50"], [12, 1200, 3.5]),
        (["0.5", "007.5", "1e3"], [0.5, 7.5, 1000]),
        (["1,5", "1.234,25"], [1.5, 1234.25]),
        ([" 1 ", "***", "NA", "", "4"], [1, None, None, None, 4]),
        (["TRUE", "false", "NA"], [1, 0, None]),
        (["20141013", "20141399"], [20141013, 20141399]),
    ],
)
def test_numbers(table, cells, values):
    assert first_values(table(cells), len(cells)) == values


@pytest.mark.parametrize("slips", [["about 12", "about 15"], ["12 kg", "3 kg"], ["15K", "2M"]])
def test_many_slips_among_numbers_are_not_codes(table, slips):
    with refusal(f'holds numbers, but row 6 is "{slips[0]}"'):
        fw.Dataset(table(["1", "2", "3", "4", "5", *slips]), "y")


@pytest.mark.parametrize(
    "form",
    ["%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%b-%Y", "%B %Y", "%b-%y", "%Y%m%d", "%Y%m%dT%H%M%S"],
)
def test_months_and_compact_dates(table, form):
    days = [dt.datetime(2018, 3, 1), dt.datetime(2020, 11, 1), dt.datetime(2019, 5, 1)]
    assert first_values(table([day.strftime(form) for day in days]), 3) == days


def test_whole_numbers_in_a_frame_can_be_dates_or_long_codes():
    frame = pd.DataFrame({"a": [20141013, None] * 12, "b": [2**62, 2**62 + 1] * 12, "y": Y})
    day, code = fw.Dataset(frame, "y").schema.features
    assert (day.kind, code.levels) == ("date", (str(2**62), str(2**62 + 1)))


def test_a_leading_zero_late_in_a_file(saved):
    assert fw.read(saved(a=["10560"] * 900 + ["00412"], b=range(901)))["a"][-1] == "00412"


def test_long_group_ids_stay_apart(saved):
    groups = [str(10**19 + i % 6) for i in range(24)]
    for source in (saved(g=groups, a=Y, y=Y), {"g": list(map(int, groups)), "a": Y, "y": Y}):
        assert len(set(fw.Dataset(source, "y", groups="g").sample.groups)) == 6


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (["01", "1", "02"], None, ["01", "02", "1"]),
        (["1.1", "1.10", "1.2"], None, ["1.1", "1.10", "1.2"]),
        (["1.10", "1.20", "1.3"], "classification", ["1.10", "1.20", "1.3"]),
        (["2020-01", "2020-02", "2020-03"], None, ["2020-01", "2020-02", "2020-03"]),
        (["0", "1", "1"], None, [0, 1]),
        (["0.0", "1.0", "1.0"], None, [0, 1]),
    ],
)
def test_classes_keep_their_spelling(saved, labels, task, classes):
    assert fw.Dataset(saved(a=Y, y=labels * 8), "y", task=task).classes == classes


def test_amounts_in_the_target_may_be_spelled_in_any_way(table):
    data = fw.Dataset(table(["1.5", "1.50", "2", "7.25"]), "a", task="regression")
    assert data.sample.y[:4].tolist() == [1.5, 1.5, 2, 7.25]
    padded = fw.Dataset(table(["01", "02", "10"]), "a", task="regression")
    assert padded.sample.y[:3].tolist() == [1, 2, 10]


@pytest.mark.parametrize(
    "years", [[1965, 1972, 1958, 1990], [1998, 2003], [1935, 1960, 1985, 2005], [2024, 2041]]
)
def test_two_digit_years_keep_their_order(table, years, monkeypatch):
    monkeypatch.setattr(dates, "this_year", lambda: 2027)
    found = first_values(table([f"25/03/{year % 100:02}" for year in years]), len(years))
    assert [day.year for day in found] == years


def test_markers_among_words_are_levels_only_in_a_frame(saved):
    columns = {"a": ["NA", " EU", "EU ", ""] * 6, "y": Y}
    assert first_values(columns, 4) == ["NA", "EU", "EU", None]
    assert first_values(saved(**columns), 4) == [None, "EU", "EU", None]


def test_a_frame_of_text_settles_one_column_by_another():
    columns = {"a": ["01/02/2024"] * 24, "b": ["13/02/2024"] * 24, "y": Y}
    assert first_values(columns, 1) == [dt.datetime(2024, 2, 1)]
    columns = {"a": ["1,250"] * 24, "b": ["2,5"] * 24, "y": Y}
    assert first_values(columns, 1) == [1.25]


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_lists_in_another_column_do_not_set_the_decimal_mark(saved, separator):
    path = saved(separator, price=["1,250", "2,400", "950"], tags=["1,2", "3,4", "2,5"])
    with refusal("decimal="):
        fw.read(path)
    assert fw.read(path, decimal=".")["price"].to_list() == [1250, 2400, 950]


def test_missing_names_the_blanks_of_the_table_or_of_a_column(saved):
    path = saved(a=["-9", "-9.0", "2.5"], b=["x", "NA", "-9"], c=["1", "x", "NA"])
    assert fw.read(path, missing=[-9, "x"]).rows() == [
        (None, None, 1),
        (None, "NA", None),
        (2.5, None, None),
    ]
    assert fw.read(path, missing={"A": [2.5], "b": []}).rows() == [
        (-9, "x", "1"),
        (-9, "NA", "x"),
        (None, "-9", None),
    ]
    with refusal('no column "d"'):
        fw.read(path, missing={"d": []})
    with refusal("takes text and numbers"):
        fw.read(path, missing=[[1]])


def test_with_no_markers_only_an_empty_cell_is_blank(table):
    assert first_values(table(["NA", "EU", ""]), 3, missing=[]) == ["NA", "EU", None]
    with refusal('row 3 is "NA". Correct or blank that cell, or name it in missing='):
        fw.Dataset(table(["1", "2", "NA"]), "y", missing=[])


def test_missing_applies_to_typed_tables(tmp_path):
    days = [dt.date(1900, 1, 1), dt.date(2024, 1, 1)]
    frame = pl.DataFrame({"a": pl.Series([-9.9, 1], dtype=pl.Float32), "day": days})
    frame.write_parquet(path := tmp_path / "table.parquet")
    assert fw.read(path, missing=[-9.9, "1900-01-01"]).rows() == [(None, None), (1, days[1])]


@pytest.mark.parametrize("twin", ["PAVED ROAD", "paved road.", "paved\u00a0road"])
def test_levels_that_differ_as_a_slip_would_stay_apart_with_a_note(table, twin):
    data = fw.Dataset(table(["paved road", twin, "gravel"]), "y")
    assert len(data.schema.features[0].levels) == 3
    assert twin in data.notes[0] and "count as two levels" in data.notes[0]
