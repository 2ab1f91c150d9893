"""A fitted model, and the whole default run, in the hands of scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from made import mixed, mixed_frame, raw_frame, refusal
from sklearn.base import clone
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import foldwise as fw
from foldwise.sklearn import AutoClassifier, AutoRegressor, as_estimator

INCOME = "income [€], net"


@pytest.fixture(scope="module")
def rows():
    return mixed_frame(2, 40, seed=1).drop("y").to_pandas()


@pytest.fixture(scope="module")
def model():
    """An ensemble with a cutoff, whose positive class sorts first."""
    return fw.tune("auto", mixed(2, positive="no"), workers=1).fit(cutoff=0.9)


def test_it_keeps_the_cutoff_and_orders_its_columns_as_its_classes(model, rows):
    estimator, own = as_estimator(model), model.predict(rows)
    assert estimator.classes_.tolist() == ["no", "yes"]
    for x in (rows, rows.to_numpy(), rows[rows.columns[::-1]]):
        np.testing.assert_array_equal(estimator.predict_proba(x), own[["p_no", "p_yes"]])
        assert estimator.predict(x).tolist() == own["predicted"].tolist()
    assert (own["p_no"].between(0.5, 0.9) & (own["predicted"] == "yes")).any()
    assert clone(estimator).fit(rows, own["predicted"]).model is model


def test_declared_classes_are_sorted():
    frame = mixed_frame(4).to_pandas()
    frame["y"] = pd.Categorical(frame["y"], ["has left", "été", "d", "<=50K"], ordered=True)
    model = fw.fit("lda", fw.Dataset(frame, "y"))
    estimator = as_estimator(model)
    assert estimator.classes_.tolist() == sorted(frame["y"].cat.categories)
    expected = model.predict(frame)[[f"p_{label}" for label in estimator.classes_]]
    np.testing.assert_array_equal(estimator.predict_proba(frame), expected)


def test_partial_dependence(model, rows):
    estimator = as_estimator(model)
    found = partial_dependence(estimator, rows, [INCOME], grid_resolution=3)
    grid = found["grid_values"][0]
    expected = [model.predict(rows.assign(**{INCOME: value}))["p_yes"].mean() for value in grid]
    np.testing.assert_allclose(found["average"][0], expected)
    complete = rows.dropna(subset="shade")
    by_level = partial_dependence(estimator, complete, ["shade"], categorical_features=["shade"])
    assert by_level["average"].shape == (1, 4)
    truth = mixed_frame(2, 40, seed=1)["y"]
    assert (
        permutation_importance(estimator, rows, truth, random_state=0).importances_mean.argmax()
        == 0
    )


def test_shap_finds_our_own_reasons(rows):
    shap = pytest.importorskip("shap")
    model = fw.fit("knn", mixed(0))
    explainer = shap.KernelExplainer(as_estimator(model).predict, rows[:8])
    found = explainer.shap_values(rows[8:11], silent=True)
    ours = model.explain(rows[8:11], background=rows[:8])
    np.testing.assert_allclose(found, ours.contributions, atol=1e-8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["cloudpickle", "skops"])
def test_mlflow_saves_and_serves_it(model, rows, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    estimator = as_estimator(model)
    trusted = ["foldwise.sklearn.fitted.FittedClassifier"] if kind == "skops" else None
    mlflow.sklearn.save_model(
        estimator,
        "saved",
        serialization_format=kind,
        skops_trusted_types=trusted,
        pip_requirements=[],
    )
    served = mlflow.pyfunc.load_model("saved")
    assert served.predict(rows).tolist() == model.predict(rows)["predicted"].tolist()
    opened = mlflow.sklearn.load_model("saved").model
    assert opened.predict(rows, interval=0.9).equals(model.predict(rows, interval=0.9))


def test_a_wrapped_model_without_probabilities_offers_none_and_pickles(rows):
    estimator = as_estimator(fw.fit(fw.models.wrap(RidgeClassifier()), mixed(2)))
    assert not hasattr(estimator, "predict_proba")
    assert (pickle.loads(pickle.dumps(estimator)).predict(rows) == estimator.predict(rows)).all()
    with refusal("give study.fit()"):
        as_estimator(fw.tune("lda", mixed(2), folds=2))


@parametrize_with_checks([AutoClassifier(), AutoRegressor()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "classes", "scoring"),
    [(AutoRegressor(), 0, "r2"), (AutoClassifier(), 2, "roc_auc")],
)
def test_a_raw_frame_inside_cross_val_score(estimator, classes, scoring):
    frame = raw_frame(classes, 240).to_pandas()
    x, y = frame.drop(columns="y"), frame["y"]
    assert cross_val_score(estimator, x, y, cv=KFold(2), scoring=scoring).min() > 0.85


def test_it_is_the_default_run_with_weights_and_groups(rows):
    frame = mixed_frame(2).to_pandas()
    roles = {"weights": 1 + np.arange(160) % 3, "groups": np.arange(160) // 8}
    fitted = AutoClassifier().fit(frame.drop(columns="y"), frame["y"], *roles.values())
    own = fw.tune("auto", fw.Dataset(frame, "y", **roles), workers=1).fit().predict(rows)
    np.testing.assert_array_equal(fitted.predict_proba(rows), own[["p_no", "p_yes"]])
    assert fitted.model_.predict(rows, interval=0.8)["predicted"].equals(own["predicted"])
    assert fitted.study_ is not None and pickle.loads(pickle.dumps(fitted)).study_ is None


@pytest.mark.parametrize(
    "labels", [("NA", "None"), ("01", "1"), ("a", "a "), (2.0, 5.0), (-999, 3)]
)
def test_a_tiny_table_gets_one_simple_model_and_its_labels_back(labels):
    x = np.array([[-3.0], [-2.5], [-1.7], [1.1], [2.6], [3.4]])
    y = np.repeat(labels, 3)
    fitted = AutoClassifier().fit(x, y)
    assert fitted.study_ is None and fitted.model_.model == "elastic_net"
    np.testing.assert_array_equal(fitted.predict(x), y)


def test_a_constant_target_is_predicted():
    x = np.arange(8.0).reshape(4, 2)
    assert AutoRegressor().fit(x, [2.5] * 4).predict(x).tolist() == [2.5] * 4
    fitted = AutoClassifier().fit(x, list("aabb"), sample_weight=[0, 0, 1, 1])
    assert fitted.predict_proba(x[:1]).tolist() == [[0, 1]]
