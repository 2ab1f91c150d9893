"""One decision tree, as rpart defines it. It is grown once, and pruned for every `cp`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.io.bounds import require, within
from foldwise.models.family import Family, Outputs, registered
from foldwise.models.trees import reading
from foldwise.models.trees.layout import MAX_DEPTH, Rules, min_leaf_parameter
from foldwise.models.trees.rules import cp_table, rule_lines

# Where cp is exactly on a boundary, rounding must not keep the larger tree.
_ROUNDING = 1e-9
_DEFAULT_DEPTH = 30


class Tree(Family):
    """A CART tree. Categories split into subsets, and blanks go by surrogate splits.

    Args:
        cp: The price of a split, as a share of the root's error.
        min_split: The fewest rows in a node that is split.
        min_leaf: The fewest rows in a leaf.
        max_depth: The most splits from the root to a leaf. By default 30.
    """

    name = "tree"
    parameters = (
        Parameter("cp", 0.01, "real", low=0, high=1, log=True, simpler="higher"),
        Parameter(
            "min_split", 20, "whole", low=2, log=True, simpler="higher", limit=lambda rows, _: rows
        ),
        min_leaf_parameter(7),
        MAX_DEPTH,
    )
    measures = ("surrogates", "improvements")
    shared = frozenset({"cp"})
    libraries = ("foldwise.models.trees.growing", "foldwise.models.trees.pruning")

    def default_space(self, sample: Sample) -> dict[str, Any]:
        """From the cp table of a full tree: its ten largest values, and ten from the rest."""
        values = cp_table(self.fit(sample, [self.choose(cp=0.0).settings], Run(kept=False))[0])[
            "cp"
        ]
        rest = np.unique(np.geomspace(10, max(len(values) - 1, 10), 10).round().astype(int))
        return {"cp": sorted({*values[:10], *(values[i] for i in rest if i < len(values))})}

    def work(self, rows: int, columns: int) -> float:
        return rows * columns * math.log2(rows + 1)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        from foldwise.models.trees.growing import grow_trees, ranked_rows
        from foldwise.models.trees.pruning import prune

        first, (ranks, rows) = settings[0], ranked_rows(sample)
        root_risk = _risks(_row_sums(sample, np.zeros(len(sample), np.intp), 1), sample.classes)[0]
        prices = np.array([s["cp"] * (1 + _ROUNDING) + 1e-14 for s in settings]) * root_risk
        rules = Rules(
            len(sample.x.columns),
            max(first["min_split"], 2 * first["min_leaf"]),
            first["min_leaf"],
            first["max_depth"] or _DEFAULT_DEPTH,
            float(prices.min()),
            surrogates=run.kept or _has_gaps(sample.x),
        )
        [tree] = grow_trees(ranks, rows, rules, np.zeros(1, np.uint64), run.stop, cart=True)
        state = {**tree, **_node_statistics(tree, sample), "classes": sample.classes}
        if not rules.surrogates:
            state["regrow"] = lambda: self.fit(sample, settings, replace(run, kept=True))
        state["columns"] = [column.to_json() for column in sample.x.columns] if run.kept else []
        complexities = np.empty((len(prices), len(tree["nodes"])))
        answering = np.empty((len(prices), len(tree["nodes"])), np.int64)
        prune(
            tree["nodes"],
            state["risk"],
            prices,
            complexities,
            answering,
            np.empty((len(tree["nodes"]), 2)),
        )
        return [
            {**state, "cp": s["cp"], "complexity": c, "answering": a}
            for s, c, a in zip(settings, complexities, answering, strict=True)
        ]

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        values = x.values
        if "regrow" in states[0] and np.isnan(values).any():
            states = states[0]["regrow"]()
        leaves = _leaves(states[0], values)
        return Outputs(
            states[0]["value"].take(
                np.array([state["answering"] for state in states])[:, leaves], 0
            )
        )

    def verify(self, state: State, columns: int) -> None:
        reading.verify_trees(state, columns, max(state["classes"], 1))
        require(len(state["answering"]) == len(state["nodes"]), "a tree's pruning")
        require(within(state["answering"], 0, len(state["value"])), "a tree's pruning")

    def importance(self, state: State, measure: str, columns: int) -> Array:
        sums = reading.with_surrogates if measure == "surrogates" else reading.with_rivals
        return sums(state, columns)

    def details(self, state: State, labels: Sequence[Any]) -> dict[str, Any]:
        return {"rules": rule_lines(state, labels), "cp_table": cp_table(state)}


def _has_gaps(x: Table) -> bool:
    """Whether a split could meet a blank or a level that it lacks. If not, surrogates can wait."""
    return any(len(column.levels) > 2 for column in x.columns) or not x.complete


def _leaves(tree: State, values: Array) -> Array:
    from foldwise.models.trees.routing import find_leaves

    at, moving = np.empty((2, len(values)), np.uint32)
    find_leaves(tree["nodes"], tree["levels"], tree["surrogates"], values, at, moving)
    return at.astype(np.intp)


def _row_sums(sample: Sample, node: Array, nodes: int) -> Array:
    """For each node: its rows, then each class's weight; or its weight, sum and sum of squares."""
    weights, rows = sample.row_weights, np.bincount(node, minlength=nodes)
    if sample.classes:
        by_class = np.bincount(node * sample.classes + sample.y, weights, nodes * sample.classes)
        return np.column_stack([rows, by_class.reshape(nodes, -1)])
    y = sample.y - np.median(sample.y)
    return np.column_stack(
        [
            rows,
            *(np.bincount(node, part, nodes) for part in (weights, weights * y, weights * y * y)),
        ]
    )


def _risks(sums: Array, classes: int) -> Array:
    """The weight in error, or the squared error."""
    if classes:
        return sums[:, 1:].sum(1) - sums[:, 1:].max(1)
    return np.maximum(sums[:, 3] - sums[:, 2] ** 2 / sums[:, 1], 0)


def _node_statistics(tree: State, sample: Sample) -> State:
    from foldwise.models.trees.pruning import add_up

    leaves = np.concatenate([_leaves(tree, values) for _, values in sample.x.blocks()])
    sums = _row_sums(sample, leaves, len(tree["nodes"]))
    add_up(tree["nodes"], sums)
    if sample.classes:
        value = sums[:, 1:] / sums[:, 1:].sum(1, keepdims=True)
    else:
        value = sums[:, 2:3] / sums[:, 1:2] + np.median(sample.y)
    return {
        "rows": sums[:, 0].astype(np.int64),
        "risk": _risks(sums, sample.classes),
        "value": value,
    }


tree = registered(Tree())
