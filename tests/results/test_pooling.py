"""A label metric that some folds leave undefined is taken on the pooled predictions."""

import numpy as np
import pytest
from made import refusal, results, words

import foldwise as fw

MODELS = ["logistic", fw.models.knn(k=[1, 3, 5])]


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 3))
    return fw.Dataset(x, (rng.random(300) < 1 / (1 + np.exp(3 - 1.5 * x[:, 0]))).astype(int))


def pooled(study, candidate, metric="precision"):
    held_out = study.predictions(candidate)
    return getattr(fw.metrics, metric)(held_out["truth"], held_out["predicted"])


@pytest.mark.parametrize("search", ["grid", "race"])
@pytest.mark.parametrize("metric", [["precision", "f1"], ["f1", "precision"]], ids=str)
def test_every_candidate_is_pooled(rare, search, metric):
    study = fw.tune(MODELS, rare, metric=metric, search=search)
    table, scores = study.table(), study.scores()
    assert scores["precision"].is_nan().any()
    assert "failed" not in table["status"]
    assert metric[0] == "f1" or "dropped" not in table["status"]
    for row in table.filter(status="ok").iter_rows(named=True):
        assert row["precision"] == pytest.approx(pooled(study, row["candidate"]))
        assert row["f1"] == pytest.approx(scores.filter(candidate=row["candidate"])["f1"].mean())
        assert row["precision_se"] > 0
    estimate = study.estimate("precision")
    assert 0 < estimate.low < estimate.value < estimate.high < 1
    assert study.compare().table("precision")["p"].is_between(0, 1).all()
    assert "precision is undefined in some splits" in words(study)


def test_a_candidate_that_never_has_a_score_fails_alone(rare):
    study = fw.tune(["baseline", fw.models.knn(k=1)], rare, metric="precision", folds=2)
    assert study.table()["status"].to_list() == ["failed", "ok"]
    assert study.best().score == study.scores().filter(model="knn")["precision"].mean()
    with refusal("precision is undefined: no row is predicted positive"):
        fw.tune("baseline", rare, metric="precision", search="race")


def test_folds_that_lack_the_class(rare):
    study = fw.tune("logistic", rare, metric="recall", folds=60)
    assert study.best().score == pytest.approx(pooled(study, None, "recall"))


@pytest.mark.parametrize("method", ["out_of_bag", "632+", "optimism"])
def test_the_bootstraps(rare, method):
    study = fw.tune(
        fw.models.knn(k=[1, 9]), rare, metric="precision", folds=fw.folds.bootstrap(12, method)
    )
    assert study.scores()["precision"].is_nan().any()
    assert study.table()["status"].to_list() == ["ok", "ok"]
    assert study.estimate().low < study.estimate().value < study.estimate().high


def test_a_saved_study_stays_pooled(rare, tmp_path):
    study = fw.tune(MODELS, rare, metric="precision")
    study.save(tmp_path / "a.fw")
    opened = fw.load(tmp_path / "a.fw")
    assert results(opened).equals(results(study))
    assert opened.estimate(level=0.8) == study.estimate(level=0.8)
    assert opened.compare().table().equals(study.compare().table())


def test_two_studies_are_compared_the_same_way(rare):
    models = "logistic", fw.models.knn(k=1)
    first, second = (fw.tune(m, rare, metric="precision", folds=6) for m in models)
    second.results.pool([0])
    gap = first.compare(second).table()["difference"][0]
    assert gap == pytest.approx(pooled(first, None) - pooled(second, None))


def test_nested_runs_and_choosing_columns(rare):
    study = fw.tune("logistic", rare, metric="precision")
    assert study.estimate(nested=True).value == pytest.approx(study.best().score)
    ranking = fw.importance(study)
    assert ranking.table()["feature"][0] == rare.features[0]
    assert "pooled" in words(ranking)
    for rank in ("model", "permutation"):
        fewer = fw.rfe("logistic", rare, metric="precision", rank=rank)
        assert fewer.table()["precision"][-1] == pytest.approx(study.best().score)
        assert fewer.features[0] == rare.features[0]
    found = fw.subsets("logistic", rare, metric="precision", inner=10, folds=3)
    assert found.table()["precision"][-1] == pytest.approx(study.best().score)
