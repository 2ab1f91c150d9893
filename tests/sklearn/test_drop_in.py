"""Ways in which a search is used, beyond its scores: each must go as scikit-learn's does."""

import pickle

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from joblib.parallel import ThreadingBackend
from sklearn import datasets, model_selection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.sklearn import GridSearchCV

CLASSES = datasets.make_classification(200, 6, random_state=0)
X, Y = datasets.make_regression(90, 3, noise=20, random_state=0)
ALPHAS = {"alpha": [1, 30]}
NEIGHBOURS = make_pipeline(StandardScaler(), KNeighborsClassifier())
KS = {"kneighborsclassifier__n_neighbors": range(1, 26)}


def agreeing(estimator, grid, x, y, fit=None, **options):
    ours, theirs = (
        kind(estimator, grid, cv=3, error_score="raise", **options).fit(x, y, **fit or {})
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    for key in theirs.cv_results_:
        if key.endswith("_score"):
            assert ours.cv_results_[key] == pytest.approx(theirs.cv_results_[key], rel=1e-9)
    return ours


@pytest.fixture
def fits(monkeypatch):
    """The classes of the scalers and neighbours that are fitted."""
    fitted = []

    def counting(original):
        def fit(self, X, y=None):
            fitted.append(type(self))
            return original(self, X, y)

        return fit

    for kind in (StandardScaler, KNeighborsClassifier):
        monkeypatch.setattr(kind, "fit", counting(kind.fit))
    return fitted


def test_a_pipeline_fits_each_step_once_a_split(fits):
    GridSearchCV(NEIGHBOURS, KS, refit=False).fit(*CLASSES)
    assert fits == [StandardScaler, KNeighborsClassifier] * 5
    fits.clear()
    fw.tune(fw.models.wrap(NEIGHBOURS, **KS), fw.Dataset(*CLASSES), folds=5, workers=1)
    assert fits == [StandardScaler, KNeighborsClassifier] * 5


class Counting(ThreadingBackend):
    calls = 0

    def get_nested_backend(self):
        """joblib asks this for each batch that it sends."""
        self.calls += 1
        return super().get_nested_backend()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_chosen_backend_gets_the_work_and_it_is_still_shared(fits, n_jobs):
    backend = Counting(nesting_level=0)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        search = GridSearchCV(NEIGHBOURS, KS, refit=False, n_jobs=n_jobs).fit(*CLASSES)
    assert (backend.calls, len(fits)) == (5, 10)
    plain = GridSearchCV(NEIGHBOURS, KS, refit=False).fit(*CLASSES)
    assert str(search.study_) == str(plain.study_)


def test_a_backend_of_other_processes_gives_the_same_scores():
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with Client(n_workers=1, threads_per_worker=2, **options), joblib.parallel_config("dask"):
        grid = {"C": [0.01, 0.1, 1]}
        agreeing(LogisticRegression(), grid, *CLASSES, n_jobs=-1, return_train_score=True)


def by_spread(truth, guess):
    return -abs(truth - guess).mean() / truth.std()


def by_index(truth, guess, sample_weight=None):
    weights = 1 if sample_weight is None else sample_weight.loc[truth.index]
    return -(abs(truth - guess) * truth.index * weights).mean()


def by_counts(truth, guess):
    return np.bincount(truth).argmax() - guess.std()


SERIES = pd.Series(Y, index=np.arange(90)[::-1] * 3)


@pytest.mark.parametrize(
    ("function", "y"),
    [
        (by_spread, SERIES),
        (by_spread, pl.Series(Y)),
        (by_index, SERIES),
        (by_counts, abs(Y).astype(int)),
    ],
)
def test_a_scorer_gets_the_target_as_it_was_given(function, y):
    search = agreeing(Ridge(), ALPHAS, X, y, scoring=make_scorer(function), return_train_score=True)
    study = pickle.loads(pickle.dumps(search)).study_
    assert study.best().score == pytest.approx(search.best_score_)
    assert np.isfinite(study.estimate().value)


def test_a_scorer_gets_the_weights_as_they_were_given():
    weights = pd.Series(np.arange(90) % 4 + 1.0, SERIES.index)
    agreeing(Ridge(), ALPHAS, X, SERIES, {"sample_weight": weights}, scoring=make_scorer(by_index))


@pytest.mark.parametrize("name", ["rige__sample_weight", "sample_weight", "ridge__weight", "ridge"])
@pytest.mark.filterwarnings("ignore")
def test_a_fit_parameter_that_no_step_takes_is_an_error(name):
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 2]})
    with pytest.raises(ValueError, match="fits failed"):
        search.set_params(refit=False).fit(X, Y, **{name: np.ones(90)})


@pytest.mark.parametrize(
    "steps",
    [
        [("same", StandardScaler()), ("same", StandardScaler()), ("ridge", Ridge())],
        [("scale", "pasthrough"), ("ridge", Ridge())],
    ],
)
def test_a_pipeline_that_scikit_learn_refuses_is_refused(steps):
    with pytest.raises(ValueError, match="fits failed"):
        GridSearchCV(Pipeline(steps), {"ridge__alpha": [1, 2]}, refit=False).fit(X, Y)


class Validated(RegressorMixin, BaseEstimator):
    def fit(self, X, y, X_val):
        self.level_ = X_val.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


def test_validation_rows_are_transformed_if_scikit_learn_would():
    pipeline = make_pipeline(StandardScaler(), Validated())
    grid = {"standardscaler__with_mean": [True, False]}
    agreeing(pipeline, grid, X + 9, Y, {"validated__X_val": X[:7] + 9})


def test_positions_may_count_from_the_end():
    splits = [(np.arange(60), np.arange(-30, 0)), (np.arange(-60, 0), np.arange(30))]
    ours, theirs = (
        kind(Ridge(), ALPHAS, cv=splits).fit(X, Y)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_a_subclass_that_searches_in_its_own_way_does():
    class OneMore(GridSearchCV):
        def _run_search(self, evaluate_candidates):
            evaluate_candidates([{"alpha": 7}])

    assert OneMore(Ridge(), ALPHAS).fit(X, Y).best_params_ == {"alpha": 7}


@pytest.mark.parametrize(
    "options",
    [
        {"boost": "dart"},
        {"boosting": "dart"},
        {"boost": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"nrounds": 3},
        {"num_trees": 3},
        {"boost_from_average": False},
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_lightgbms_other_names_for_its_parameters(options):
    estimator = lightgbm.LGBMRegressor(
        verbosity=-1, n_jobs=1, random_state=0, min_child_samples=5, **options
    )
    agreeing(estimator, {"n_estimators": [10, 40]}, X, Y)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_fitted_search_survives_skops_with_its_study(scoring):
    x, y = CLASSES[0], pd.Series(np.array(["stay", "go"])[CLASSES[1]])
    search, theirs = (
        kind(LogisticRegression(), {"C": [0.01, 1]}, scoring=scoring).fit(x, y)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    saved = skops.io.dumps(search)
    types = skops.io.get_untrusted_types(data=saved)
    ours_alone = set(types) - set(skops.io.get_untrusted_types(data=skops.io.dumps(theirs)))
    assert ours_alone == {"foldwise.sklearn.searches.GridSearchCV"}
    opened = skops.io.loads(saved, trusted=types)
    assert opened.score(x, y) == search.score(x, y)
    assert str(opened.study_) == str(search.study_)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (RandomForestRegressor(random_state=0), {"n_estimators": [2, 5]}),
        (DecisionTreeRegressor(random_state=0), {"ccp_alpha": [0, 50, 500]}),
    ],
)
def test_trees_that_split_on_categories(estimator, grid):
    if "categorical_features" not in estimator.get_params():
        pytest.skip("scikit-learn's trees take categories from 1.10 on.")
    x = np.column_stack([X[:, 0].round() * 7 % 11, X[:, 1:]])
    agreeing(estimator, grid | {"categorical_features": [[0]]}, x, Y)
