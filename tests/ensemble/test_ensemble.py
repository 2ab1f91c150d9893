"""`ensemble=True`: a blend whose score no row had a say in."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, numbers, words

import foldwise as fw
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Job
from foldwise.ensemble.cross_fitting import add_ensemble, lots_of

MODELS = [fw.models.elastic_net(penalty=[0.01, 0.1]), fw.models.knn(k=[3, 15])]


def with_roles(classes):
    rows = np.arange(160)
    return mixed_frame(classes).with_columns(person=rows // 4, day=rows // 2, size=1 + rows % 3)


def blend_again(results, y):
    """The ensemble's held-out predictions, had the same members been scored on other targets."""
    sample = replace(results.sample, y=y)
    engine = Engine(Job(sample, results.metrics), results.resamples, results.seed, 1)
    for candidate in results.candidates[:-1]:
        engine.results.add(candidate.model, candidate.params, candidate.recipe)
        engine.results.cells_by_recipe[candidate.recipe.key] = results.cells(candidate)
    add_ensemble(engine)
    return engine.results.predictions(engine.results.candidates[-1:]).response[0]


@pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)
def test_it_is_a_model_like_any_other(classes, tmp_path):
    data, new = mixed(classes), mixed_frame(classes, seed=1)
    study = fw.tune(MODELS, data, folds=4, ensemble=True)
    assert study.table()["model"][-1] == "ensemble"
    assert "ensemble" in words(study.compare())
    assert "the best single model" in words(study)
    model = study.fit("ensemble")
    assert model.table()["weight"].sum() == pytest.approx(1)
    model.save(tmp_path / "model.fw")
    study.save(tmp_path / "study.fw")
    opened = fw.load(tmp_path / "study.fw")
    assert words(opened) == words(study)
    for twin in fw.load(tmp_path / "model.fw"), opened.fit("ensemble", data=data):
        assert twin.predict(new).equals(model.predict(new))
    assert fw.importance(study, candidate="ensemble").table()["feature"][0] == "income [€], net"


def test_it_predicts_the_weighted_mean_of_its_members():
    study, new = fw.tune(MODELS, mixed(0), folds=4, ensemble=True), mixed_frame(0, seed=1)
    recipe = study.best(model="ensemble").recipe
    ids = {candidate.recipe.key: candidate.id for candidate in study.results.candidates}
    each = [numbers(study.fit(ids[member.key]).predict(new)) for member in recipe.members]
    plain = np.average(each, axis=0, weights=recipe.model.settings["weights"])
    np.testing.assert_allclose(numbers(study.fit("ensemble").predict(new)), plain)


@pytest.mark.parametrize(
    "folds",
    [4, fw.folds.vfold(3, repeats=2), fw.folds.bootstrap(5), fw.folds.validation(0.5), 40],
    ids=str,
)
def test_no_group_has_a_say_in_its_own_blend(folds):
    data = fw.Dataset(with_roles(0).drop("day"), "y", groups="person", weights="size")
    results = fw.tune(MODELS, data, folds=folds, ensemble=True).results
    groups = data.sample.groups[results.resamples.scored_rows]
    before = blend_again(results, data.sample.y)
    after = blend_again(results, data.sample.y + 30 * (data.sample.groups == groups[0]))
    np.testing.assert_allclose(after[groups == groups[0]], before[groups == groups[0]], rtol=1e-6)
    assert not np.allclose(after, before)


def test_with_a_time_only_earlier_rows_choose_a_blend():
    data = fw.Dataset(with_roles(0).drop("person", "size"), "y", time="day")
    results = fw.tune(MODELS, data, folds=4, ensemble=True).results
    times = data.sample.time[results.resamples.scored_rows]
    assert (np.diff(lots_of(results)[np.argsort(times)]) >= 0).all()
    before = blend_again(results, data.sample.y)
    after = blend_again(results, data.sample.y + 30 * (data.sample.time >= 50))
    np.testing.assert_allclose(after[times <= 50], before[times <= 50], rtol=1e-6)
    assert not np.allclose(after, before)


def test_heavy_rows_decide_the_weights():
    x = np.random.default_rng(0).uniform(-3, 3, 400)
    frame = pl.DataFrame({"x": x, "y": np.where(x < 0, 5 * x, 2 * np.sin(6 * x))})
    models = [fw.models.linear(), fw.models.knn(k=25)]

    def weight_of_linear(heavy):
        data = fw.Dataset(frame.with_columns(w=np.where(heavy, 1e4, 1)), "y", weights="w")
        members = fw.tune(models, data, folds=4, ensemble=True).fit("ensemble").table()
        return members.filter(model="linear")["weight"].sum()

    assert weight_of_linear(x < 0) > 0.8
    assert weight_of_linear(x >= 0) < 0.3


@pytest.mark.parametrize(
    ("models", "folds", "why"),
    [
        (MODELS, fw.folds.bootstrap(5, "632"), "score the training rows"),
        (fw.models.forest(trees=[40, 50]), fw.folds.out_of_bag(), "score the training rows"),
        (fw.models.knn(k=3), 3, "needs two candidates"),
    ],
)
def test_where_it_cannot_be_scored_it_is_left_out_with_a_note(models, folds, why):
    study = fw.tune(models, mixed(0), folds=folds, ensemble=True)
    assert "ensemble" not in study.table()["model"]
    assert any("Left out the ensemble" in note and why in note for note in study.notes)


def test_leave_one_out_and_a_race_have_an_ensemble():
    data = mixed(2, rows=40)
    for options in {"folds": fw.folds.leave_one_out()}, {"search": "race", "folds": 5}:
        study = fw.tune([*MODELS, fw.models.svm()], data, ensemble=True, **options)
        assert study.best(model="ensemble").score > 0.7


def test_rules_for_a_simpler_candidate_look_past_the_ensemble():
    x = np.random.default_rng(0).normal(size=(500, 4))
    data = fw.Dataset(x, x.sum(1) + 1.5 * np.sin(3 * x[:, 0]))
    study = fw.tune(MODELS, data, folds=5, ensemble=True)
    assert study.best().model == "ensemble"
    assert study.best("tolerance", percent=0).model == "ensemble"
    assert study.best("tolerance", percent=90).model != "ensemble"
