"""scikit-learn's compiled code indexes with these objects' arrays, and checks none of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise.arrays import Array


def require(condition: Array | np.bool_ | int, what: str) -> None:
    """Within `refusing_damage`, this refuses the file."""
    if not np.all(condition):
        raise ValueError(f"{what} is out of bounds")


def within(values: Array, low: Array | int, high: Array | int) -> Array:
    """From `low` up to, but not including, `high`."""
    return (values >= low) & (values < high)


def _children(splits: Array, left: Array, right: Array) -> None:
    """Children come after their parent, so every path ends."""
    require(len(left), "an empty tree")
    for children in (left, right):
        require(within(children[splits], splits + 1, len(left)), "a tree's child")


def _tree(tree: Any) -> None:
    require(0 < tree.node_count <= tree.capacity, "a tree's size")
    splits = np.flatnonzero(tree.children_left != -1)
    _children(splits, tree.children_left, tree.children_right)
    require(within(tree.feature[splits], 0, tree.n_features), "a tree's column")


def _tree_owner(model: Any) -> None:
    if hasattr(model, "tree_"):
        require(model.tree_.n_features == model.n_features_in_, "a tree's width")


def _forest(model: Any) -> None:
    """A forest checks its input once, and hands it to the trees unchecked."""
    for tree in getattr(model, "estimators_", ()):
        require(tree.tree_.n_features == model.n_features_in_, "a tree's width")


def _gradient_boosting(model: Any) -> None:
    if hasattr(model, "estimators_"):
        for tree in model.estimators_.flat:
            require(tree.tree_.n_features == model.n_features_in_, "a tree's width")
        scores = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
        require(scores.shape[1] == model.estimators_.shape[1], "the number of outputs")


def _predictor(predictor: Any) -> None:
    nodes = predictor.nodes
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    _children(splits, nodes["left"], nodes["right"])
    sets = nodes["bitset_idx"][splits][nodes["is_categorical"][splits] != 0]
    bitsets = predictor.raw_left_cat_bitsets
    require(within(sets, 0, len(bitsets)).all() and bitsets.shape[1] == 8, "a set of levels")


def _histogram_boosting(model: Any) -> None:
    for predictor in (one for round_ in getattr(model, "_predictors", ()) for one in round_):
        splits, mapper = predictor.nodes[predictor.nodes["is_leaf"] == 0], model._bin_mapper
        width = min(model.n_features_in_, len(mapper.is_categorical_))
        require(within(splits["feature_idx"], 0, width), "a tree's column")
        by_level = splits["feature_idx"][splits["is_categorical"] != 0]
        require(mapper.is_categorical_[by_level], "a split on levels")


def _search_tree(tree: Any) -> None:
    data, order, nodes, bounds = tree.get_arrays()
    require(len(order) == len(data) and within(order, 0, len(data)).all(), "a neighbour")
    require(within(nodes["idx_start"], 0, nodes["idx_end"] + 1), "a range of neighbours")
    require(nodes["idx_end"] <= len(data), "a range of neighbours")
    require(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2 < len(nodes), "a tree's child")
    sides = 2 if type(tree).__name__.startswith("KD") else 1
    require(len(nodes) and bounds.shape == (sides, len(nodes), data.shape[1]), "a node's extent")


def _machine(model: Any) -> None:
    if hasattr(model, "_dual_coef_"):
        vectors, width = model.support_vectors_.shape
        classes, counts = len(model._n_support), model._n_support
        require(model.kernel != "precomputed" and width == model.n_features_in_, "an SVM's width")
        require(model._dual_coef_.shape == (classes - 1, vectors), "an SVM's coefficients")
        require(len(model.support_) == vectors, "an SVM's vectors")
        require(len(model._intercept_) == classes * (classes - 1) // 2, "an SVM's intercepts")
        require({len(model._probA), len(model._probB)} <= {0, len(model._intercept_)}, "a sigmoid")
        if model._impl.endswith("svc"):
            require(counts.min() >= 0 and counts.sum() == vectors, "an SVM's classes")


def _plain_distance(metric: object) -> None:
    """It indexes with nothing of its own."""


CHECKS: dict[str, Callable[[Any], None]] = {
    "sklearn.ensemble._forest.BaseForest": _forest,
    "sklearn.ensemble._gb.BaseGradientBoosting": _gradient_boosting,
    "sklearn.ensemble._hist_gradient_boosting.gradient_boosting.BaseHistGradientBoosting": (
        _histogram_boosting
    ),
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor": _predictor,
    "sklearn.metrics._dist_metrics.ChebyshevDistance64": _plain_distance,
    "sklearn.metrics._dist_metrics.EuclideanDistance64": _plain_distance,
    "sklearn.metrics._dist_metrics.ManhattanDistance64": _plain_distance,
    "sklearn.neighbors._ball_tree.BallTree": _search_tree,
    "sklearn.neighbors._kd_tree.KDTree": _search_tree,
    "sklearn.svm._base.BaseLibSVM": _machine,
    "sklearn.tree._classes.BaseDecisionTree": _tree_owner,
    "sklearn.tree._tree.Tree": _tree,
}
