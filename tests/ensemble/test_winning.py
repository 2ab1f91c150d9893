"""All that a study offers has an answer when the default run's ensemble wins."""

import signal

import numpy as np
import pytest
from made import mixed, refusal, results, words

import foldwise as fw
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Fold
from foldwise.engine.parallel import workers
from foldwise.fitted.model import as_model

INCOME = "income [€], net"
OPTIONS = {"folds": 3, "workers": 1}


@pytest.fixture(scope="module", params=[0, 2], ids=["numbers", "classes"])
def study(request):
    study = fw.tune("auto", mixed(request.param, 120), **OPTIONS)
    assert study.best().model == "ensemble"
    return study


@pytest.mark.parametrize("method", ["permutation", "model", "sensitivity", "filter"])
def test_every_importance_finds_the_main_column_with_no_more_fits(study, method, monkeypatch):
    fitted, fit = [], Fold.fit

    def counted(fold, recipes, run):
        fitted.append(recipes[0].model.component.name)
        return fit(fold, recipes, run)

    monkeypatch.setattr(Fold, "fit", counted)
    assert fw.importance(study, method=method).features[0] == INCOME
    # The elastic net's fits share a path, and so are not kept.
    assert set(fitted) <= {"elastic_net"}


def test_importance_on_kept_fits_equals_that_on_new_ones(study, tmp_path):
    study.save(tmp_path / "study.fw")
    plain = fw.importance(fw.load(tmp_path / "study.fw"), study.data)
    assert fw.importance(study).table().equals(plain.table())


def test_with_one_validation_split_importance_is_on_its_rows(monkeypatch):
    monkeypatch.setattr("foldwise.study.portfolio._MOST_ROWS_FOR_FOLDS", 100)
    study = fw.tune("auto", mixed(0, 700), workers=1)
    ranking = fw.importance(study, candidate="ensemble")
    assert ranking.features[0] == INCOME and "on 400 rows" in ranking.meaning


def test_its_own_measure_is_its_members_shares_by_weight():
    data = mixed(0)
    models = [fw.models.linear(), fw.models.forest(trees=30), fw.models.knn()]
    model = fw.tune(models, data, ensemble=True, **OPTIONS).fit("ensemble")
    expected, counted = np.zeros(len(data.features)), 0
    for member, row in zip(model.predictor.members, model.table().to_dicts(), strict=True):
        if row["model"] != "knn":
            own = fw.importance(as_model("", {}, member, data, 0, 1), method="model").values
            expected, counted = expected + row["weight"] * own / own.sum(), counted + row["weight"]
    ranking = fw.importance(model, method="model")
    assert ranking.values == pytest.approx(expected / counted)
    assert ("leaves out" in words(ranking)) == ("knn" in model.table()["model"])
    with refusal('No member of this model has a measure "gain"'):
        fw.importance(model, method="model", measure="gain")


@pytest.mark.parametrize("kind", ["tuning", "map", "ranked", "race"])
def test_every_plot_draws_several_candidates(study, kind):
    from matplotlib import pyplot

    ax = study.plot(kind, ax=pyplot.subplots()[1])
    assert ax.has_data() and ax.get_title(loc="left") != "ensemble"


def test_its_tables_comparison_and_evaluation(study):
    model = study.fit()
    assert model.table()["weight"].sum() == pytest.approx(1)
    with refusal('study.fit("elastic_net")'):
        model.table("coefficients")
    assert "ensemble" in study.compare().tied
    assert "ensemble" in words(study.evaluate())


def test_nesting_scores_the_model_that_fit_would_give():
    data, outer = mixed(0, 80), fw.folds.validation(0.25)
    nested = fw.tune("auto", data, **OPTIONS).estimate(nested=outer)
    [split] = outer.draw(data.sample, 0)
    inner = fw.tune("auto", data.rows(split.fit_rows(len(data))), **OPTIONS)
    assert inner.best().model == "ensemble"
    plain = inner.fit().evaluate(data.rows(split.held_out))["rmse"]
    assert nested.value == pytest.approx(plain.value)


def test_auto_selects_columns_by_boosting_and_is_no_single_model():
    data = mixed(0)
    assert fw.rfe("auto", data, sizes=[1], folds=2).how.startswith("Elimination for boosting")
    with refusal('fw.tune("auto", data)'):
        fw.fit("auto", data)
    with refusal("ensemble=True"):
        fw.tune(["linear", "ensemble"], data)


def test_a_timeout_that_is_not_reached_changes_nothing(study):
    assert results(fw.tune("auto", study.data, timeout=600, **OPTIONS)).equals(results(study))


@pytest.mark.parametrize("stored", [False, True])
def test_after_ctrl_c_it_resumes_to_the_same_model(study, stored, tmp_path, monkeypatch):
    tasks, run_task = [], workers.run_task

    def interrupted(job, task, *rest):
        tasks.append((task.recipes[0].key, task.split.id))
        if len(tasks) == 30:
            signal.raise_signal(signal.SIGINT)
        return run_task(job, task, *rest)

    monkeypatch.setattr(workers, "run_task", interrupted)
    options = OPTIONS | {"store": tmp_path / "run.db" if stored else None}
    with pytest.raises(KeyboardInterrupt):
        fw.tune("auto", study.data, **options)
    resumed = fw.tune("auto", study.data, **options)
    assert not set(tasks[:28]) & set(tasks[30:])
    assert results(resumed).equals(results(study))
    assert resumed.fit().predict(study.data).equals(study.fit().predict(study.data))


def test_ctrl_c_while_a_result_is_filed_does_not_lose_it(study, monkeypatch):
    tasks, filed, run_task, file = [], [], workers.run_task, Engine._file

    def counted(job, task, *rest):
        tasks.append((task.recipes[0].key, task.split.id))
        return run_task(job, task, *rest)

    def interrupted(engine, recipes, split, cells):
        filed.append((recipes[0].key, split.id))
        if len(filed) == 20:
            raise KeyboardInterrupt
        return file(engine, recipes, split, cells)

    monkeypatch.setattr(workers, "run_task", counted)
    monkeypatch.setattr(Engine, "_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fw.tune("auto", study.data, **OPTIONS)
    assert results(fw.tune("auto", study.data, **OPTIONS)).equals(results(study))
    assert tasks.count(filed[19]) == 1
