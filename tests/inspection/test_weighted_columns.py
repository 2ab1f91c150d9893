"""Judging columns, with weights and groups."""

import numpy as np
import polars as pl
import pytest
from made import mixed_frame, numbers
from sklearn.ensemble import ExtraTreesClassifier

import foldwise as fw

COUNTS = np.random.default_rng(0).integers(1, 5, 160)
COPIES, NINE_TIMES = np.repeat(np.arange(160), COUNTS), np.tile(np.arange(160), 9)


def weighted_and_copied(classes):
    frame = mixed_frame(classes)
    return fw.Dataset(frame, "y", weights=COUNTS), fw.Dataset(frame[COPIES], "y", groups=COPIES)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_filter(classes):
    frame = mixed_frame(classes)
    plain = fw.Dataset(frame, "y"), fw.Dataset(frame[NINE_TIMES], "y", groups=NINE_TIMES)
    for pair in (weighted_and_copied(classes), plain):
        ours, theirs = (fw.importance(data, method="filter").values for data in pair)
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize(
    "options", [{}, {"design": "data"}, {"centre": "median", "spacing": "quantile"}], ids=str
)
def test_sensitivity(options):
    frame = mixed_frame(2).with_columns(w=COUNTS)
    data = fw.Dataset(frame, "y", weights="w")
    model = fw.fit("logistic", data)
    copied, *weighted = (
        fw.importance(model, rows, "sensitivity", **options).values
        for rows in (frame.drop("w")[COPIES], data, frame.drop("y"))
    )
    np.testing.assert_allclose(weighted, [copied, copied])


def test_a_shuffled_value_comes_from_a_row_as_often_as_its_weight_says():
    x = np.random.default_rng(0).normal(size=400) * np.repeat([1, 30], 200)
    data = fw.Dataset({"x": x, "y": x}, "y", weights=np.repeat([1, 1e-9], 200))
    loss = fw.importance(fw.fit("linear", data), data)["x"]
    assert loss == pytest.approx(2**0.5 * x[:200].std(), rel=0.1)


def test_copies_in_a_group_leave_bic_alone():
    frame = mixed_frame(0, blanks=False)
    once, grouped = (
        fw.subsets("linear", data, criterion="bic", folds=2)
        for data in (fw.Dataset(frame, "y"), fw.Dataset(frame[NINE_TIMES], "y", groups=NINE_TIMES))
    )
    assert grouped.features == once.features
    np.testing.assert_allclose(numbers(grouped.table()), numbers(once.table()), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (fw.models.forest(trees=40), {}),
        (fw.models.forest(trees=40), {"steps": "scale", "metric": "accuracy"}),
        ("tree", {}),
        (fw.models.boosting(trees=40), {}),
        (ExtraTreesClassifier(10), {}),
    ],
    ids=["forest", "with a step", "tree", "boosting", "wrapped"],
)
def test_a_real_flag_outlasts_noise_with_many_values(model, options):
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=200)
    y = np.where(rng.random(200) < 0.75, flag, 1 - flag)
    frame = pl.DataFrame(rng.normal(size=(200, 4))).with_columns(flag=flag, y=y)
    result = fw.rfe(model, fw.Dataset(frame, "y"), folds=3, sizes=1, workers=1, **options)
    assert result.features[0] == "flag"
    assert "ranking by permutation" in result.how


def test_redundant_columns_are_judged_as_copies_of_the_rows_would_be():
    rng = np.random.default_rng(0)
    heavy = np.arange(60) < 20
    a = rng.normal(size=60)
    table = pl.DataFrame(
        {
            "a": a,
            "twin": np.where(heavy, a, rng.normal(size=60)),
            "flag": np.where(heavy, 0, np.arange(60) % 2),
            "y": rng.normal(size=60),
        }
    )
    weights = np.where(heavy, 50, 1)
    weighted = fw.Dataset(table, "y", weights=weights)
    copies = fw.Dataset(table[np.repeat(np.arange(60), weights)], "y")
    for listed in (fw.correlated, fw.near_constant):
        assert not listed(fw.Dataset(table, "y"))
        assert list(listed(weighted)) == list(listed(copies)) != []
    assert fw.importance(fw.fit("linear", weighted), weighted).groups == {"a + twin": ["a", "twin"]}
