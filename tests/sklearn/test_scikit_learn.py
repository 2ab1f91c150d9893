"""foldwise.sklearn against scikit-learn's own searches."""

import pickle
import warnings
from functools import wraps

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from made import refusal
from scipy import sparse, stats
from sklearn import (
    compose,
    datasets,
    decomposition,
    ensemble,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import foldwise as fw
from foldwise.sklearn import GridSearchCV, RandomizedSearchCV

TWO = datasets.make_classification(240, 8, n_informative=4, flip_y=0.1, random_state=0)
THREE = datasets.make_classification(240, 8, n_informative=5, n_classes=3, random_state=1)
NUMBERS = datasets.make_regression(240, 8, noise=30, random_state=2)
LARGE = {
    n: datasets.make_classification(
        900, 8, n_informative=5, n_classes=n, flip_y=0.1, random_state=n
    )
    for n in (2, 3)
}
LARGE[0] = datasets.make_friedman1(900, noise=1, random_state=0)
TIED = TWO[0][:, :3].round(), np.array(["stay", "go"])[TWO[1]]
TEXTS = (
    [f"{'good fine' if y else 'bad poor'} w{i % 7} w{i % 11}" for i, y in enumerate(TWO[1])],
    np.roll(TWO[1], 1) & TWO[1],
)
FRAME = (
    pd.DataFrame({"a": TWO[0][:, 0], "b": TWO[0][:, 1], "kind": TIED[0][:, 2].astype(str)}),
    pd.Series(TIED[1]),
)
SIZES = {"n_estimators": [2, 5, 11]}
ALPHAS = {"alpha": [0.01, 0.3, 2, 20]}
SCALE = preprocessing.StandardScaler()
KNN, SEEDED = neighbors.KNeighborsClassifier(), {"random_state": 0}


class Doubting(neighbors.KNeighborsClassifier):
    def predict(self, x):
        return super().predict(x)[::-1]


def xgboost(kind):
    return getattr(pytest.importorskip("xgboost"), kind)(n_jobs=1, subsample=0.7)


# Each is an estimator, its grid, its rows, and how many fits a split should need.
CASES = {
    "neighbours": (KNN, {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"]}, THREE, 1),
    "neighbours, tied": (KNN, {"n_neighbors": [1, 2, 5, 8]}, TIED, 1),
    "neighbours, sparse": (
        KNN,
        {"n_neighbors": [1, 5], "p": [1, 2]},
        (sparse.csr_array(TWO[0]), TWO[1]),
        2,
    ),
    "neighbours, numbers": (
        neighbors.KNeighborsRegressor(),
        {"n_neighbors": [1, 3, 7]},
        NUMBERS,
        1,
    ),
    "scaled neighbours": (
        make_pipeline(SCALE, KNN),
        {"kneighborsclassifier__n_neighbors": [3, 6]},
        TWO,
        1,
    ),
    "a subclass": (Doubting(), {"n_neighbors": [1, 3]}, TWO, 2),
    "forest": (
        ensemble.RandomForestClassifier(**SEEDED),
        SIZES | {"max_depth": [2, None]},
        THREE,
        2,
    ),
    "forest, numbers": (ensemble.RandomForestRegressor(**SEEDED), SIZES, NUMBERS, 1),
    "extra trees": (
        ensemble.ExtraTreesClassifier(class_weight="balanced", **SEEDED),
        SIZES,
        TIED,
        1,
    ),
    "boosting": (ensemble.GradientBoostingClassifier(subsample=0.7, **SEEDED), SIZES, TWO, 1),
    "boosting, numbers": (ensemble.GradientBoostingRegressor(**SEEDED), SIZES, NUMBERS, 1),
    "boosting, stopping": (
        ensemble.GradientBoostingRegressor(n_iter_no_change=2, **SEEDED),
        SIZES,
        NUMBERS,
        3,
    ),
    "adaboost": (ensemble.AdaBoostClassifier(**SEEDED), SIZES, THREE, 1),
    "adaboost, numbers": (ensemble.AdaBoostRegressor(**SEEDED), SIZES, NUMBERS, 1),
    "histograms": (
        ensemble.HistGradientBoostingClassifier(**SEEDED),
        {"max_iter": [2, 6]},
        THREE,
        1,
    ),
    "lightgbm": (lightgbm.LGBMClassifier(verbosity=-1, n_jobs=1), SIZES, THREE, 1),
    "lightgbm, two": (lightgbm.LGBMClassifier(verbosity=-1, n_jobs=1), SIZES, TWO, 1),
    "lightgbm, dart": (
        lightgbm.LGBMRegressor(boosting_type="dart", verbosity=-1, n_jobs=1),
        SIZES,
        NUMBERS,
        3,
    ),
    "xgboost": ("XGBClassifier", SIZES, TWO, 1),
    "xgboost, numbers": ("XGBRegressor", SIZES, NUMBERS, 1),
    "tree": (tree.DecisionTreeClassifier(**SEEDED), {"ccp_alpha": [0, 0.004, 0.02, 0.5]}, THREE, 1),
    "tree, numbers": (
        tree.DecisionTreeRegressor(**SEEDED),
        {"ccp_alpha": [0, 100, 900]},
        NUMBERS,
        1,
    ),
    "ridge": (linear_model.Ridge(), ALPHAS, NUMBERS, 0),
    "lasso": (linear_model.Lasso(tol=1e-12), ALPHAS, NUMBERS, 0),
    "elastic net": (
        linear_model.ElasticNet(tol=1e-12),
        ALPHAS | {"l1_ratio": [0.2, 0.9]},
        NUMBERS,
        0,
    ),
    "positive lasso": (linear_model.Lasso(positive=True), ALPHAS, NUMBERS, 4),
    "small svm": (svm.SVC(), {"C": [0.1, 10], "kernel": ["rbf", "poly"]}, THREE, 4),
    "logistic": (linear_model.LogisticRegression(), {"C": [0.01, 1]}, TIED, 2),
    "steps replaced": (
        Pipeline([("cut", "passthrough"), ("last", KNN)]),
        [
            {
                "cut": [decomposition.PCA(3), SelectKBest(k=2), "passthrough"],
                "last__n_neighbors": [2, 7],
            },
            {"last": [naive_bayes.GaussianNB()]},
        ],
        TWO,
        3,
    ),
    "text": (
        make_pipeline(TfidfVectorizer(), naive_bayes.MultinomialNB()),
        {"tfidfvectorizer__use_idf": [True, False], "multinomialnb__alpha": [0.1, 9]},
        TEXTS,
        4,
    ),
    "frame": (
        make_pipeline(
            compose.make_column_transformer(
                (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder=SCALE
            ),
            linear_model.LogisticRegression(),
        ),
        {"logisticregression__C": [0.01, 1]},
        FRAME,
        2,
    ),
}


def both(estimator, grid, rows, fit=None, kind="GridSearchCV", **options):
    return [
        getattr(module, kind)(estimator, grid, **{"cv": 3} | options).fit(*rows, **fit or {})
        for module in (fw.sklearn, model_selection)
    ]


def assert_same(ours, theirs, tolerance=1e-7):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(
                ours.cv_results_[key], expected, tolerance, 1e-12, err_msg=key
            )
    assert repr(getattr(ours, "best_params_", None)) == repr(getattr(theirs, "best_params_", None))
    public = [
        {name for name in vars(search) if not name.startswith("_")} for search in (ours, theirs)
    ]
    assert public[0] == public[1]


def counting(monkeypatch, kind):
    calls, original = [], kind.fit

    @wraps(original)
    def fit(self, X, y, sample_weight=None):
        calls.append(self)
        return original(
            self, X, y, **{} if sample_weight is None else {"sample_weight": sample_weight}
        )

    monkeypatch.setattr(kind, "fit", fit)
    return calls


@pytest.mark.parametrize(("estimator", "grid", "rows", "fits"), CASES.values(), ids=CASES)
def test_scores_ranks_and_best_parameters_are_scikit_learns(
    estimator, grid, rows, fits, monkeypatch
):
    estimator = xgboost(estimator) if isinstance(estimator, str) else estimator
    if type(estimator).__name__ == "XGBRegressor":
        # scikit-learn would score its float32 in single precision. We always score in double.
        single = type(estimator).predict
        double = wraps(single)(lambda *given, **named: single(*given, **named).astype(float))
        monkeypatch.setattr(type(estimator), "predict", double)
    ours, theirs = both(estimator, grid, rows, return_train_score=True)
    assert_same(ours, theirs)
    assert np.array_equal(ours.predict(rows[0]), theirs.predict(rows[0]))
    scoring = ["neg_mean_absolute_error", "neg_max_error"]
    if sklearn.base.is_classifier(estimator):
        scoring = (
            ["f1_macro", "neg_log_loss"] if hasattr(estimator, "predict_proba") else ["f1_macro"]
        )
        scoring += ["roc_auc"] * (len(set(rows[1])) == 2)
    assert_same(*both(estimator, grid, rows, scoring=scoring, refit=scoring[0]))
    calls = counting(
        monkeypatch, type(estimator[-1] if isinstance(estimator, Pipeline) else estimator)
    )
    GridSearchCV(estimator, grid, cv=3, refit=False).fit(*rows)
    assert len(calls) == 3 * fits


@pytest.mark.parametrize("classes", LARGE)
def test_large_svms_are_on_our_solver_and_agree_to_its_tolerance(classes, monkeypatch):
    estimator = svm.SVC() if classes else svm.SVR()
    grid = [{"C": [0.1, 1, 10], "gamma": ["scale", 0.02]}, {"C": [0.01, 0.1], "kernel": ["linear"]}]
    scoring = {0: ["r2"], 2: ["roc_auc", "accuracy"], 3: ["accuracy", "top_k_accuracy"]}[classes]
    ours, theirs = both(estimator, grid, LARGE[classes], scoring=scoring, refit=scoring[0])
    for name in scoring:
        np.testing.assert_allclose(
            ours.cv_results_[f"mean_test_{name}"],
            theirs.cv_results_[f"mean_test_{name}"],
            atol=2.3e-3,
        )
    assert ours.best_params_ == theirs.best_params_
    calls = counting(monkeypatch, type(estimator))
    GridSearchCV(estimator, grid, cv=3, refit=False).fit(*LARGE[classes])
    assert not calls


def test_a_pipelines_first_steps_are_fitted_once_a_split_here_and_in_wrap(monkeypatch):
    calls = counting(monkeypatch, preprocessing.StandardScaler)
    estimator = make_pipeline(SCALE, linear_model.LogisticRegression())
    grid = {"logisticregression__C": [0.1, 1, 10], "standardscaler__with_mean": [True, False]}
    GridSearchCV(estimator, grid, cv=3, refit=False).fit(*TWO)
    fw.tune(fw.models.wrap(estimator, **grid), fw.Dataset(*TWO), folds=3, workers=1)
    assert len(calls) == 2 * 3 * 2


@pytest.mark.parametrize(
    "name", ["neighbours", "forest", "boosting", "tree, numbers", "elastic net"]
)
def test_wrap_shares_the_same_work(name):
    estimator, grid, rows, _ = CASES[name]
    classes, splitter = sklearn.base.is_classifier(estimator), model_selection.KFold(3)
    data = fw.Dataset(*rows, task="classification" if classes else "regression")
    study = fw.tune(
        fw.models.wrap(estimator, **dict(sorted(grid.items()))),
        data,
        folds=splitter,
        metric="accuracy" if classes else "r2",
    )
    theirs = model_selection.GridSearchCV(estimator, grid, cv=splitter).fit(*rows)
    assert study.table()[study.metric].to_list() == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


def test_a_step_that_writes_on_its_input_cannot_spoil_another_candidate():
    def doubled(x):
        x *= 2
        return x

    estimator = make_pipeline(
        SCALE, preprocessing.FunctionTransformer(doubled), linear_model.Ridge(copy_X=False)
    )
    assert_same(
        *both(
            estimator,
            {"functiontransformer__validate": [False, True], "ridge__positive": [False, True]},
            NUMBERS,
        )
    )


WEIGHTS, GROUPS = np.arange(240) % 3 + 0.5, np.arange(240) // 6


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        ({"sample_weight": WEIGHTS}, {}),
        ({"sample_weight": WEIGHTS}, {"scoring": "balanced_accuracy", "n_jobs": 2}),
        ({"groups": GROUPS}, {"cv": model_selection.GroupKFold(4)}),
        ({}, {"cv": model_selection.ShuffleSplit(2, random_state=0), "refit": lambda results: 1}),
        (
            {},
            {
                "scoring": {
                    "a": metrics.make_scorer(metrics.fbeta_score, beta=2),
                    "b": "average_precision",
                },
                "refit": False,
            },
        ),
        ({}, {"scoring": lambda estimator, x, y: estimator.estimators_[-1].get_depth()}),
        (
            {},
            {
                "cv": [
                    (np.flatnonzero(TWO[1]), np.flatnonzero(TWO[1] == 0)),
                    (np.arange(99), np.arange(99, 240)),
                ]
            },
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_the_arguments_of_a_search(fit, options):
    estimator = ensemble.RandomForestClassifier(**SEEDED)
    assert_same(*both(estimator, SIZES, TWO, fit, **options))


def test_fit_parameters_reach_their_step_with_and_without_routing():
    estimator, grid = make_pipeline(SCALE, linear_model.Ridge()), {"ridge__alpha": [1, 99]}
    assert_same(
        *both(
            estimator,
            grid,
            NUMBERS,
            {"ridge__sample_weight": WEIGHTS, "standardscaler__sample_weight": WEIGHTS[::-1]},
        )
    )
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = (
            linear_model.Ridge()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=True)
        )
        fit = {"sample_weight": WEIGHTS, "groups": GROUPS}
        assert_same(*both(ridge, ALPHAS, NUMBERS, fit, cv=model_selection.GroupKFold(3)))


def test_what_the_engine_cannot_serve_takes_scikit_learns_loop():
    ours, theirs = both(KMeans(n_init=1, **SEEDED), {"n_clusters": [2, 3]}, TWO[:1])
    assert_same(ours, theirs)
    assert not hasattr(ours, "study_")
    assert_same(*both(svm.SVC(kernel="precomputed"), {"C": [0.01, 1]}, (TWO[0] @ TWO[0].T, TWO[1])))
    assert_same(*both(linear_model.Ridge(), ALPHAS, (NUMBERS[0], NUMBERS[0][:, :2] ** 2)))


def test_a_random_search_draws_the_same_candidates():
    spans = {"alpha": stats.loguniform(0.01, 100)}
    assert_same(
        *both(linear_model.Ridge(), spans, NUMBERS, kind="RandomizedSearchCV", random_state=3)
    )


def test_failures():
    grid = {"n_neighbors": [-1, 3]}
    with pytest.warns(FitFailedWarning), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        assert_same(*both(KNN, grid, TWO))
        assert_same(*both(KNN, grid, TWO, error_score=-1))
        assert_same(*both(KNN, {"n_neighbors": [3, 999]}, TWO))
    with pytest.raises(ValueError, match="'n_neighbors' parameter"):
        GridSearchCV(KNN, grid, error_score="raise").fit(*TWO)
    with pytest.raises(ValueError, match="Invalid parameter 'k'"):
        GridSearchCV(KNN, {"k": [1]}).fit(*TWO)
    for scoring in (metrics.make_scorer(lambda a, b: np.nan), lambda estimator, x, y: np.nan):
        with refusal("No candidate has a score"), pytest.warns(UserWarning, match="non-finite"):
            GridSearchCV(KNN, {"n_neighbors": [3]}, scoring=scoring).fit(*TWO)


def test_it_nests_and_pickles_without_the_table():
    grid = {"n_neighbors": [1, 5, 9]}
    nested = [
        model_selection.cross_val_score(kind(KNN, grid), *TWO, cv=3)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    ]
    assert np.array_equal(*nested)
    search = GridSearchCV(linear_model.Ridge(), ALPHAS, scoring="neg_root_mean_squared_error").fit(
        *NUMBERS
    )
    data = pickle.dumps(search)
    assert NUMBERS[0][5].tobytes() not in data
    study = pickle.loads(data).study_
    assert (study.metric, study.best().params) == ("rmse", search.best_params_)
    assert study.estimate().raw == pytest.approx(-search.best_score_)
    assert "corrected for picking the best of 4" in " ".join(str(study).split())
    assert study.plot().get_xlabel() == "alpha"


def test_the_study_works_with_any_scorer(tmp_path):
    study = GridSearchCV(svm.SVC(), {"C": [0.1, 1]}, scoring="f1_macro", cv=3).fit(*THREE).study_
    assert study.estimate().low < study.estimate().value < study.estimate().high
    study.save(tmp_path / "study")
    assert str(fw.load(tmp_path / "study")) == str(study)


@parametrize_with_checks(
    [
        GridSearchCV(linear_model.Ridge(), {"alpha": [0.1, 1.0]}, cv=2, error_score="raise"),
        RandomizedSearchCV(
            linear_model.LogisticRegression(),
            {"C": [0.1, 1.0]},
            n_iter=2,
            cv=2,
            error_score="raise",
            random_state=0,
        ),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
