"""A model made of several is tuned, fitted, saved and inspected like any other."""

import numpy as np
import pytest
from made import mixed, numbers, refusal

import foldwise as fw
from foldwise.components import Parameter
from foldwise.engine.engine import Engine, rerun
from foldwise.engine.fitting import Fold, Job
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.models.combination import COMBINATIONS, Combination
from foldwise.pipeline.recipe import Recipe
from foldwise.study.procedure import Tuned

WEIGHTS = (0.25, 0.75)


class Mean(Combination):
    name = "weighted mean"
    parameters = (Parameter("weights", (), "any"),)

    def combine(self, settings, members, positive):
        weights = settings["weights"]
        if members.probability is None:
            return Predictions(np.average(members.response, 0, weights)[None])
        shares = all_classes(np.average(members.probability, 0, weights), positive)
        return Predictions.of_shares(shares[None], positive)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(COMBINATIONS, Mean.name, Mean())


def with_mean(classes, folds=3):
    """An engine that has run two models, and the candidate that combines them."""
    data = mixed(classes)
    plain = fw.tune([fw.models.knn(k=9), fw.models.baseline()], data, folds=folds).results
    engine = Engine(Job(data.sample, plain.metrics, probabilities=True), plain.resamples, 0, 1)
    members = [engine.results.add(c.model, c.params, c.recipe) for c in plain.candidates]
    engine.evaluate(members)
    recipe = Recipe(Mean().choose(weights=WEIGHTS), members=tuple(c.recipe for c in members))
    return data, engine, engine.results.add(Mean.name, {}, recipe)


def study_with_mean(classes):
    data, engine, mean = with_mean(classes)
    engine.evaluate([mean])
    return fw.Study(data, Tuned(engine.results, "grid search"))


@pytest.mark.parametrize(
    ("classes", "folds"), [(0, 3), (2, 3), (4, 3), (0, fw.folds.bootstrap(3, "optimism"))]
)
def test_its_cells_need_no_fit_and_equal_those_of_fitting_it(classes, folds, monkeypatch):
    _, engine, mean = with_mean(classes, folds)
    with monkeypatch.context() as patch:
        patch.delattr(Fold, "fit")
        engine.evaluate([mean])
    quick, plain = engine.results, rerun(engine.results, mean.recipe, 1)
    np.testing.assert_allclose(
        quick.outcome(mean).values, plain.outcome(plain.candidates[0]).values
    )
    np.testing.assert_allclose(
        quick.predictions([mean]).response, plain.predictions(plain.candidates).response
    )


def test_its_fit_is_its_members_fits_combined():
    study = study_with_mean(0)
    each = [numbers(study.fit(name).predict(study.data)) for name in ("knn", "baseline")]
    whole = study.fit(Mean.name).predict(study.data)
    np.testing.assert_allclose(numbers(whole), np.average(each, 0, WEIGHTS))


def test_it_is_saved_calibrated_and_as_a_candidate(tmp_path):
    study = study_with_mean(2)
    model = study.fit(Mean.name, calibrate="sigmoid")
    model.save(tmp_path / "model.fw")
    study.save(tmp_path / "study.fw")
    refitted = fw.load(tmp_path / "study.fw", data=study.data).fit(Mean.name, calibrate="sigmoid")
    for twin in (fw.load(tmp_path / "model.fw"), refitted):
        assert twin.predict(study.data).equals(model.predict(study.data))


def test_it_has_importance_but_no_measure_of_its_own():
    study = study_with_mean(0)
    model = study.fit(Mean.name)
    for found in (
        fw.importance(study, candidate=Mean.name),
        fw.importance(model, mixed(0, seed=1)),
    ):
        assert found.table()["feature"][0] == "income [€], net"
    with refusal("No member of this model has a measure"):
        fw.importance(model, method="model")
