"""One decision tree, as rpart defines it. It is grown once, and pruned for every `cp`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import TYPE_CHECKING, Self

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Column, Table
from foldwise.io.bounds import require, within
from foldwise.models.family import Details, Family, Grid, Outputs, registered
from foldwise.models.score import Score
from foldwise.models.trees import reading
from foldwise.models.trees.layout import (
    LEAF,
    MAX_DEPTH,
    Batch,
    PrunedTree,
    Rules,
    min_leaf_parameter,
)
from foldwise.models.trees.plain import without_surrogates
lazy from foldwise.models.trees.growing import grow_trees, ranked_rows
lazy from foldwise.models.trees.pruning import add_up, prune
lazy from foldwise.models.trees.routing import find_leaves

# Where cp is exactly on a boundary, rounding must not keep the larger tree.
_ROUNDING = 1e-9
_DEFAULT_DEPTH = 30
_MOST_LEVELS = 8  # that a rule lists


class Tree(Family[PrunedTree]):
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
    readable = True
    shared = frozenset({"cp"})
    libraries = ("foldwise.models.trees.growing", "foldwise.models.trees.pruning")

    if TYPE_CHECKING:

        def __call__(
            self,
            cp: Tunable[float] = ...,
            min_split: Tunable[int] = ...,
            min_leaf: Tunable[int] = ...,
            max_depth: Tunable[int | None] = ...,
        ) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        """From the cp table of a full tree: its ten largest values, and ten from the rest."""
        [full] = self.fit(sample, [self.choose(cp=0.0).settings], Run(kept=False))
        values = cp_table(full)["cp"]
        rest = np.unique(np.geomspace(10, max(len(values) - 1, 10), 10).round().astype(int))
        return {"cp": sorted({*values[:10], *(values[i] for i in rest if i < len(values))})}

    def work(self, rows: int, columns: int) -> float:
        return rows * columns * math.log2(rows + 1)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[PrunedTree]:
        first = settings[0]
        ranks, rows = ranked_rows(sample, run)
        root_risk = _risks(_row_sums(sample, np.zeros(len(sample), np.intp), 1), sample.classes)[0]
        prices = np.array([s["cp"] * (1 + _ROUNDING) + 1e-14 for s in settings]) * root_risk
        rules = Rules(
            len(sample.x.columns),
            min_split=max(first["min_split"], 2 * first["min_leaf"]),
            min_leaf=first["min_leaf"],
            max_depth=first["max_depth"] or _DEFAULT_DEPTH,
            min_risk=float(prices.min()),
            surrogates=run.kept or _has_gaps(sample.x),
        )
        [tree] = grow_trees(ranks, None, rows, rules, np.zeros(1, np.uint64), run.stop)
        sums = _node_sums(tree, sample)
        risk, nodes = _risks(sums, sample.classes), len(sums)
        complexities = np.empty((len(prices), nodes))
        answering = np.empty((len(prices), nodes), np.int64)
        prune(tree["nodes"], risk, prices, complexities, answering, np.empty((nodes, 2)))
        state: PrunedTree = {
            **tree,
            "rows": sums[:, 0].astype(np.int64),
            "risk": risk,
            "value": _node_values(sums, sample),
            "classes": sample.classes,
            "columns": [column.to_json() for column in sample.x.columns] if run.kept else [],
            "cp": first["cp"],
            "complexity": complexities[0],
            "answering": answering[0],
            "regrow": None,
        }
        if not rules.surrogates:
            state["regrow"] = lambda: self.fit(sample, settings, replace(run, kept=True))
        return [
            {**state, "cp": setting["cp"], "complexity": complexities[i], "answering": answering[i]}
            for i, setting in enumerate(settings)
        ]

    def predict(self, states: Sequence[PrunedTree], x: Table, run: Run) -> Outputs:
        values = x.values
        if (regrow := states[0].get("regrow")) and np.isnan(values).any():
            states = regrow()
        answering = np.array([state["answering"] for state in states])
        return Outputs(states[0]["value"].take(answering[:, _leaves(states[0], values)], 0))

    def score(self, state: PrunedTree, x: Table) -> Score:
        return Score(
            inputs=x.values,
            sources=np.arange(len(x.columns)),
            start=np.zeros(max(state["classes"], 1)),
            trees=[without_surrogates(state, x.values)],
        )

    def verify(self, state: PrunedTree, columns: int) -> None:
        reading.verify_trees(state, columns, max(state["classes"], 1))
        require(len(state["answering"]) == len(state["nodes"]), "a tree's pruning")
        require(within(state["answering"], 0, len(state["value"])), "a tree's pruning")

    def importance(self, state: PrunedTree, measure: str, columns: int) -> Array:
        sums = reading.with_surrogates if measure == "surrogates" else reading.with_rivals
        return sums(state, columns)

    def details(self, state: PrunedTree, labels: Sequence[Label]) -> Details:
        return {"rules": rule_lines(state, labels), "cp_table": cp_table(state)}


def _has_gaps(x: Table) -> bool:
    """Whether a split could meet a blank or a level that it lacks. If not, surrogates can wait."""
    return any(len(column.levels) > 2 for column in x.columns) or not x.complete


def _leaves(tree: Batch, values: Array) -> Array:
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


def _node_sums(tree: Batch, sample: Sample) -> Array:
    leaves = np.concatenate([_leaves(tree, values) for _, values in sample.x.blocks()])
    sums = _row_sums(sample, leaves, len(tree["nodes"]))
    add_up(tree["nodes"], sums)
    return sums


def _node_values(sums: Array, sample: Sample) -> Array:
    """Each node's class shares, or its mean."""
    if sample.classes:
        return sums[:, 1:] / sums[:, 1:].sum(1, keepdims=True)
    return sums[:, 2:3] / sums[:, 1:2] + np.median(sample.y)


def cp_table(state: PrunedTree) -> dict[str, list[float]]:
    """For each tree in the pruning sequence: the least cp that gives it, its splits and error."""
    root, split = state["risk"][0] or 1.0, np.flatnonzero(state["complexity"])
    child = state["nodes"]["child"][split]
    saved = state["risk"][split] - state["risk"][child] - state["risk"][child + 1]
    order = np.argsort(-state["complexity"][split], kind="stable")
    prices = state["complexity"][split][order] / root
    starts = np.flatnonzero(np.diff(prices, prepend=np.inf) < -1e-10 * prices)
    splits = [*starts.tolist(), len(split)]
    errors = 1 - np.r_[0, np.cumsum(saved[order])][splits] / root
    return {
        "cp": [*prices[starts].tolist(), state["cp"]],
        "splits": splits,
        "relative_error": errors.tolist(),
    }


def walk(state: PrunedTree) -> Iterator[tuple[int, int, str]]:
    """Each node of the pruned tree, parents first, with its depth and the rule that leads to it."""
    columns = [Column.from_json(fields) for fields in state["columns"]]
    waiting = [(0, 0, "all rows")]
    while waiting:
        node, depth, rule = waiting.pop()
        yield node, depth, rule
        split = state["nodes"][node]
        if split["column"] != LEAF and state["complexity"][node]:
            levels = state["levels"][split["first"] : split["last"]]
            for side in (1, 0):
                rule = _rule(columns[split["column"]], split["threshold"], levels, side)
                waiting.append((split["child"] + side, depth + 1, rule))


def _rule(column: Column, threshold: float, levels: Array, side: int) -> str:
    if column.kind != "category":
        shown = (
            str(date(1970, 1, 1) + timedelta(int(np.ceil(threshold))))
            if column.kind == "date"
            else f"{threshold:.6g}"
        )
        return f"{column.name} {'>=' if side else '<'} {shown}"
    names = [column.levels[entry >> 1] for entry in levels if entry & 1 == side]
    more = f" and {len(names) - _MOST_LEVELS} more" if len(names) > _MOST_LEVELS else ""
    verb = "is one of" if len(names) > 1 else "is"
    return f"{column.name} {verb} {', '.join(names[:_MOST_LEVELS])}{more}"


def rule_lines(state: PrunedTree, labels: Sequence[Label]) -> list[str]:
    lines = []
    for node, depth, rule in walk(state):
        value, is_leaf = state["value"][node], not state["complexity"][node]
        answer = f"{labels[value.argmax()]} ({value.max():.0%})" if labels else f"{value[0]:.6g}"
        lines.append(
            f"{'  ' * depth}{rule}: {state['rows'][node]:,} rows{f' -> {answer}' * is_leaf}"
        )
    return lines


tree = registered(Tree())
