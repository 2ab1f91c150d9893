"""Elimination, importance and correlation."""

from dataclasses import replace

import numpy as np

from benchmarks import problems
from benchmarks.contestants import in_r, library
from benchmarks.workload import Workload

TREES = 100


def our_elimination(model, **options):
    def job(problem, cores):
        import foldwise as fw

        data, folds = fw.Dataset(problem.x, problem.y), fw.folds.given(problem.splits)
        result = fw.rfe(
            model(fw.models), data, folds=folds, metric="accuracy", workers=cores, **options
        )
        result.fit()
        return result.table()["accuracy"].to_list()

    return library(problems.churn, job)


def their_elimination(forest):
    def job(problem, cores):
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.feature_selection import RFECV

        estimator = (
            RandomForestClassifier(TREES, random_state=0)
            if forest
            else LinearDiscriminantAnalysis()
        )
        search = RFECV(estimator, cv=problem.splits, n_jobs=cores).fit(problem.x, problem.y)
        return search.cv_results_["mean_test_score"]

    return library(problems.churn, job)


Workload(
    "rfe-lda",
    "lda on churn, 16 sizes, 10 folds, ranked by coefficient at each size",
    {
        "foldwise": our_elimination(lambda m: m.lda(), rank="coefficient", rerank=True),
        "scikit-learn": their_elimination(False),
    },
    0.03,
    {"scikit-learn": 8},
)
Workload(
    "rfe-lda-filter",
    "the same, ranked once by each column's AUC",
    {
        "foldwise": our_elimination(lambda m: m.lda(), rank="filter"),
        "caret": in_r(problems.churn, "rfe"),
    },
    0.005,
    {"caret": 20},
)
Workload(
    "rfe-forest",
    "a forest of 100 trees on churn, ranked by impurity at each size",
    {
        "foldwise": our_elimination(lambda m: m.forest(trees=TREES), rank="model", rerank=True),
        "scikit-learn": their_elimination(True),
    },
    0.03,
    {"scikit-learn": 5},
)


def shuffling(ours):
    def contestant(cores):
        x, y = problems.table("churn", "churn", ["state", "area_code", "account_length"])
        train, test = (x[:2315], y[:2315]), (x[2315:], y[2315:])
        if ours:
            import foldwise as fw

            model = fw.fit("forest", fw.Dataset(*train), workers=cores)

            def job():
                return fw.importance(
                    model, fw.Dataset(*test), metric="accuracy", together=None
                ).values
        else:
            from sklearn.ensemble import RandomForestClassifier
            from sklearn.inspection import permutation_importance

            forest = RandomForestClassifier(500, random_state=0).fit(*train)

            def job():
                return permutation_importance(
                    forest, *test, n_jobs=cores, random_state=0
                ).importances_mean

        job()
        return job

    return contestant


Workload(
    "permutation",
    "a forest of 500 trees, 2,685 held-out rows of churn, 5 shuffles",
    {"foldwise": shuffling(True), "scikit-learn": shuffling(False)},
    0.15,
    {"scikit-learn": 5},
)


def permeability():
    """caret cannot take a constant column."""
    x, y = problems.table("permeability", "permeability")
    return replace(
        problems.with_folds(x[:, np.ptp(x, axis=0) > 0], y, 2, classes=False), warm_on_all=True
    )


def our_correlation(problem, cores):
    import foldwise as fw

    return len(fw.correlated(problem.x))


Workload(
    "correlated",
    "the columns to drop of permeability's 1,069; the answer is how many",
    {
        "foldwise": library(permeability, our_correlation),
        "caret, exact": in_r(permeability, "correlation", exact=True),
        "caret, quick": in_r(permeability, "correlation", exact=False),
    },
    0.1,
    {"caret, exact": 10, "caret, quick": 10},
)
