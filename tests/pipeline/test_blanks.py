"""A blank in a column that had none in training."""

import numpy as np
import polars as pl
import pytest
from made import numbers
from sklearn.ensemble import HistGradientBoostingRegressor

import foldwise as fw
from foldwise.models.family import FAMILIES
from foldwise.pipeline import blanks

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
_ = fw.models  # Importing it fills the register.
QUICK = {"forest": {"trees": 30}, "bagging": {"trees": 30}, "neural_net": {"epochs": 20}}


def for_task(task):
    return [name for name, family in FAMILIES.items() if task in family.tasks]


def quick(name):
    return FAMILIES[name](**QUICK.get(name, {}))


def predicted(model, rows):
    return model.predict(pl.DataFrame(rows, strict=False))["predicted"].to_numpy()


def uniform(low, high, rows=300, seed=0):
    return np.random.default_rng(seed).uniform(low, high, rows)


@pytest.mark.parametrize(
    "model", [*for_task("regression"), HistGradientBoostingRegressor()], ids=str
)
def test_the_answer_is_middling_and_not_that_for_zero(model):
    latitude = uniform(47, 48)
    data = fw.Dataset({"latitude": latitude, "y": latitude}, "y")
    fitted = fw.fit(quick(model) if model in FAMILIES else model, data, workers=1)
    assert predicted(fitted, {"latitude": [None, 47.1]})[0] == pytest.approx(47.5, abs=0.1)


@pytest.mark.parametrize("name", for_task("regression"))
def test_it_is_not_the_peak_that_lies_at_the_columns_mean(name):
    x = uniform(-1, 1)
    model = fw.fit(quick(name), fw.Dataset({"x": x, "y": 1 - np.abs(x)}, "y"), workers=1)
    assert predicted(model, {"x": [None, 0.0]})[0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", for_task("classification"))
def test_a_probability_is_middling(name):
    x = uniform(47, 48)
    y = np.where(uniform(47.2, 47.8, seed=1) < x, "yes", "no")
    model = fw.fit(quick(name), fw.Dataset({"x": x, "y": y}, "y"), workers=1)
    assert model.predict({"x": [None, 47.1]})["p_yes"][0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("name", ["forest", "tree", "knn", "linear"])
def test_a_blank_category_stands_for_its_levels_by_their_shares(name):
    level = np.repeat(["a", "b"], [225, 75])
    data = fw.Dataset({"level": level, "y": (level == "b") * 100 + uniform(-1, 1)}, "y")
    model = fw.fit(quick(name), data, workers=1)
    assert predicted(model, {"level": [None, "a"]})[0] == pytest.approx(25, abs=1)


def test_it_is_the_mean_of_the_answers_at_the_weighted_quantiles():
    x = uniform(0, 1)
    data = fw.Dataset({"x": x, "y": x}, "y", weights=np.where(x > 0.5, 9, 1))
    answer = predicted(fw.fit("knn", data), {"x": [None, 0.0]})[0]
    assert answer == pytest.approx(np.average(x, weights=data.sample.weights), abs=0.02)


def test_two_blank_columns_do_not_rise_and_fall_together():
    a, b = uniform(-1, 1, 600), uniform(-1, 1, 600, seed=1)
    model = fw.fit("knn", fw.Dataset({"a": a, "b": b, "y": np.abs(a - b)}, "y"))
    assert predicted(model, {"a": [None, 0.0], "b": [None, 0.0]})[0] > 0.4


@pytest.mark.parametrize("name", ["linear", "knn"])
def test_a_value_that_other_columns_fix_is_worked_out_from_them(name):
    a, b = uniform(0, 10), uniform(0, 10, seed=1)
    model = fw.fit(name, fw.Dataset({"a": a, "b": b, "sum": a + b, "y": 3 * a - b}, "y"))
    blank, whole = predicted(model, {"a": [9.0, 9.0], "b": [8.0, 8.0], "sum": [None, 17.0]})
    assert blank == pytest.approx(whole)


def test_a_blank_that_training_had_keeps_what_was_learned_of_it():
    x = np.where(np.arange(300) % 5, uniform(0, 1), np.nan)
    data = fw.Dataset({"x": x, "y": np.nan_to_num(x, nan=10)}, "y")
    model = fw.fit(quick("forest"), data, workers=1)
    assert predicted(model, {"x": [None, 0.5]})[0] == pytest.approx(10, abs=0.1)


def test_a_step_that_imputes_is_given_the_blank():
    x = uniform(0, 1) ** 4
    model = fw.fit("knn", fw.Dataset({"x": x, "y": x}, "y"), steps=["impute"])
    blank, median = predicted(model, {"x": [None, np.median(x)]})
    assert blank == median


def test_a_fold_answers_as_a_model_fitted_to_its_rows_does():
    x = uniform(47, 48)
    table = pl.DataFrame({"x": np.r_[np.nan, x[1:]], "y": x})
    study = fw.tune(
        fw.models.knn(), fw.Dataset(table, "y"), folds=fw.folds.given(np.arange(300) % 2)
    )
    alone = fw.fit("knn", fw.Dataset(table[1::2], "y"))
    held_out = study.predictions().filter(split=0)["predicted"]
    np.testing.assert_allclose(held_out, predicted(alone, table[::2]))


def test_the_answer_depends_on_no_other_row_nor_on_saving(monkeypatch, tmp_path):
    a, b = uniform(0, 1), uniform(0, 1, seed=1)
    y = np.array(["x", "y", "z"])[np.digitize(a + b, [0.7, 1.3])]
    model = fw.fit("knn", fw.Dataset({"a": a, "b": b, "y": y}, "y"))
    new = pl.DataFrame({"a": [0.1, None, 0.9, None, 0.4], "b": [0.2, 0.3, None, None, 0.9]})
    together = model.predict(new)
    singly = pl.concat(model.predict(row) for row in new.iter_slices(1))
    np.testing.assert_allclose(numbers(singly), numbers(together))
    model.save(tmp_path / "model.fw")
    monkeypatch.setattr(blanks, "_BLOCK_CELLS", 1)
    assert fw.load(tmp_path / "model.fw").predict(new).equals(together)
