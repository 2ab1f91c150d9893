"""The forest's bins, and the walk along the rows for many classes, against the plain ways."""

import numpy as np
import pytest

import foldwise as fw
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.trees import choice, voting
from foldwise.models.trees.grower import draw_bootstrap
from foldwise.models.trees.layout import MOST_ROWS_IN_LANES

ROWS = 3000


def table(classes, digits=None, blanks=0.0, rows=ROWS):
    random = np.random.default_rng(classes)
    x = random.uniform(-2, 2, size=(rows, 5))
    x = x if digits is None else x.round(digits)
    y = x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows) / 2
    x[random.random(x.shape) < blanks] = np.nan
    return x, y.argsort().argsort() * classes // rows if classes else y


def dataset(x, y, **roles):
    return fw.Dataset(x, y, task="regression" if y.dtype == float else "classification", **roles)


def answers(model, data, x):
    return fw.fit(model, data, workers=1).predict(x).to_numpy()


def grown(family, sample, **settings):
    return family.fit(sample, [family.choose(**settings).settings], Run())[0]


@pytest.mark.parametrize("blanks", [0.0, 0.2])
@pytest.mark.parametrize("classes", [0, 2, 3, 12])
def test_columns_of_few_values_give_the_exact_forest(classes, blanks):
    x, y = table(classes, digits=1, blanks=blanks)
    # Halves add up exactly, so that both searches see the same ties.
    data = dataset(x, y, weights=np.arange(ROWS) % 2 + 0.5)
    new = table(classes, blanks=0.1)[0]
    binned, exact = (fw.models.forest(trees=3, exact=exact) for exact in (False, True))
    np.testing.assert_array_equal(answers(binned, data, new), answers(exact, data, new))


@pytest.mark.parametrize("mtry", [1, 2, 3, 5, 7, 8, 9, 20])
@pytest.mark.parametrize("classes", [0, 2])
def test_any_number_of_lanes_gives_the_exact_tree(classes, mtry):
    # The root has too many rows for lanes, and its descendants do not.
    random = np.random.default_rng(mtry)
    x, y = table(classes, digits=1, blanks=0.05, rows=2 * MOST_ROWS_IN_LANES)
    x = np.c_[x, random.integers(4, size=(len(x), 14)), np.ones(len(x))]
    settings = {"trees": 1, "mtry": mtry, "min_leaf": 7, "max_depth": 7}
    binned, exact = (
        grown(fw.models.forest, dataset(x, y).sample, exact=exact, **settings)["batches"][0][
            "nodes"
        ]
        for exact in (False, True)
    )
    for field in "column", "threshold", "missing":
        np.testing.assert_array_equal(binned[field], exact[field])
    np.testing.assert_allclose(binned["gain"], exact["gain"], rtol=1e-3)


@pytest.mark.parametrize("classes", [0, 2])
def test_lanes_find_the_best_split_under_very_uneven_weights(classes):
    x, y = table(classes, digits=1)
    weights = np.random.default_rng(0).lognormal(sigma=4, size=ROWS)
    sample = dataset(x, y, weights=weights).sample
    binned, exact = (
        grown(fw.models.bagging, sample, trees=1, max_depth=1, exact=exact)["batches"][0]["nodes"]
        for exact in (False, True)
    )
    assert binned["column"][0] == exact["column"][0]
    assert binned["gain"][0] == pytest.approx(exact["gain"][0], rel=0.05)


@pytest.mark.parametrize("classes", [0, 2, 3, 12])
def test_a_binned_tree_still_parts_every_row_that_it_drew(classes):
    x, y = table(classes, blanks=0.02)
    x[:, 3] = np.where(x[:, 3] < 1, 0, x[:, 3] ** 20)
    counts = np.empty(ROWS)
    draw_bootstrap(np.random.SeedSequence(0).generate_state(1, np.uint64), counts)
    for columns in x, np.nan_to_num(x[:, :1], nan=np.arange(ROWS)[:, None] + 9.0):
        sample = dataset(columns, y).sample
        state = grown(fw.models.forest, sample, trees=1, min_leaf=1)
        [predicted] = fw.models.forest.predict([state], sample.x, Run()).values
        predicted = predicted.argmax(1) if classes else predicted[:, 0]
        np.testing.assert_allclose(predicted[counts > 0], sample.y[counts > 0])


def test_bins_are_as_accurate_as_exact_splits():
    x, y = table(0, rows=2 * ROWS)
    data, new = dataset(x[:ROWS], y[:ROWS]), x[ROWS:]
    binned, exact = (
        np.std(
            answers(fw.models.forest(trees=200, mtry=3, exact=exact), data, new)[:, 0] - y[ROWS:]
        )
        for exact in (False, True)
    )
    assert binned != exact
    assert binned < exact * 1.01


def test_bins_come_from_the_fitted_rows_alone():
    x, y = table(2)
    within = dataset(x, y).sample.take(np.arange(2000))
    alone = dataset(x[:2000], y[:2000]).sample
    first, second = (grown(fw.models.forest, one, trees=2)["batches"][0] for one in (within, alone))
    np.testing.assert_array_equal(first["nodes"], second["nodes"])


def best_gain(x, y, weights, blanks_count):
    """The most that any cut of any column lowers the weighted Gini impurity."""

    def purity(rows):
        sums = np.bincount(y[rows], weights[rows])
        return sums @ sums / sums.sum()

    gains = []
    for column in x.T:
        blank = np.isnan(column)
        rows = ~blank | blanks_count
        for cut in np.unique(column[~blank])[:-1]:
            for left in (column <= cut, (column <= cut) | (blank & rows)):
                gains.append(purity(left) + purity(rows & ~left) - purity(rows))
    return max(gains)


@pytest.mark.parametrize("blanks", [0.0, 0.2])
def test_many_classes_get_the_best_gini_split(blanks):
    x, y = table(25, digits=2, blanks=blanks, rows=200)
    assert len(np.unique(x[:, 0])) * 25 > choice._SUMS_FOR_A_ROW * len(x)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    sample = dataset(x, y, weights=weights).sample
    y, weights = sample.y, sample.row_weights
    tree = grown(fw.models.tree, sample, cp=0.0, min_leaf=1, max_depth=1)
    assert tree["nodes"]["gain"][0] == pytest.approx(best_gain(x, y, weights, False), rel=1e-5)

    counts = np.empty(len(y))
    draw_bootstrap(np.random.SeedSequence(0).generate_state(1, np.uint64), counts)
    [batch] = grown(fw.models.bagging, sample, trees=1, max_depth=1)["batches"]
    drawn = counts > 0
    expected = best_gain(x[drawn], y[drawn], (weights * counts)[drawn], True)
    assert batch["nodes"]["gain"][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("levels", [3, 63, 64, 150])
def test_many_rows_follow_levels_as_a_few_do(levels, monkeypatch):
    random = np.random.default_rng(levels)
    x, y = table(0, blanks=0.05, rows=900)
    kinds = random.integers(levels, size=900)
    labels = np.where(random.random(900) < 0.05, None, np.char.add("L", kinds.astype(str)))
    data = fw.Dataset({"kind": labels, "a": x[:, 0] * 100}, y + np.sin(kinds))
    state = grown(fw.models.forest, data.sample.take(np.arange(600)), trees=4, mtry=2)
    new = data.sample.x.copy_values()
    new[:9, 0] = levels
    new = Table(new, data.sample.x.columns)
    assert len(voting._sets(state["batches"][0], 4 * 900))
    quick = fw.models.forest.predict([state], new, Run()).values
    monkeypatch.setattr(voting, "_MOST_WORDS", 0)
    np.testing.assert_array_equal(quick, fw.models.forest.predict([state], new, Run()).values)
