"""`GridSearchCV` with only the import changed. Both sides refit, and warm up on the whole job."""

from importlib import import_module

import numpy as np

from benchmarks import problems
from benchmarks.workload import Workload


def searching(module, build):
    def contestant(cores):
        estimator, grid, x, y = build()
        kind = import_module(module).GridSearchCV

        def job():
            search = kind(estimator, grid, cv=10, n_jobs=cores if cores > 1 else None)
            return search.fit(x, y).cv_results_["mean_test_score"]

        job()
        return job

    return contestant


def front(name, target=0.95, tolerance=1e-9):
    def register(build):
        sides = {"foldwise": "foldwise.sklearn", "scikit-learn": "sklearn.model_selection"}
        contestants = {side: searching(module, build) for side, module in sides.items()}
        Workload(f"front-{name}", build.__doc__, contestants, tolerance, {"scikit-learn": target})

    return register


def churn():
    problem = problems.churn()
    return problem.x, problem.y


def scaled(estimator):
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    return Pipeline([("scale", StandardScaler()), ("model", estimator)])


@front("knn", 10)
def neighbours():
    """scaled neighbours on churn, 25 values of k"""
    from sklearn.neighbors import KNeighborsClassifier

    return scaled(KNeighborsClassifier()), {"model__n_neighbors": range(1, 50, 2)}, *churn()


@front("svc", 12, 0.002)
def machines():
    """a scaled SVC on churn, 10 costs x 5 gammas"""
    from sklearn.svm import SVC

    grid = {"model__C": 2.0 ** np.arange(-2, 8), "model__gamma": 2.0 ** np.arange(-7, -2)}
    return scaled(SVC()), grid, *churn()


@front("forest", 4)
def forests():
    """a random forest on churn, 10 values of n_estimators"""
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(random_state=0), {"n_estimators": range(10, 101, 10)}, *churn()


@front("boosting", 4)
def boosting():
    """gradient boosting on churn, 10 values of n_estimators"""
    from sklearn.ensemble import GradientBoostingClassifier

    return GradientBoostingClassifier(random_state=0), {"n_estimators": range(5, 51, 5)}, *churn()


@front("lasso", tolerance=1e-3)
def lasso():
    """a scaled lasso on ames, 20 values of alpha"""
    from sklearn.linear_model import Lasso

    problem = problems.ames()
    return scaled(Lasso()), {"model__alpha": np.geomspace(30, 30_000, 20)}, problem.x, problem.y


@front("tree")
def leaves():
    """nothing to share: a tree on churn, 10 leaf sizes"""
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=0), {"min_samples_leaf": range(1, 11)}, *churn()


@front("tiny")
def tiny():
    """nothing to share: naive Bayes on iris, 3 settings"""
    from sklearn.datasets import load_iris
    from sklearn.naive_bayes import GaussianNB

    return GaussianNB(), {"var_smoothing": [1e-9, 1e-3, 1]}, *load_iris(return_X_y=True)


@front("threads")
def histograms():
    """nothing to share: histogram boosting, which has threads of its own, on 20,000 rows"""
    from sklearn.ensemble import HistGradientBoostingClassifier

    problem = problems.continuous(20_000, 20)
    estimator = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    return estimator, {"learning_rate": [0.1, 0.3]}, problem.x, problem.y


@front("one-svc")
def single():
    """nothing to share: one SVC on churn"""
    from sklearn.svm import SVC

    return scaled(SVC()), {"model__C": [1]}, *churn()


@front("text")
def text():
    """a tf-idf pipeline on 3,000 made-up texts, 4 values of alpha"""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    texts = [" ".join(f"w{word}" for word in rng.integers(900 + 100 * k, size=30)) for k in y]
    return (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": [0.1, 1, 3, 9]},
        texts,
        y,
    )


@front("two-targets")
def own_loop():
    """on scikit-learn's own loop: a ridge with two targets"""
    from sklearn.linear_model import Ridge

    x = problems.ames().x
    return Ridge(), {"alpha": [0.1, 1, 10, 100]}, x[:, 2:], x[:, :2]
