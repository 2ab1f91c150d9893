"""Evaluating fitted models and held-out predictions."""

import numpy as np
import pytest
from made import mixed, words
from references import DATA

import foldwise as fw


@pytest.fixture(scope="module")
def churn():
    return fw.Dataset(DATA / "churn.csv", "churn", drop="state").split(0.4)


def test_an_evaluation_agrees_with_the_plain_functions(churn):
    train, test = churn
    model = fw.fit("logistic", train)
    result, predicted, truth = model.evaluate(test), model.predict(test), test.frame()["churn"]
    assert result["auc"] == fw.roc(truth, predicted["p_yes"]).auc
    assert result["kappa"] == fw.confusion(truth, predicted["predicted"])["kappa"]
    assert result["log_loss"].value == pytest.approx(fw.metrics.log_loss(truth, predicted))
    assert result.table().row(0, named=True)["baseline"] == 0.5
    assert result.plot("calibration").get_ylabel() == "observed share"


def test_several_models_are_one_use_with_paired_tests(churn):
    train, test = churn
    models = [fw.fit(name, train) for name in ("logistic", "lda", "tree")]
    results = fw.evaluate(models, test)
    assert (results["tree"].uses, results["tree"].notes) == (1, [])
    delong = results["logistic"].roc.test(results["lda"].roc)
    assert results.compare().row(0)[:5] == (
        "logistic",
        "lda",
        delong.difference.value,
        delong.difference.low,
        delong.difference.high,
    )
    assert results.compare("accuracy")["p"].to_list()[1:] == pytest.approx([0.003, 0.003], abs=1e-4)
    assert len(results.plot().get_legend().texts) == 3
    assert "already scored 3 other models" in words(fw.fit("knn", train).evaluate(test))


def test_a_cutoff_comes_from_held_out_rows_and_is_carried_by_the_model(churn):
    train, test = churn
    study = fw.tune("logistic", train)
    held_out = study.predictions()
    model = study.fit(cutoff={"sensitivity": 0.9})
    assert (
        model.cutoff
        == fw.roc(held_out["truth"], held_out["p_yes"]).best_cutoff(sensitivity=0.9).threshold
    )
    predicted = model.predict(test)
    assert ((predicted["p_yes"] >= model.cutoff) == (predicted["predicted"] == "yes")).all()
    assert model.evaluate(test)["sensitivity"].value == pytest.approx(0.9, abs=0.04)
    assert (study.fit(cutoff=0.3).cutoff, study.fit().cutoff) == (0.3, 0.5)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_mends_skewed_probabilities(churn, method):
    train, test = churn
    study = fw.tune("naive_bayes", train)
    raw, mended = (study.fit(calibrate=how).predict(test)["p_yes"].mean() for how in (None, method))
    assert (raw > 0.16, mended) == (True, pytest.approx(0.141, abs=0.012))
    shares = fw.tune("naive_bayes", mixed(4)).fit(calibrate=method).predict(mixed(4, seed=1))
    np.testing.assert_allclose(shares[:, 1:].to_numpy().sum(1), 1)


def test_held_out_predictions_count_a_repeated_row_once():
    once, thrice = (
        fw.tune("lda", mixed(2), folds=fw.folds.vfold(5, repeats)).evaluate() for repeats in (1, 3)
    )
    assert thrice.roc.variance == pytest.approx(once.roc.variance, rel=0.3)
    assert words(thrice).startswith("Held-out score")


def test_the_outlier_that_decides_quartets_comparison_is_shown():
    data = fw.Dataset(DATA / "quartet.csv", "y3", features=["x"])
    results = fw.evaluate({name: fw.fit(name, data) for name in ("linear", "robust")}, data)
    plain, robust = (
        results[name].influential(1).row(0, named=True) for name in ("linear", "robust")
    )
    assert results["linear"]["rmse"].value < results["robust"]["rmse"].value
    assert (plain["row"], robust["row"], robust["rmse_without"] < plain["rmse_without"]) == (
        2,
        2,
        True,
    )
    assert "position 2 makes 100% of the squared error of robust" in words(results)
    ax = results.plot()
    assert (ax.get_xlabel(), len(ax.lines)) == ("x", 2)
    assert results["linear"].plot("residuals").get_ylabel() == "observed - predicted"


def test_regression_intervals_from_plain_arrays_cover_and_respect_groups():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        truth = rng.normal(size=150)
        rmse = fw.evaluate(truth, truth + rng.normal(size=150))["rmse"]
        covered += rmse.low <= 1 <= rmse.high
    assert covered >= 89
    predicted = truth + rng.normal(size=150)
    alone = fw.evaluate(truth, predicted).table()
    assert fw.evaluate(
        np.tile(truth, 3), np.tile(predicted, 3), groups=np.tile(np.arange(150), 3)
    ).table()["low"].to_list() == pytest.approx(alone["low"].to_list())


def test_the_task_of_plain_arrays_is_not_guessed():
    assert fw.evaluate([0, 1, 1, 0], [0, 1, 0, 0])["accuracy"].value == 0.75
    assert fw.evaluate([1, 2, 3], [11, 12, 13])["mae"].value == 10
    with pytest.raises(fw.FoldwiseError, match="classes or amounts"):
        fw.evaluate([1, 2, 3] * 2, [1, 2, 2] * 2)
