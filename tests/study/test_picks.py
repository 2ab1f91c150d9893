"""An estimate is of the model that was picked, whatever its rivals did."""

import numpy as np
import pytest
from made import mixed, refusal, words

import foldwise as fw

NEIGHBOURS = fw.models.knn(k=[1, 3, 9, 27, 81])


def line(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, 2 * x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=rows)


@pytest.mark.parametrize("metric", [["rmse"], ["mae", "mse"], ["r2"]], ids=str)
@pytest.mark.parametrize("wild", [99999, -1e12])
def test_a_rival_that_blows_up_on_one_row_leaves_the_estimate_alone(wild, metric):
    x, y = line(200, 0)
    x[0, 2] = wild
    data = fw.Dataset(x, y)
    alone, together = (
        fw.tune(m, data, metric=metric) for m in (NEIGHBOURS, ["linear", NEIGHBOURS])
    )
    assert together.best().model == "knn"
    for name in metric:
        ours, theirs = together.estimate(name), alone.estimate(name)
        assert ours.value == pytest.approx(theirs.value)
        assert ours.high - ours.low < 1.2 * (theirs.high - theirs.low)


def test_a_rival_that_blows_up_on_a_second_metric_alone():
    x, y = line(200, 0)
    y[0] = -y[0]
    study = fw.tune(["linear", NEIGHBOURS], fw.Dataset(x, y), metric=["mae", "rmse"])
    estimate = study.estimate("rmse")
    assert estimate.low < estimate.raw < estimate.high < 3 * estimate.raw


@pytest.mark.parametrize("rule", ["one_se", "tolerance", "cheapest"])
def test_a_rule_gets_the_estimate_of_its_own_pick(rule):
    study = fw.tune(NEIGHBOURS, mixed(0), metric="mae")
    picked, estimate = study.best(rule, percent=60), study.estimate(rule=rule, percent=60)
    assert (estimate.candidate, estimate.rule, estimate.raw) == (picked.id, rule, picked.score)
    assert estimate.low < picked.score < estimate.high
    assert estimate.value == pytest.approx(max(picked.score, study.estimate().value))
    assert study.estimate(candidate=picked).value == estimate.value
    with refusal("takes no rule"):
        study.estimate(candidate=picked, rule=rule)


def test_the_report_and_a_saved_study_follow_the_pick(tmp_path):
    train, test = mixed(0).split()
    study = fw.tune(NEIGHBOURS, train, folds=5)
    picked = study.best("tolerance", percent=80)
    estimate = study.estimate(rule="tolerance", percent=80)
    assert picked.id != study.best().id
    for given in ([estimate], []):
        fw.report(tmp_path / "a.html", study, *given, study.fit(picked).evaluate(test))
        page = words((tmp_path / "a.html").read_text(encoding="utf-8"))
        assert f"should be about {estimate.value:.3g}" in page
        assert "tested is another" not in page
    study.save(tmp_path / "a.fw")
    assert fw.load(tmp_path / "a.fw").estimate(rule="tolerance", percent=80) == estimate


def test_elimination_estimates_the_size_that_its_rule_picked():
    result = fw.rfe("linear", mixed(0), rule="tolerance", percent=80)
    table = result.table()
    assert result.estimate().raw == table.filter("chosen")["rmse"][0] > table["rmse"].min()
    assert result.pick("best").estimate().raw == table["rmse"].min()


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_folds_of_a_few_rows_are_pooled_for_the_estimate(metric):
    study = fw.tune("linear", fw.Dataset(*line(25, 0)), metric=metric)
    held_out, estimate = study.predictions(), study.estimate()
    pooled = getattr(fw.metrics, metric)(held_out["truth"], held_out["predicted"])
    assert estimate.value == pytest.approx(pooled)
    assert estimate.raw == study.best().score != estimate.value


@pytest.mark.parametrize("names", [["knn", "lda"], ["lda", "knn"]], ids=str)
def test_a_tie_has_one_winner(names):
    y = np.arange(60) % 2
    data = fw.Dataset(np.random.default_rng(0).normal(size=(60, 2)) + 50 * y[:, None], y)
    study = fw.tune(names, data, folds=3, metric="accuracy")
    assert study.compare().best == study.best().model


def test_options_for_arrays_are_refused_with_a_model():
    model = fw.fit("lda", mixed(2))
    for subject in model, [model]:
        with refusal("are for arrays"):
            fw.evaluate(subject, mixed(2, seed=1), weights=np.ones(160))
