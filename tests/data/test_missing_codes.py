"""Numbers that stand for a blank."""

import numpy as np
import polars as pl
import pytest

import foldwise as fw

RNG = np.random.default_rng(0)
NEAR_TEN = RNG.normal(10, 2, 200)
Y = 2 * NEAR_TEN + RNG.normal(size=200)
RATINGS = RNG.integers(1, 6, 200)
INCOMES = RNG.uniform(0, 90_000, 200)


def starting_with(first, rest):
    return np.r_[first, rest[len(first) :]]


def blanks(values, **options):
    return fw.Dataset({"x": values}, Y, **options).frame()["x"].null_count()


@pytest.mark.parametrize(
    ("codes", "others"),
    [
        *(([code] * 2, NEAR_TEN) for code in (-999, -9999, -99, 99, 999, 9999, 99999, -999.9)),
        ([-999] * 150, NEAR_TEN),
        ([-999, -999, 9999, 9999], NEAR_TEN),
        ([97, 98, 99, 99], RATINGS),
        ([-9, -9, -8], RATINGS),
        ([-1] * 5, RATINGS + 2000),
        ([-999] * 5, INCOMES),
        ([-99] * 5, np.linspace(-20, 100, 200)),
        ([999] * 5, np.linspace(80, 480, 200)),
        ([9.96921e36] * 5, NEAR_TEN),
    ],
)
def test_a_repeated_far_code_is_a_blank(codes, others):
    values = starting_with(codes, others)
    assert blanks(values) == blanks(values.astype(np.float32)) == len(codes)


@pytest.mark.parametrize(
    ("first", "others"),
    [
        ([0] * 150, INCOMES + 1e6),  # no claim
        ([99_999] * 9, INCOMES),  # top-coded
        ([99_999] * 9, np.geomspace(100, 42_000, 200)),
        ([99] * 50, np.tile([10, 20, 25, 50], 50)),
        ([99] * 9, RNG.integers(18, 90, 200)),
        ([-1] * 50, RATINGS - 1),
        ([-999] * 3, INCOMES - 900),
        ([-999], NEAR_TEN),  # once is an outlier
        ([999] * 100, np.zeros(200)),
        ([100_000] * 9, NEAR_TEN),
        ([98] * 9, RATINGS),
    ],
)
def test_a_real_spike_is_kept(first, others):
    assert blanks(starting_with(first, others)) == 0


@pytest.mark.parametrize("array", [False, True])
def test_a_code_is_noted_and_stays_a_blank_in_new_rows(array, tmp_path):
    def table(x):
        return np.array(x)[:, None] if array else pl.DataFrame({"x0": x})

    data = fw.Dataset(table(starting_with([-999] * 10, NEAR_TEN)), Y)
    assert data.notes[0].startswith('Took -999 in "x0" for a blank')
    fw.fit("linear", data).save(tmp_path / "model.fw")
    predicted = fw.load(tmp_path / "model.fw").predict(table([12.0, -999.0, np.nan]))["predicted"]
    assert predicted[0] == pytest.approx(24, abs=0.5)
    assert predicted[1] == predicted[2]


def test_a_declared_category_is_no_code():
    assert blanks(starting_with([-999] * 5, RATINGS), categorical="x") == 0


@pytest.mark.parametrize(
    ("others", "task"), [(Y, None), (RATINGS, None), (RATINGS % 2, "classification")]
)
def test_a_code_in_the_target_is_refused(others, task):
    with pytest.raises(fw.FoldwiseError, match=r'is -999 in 10 rows.*missing=\{"y": \[-999\]\}'):
        fw.Dataset({"x": NEAR_TEN, "y": starting_with([-999] * 10, others)}, "y", task=task)


def test_a_class_may_be_called_99():
    data = fw.Dataset({"x": NEAR_TEN}, starting_with([99] * 20, RATINGS), task="classification")
    assert data.classes == [1, 2, 3, 4, 5, 99]


def test_missing_replaces_the_guess_in_the_columns_that_it_covers():
    coded = starting_with([-999, -999, -999, 0], NEAR_TEN)

    def counts(missing):
        frame = fw.Dataset({"a": coded, "b": coded}, Y, missing=missing).frame()
        return frame["a"].null_count(), frame["b"].null_count()

    assert counts(None) == (3, 3)
    assert counts([]) == (0, 0)
    assert counts([0, -999]) == (4, 4)
    assert counts({"a": [0]}) == (1, 3)
    assert fw.Dataset(coded[:, None], Y, missing=[0]).frame()["x0"].null_count() == 1


@pytest.mark.parametrize("form", ["name", "column", "array"])
@pytest.mark.parametrize(("markers", "rows"), [([-999], 190), ([], 200)])
def test_missing_settles_a_code_in_the_target(form, markers, rows):
    frame = pl.DataFrame({"x": NEAR_TEN, "target": starting_with([-999] * 10, Y)})
    source, target = {
        "name": (frame, "target"),
        "column": (frame, frame["target"]),
        "array": (frame.drop("target"), frame["target"].to_numpy()),
    }[form]
    for missing in (markers, {"target": markers}):
        data = fw.Dataset(source, target, missing=missing)
        assert (len(data), data.features, data.target) == (rows, ["x"], "target")
        assert np.isfinite(fw.fit("linear", data).evaluate(frame)["rmse"].value)


def test_with_no_markers_only_an_empty_cell_is_blank(tmp_path):
    (path := tmp_path / "t.csv").write_text("region,y\n" + "NA,1.5\nEU,2.5\n,3.5\n" * 5)
    assert fw.Dataset(path, "y", missing=[]).frame()["region"][:3].to_list() == ["NA", "EU", None]
