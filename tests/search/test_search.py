import numpy as np
import pytest
from made import mixed, noise, words
from references import Case, cases
from sklearn.linear_model import Ridge

import foldwise as fw
from foldwise.models.neighbours.knn import Knn
from foldwise.models.svm.family import Svm

SPANS = fw.models.svm(cost=fw.span(0.01, 100, log=True), kernel=["radial", "linear"])


def counted(monkeypatch, family):
    fits, original = [], family.fit
    monkeypatch.setattr(family, "fit", lambda *args: fits.append(args[2]) or original(*args))
    return fits


def test_a_users_grid_is_left_alone_and_its_edge_is_reported():
    study = fw.tune(fw.models.knn(k=[1, 2, 3]), mixed(0))
    assert study.table()["k"].to_list() == [1, 2, 3]
    assert "The best k of knn, 3, is on the edge of its range (1 to 3)" in study.findings[0]


def test_widening_keeps_the_spacing_and_reuses_what_is_computed(monkeypatch):
    fits = counted(monkeypatch, Knn)
    study = fw.tune(fw.models.knn(k=[100, 90, 80]), mixed(0, 400), folds=2, widen=True)
    ks = sorted(study.table()["k"])
    assert ks == [1, *range(10, 101, 10)]
    assert sum(map(len, fits)) == 2 * len(ks)
    assert (study.edges[0].verdict, study.estimate().approximate) == ("inside", True)
    assert "Widened k of knn to run from 1 to 100: the best, 10, is inside" in str(study.edges[0])


def test_widening_stops_at_a_hard_limit():
    x = np.random.default_rng(0).normal(size=(200, 7))
    study = fw.tune(
        fw.models.forest(mtry=[1, 2, 3], trees=30), fw.Dataset(x, x[:, 0]), folds=4, widen=True
    )
    assert (study.table()["mtry"].to_list(), study.edges[0].verdict) == (
        [1, 2, 3, 4, 5, 6, 7],
        "limit",
    )


def test_widening_a_geometric_grid_stops_where_the_curve_is_flat():
    x = np.random.default_rng(0).normal(size=(200, 2))
    data = fw.Dataset(x, x[:, 0] + np.random.default_rng(1).normal(size=200) / 9)
    study = fw.tune(fw.models.wrap(Ridge(), alpha=[100.0, 1000.0, 10000.0]), data, widen=True)
    alphas = np.sort(study.table()["alpha"])
    np.testing.assert_allclose(alphas[1:] / alphas[:-1], 10)
    assert alphas[0] <= 1
    assert study.edges[0].verdict in ("flat", "inside")
    flat = fw.tune(fw.models.tree(max_depth=[20, 25, 30]), data, widen=True)
    assert (len(flat.table()), flat.edges[0].verdict, flat.best().params) == (
        3,
        "flat",
        {"max_depth": 20},
    )


def test_default_spaces_widen_unless_told_not_to():
    data = noise(500, 3, seed=4)
    assert len(fw.tune("knn", data, metric="brier").table()) > len(
        fw.tune("knn", data, metric="brier", widen=False).table()
    )


@pytest.mark.parametrize(
    "search", [fw.search.random(24), fw.search.bayes(24), fw.search.race(24)], ids=lambda s: s.name
)
def test_searches_keep_their_budget_share_fits_and_ignore_the_workers(search, monkeypatch):
    fits = counted(monkeypatch, Svm)
    one = fw.tune(SPANS, mixed(2), folds=4, search=search, workers=1)
    assert len(one.table()) == 24
    assert one.table()["cost"].is_between(0.01, 100).all()
    assert sum(map(len, fits)) >= 3 * len(fits)
    assert one.scores().equals(fw.tune(SPANS, mixed(2), folds=4, search=search, workers=3).scores())


def test_random_search_fills_the_space_and_ends_when_it_is_used_up():
    costs = fw.tune(
        fw.models.svm(cost=fw.span(1e-4, 1, log=True)),
        mixed(2, 40),
        folds=2,
        search=fw.search.random(16),
    ).table()["cost"]
    assert np.histogram(np.log10(costs), range(-4, 1))[0].tolist() == [4] * 4
    assert sorted(fw.tune(fw.models.knn(k=fw.span(1, 6)), mixed(2), folds=2).table()["k"]) == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]


def test_bayesian_search_closes_in():
    study = fw.tune(fw.models.knn(k=fw.span(1, 100)), mixed(0), folds=3, search=fw.search.bayes(40))
    assert study.table()["k"][8:24].median() < 35
    assert "approximate" in study.estimate().method


def test_a_budget_in_seconds_says_that_it_cannot_be_reproduced():
    study = fw.tune(SPANS, mixed(2), folds=2, search=fw.search.random(seconds=1e-6))
    assert len(study.table()) == 4  # the candidates of the first shared fit
    assert "cannot be reproduced" in words(study)


@pytest.mark.parametrize(
    "folds",
    [
        fw.folds.vfold(10),
        fw.folds.bootstrap(12, "632"),
        fw.folds.monte_carlo(12),
        fw.folds.leave_one_out(),
    ],
    ids=repr,
)
def test_racing_drops_the_hopeless_and_scores_the_rest_as_the_grid_does(folds):
    model = fw.models.knn(k=range(1, 90, 4))
    grid, race = (
        fw.tune(model, mixed(0), folds=folds, search=search) for search in ("grid", "race")
    )
    finished = race.table()["status"] == "ok"
    assert len(race.scores()) < len(grid.scores()) * 0.6
    assert race.table().filter(finished)["rmse"].equals(grid.table().filter(finished)["rmse"])
    assert race.best().score <= grid.best().score + grid.table()["rmse_se"][grid.best().id]
    assert race.estimate().approximate
    assert len(race.predictions(21)) == len(grid.predictions(21))


@pytest.mark.parametrize("key", cases("comparison", "select_"))
def test_the_rules_against_caret(key):
    """The stored means and sds become five scores each, which a metric reads off."""
    case = Case("comparison", key)
    table, metric = case.inputs["table"], case.inputs["metric"]
    pattern = np.array([-2, -1, 0, 1, 2]) / np.sqrt(2.5)
    scores = np.array(table[metric])[:, None] + np.array(table[f"{metric}SD"])[:, None] * pattern

    class Replay(Ridge):
        def predict(self, x):
            return scores[len(scores) - int(self.alpha), x[:, 0].astype(int)]

    better = "higher" if case.inputs["maximize"] else "lower"
    read_off = fw.metrics.custom(
        lambda truth, predicted: predicted.mean(), needs="number", better=better
    )
    data = fw.Dataset(np.arange(10)[:, None] % 5, np.arange(10) / 3)
    study = fw.tune(
        fw.models.wrap(Replay(), alpha=range(len(scores), 0, -1)),
        data,
        folds=np.arange(10) % 5,
        metric=read_off,
        workers=1,
    )
    assert [study.best().id, study.best("one_se").id] == [
        case.expected["best"],
        case.expected["one_se"],
    ]
    assert [study.best("tolerance", percent=p).id for p in case.inputs["percent"]] == case.expected[
        "tolerance"
    ]


def test_one_se_takes_the_largest_penalty_within_it():
    study = fw.tune(fw.models.elastic_net(penalty=np.geomspace(1e-3, 3, 20)), mixed(0))
    table = study.table()
    within = table.filter(table["rmse"] <= study.best().score + table["rmse_se"][study.best().id])
    assert (
        study.best("one_se").params["penalty"]
        == within["penalty"].max()
        > study.best().params["penalty"]
    )


def test_cheapest_crosses_families_by_declared_cost():
    study = fw.tune([fw.models.svm(kernel="linear"), "logistic", "lda", "baseline"], mixed(2))
    assert study.best("cheapest").model == "lda"


def test_widening_stops_where_a_fit_would_cost_too_much(monkeypatch):
    x = np.random.default_rng(0).normal(size=(120, 2))
    data = fw.Dataset(x, np.sin(3 * x[:, 0]) * x[:, 1])
    model = fw.models.svm(cost=[0.25, 1.0, 4.0], gamma=1.0, epsilon=0.001)
    free = fw.tune(model, data, folds=fw.folds.vfold(5, 4), widen=True)
    assert free.table()["cost"].max() > 4
    monkeypatch.setattr("foldwise.search.widening._ALWAYS_AFFORDABLE", 0)
    monkeypatch.setattr("foldwise.search.widening._AFFORDABLE_FOR_A_CELL", 0)
    bounded = fw.tune(model, data, folds=fw.folds.vfold(5, 4), widen=True)
    assert bounded.table()["cost"].max() < free.table()["cost"].max()
    assert [edge.verdict for edge in bounded.edges] == ["costly"]
    assert "a fit beyond it would take too long" in words(bounded)


def test_the_svms_declared_cost_follows_its_cost_and_kernel():
    def declared(**values):
        return fw.models.svm.cost(fw.models.svm.choose(**values).settings, 1000, 20)

    assert declared(cost=16384) > 100 * declared()
    assert (
        declared(cost=100, gamma=0.001) < declared(cost=100) < declared(cost=100, kernel="linear")
    )
    assert np.isfinite(declared(kernel="polynomial", gamma=1e300, degree=10))
    costs = [fw.models.svm.default_space(mixed(0, rows).sample)["cost"] for rows in (200, 20_000)]
    assert max(costs[0]) > max(costs[1])
