"""SVMs, trees, linear models and boosting."""

import importlib
import subprocess
import sys
import warnings
from functools import partial

import numpy as np

from benchmarks import problems
from benchmarks.contestants import foldwise, grid_search, in_r, library
from benchmarks.workload import WORKLOADS, Workload

CHURN_REPEATED = partial(problems.churn, 3)
COSTS, GAMMAS = (2.0 ** np.arange(-2, 8)).tolist(), (2.0 ** np.arange(-7, -2)).tolist()
CPS = np.geomspace(0.001, 0.1, 20).tolist()


def standardised(load):
    """Scaled once, outside the timing, so that no peer pays for a pipeline."""

    def loader():
        problem = load()
        problem.x = (problem.x - problem.x.mean(0)) / problem.x.std(0)
        problem.y = (
            problem.y if problem.classes else (problem.y - problem.y.mean()) / problem.y.std()
        )
        return problem

    return loader


def estimator(path, grid, **options):
    def build():
        module, _, name = path.rpartition(".")
        return getattr(importlib.import_module(module), name)(**options), grid

    return build


def svm(name, title, load, target, costs, gammas, kind="SVC"):
    contestants = {
        "foldwise": foldwise(
            standardised(load), lambda m: m.svm(cost=costs, gamma=gammas, scale=False)
        ),
        "scikit-learn": grid_search(
            standardised(load), estimator(f"sklearn.svm.{kind}", {"C": costs, "gamma": gammas})
        ),
    }
    # A tied vote among several classes goes to the first seen here, and the first sorted there.
    Workload(
        name, title, contestants, 0.02 if name == "svm-classes" else 3e-3, {"scikit-learn": target}
    )


svm("svm-churn", "svm, churn, 10 costs x 5 gammas, 10 folds", problems.churn, 18, COSTS, GAMMAS)
svm(
    "svm-numbers",
    "svm, concrete, the same grid, 10 folds",
    problems.concrete,
    8,
    COSTS,
    GAMMAS,
    "SVR",
)
svm(
    "svm-classes",
    "svm, vehicle, the same grid, 10 folds",
    partial(problems.vehicle, 10),
    8,
    COSTS,
    GAMMAS,
)
for rows in (2000, 20_000):
    svm(
        f"svm-{rows}",
        f"svm, one fit, {rows:,} x 20",
        partial(problems.continuous, rows, 20),
        3,
        [1.0],
        [0.05],
    )

Workload(
    "tree",
    "tree, churn, 20 values of cp, 10 x 3 folds",
    {
        "foldwise": foldwise(CHURN_REPEATED, lambda m: m.tree(cp=CPS)),
        "caret": in_r(CHURN_REPEATED, "caret", models=[{"method": "rpart", "grid": {"cp": CPS}}]),
        # scikit-learn prunes on impurity, not on errors, so its trees are close but not the same.
        "scikit-learn": grid_search(
            CHURN_REPEATED,
            estimator(
                "sklearn.tree.DecisionTreeClassifier",
                {"ccp_alpha": [cp * 0.2 for cp in CPS]},
                min_samples_split=20,
                min_samples_leaf=7,
            ),
        ),
    },
    {"caret": 2e-3, "scikit-learn": 0.06},
    {"caret": 20, "scikit-learn": 100},
)


def plain(name, load, path, tolerance, **options):
    def cross_validate(problem, cores):
        from sklearn.model_selection import cross_validate

        # Worker processes only slow fits this short, so the peer does without them.
        scoring = "accuracy" if problem.classes else "neg_root_mean_squared_error"
        scores = cross_validate(
            estimator(path, {}, **options)()[0],
            problem.x,
            problem.y,
            cv=problem.splits,
            scoring=scoring,
        )
        return abs(scores["test_score"].mean())

    contestants = {
        "foldwise": foldwise(load, lambda m: getattr(m, name)()),
        "scikit-learn": library(load, cross_validate),
    }
    Workload(
        name,
        f"{name}, 10 x 3 folds, against cross_validate",
        contestants,
        tolerance,
        {"scikit-learn": 3},
    )


def ames_repeated():
    return problems.with_folds(
        *problems.table("ames", "Sale_Price", categories=False), 10, 3, classes=False
    )


plain("linear", ames_repeated, "sklearn.linear_model.LinearRegression", 1e-3)
plain(
    "logistic",
    standardised(CHURN_REPEATED),
    "sklearn.linear_model.LogisticRegression",
    1e-3,
    C=np.inf,
    solver="newton-cholesky",
)
plain("lda", CHURN_REPEATED, "sklearn.discriminant_analysis.LinearDiscriminantAnalysis", 1e-3)
plain("naive_bayes", CHURN_REPEATED, "sklearn.naive_bayes.GaussianNB", 1e-3)

PENALTIES = np.geomspace(1, 0.002, 50)
AMES = standardised(partial(problems.ames, 10, categories=True))


def elastic_net_cv(problem, cores):
    from sklearn.linear_model import ElasticNetCV

    fitted = ElasticNetCV(alphas=PENALTIES, cv=problem.splits, n_jobs=cores).fit(
        problem.x, problem.y
    )
    return np.sqrt(fitted.mse_path_).mean(1)


def logistic_regression_cv(problem, cores):
    from sklearn.linear_model import LogisticRegressionCV

    warnings.filterwarnings("ignore", "The max_iter was reached")
    strengths = 1 / (PENALTIES / 10 * len(problem.splits[0][0]))
    options = {
        "l1_ratios": np.array([0.5]),
        "solver": "saga",
        "scoring": "accuracy",
        "use_legacy_attributes": False,
    }
    fitted = LogisticRegressionCV(
        Cs=strengths, cv=problem.splits, n_jobs=cores, refit=False, **options
    )
    return fitted.fit(problem.x, problem.y).scores_.mean(0)


Workload(
    "elastic-net",
    "elastic net, ames with indicators, 50 penalties, 10 folds",
    {
        "foldwise": foldwise(AMES, lambda m: m.elastic_net(penalty=PENALTIES)),
        "scikit-learn": library(AMES, elastic_net_cv),
        "glmnet": in_r(AMES, "glmnet", penalties=PENALTIES.tolist(), mixture=0.5),
    },
    {"scikit-learn": 0.01, "glmnet": 1e-3},
)
Workload(
    "elastic-net-classes",
    "logistic elastic net, churn, 50 penalties, 10 folds",
    {
        "foldwise": foldwise(
            standardised(problems.churn), lambda m: m.elastic_net(penalty=PENALTIES / 10)
        ),
        "scikit-learn": library(standardised(problems.churn), logistic_regression_cv),
    },
    2e-3,
    {"scikit-learn": 20},
)

TREES = list(range(50, 501, 50))
Workload(
    "boosting",
    "boosting, churn, 10 values of trees, 10 folds",
    {
        "foldwise": foldwise(problems.churn, lambda m: m.boosting(trees=TREES)),
        "LightGBM": grid_search(
            problems.churn,
            estimator(
                "lightgbm.LGBMClassifier",
                {"n_estimators": TREES},
                verbosity=-1,
                force_col_wise=True,
            ),
        ),
    },
    None,
    {"LightGBM": 4},
)

THREE_COSTS, THREE_CPS = [0.25, 0.5, 1], [0.01, 0.03, 0.06]
Workload(
    "three-models",
    "logistic, svm and tree, churn, three settings where there are any, 10 x 3 folds",
    {
        "foldwise": foldwise(
            CHURN_REPEATED,
            lambda m: [m.logistic(), m.svm(cost=THREE_COSTS, gamma=0.045), m.tree(cp=THREE_CPS)],
        ),
        "caret": in_r(
            CHURN_REPEATED,
            "caret",
            models=[
                {"method": "glm"},
                {"method": "svmRadial", "grid": {"sigma": [0.045], "C": THREE_COSTS}},
                {"method": "rpart", "grid": {"cp": THREE_CPS}},
            ],
        ),
    },
    1e-3,
    {"caret": 10},
)


def default_run(cores):
    command = [
        sys.executable,
        "-m",
        "foldwise",
        "tune",
        problems.DATA / "churn.csv",
        "--target",
        "churn",
    ]
    subprocess.run([*command, "--folds", "2"], check=True, capture_output=True)
    return lambda: subprocess.run(command, check=True, capture_output=True).returncode


Workload(
    "default-run",
    "the whole default command on all of churn, against GridSearchCV on the svm-churn row alone",
    {"foldwise": default_run, "scikit-learn": WORKLOADS["svm-churn"].contestants["scikit-learn"]},
    None,
)
