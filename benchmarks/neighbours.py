"""Nearest neighbours, and a wrapped estimator with nothing to share."""

from dataclasses import replace
from functools import partial

from benchmarks import problems
from benchmarks.contestants import foldwise, grid_search
from benchmarks.workload import Workload

KS = list(range(1, 26))


def _neighbours(scale):
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    steps = [("scale", StandardScaler())] * scale + [
        ("knn", KNeighborsClassifier(algorithm="brute"))
    ]
    return Pipeline(steps), {"knn__n_neighbors": KS}


def workload(name, title, load, scale):
    contestants = {
        "foldwise": foldwise(load, lambda models: models.knn(k=KS, scale=scale)),
        "scikit-learn": grid_search(load, partial(_neighbours, scale)),
    }
    Workload(name, title, contestants, 1e-3, {"scikit-learn": 20})


def _churn_with_warm_workers():
    """foldwise starts its processes only for real work, and the peer's would be warm already."""
    return replace(problems.churn(3), warm_on_all=True)


def _tree():
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=0), {"min_samples_leaf": KS}


workload("knn-churn", "knn, churn, 25 values of k, 10 x 3 folds", partial(problems.churn, 3), True)
workload("knn-fashion", "knn, Fashion, 25 values of k, 10 folds", problems.fashion, False)
Workload(
    "wrapped",
    "a wrapped decision tree, churn, 25 leaf sizes, 10 x 3 folds",
    {
        "foldwise": foldwise(_churn_with_warm_workers, lambda m: m.wrap(_tree()[0], **_tree()[1])),
        "scikit-learn": grid_search(_churn_with_warm_workers, _tree),
    },
    1e-12,
    {"scikit-learn": 1},
)
