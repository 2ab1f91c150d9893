"""What grown trees' arrays say: whether they are sound, and which columns did the work."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from foldwise.arrays import Array
from foldwise.io.bounds import require, within
from foldwise.models.trees.layout import (
    ALTERNATIVE,
    LEAF,
    NODE,
    OUTPUT,
    RIGHT,
    SURROGATES,
    Batch,
    PrunedTree,
)


def verify_trees(batch: Batch, columns: int, width: int) -> None:
    """Every index that routing follows is in bounds, and every path ends."""
    _verify_type(batch["nodes"], NODE, 1, "nodes")
    _verify_type(batch["levels"], np.uint32, 1, "levels")
    _verify_type(batch["outputs"], OUTPUT, 1, "outputs")
    _verify_type(batch["surrogates"], ALTERNATIVE, 2, "surrogates")
    _verify_type(batch["roots"], np.int64, 1, "roots")
    nodes, surrogates = batch["nodes"], batch["surrogates"]
    require(len(nodes) and within(batch["roots"], 0, len(nodes)).all(), "a tree's root")
    require(surrogates.shape in ((0, SURROGATES), (len(nodes), SURROGATES)), "a list of surrogates")
    inner = np.flatnonzero(nodes["column"] != LEAF)
    splits, leaves = nodes[inner], nodes[nodes["column"] == LEAF]
    require(within(splits["child"], inner + 1, len(nodes) - 1), "a tree's child")
    for rules in (splits, surrogates[surrogates["gain"] != 0]):
        require(within(rules["column"], 0, columns), "a tree's column")
        require((rules["missing"] <= RIGHT) & (rules["flipped"] <= 1), "a split's side")
        _verify_ranges(rules, len(batch["levels"]))
    _verify_ranges(leaves, len(batch["outputs"]))
    require(within(batch["outputs"]["label"], 0, width), "a leaf's class")


def _verify_type(array: Array, dtype: DTypeLike, dimensions: int, name: str) -> None:
    require(array.dtype == dtype and array.ndim == dimensions, f"the type of {name}")


def _verify_ranges(nodes: Array, size: int) -> None:
    require(
        within(nodes["last"], nodes["first"], size + 1) & (nodes["first"] >= 0), "a node's list"
    )


def gains(batches: Sequence[Batch], trees: int, columns: int) -> Array:
    """Each column's summed gain over the first so many trees."""
    total = np.zeros(columns)
    for batch in batches:
        ends = [*batch["roots"], len(batch["nodes"])]
        nodes = batch["nodes"][: ends[min(max(trees, 0), len(ends) - 1)]]
        splits = nodes[nodes["column"] != LEAF]
        total += np.bincount(splits["column"], splits["gain"], columns)
        trees -= len(batch["roots"])
    return total


def with_surrogates(tree: PrunedTree, columns: int) -> Array:
    """rpart's: a split's gain goes to its column, and to each surrogate as far as that agrees."""
    split = np.flatnonzero(tree["complexity"])
    gain, stand_ins = tree["rivals"]["gain"][split, 0], tree["surrogates"][split]
    shares = (stand_ins["gain"] * gain[:, None]).ravel()
    own = np.bincount(tree["nodes"]["column"][split], gain, columns)
    return own + np.bincount(stand_ins["column"].ravel(), shares, columns)


def with_rivals(tree: PrunedTree, columns: int) -> Array:
    """caret's: the gains of the five best columns at each split; for numbers, as shares."""
    split = np.flatnonzero(tree["complexity"])
    rivals = tree["rivals"][split]
    shares = rivals["gain"] / (1 if tree["classes"] else tree["risk"][split, None])
    return np.bincount(rivals["column"].ravel(), shares.ravel(), columns)
