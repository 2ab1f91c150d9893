"""Which estimators can serve several settings from one fit, and on what terms.

A class is matched exactly, so a subclass takes the plain path, as does any option not covered.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral, Real

from numpy.typing import ArrayLike

from foldwise.arrays import Array, ScikitEstimator, Settings
from foldwise.models.wrapped import solvers
from foldwise.models.wrapped.solvers import Answers, Problem


@dataclass(frozen=True)
class Shortcut:
    """`fit` gives None if the rows turn out not to suit it."""

    shared: frozenset[str]
    covers: Callable[[Settings], object]  # given all of the estimator's parameters
    fit: Callable[[Problem], Answers | None]
    takes_weights: bool = True
    needs_matrix: bool = False
    releases_gil: bool = False


def _largest(problem: Problem) -> tuple[list[int], ScikitEstimator]:
    """The largest ensemble holds every smaller one."""
    name = "n_estimators" if "n_estimators" in problem.grid[0] else "max_iter"
    sizes = problem.values(name)
    return sizes, problem.fitted(**{name: max(sizes)})


def _after(sizes: list[int], rounds: Iterable[Array]) -> list[Array]:
    """The answer after each size of rounds. A run that stopped early ends at its last."""
    found = {}
    for done, answer in enumerate(rounds, 1):
        if done in sizes:
            found[done] = answer.copy()
    return [found.get(size, answer) for size in sizes]


def _fit_forest(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    classes = getattr(fitted, "classes_", None)

    def answers(x: ArrayLike, method: str) -> list[Array]:
        x, asked = fitted._validate_X_predict(x), "predict" if classes is None else "predict_proba"
        each = (getattr(tree, asked)(x, check_input=False) for tree in fitted.estimators_)
        totals = _after(sizes, accumulate(each))
        means = [total / size for total, size in zip(totals, sizes, strict=True)]
        return means if method == asked else [fitted.classes_[mean.argmax(1)] for mean in means]

    return answers


def _fit_stages(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)

    def answers(x: ArrayLike, method: str) -> list[Array]:
        found = _after(sizes, getattr(fitted, f"staged_{method}")(x))
        return [answer[:, 0] if answer.shape[1:] == (1,) else answer for answer in found]

    return answers


def _fit_lightgbm(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    return lambda x, method: [getattr(fitted, method)(x, num_iteration=size) for size in sizes]


def _fit_xgboost(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    return lambda x, method: [getattr(fitted, method)(x, iteration_range=(0, n)) for n in sizes]


def _fit_pruned(problem: Problem) -> Answers:
    whole, trees = problem.fitted(ccp_alpha=0.0), []
    for alpha in problem.values("ccp_alpha"):
        trees.append(copy.copy(whole))
        trees[-1].ccp_alpha = alpha
        trees[-1]._prune_tree()
    return lambda x, method: [getattr(tree, method)(x) for tree in trees]


def _count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _amount(value: object, zero: bool = False) -> bool:
    return isinstance(value, Real) and (0 < float(value) < 1e100 or (zero and value == 0))


def _rounds(
    name: str, fit: Callable[[Problem], Answers], covers: Callable[[Settings], object]
) -> Shortcut:
    return Shortcut(frozenset({name}), lambda p: _count(p[name]) and covers(p), fit)


def _covers_neighbours(p: Settings) -> bool:
    weighted = p["weights"] in ("uniform", "distance")
    return _count(p["n_neighbors"]) and weighted and p["metric"] != "precomputed"


def _covers_penalty(p: Settings) -> bool:
    converges = p["tol"] <= 1e-4 and (p["max_iter"] or 1000) >= 1000
    exact = p.get("solver", "auto") in ("auto", "cholesky", "svd")
    mixed = _amount(share := p.get("l1_ratio", 0), zero=True) and share <= 1
    free = p["fit_intercept"] is True and p["positive"] is False
    return _amount(p["alpha"]) and converges and exact and mixed and free


def _covers_machine(p: Settings) -> bool:
    kernel = p["kernel"] in ("rbf", "linear") and (
        p["gamma"] in ("scale", "auto") or _amount(p["gamma"])
    )
    solver = p["tol"] == 1e-3 and p["max_iter"] == -1 and _amount(p["C"]) and p["C"] <= 1e5
    plain = (
        p.get("probability") is not True and not p.get("class_weight") and not p.get("break_ties")
    )
    shape = p.get("decision_function_shape", "ovr") == "ovr"
    return kernel and solver and plain and shape and _amount(p.get("epsilon", 0), zero=True)


def _covers_lightgbm(p: Settings) -> bool:
    """It takes further parameters by any name. Some set the rounds, or the kind of boosting."""
    signs = ("early_stop", "iteration", "n_iter", "round", "num_tree", "max_iter")
    kinds = {p[name] for name in ("boosting_type", "boosting", "boost") if name in p}
    return kinds == {"gbdt"} and not any(sign in name for name in p for sign in signs)


def _covers_xgboost(p: Settings) -> bool:
    dropping = any("drop" in name for name in p)
    stopping = p["early_stopping_rounds"] or p["callbacks"]
    return p["booster"] in (None, "gbtree") and not dropping and not stopping


_NEIGHBOURS = Shortcut(
    frozenset({"n_neighbors", "weights"}),
    _covers_neighbours,
    solvers.neighbours,
    takes_weights=False,
    releases_gil=True,
)
_PENALTY = Shortcut(
    frozenset({"alpha", "l1_ratio"}),
    _covers_penalty,
    solvers.penalties,
    takes_weights=False,
    needs_matrix=True,
)
_MACHINE = Shortcut(
    frozenset({"C", "gamma", "epsilon"}),
    _covers_machine,
    solvers.machines,
    takes_weights=False,
    needs_matrix=True,
    releases_gil=True,
)
_PRUNING = Shortcut(
    frozenset({"ccp_alpha"}), lambda p: _amount(p["ccp_alpha"], zero=True), _fit_pruned
)
_FOREST = _rounds("n_estimators", _fit_forest, lambda p: not p["oob_score"])
_STAGES = _rounds("n_estimators", _fit_stages, lambda p: not p.get("n_iter_no_change"))
# Stopping early is decided round by round, so a shorter run is still the start of a longer one.
_HISTOGRAMS = _rounds("max_iter", _fit_stages, lambda p: not p["warm_start"])


def _both(package: str, stem: str, shortcut: Shortcut) -> dict[tuple[str, str], Shortcut]:
    return {(package, stem + kind): shortcut for kind in ("Classifier", "Regressor")}


_SHORTCUTS = {
    **_both("sklearn", "KNeighbors", _NEIGHBOURS),
    **_both("sklearn", "DecisionTree", _PRUNING),
    **_both("sklearn", "RandomForest", _FOREST),
    **_both("sklearn", "ExtraTrees", _FOREST),
    **_both("sklearn", "GradientBoosting", _STAGES),
    **_both("sklearn", "AdaBoost", _STAGES),
    **_both("sklearn", "HistGradientBoosting", _HISTOGRAMS),
    **_both("lightgbm", "LGBM", _rounds("n_estimators", _fit_lightgbm, _covers_lightgbm)),
    **_both("xgboost", "XGB", _rounds("n_estimators", _fit_xgboost, _covers_xgboost)),
    **{("sklearn", name): _PENALTY for name in ("Ridge", "Lasso", "ElasticNet")},
    **{("sklearn", name): _MACHINE for name in ("SVC", "SVR")},
}


def shortcut_of(estimator: ScikitEstimator) -> Shortcut | None:
    kind = type(estimator)
    return _SHORTCUTS.get((kind.__module__.partition(".")[0], kind.__name__))
