"""Balancing and a log target keep the meaning of a prediction."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.components import Run
from foldwise.pipeline import adjustment


def rare(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    y = rng.random(rows) < 1 / (1 + np.exp(2.5 - x[:, 0]))
    return pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y.astype(int)})


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, rows)
    return pl.DataFrame({"x": x, "y": np.exp(2 + x + rng.normal(size=rows))})


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        ("logistic", ["upsample"]),
        ("logistic", ["downsample"]),
        ("knn", ["upsample"]),
        (fw.models.forest(trees=50), ["upsample"]),
        (fw.models.forest(trees=50), ["downsample"]),
        (LogisticRegression(class_weight="balanced"), None),
    ],
    ids=str,
)
def test_probabilities_average_to_the_true_share(model, steps):
    train = rare(1000)
    fitted = fw.fit(model, fw.Dataset(train, "y"), steps=steps, workers=1)
    assert fitted.predict(rare(3000, 1))["p_1"].mean() == pytest.approx(train["y"].mean(), abs=0.02)


def test_held_out_probabilities_are_corrected_too():
    train = rare(1000)
    study = fw.tune("logistic", fw.Dataset(train, "y"), steps=["upsample"], folds=3)
    assert study.predictions()["p_1"].mean() == pytest.approx(train["y"].mean(), abs=0.02)


def test_labels_stay_balanced_and_change_at_the_cutoff():
    train, new = rare(1000), rare(500, 1)
    model = fw.fit(LogisticRegression(class_weight="balanced"), fw.Dataset(train, "y"))
    plain = LogisticRegression(class_weight="balanced").fit(train.drop("y"), train["y"])
    got = model.predict(new)
    np.testing.assert_array_equal(got["predicted"], plain.predict(new.drop("y")))
    np.testing.assert_array_equal(got["predicted"], got["p_1"] > model.cutoff)
    assert model.cutoff == pytest.approx(train["y"].mean(), abs=0.03)


def test_several_classes_keep_their_weighted_shares():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 900, p=[0.8, 0.15, 0.05])
    table = pl.DataFrame({"x": y + rng.normal(size=900), "y": np.array(["a", "b", "c"])[y]})
    weights = np.where(y == 1, 3.0, 1.0)
    model = fw.fit("lda", fw.Dataset(table, "y", weights=weights), steps=["upsample"])
    shares = model.predict(table).select("p_a", "p_b", "p_c").to_numpy()
    np.testing.assert_allclose(
        np.average(shares, 0, weights), np.bincount(y, weights) / weights.sum(), atol=0.02
    )


@pytest.mark.parametrize("overconfident", [False, True])
def test_the_odds_are_those_that_a_plain_search_finds(overconfident):
    table = rare(600)
    sample = fw.Dataset(table, "y").sample
    _, balanced = fw.steps.upsample.fit(sample, {"ratio": 1.0}, Run())
    textbook = adjustment.textbook_odds(sample, balanced)
    start = np.log(textbook["odds"])
    probability = 1 / (1 + np.exp((0.4 - table["a"].to_numpy()) * (8 if overconfident else 1)))

    def loss(shifts, floor):
        odds = (np.c_[1 - probability, probability] + floor).clip(1e-12) * np.exp(shifts)
        return -np.log(odds[np.arange(600), sample.y] / odds.sum(1)).sum()

    def best_at(floor):
        shifts = minimize(lambda s: loss(s, floor) + ((s - start) ** 2).sum() / 4, start).x
        return loss(shifts, floor) + 2 * (floor > 0), floor, np.exp(shifts)

    _, floor, odds = min(map(best_at, (0.0, *adjustment._FLOORS)))
    learned = adjustment.learn_odds(sample, np.arange(600), probability, textbook)
    assert learned["floor"] == floor
    assert (floor > 0) == overconfident
    np.testing.assert_allclose(learned["odds"], odds, rtol=1e-3)


@pytest.mark.parametrize("model", ["linear", "knn", fw.models.forest(trees=50)], ids=str)
def test_predictions_from_a_log_target_add_up_to_the_total(model):
    train = skewed(1000)
    fitted = fw.fit(model, fw.Dataset(train, "y"), steps=["log_target"], workers=1)
    mean = fitted.predict(skewed(3000, 1))["predicted"].mean()
    assert mean == pytest.approx(train["y"].mean(), rel=0.08)


def test_medians_are_given_when_asked_for():
    train, step = skewed(300), fw.steps.log_target(centre="median")
    model = fw.fit("linear", fw.Dataset(train, "y"), steps=[step])
    line = np.polyfit(train["x"], np.log(train["y"]), 1)
    np.testing.assert_allclose(
        model.predict(train)["predicted"], np.exp(np.polyval(line, train["x"]))
    )


def test_one_wild_predictor_does_not_shrink_every_prediction():
    train = skewed(300).with_columns(x=pl.when(pl.int_range(300) == 0).then(60).otherwise("x"))
    model = fw.fit("linear", fw.Dataset(train, "y"), steps=["log_target"])
    assert model.predict(train[1:])["predicted"].mean() > 0.75 * train["y"].mean()


@pytest.mark.parametrize(("table", "step"), [(rare(300), "upsample"), (skewed(300), "log_target")])
def test_a_shared_fit_and_a_saved_model_are_corrected_as_a_lone_fit_is(table, step, tmp_path):
    data = fw.Dataset(table, "y")
    shared = fw.tune(fw.models.knn(k=[9, 3]), data, steps=[step], folds=3)
    alone = fw.tune(fw.models.knn(k=3), data, steps=[step], folds=3)
    np.testing.assert_allclose(shared.predictions(1)[:, -1], alone.predictions()[:, -1])
    model = alone.fit()
    model.save(tmp_path / "model.fw")
    assert fw.load(tmp_path / "model.fw").predict(table).equals(model.predict(table))


def test_a_sigmoid_keeps_the_ranking_of_an_overconfident_model():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    x = 2 * y[:, None] + rng.normal(size=(600, 1)) + rng.normal(0, 0.05, (600, 12))
    study = fw.tune("naive_bayes", fw.Dataset(x[:300], y[:300]), folds=5)
    before, after = (
        fw.metrics.auc(y[300:], study.fit(calibrate=method).predict(x[300:])["p_1"].to_numpy())
        for method in (None, "sigmoid")
    )
    assert after == pytest.approx(before, abs=0.002)
