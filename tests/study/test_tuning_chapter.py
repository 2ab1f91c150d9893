"""Every mtcars figure of "Tuning and Comparing Prediction Models", through the public interface."""

import pytest
from made import words
from references import DATA, METRICS, Case, in_row_order, table

import foldwise as fw

NAMES = ["rmse", "rsq", "rsq_trad"]


def test_the_split_has_the_chapters_sizes_and_cars():
    case, cars = Case("tuning_chapter", "split"), fw.Dataset(DATA / "mtcars.csv", "mpg")
    assert [len(part) for part in cars.split(0.2)] == [25, 7]
    for role, name in (("dataset", "train"), ("test", "test")):
        part = cars.rows(case.spec(role)["rows"])
        assert (
            table("mtcars")["car"].gather(part.positions).to_list() == case.expected[f"{name}_cars"]
        )
        assert part.frame()["mpg"].to_list() == case.expected[f"{name}_mpg"]
    assert (case.tune("baseline", ["rmse"]).splits[0][1] + 1).tolist() == case.expected[
        "first_fold_one_based"
    ]


@pytest.mark.parametrize("key", ["cv_k4", "cv_k9", "cv_k9_same_folds"])
def test_cross_validation(key):
    case = Case("tuning_chapter", key)
    study = case.tune(fw.models.knn(k=case.inputs["k"], kernel="optimal"), NAMES)
    for name in NAMES:
        case.check(study.scores()[METRICS[name]], case.expected["per_fold"][name])
        case.check(study.table()[METRICS[name]][0], case.expected["mean"][name])
        case.check(study.table()[f"{METRICS[name]}_se"][0], case.expected["std_err"][name])
    case.check(in_row_order(study)["predicted"], case.expected["held_out"])


def test_neighbour_weights():
    case = Case("tuning_chapter", "cv_k4")
    line = {name: [1.0, 2, 3, 4, 9] for name in "abc"}
    for rank, weight in enumerate(case.expected["neighbour_weights"]):
        data = fw.Dataset(line, [float(i == rank) for i in range(5)], task="regression")
        model = fw.fit(fw.models.knn(k=4, kernel="optimal"), data)
        case.check(model.predict({name: [0.0] for name in "abc"})["predicted"][0], weight)


def test_the_test_set():
    case = Case("tuning_chapter", "test_k4")
    model = fw.fit(fw.models.knn(k=4, kernel="optimal"), case.data())
    case.check(model.predict(case.frame("test"))["predicted"], case.expected["predicted"])
    result = model.evaluate(case.data("test"))
    case.check(
        [result[METRICS[name]].value for name in NAMES], [case.expected[name] for name in NAMES]
    )


@pytest.mark.parametrize("scale", [True, False])
def test_plain_neighbours(scale):
    case = Case("tuning_chapter", "unweighted_k4")
    result = fw.fit(fw.models.knn(k=4, scale=scale), case.data()).evaluate(case.data("test"))
    expected = case.expected["scaled" if scale else "unscaled"]
    case.check([result[METRICS[name]].value for name in NAMES], [expected[name] for name in NAMES])


def test_the_grid_and_its_rules():
    case = Case("tuning_chapter", "grid_k_1_to_11")
    model = fw.models.knn(k=case.inputs["k"], kernel="optimal")
    study = case.tune(model, ["rmse", "rsq"])
    for name in ("rmse", "rsq"):
        case.check(study.table()[METRICS[name]], case.expected[name]["mean"])
        case.check(study.table()[f"{METRICS[name]}_se"], case.expected[name]["std_err"])
    assert study.best().params["k"] == case.expected["best_by_rmse"]
    assert case.tune(model, ["rsq"]).best().params["k"] == case.expected["best_by_rsq"]
    assert study.best("one_se").params["k"] == case.expected["one_std_err_by_rmse"]
    assert study.best("tolerance", percent=5).params["k"] == case.expected["pct_loss_5_by_rmse"]
    assert "r2_corr prefers knn (k = 2, kernel = optimal). Choosing it would change" in words(study)
