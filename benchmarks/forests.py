"""Forests."""

from functools import partial
from importlib import import_module

from benchmarks import problems
from benchmarks.contestants import foldwise, grid_search, grid_search_in, in_r
from benchmarks.workload import Workload


def _forest(module, classes, mtry, trees, leaf):
    ensemble = import_module(f"{module}.ensemble")
    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    return kind(min_samples_leaf=leaf, random_state=0), {
        "max_features": mtry,
        "n_estimators": trees,
    }


def workload(name, title, load, targets, mtry, trees, leaf=1, classes=True, tolerance=0.02):
    ours = foldwise(load, lambda models: models.forest(mtry=mtry, trees=trees, min_leaf=leaf))
    peers = {
        "scikit-learn": grid_search(load, partial(_forest, "sklearn", classes, mtry, trees, leaf)),
        # It has no build for our Python.
        "intelex": grid_search_in(
            "INTELEX_PYTHON", load, partial(_forest, "sklearnex", classes, mtry, trees, leaf)
        ),
        "ranger": in_r(load, "ranger", mtry=mtry, trees=trees[0], leaf=leaf),
    }
    Workload(name, title, {"foldwise": ours, **{p: peers[p] for p in targets}}, tolerance, targets)


CONTINUOUS = {"scikit-learn": 6, "intelex": 1, "ranger": 1}

workload(
    "forest-ames",
    "forest, ames' 33 numeric columns, 100 trees, leaf 5, 5 folds",
    problems.ames,
    CONTINUOUS,
    [11],
    [100],
    leaf=5,
    classes=False,
    tolerance=0.04,
)
workload(
    "forest-vehicle",
    "forest, vehicle, 500 trees, 5 folds",
    problems.vehicle,
    CONTINUOUS,
    [4],
    [500],
)
workload(
    "forest-large",
    "forest, 100,000 x 50, 50 trees, one split",
    partial(problems.continuous, 100_000),
    CONTINUOUS | {"intelex": 3},
    [7],
    [50],
)
workload(
    "forest-mtry",
    "forest, Fashion, mtry 1 to 10, 200 trees, 10 folds",
    problems.fashion,
    {"scikit-learn": 10, "intelex": 5, "ranger": 10},
    list(range(1, 11)),
    [200],
)
workload(
    "forest-grid",
    "forest, Fashion, mtry {8, 10, 12} x trees {500, 1000}, 10 folds",
    problems.fashion,
    {"scikit-learn": 15},
    [8, 10, 12],
    [500, 1000],
)


def one_split_of_fashion():
    problem = problems.fashion()
    problem.splits = problem.splits[:1]
    return problem


workload(
    "forest-fashion",
    "one forest, Fashion, the usual mtry, 200 trees, one split; run it with --cores 1",
    one_split_of_fashion,
    {"scikit-learn": 10},
    [28],
    [200],
)
