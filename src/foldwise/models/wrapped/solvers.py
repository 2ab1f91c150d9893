"""scikit-learn's neighbours, elastic nets and SVMs, answered by the built-in models' code."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.base import is_classifier
lazy from sklearn.utils import _safe_indexing

from foldwise.arrays import Array, ScikitEstimator, Settings
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Column, Table
from foldwise.errors import FitError
lazy from foldwise.models.linear.algebra import Design
lazy from foldwise.models.linear.paths import ADDED_RIDGE, fit_path
lazy from foldwise.models.neighbours.knn import Votes, average
lazy from foldwise.models.svm.machines import decide, fit_machines
lazy from foldwise.models.svm.pairs import count_votes

# Given new rows and the name of a method, such as "predict": each setting's answer.
type Answers = Callable[[ArrayLike, str], Sequence[Array] | Array]
_BLOCK_ROWS = 4096
# Under this many rows, libsvm has finished before our solver has loaded.
_FEWEST_SVM_ROWS = 500
_MOST_TERMS = 1000


class Problem(NamedTuple):
    """One fit for several settings."""

    estimator: ScikitEstimator  # unfitted, and free to be changed
    grid: list[Settings]  # all of the estimator's parameters, for each setting
    x: ArrayLike
    y: ArrayLike
    fit_params: dict[str, object]
    run: Run

    def values(self, name: str) -> list[Any]:
        return [params[name] for params in self.grid]

    def fitted(self, **params: object) -> ScikitEstimator:
        return self.estimator.set_params(**params).fit(self.x, self.y, **self.fit_params)


def _coded(problem: Problem) -> tuple[Array, Array]:
    """The classes and each row's place among them; or no classes, and the numbers."""
    if is_classifier(problem.estimator):
        return np.unique(np.asarray(problem.y), return_inverse=True)
    return np.empty(0), np.asarray(problem.y, float)


def _matrix(x: ArrayLike) -> Array | None:
    """Complete numbers in float64, which is what scikit-learn would compute in, or None."""
    matrix = np.asarray(x)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
        return None
    return np.asarray(matrix, float) if np.isfinite(matrix).all() else None


def _new_matrix(x: ArrayLike) -> Array:
    if (matrix := _matrix(x)) is None:
        raise FitError("The rows to predict are not complete numbers.")
    return matrix


def _sample(x: Array, y: Array, classes: Array) -> Sample:
    columns = [Column(f"x{j}") for j in range(x.shape[1])]
    return Sample(Table(x, columns), y, tuple(classes), 1, np.arange(len(y)))


def neighbours(problem: Problem) -> Answers | None:
    """One search by the estimator itself, for one more than the largest k."""
    (classes, y), ks = _coded(problem), np.array(problem.values("n_neighbors"))
    if ks.max() >= len(y) // 2:
        return None  # scikit-learn would change its way of searching.
    fitted = problem.fitted(n_neighbors=int(ks.max()) + 1)
    equal = np.ones(len(y))
    states = [
        Votes(
            y=y,
            weights=equal,
            classes=len(classes),
            dimensions=1,
            k=params["n_neighbors"],
            kernel=params["weights"],
        )
        for params in problem.grid
    ]

    def averages(x: ArrayLike) -> Array:
        distances, nearest = fitted.kneighbors(x)
        blocks = (slice(i, i + _BLOCK_ROWS) for i in range(0, len(nearest), _BLOCK_ROWS))
        values = np.concatenate([average(states, nearest[b], distances[b]) for b in blocks], 1)
        # Which of several equally near rows is the k-th depends on k, so ties are asked again.
        for k in np.unique(ks):
            if len(tied := np.flatnonzero(distances[:, k - 1] == distances[:, k])):
                near, found = fitted.kneighbors(_safe_indexing(x, tied), k)
                same = np.flatnonzero(ks == k)
                values[same[:, None], tied] = average([states[i] for i in same], found, near)
        return values

    remembered = _remembering(averages)

    def answers(x: ArrayLike, method: str) -> Array:
        values = remembered(x)
        if method == "predict_proba":
            return values
        return classes[values.argmax(-1)] if len(classes) else values[..., 0]

    return answers


def _remembering(compute: Callable[[ArrayLike], Array]) -> Callable[[ArrayLike], Array]:
    """Labels and scores of the same rows come from the same work."""
    asked: ArrayLike | None = None
    answer = np.empty(0)

    def remembered(x: ArrayLike) -> Array:
        nonlocal asked, answer
        if asked is not x:
            asked, answer = x, compute(x)
        return answer

    return remembered


def penalties(problem: Problem) -> Answers | None:
    """The elastic net's path, with each term's penalty undoing its standardising."""
    x, (classes, y) = _matrix(problem.x), _coded(problem)
    if x is None or x.shape[1] > min(len(x) // 2, _MOST_TERMS):
        return None
    ridge, design = "solver" in problem.grid[0], Design.of(x, np.ones(len(x)))
    scales, sizes = np.r_[0.0, design.factors], np.array(problem.values("alpha"), float)
    lasso = np.array([0.0 if ridge else p.get("l1_ratio", 1.0) for p in problem.grid])
    l1, l2 = sizes * lasso, sizes * (1 - lasso) / (len(x) if ridge else 1)
    order = np.lexsort((-l2, -l1))
    # The path adds a trace of ridge and scikit-learn does not, so it is taken off first.
    pairs = [(l1[i] * scales, np.maximum(l2[i] * scales**2 - ADDED_RIDGE, 0)) for i in order]
    path, _ = fit_path(_sample(x, y, classes), design.z, design.weights, pairs, problem.run)
    coefficients = design.in_units(np.hstack(path))[:, np.argsort(order)]
    return lambda rows, method: (_new_matrix(rows) @ coefficients[1:] + coefficients[0]).T


def machines(problem: Problem) -> Answers | None:
    x, (classes, y) = _matrix(problem.x), _coded(problem)
    radial = problem.grid[0]["kernel"] == "rbf"
    # The linear kernel is kept in float32, which large columns would swamp.
    if x is None or len(x) < _FEWEST_SVM_ROWS or (not radial and np.abs(x).max() > 30):
        return None
    gammas = {"auto": 1 / x.shape[1], "scale": 1 / (x.shape[1] * x.var()) if x.var() else 1.0}
    fixed = {"kernel": "radial" if radial else "linear", "degree": 3, "scale": False}
    settings = [
        fixed
        | {"cost": float(p["C"]), "epsilon": float(p.get("epsilon", 0))}
        | {"gamma": float(gammas.get(p["gamma"]) or p["gamma"]) if radial else None}
        for p in problem.grid
    ]
    present = np.arange(len(classes))
    states = fit_machines(_sample(x, y, classes), settings, present, problem.run)
    decisions = _remembering(lambda rows: decide(states, _new_matrix(rows), problem.run))

    def answers(rows: ArrayLike, method: str) -> Array:
        if not len(classes):
            return decisions(rows)[..., 0]
        scores, labels = count_votes(decisions(rows), present, len(classes))
        if method == "predict":
            return classes[labels]
        return scores[..., 1] if len(classes) == 2 else scores

    return answers
