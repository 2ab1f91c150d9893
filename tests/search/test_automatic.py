"""The default run."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from made import TASKS, mixed, mixed_frame, numbers, results, words

import foldwise as fw
from foldwise.engine.engine import rerun
from foldwise.study.portfolio import Portfolio


def curved(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(size=rows) / 4
    return pl.DataFrame(x).with_columns(y=y)


@pytest.fixture(scope="module", params=TASKS.values(), ids=TASKS)
def study(request):
    return fw.tune("auto", mixed(request.param), workers=1)


def test_it_blends_unlike_models_and_keeps_a_readable_one(study):
    models = {"elastic_net", "boosting", "neural_net", "kernel_ridge", "ensemble"}
    assert set(study.table()["model"]) == models
    assert "coefficients" in study.fit("elastic_net").details
    assert "Its members:" in words(study)


def test_a_run_that_is_taken_further_equals_one_from_the_start(study):
    for model in "boosting", "neural_net":
        longest = study.results.finished(model)[-1]
        plain = rerun(study.results, longest.recipe, 1)
        np.testing.assert_allclose(
            numbers(pl.DataFrame(study.results.predictions([longest]).response)),
            numbers(pl.DataFrame(plain.predictions(plain.candidates).response)),
        )
        found, expected = study.results.outcome(longest), plain.outcome(plain.candidates[0])
        np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-6)


def test_the_fits_that_it_kept_are_those_that_a_refit_makes(study, tmp_path):
    new = mixed_frame(len(study.data.classes), seed=1)
    study.save(tmp_path / "study.fw")
    opened = fw.load(tmp_path / "study.fw")
    assert opened.best() == study.best()
    (kept := study.fit("ensemble")).save(tmp_path / "model.fw")
    for twin in opened.fit("ensemble", data=study.data), fw.load(tmp_path / "model.fw"):
        assert twin.predict(new).equals(kept.predict(new))


def test_workers_and_a_store_change_nothing(study, tmp_path):
    for _ in range(2):
        again = fw.tune("auto", study.data, workers=2, store=tmp_path / "fits.db")
        assert results(again).equals(results(study))


def test_each_run_starts_once_on_each_split_and_the_final_fit_starts_none(monkeypatch):
    starts = Counter()
    for family in fw.models.boosting, fw.models.neural_net:

        def counted(*arguments, family=family, start=family.start):
            starts[family.name] += 1
            return start(*arguments)

        monkeypatch.setitem(vars(family), "start", counted)
    fw.tune("auto", fw.Dataset(curved(300), "y"), workers=1).fit()
    assert starts == {"boosting": 2 * 5, "neural_net": 5}


def test_it_runs_longer_where_the_loss_keeps_falling():
    frame = curved(400)
    noise = frame.with_columns(y=np.random.default_rng(1).normal(size=400))
    signal, nothing = (fw.tune("auto", fw.Dataset(own, "y")).table() for own in (frame, noise))
    assert signal["trees"].max() > 3 * nothing["trees"].max()
    assert signal["rmse"].min() < 0.6 * signal.filter(model="elastic_net")["rmse"].min()


def test_with_a_time_its_members_are_fitted_again_on_every_row():
    data = fw.Dataset(curved(300).with_row_index("day"), "y", time="day")
    study = fw.tune("auto", data)
    assert "rolling" in words(study)
    assert "mean of its fits" not in words(study.fit("ensemble"))


def test_it_keeps_the_users_folds_and_tries_each_setting_of_their_steps():
    folds, step = fw.folds.vfold(2, repeats=2), fw.steps.pca(components=[1, 5])
    study = fw.tune("auto", fw.Dataset(curved(200), "y"), folds=folds, steps=step)
    assert len(study.splits) == 4
    assert study.best(model="boosting").params["pca.components"] == 5
    assert set(study.table().filter(model="kernel_ridge")["pca.components"]) == {1, 5}


def test_a_single_model_wins_only_if_it_is_clearly_ahead(study):
    found, ensemble = study.results, study.best(model="ensemble")
    assert found.head_starts[ensemble.id] >= found.standard_error(ensemble)
    singles = [own for own in found.finished() if own.model != "ensemble"]
    lead = max(map(found.merit, singles)) - found.merit(ensemble)
    assert (study.best().model == "ensemble") == (lead < found.head_starts[ensemble.id])


def test_a_metric_that_a_blend_does_not_suit_lets_a_single_model_win():
    def boldness(truth, predicted):
        return np.std(predicted)

    metric = fw.metrics.custom(boldness, needs="number", better="lower")
    assert fw.tune("auto", fw.Dataset(curved(300), "y"), metric=metric).best().model != "ensemble"


def test_with_many_classes_the_readable_model_is_a_tree():
    sample = fw.Dataset(
        np.random.default_rng(0).normal(size=(3000, 10)),
        np.arange(3000) % 200,
        task="classification",
    ).sample
    portfolio = Portfolio(sample, (), seconds=None)
    [courses] = portfolio.waves(fw.folds.vfold(5).draw(sample, 0))
    assert {course.model for course in courses} == {
        "tree",
        "boosting",
        "neural_net",
        "kernel_ridge",
    }


def test_without_the_ensemble_a_winner_by_rank_is_calibrated():
    study = fw.tune("auto", mixed(2), ensemble=False)
    assert "ensemble" not in study.table()["model"]
    assert "calibrated" in words(study.fit())


@pytest.mark.parametrize("rows", [6, 12, 30])
@pytest.mark.parametrize("classes", [0, 2])
def test_a_tiny_table_gets_an_answer(rows, classes):
    frame = mixed_frame(classes, rows)
    model = fw.tune("auto", fw.Dataset(frame, "y")).fit()
    assert np.isfinite(numbers(model.predict(frame))).all()
