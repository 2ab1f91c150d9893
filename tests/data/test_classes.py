"""Class labels and group ids keep their spelling."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foldwise as fw

X = np.linspace(0, 1, 60)
GENOTYPES = ["AA", "Aa", "aa"]


@pytest.fixture(params=["frame", "file"])
def source(request, tmp_path):
    def make(**columns):
        frame = pl.DataFrame({"x": X, **columns})
        frame.write_csv(tmp_path / "table.csv")
        return frame if request.param == "frame" else tmp_path / "table.csv"

    return make


@pytest.mark.parametrize(
    "labels",
    [
        ["01", "1"],
        ["1.0", "1.10"],
        ["01", "02", "03"],
        ["1000", "1e3"],
        ["9999999999999999998", "9999999999999999999"],
    ],
)
def test_labels_are_not_read_as_numbers(labels, source):
    table = source(y=np.repeat(labels, 60 // len(labels)))
    data = fw.Dataset(table, "y")
    model = fw.fit("lda", data)
    assert data.classes == sorted(set(model.predict(table)["predicted"])) == labels
    assert model.evaluate(table)["accuracy"].value == 1


def test_classes_that_differ_in_case_must_be_declared(source):
    table = source(y=GENOTYPES * 20)
    with pytest.raises(fw.FoldwiseError, match=r'both "AA" and "Aa".*categorical'):
        fw.Dataset(table, "y")
    assert fw.Dataset(table, "y", categorical="y").classes == GENOTYPES


@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical(GENOTYPES * 20),
        pl.Series(GENOTYPES * 20, dtype=pl.Enum(GENOTYPES)),
        pl.Series(GENOTYPES * 20, dtype=pl.Categorical),
    ],
)
def test_a_categorical_type_declares_them(y):
    assert fw.Dataset({"x": X}, y).classes == GENOTYPES
    assert fw.Dataset({"x": X, "y": y}, "y").classes == GENOTYPES


@pytest.mark.parametrize("labels", [["Aa", "aa"], ["01", "1"]])
def test_the_positive_class_is_matched_exactly_first(labels):
    for label in labels:
        assert fw.Dataset({"x": X}, pd.Categorical(labels * 30), positive=label).positive == label


@pytest.mark.parametrize("first", [10**18, 10**19 - 100])
def test_long_group_ids_stay_distinct(first, source):
    ids = pl.Series([first + row // 4 for row in range(60)], dtype=pl.UInt64)
    assert len(set(fw.Dataset(source(y=X, g=ids), "y", groups="g").sample.groups)) == 15
