"""The largest ensemble, or the unpruned tree, holds every smaller one."""

import copy
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from foldwise.arrays import Array
from foldwise.models.wrapped.solvers import Answers, Problem


def _largest(problem: Problem) -> tuple[list[int], Any]:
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


def forest(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    classes = getattr(fitted, "classes_", None)

    def answers(x: Any, method: str) -> list[Array]:
        x, asked = fitted._validate_X_predict(x), "predict" if classes is None else "predict_proba"
        each = (getattr(tree, asked)(x, check_input=False) for tree in fitted.estimators_)
        totals = _after(sizes, accumulate(each))
        means = [total / size for total, size in zip(totals, sizes, strict=True)]
        return means if method == asked else [fitted.classes_[mean.argmax(1)] for mean in means]

    return answers


def stages(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)

    def answers(x: Any, method: str) -> list[Array]:
        found = _after(sizes, getattr(fitted, f"staged_{method}")(x))
        return [answer[:, 0] if answer.shape[1:] == (1,) else answer for answer in found]

    return answers


def lightgbm(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    return lambda x, method: [getattr(fitted, method)(x, num_iteration=size) for size in sizes]


def xgboost(problem: Problem) -> Answers:
    sizes, fitted = _largest(problem)
    return lambda x, method: [getattr(fitted, method)(x, iteration_range=(0, n)) for n in sizes]


def pruned(problem: Problem) -> Answers:
    whole, trees = problem.fitted(ccp_alpha=0.0), []
    for alpha in problem.values("ccp_alpha"):
        trees.append(copy.copy(whole))
        trees[-1].ccp_alpha = alpha
        trees[-1]._prune_tree()
    return lambda x, method: [getattr(tree, method)(x) for tree in trees]
