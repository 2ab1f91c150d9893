"""Columns that only name or number the rows."""

import numpy as np
import pandas as pd
import pytest
from references import DATA

import foldwise as fw

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=100)
COUNT = np.arange(1, 101)
SHUFFLED = RNG.permutation(COUNT)
LONG = RNG.integers(10**9, 10**10, 100)
PRICES = RNG.choice(900_000, 100, replace=False) + 50_000


def features(name, values, **options):
    return fw.Dataset({name: values, "noise": NOISE}, NOISE**2, **options).features


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNT) for name in ("id", "Unnamed: 0", "index", "X", "Order", "S.No", "row")),
        *((name, LONG) for name in ("PassengerId", "customer_id", "userID", "PID", "account no")),
        ("Order", SHUFFLED),
        ("Unnamed: 0", np.sort(PRICES)),
        ("id", np.r_[LONG[:95], LONG[:5]]),
        ("id", np.r_[np.nan, LONG[1:]]),
        ("id", [f"A{n}" for n in np.r_[LONG[:98], LONG[:2]]]),
        ("name", [f"A{n}" for n in LONG]),
    ],
)
def test_an_identifier_is_left_out_unless_features_names_it(name, values):
    assert features(name, values) == ["noise"]
    assert features(name, values, features=[name, "noise"]) == [name, "noise"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNT) for name in ("x", "day", "age", "number of visits")),
        *((name, PRICES) for name in ("price", "paid", "bid", "cost per case", "cell number")),
        ("year", COUNT + 1920),
        ("store_id", COUNT % 7),
        ("id", NOISE + 5),
        ("X", PRICES),
    ],
)
def test_a_measurement_stays(name, values):
    assert features(name, values) == [name, "noise"]


def test_the_quartets_x_and_a_lone_count_stay():
    assert "x" in fw.Dataset(DATA / "quartet.csv", "y1").features
    assert fw.Dataset({"X": COUNT}, NOISE).features == ["X"]


def test_a_table_of_identifiers_is_refused_with_the_way_out():
    with pytest.raises(fw.FoldwiseError, match=r'Left out "id".*keep one with features='):
        fw.Dataset({"id": COUNT}, NOISE)


@pytest.mark.parametrize("chosen", [None, ["id", "noise"]])
def test_row_numbers_do_not_hide_duplicates(chosen):
    twice = pd.DataFrame({"id": np.arange(200), "noise": np.tile(NOISE, 2)})
    study = fw.tune("baseline", fw.Dataset(twice, twice.noise.to_numpy() ** 2, features=chosen))
    assert any("have an exact duplicate" in finding for finding in study.findings)
