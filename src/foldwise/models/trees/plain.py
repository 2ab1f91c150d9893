"""Trees as plain splits and leaves, for a model's `Score`."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.models.score import LinkedTrees
from foldwise.models.trees.layout import LEAF, NO_ALTERNATIVES, NODE, OUTPUT, PrunedTree


def first_trees(batches: Sequence[LinkedTrees], count: int) -> list[LinkedTrees]:
    """The batches, cut short after so many trees."""
    kept: list[LinkedTrees] = []
    for batch in batches:
        if count > 0:
            kept.append({**batch, "roots": batch["roots"][:count]})
        count -= len(batch["roots"])
    return kept


def with_leaves(
    nodes: Array, levels: Array, roots: Array, leaves: Array, values: Array
) -> LinkedTrees:
    """Trees in which the nodes at `leaves` answer with `values`, which are leaves by scores."""
    count, width = values.shape
    outputs = np.zeros(values.shape, OUTPUT)
    outputs["value"], outputs["label"] = values, np.arange(width)
    nodes["column"][leaves] = LEAF
    nodes["first"][leaves] = np.arange(count) * width
    nodes["last"][leaves] = np.arange(1, count + 1) * width
    return {
        "nodes": nodes,
        "levels": levels,
        "outputs": outputs.ravel(),
        "surrogates": NO_ALTERNATIVES,
        "roots": roots,
    }


def without_surrogates(tree: PrunedTree, values: Array) -> LinkedTrees:
    """A CART tree as plain splits that answer these rows alike, and any mix of them.

    A split that may be undecided first asks whether it can tell, and if not, the next surrogate
    does the same. Their branches all lead to the same two subtrees.
    """
    leaves = np.flatnonzero(tree["complexity"] == 0)
    # In the second copy of the lists, every listed level goes right.
    levels = np.concatenate([tree["levels"], tree["levels"] | 1])
    batch = with_leaves(tree["nodes"].copy(), levels, tree["roots"], leaves, tree["value"][leaves])
    nodes, blanks = list(batch["nodes"]), np.isnan(values).sum(0)

    def split(rule: np.void, left: np.void, right: np.void) -> np.void:
        node = np.zeros(1, NODE)[0]
        for name in ("threshold", "column", "first", "last"):
            node[name] = rule[name]
        node["child"] = len(nodes)
        nodes.extend([left, right])
        return node

    def ask(rules: list[np.void], sides: list[np.void], usual: np.void) -> np.void:
        if not rules:
            return usual
        rule, *later = rules
        is_numeric = rule["first"] == rule["last"]
        decided = split(rule, *(sides[::-1] if is_numeric and rule["flipped"] else sides))
        if is_numeric and not blanks[rule["column"]]:
            return decided
        can_tell = split(rule, ask(later, sides, usual), decided)
        can_tell["threshold"] = -np.inf
        can_tell["first"] += len(tree["levels"])
        can_tell["last"] += len(tree["levels"])
        return can_tell

    for at in np.flatnonzero(tree["complexity"])[::-1]:
        own = tree["nodes"][at]
        surrogates = tree["surrogates"][at] if len(tree["surrogates"]) else NO_ALTERNATIVES.ravel()
        sides = nodes[own["child"] : own["child"] + 2]
        nodes[at] = ask([own, *surrogates[surrogates["gain"] != 0]], sides, sides[own["missing"]])
    return {**batch, "nodes": np.array(nodes, NODE)}


def depth_of(batch: LinkedTrees) -> int:
    """The most splits from a root to a leaf."""
    nodes, reached, depth = batch["nodes"], batch["roots"], 0
    while len(children := unique(nodes["child"][reached[nodes["column"][reached] != LEAF]])):
        reached = np.concatenate([children, children + 1])
        depth += 1
    return depth
