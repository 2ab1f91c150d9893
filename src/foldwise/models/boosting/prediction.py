"""Send rows through trees. Each split is one vector pass over a feature's codes, with no branch."""

from collections.abc import Sequence

import numpy as np
from numba import uint8, uint16, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.boosting.binning import encode
from foldwise.models.boosting.state import MOST_BINS, Boosted, Trees, splits_in_use, trees_of
from foldwise.models.capabilities import Shuffles
from foldwise.models.score import Score
from foldwise.models.trees.layout import LEAF, NODE, RIGHT
from foldwise.models.trees.plain import with_leaves

_BLOCK_ROWS = 16_384
# The codes and scores of so many rows stay in the cache while every tree is applied to them.
_TILE = 4096


@inline
def moves(code: int, low: int, high: int) -> bool:
    return uint8(code - low) > uint8(high - low)


@callee
def route(codes: Array, start: int, splits: Array, symmetric: bool, reached: Array) -> None:
    """The leaf that each row reaches, for as many rows from `start` as `reached` has room for."""
    for row in range(len(reached)):
        reached[row] = 0
    for i in range(len(splits)):
        line = codes[splits[i].feature][start:]
        low, high, parent = splits[i].low, splits[i].high, splits[i].parent
        if symmetric:
            bit = uint16(1 << i)
            for row in range(len(reached)):
                reached[row] |= bit if moves(line[row], low, high) else uint16(0)
        else:
            child = uint16(i + 1)
            for row in range(len(reached)):
                leaf = reached[row]
                reached[row] = child if (leaf == parent) & moves(line[row], low, high) else leaf


@callee
def add_values(values: Array, reached: Array, start: int, scores: Array) -> None:
    for output in range(len(values)):
        own, line = values[output], scores[output][start:]
        for row in range(len(reached)):
            line[row] += own[uint64(reached[row])]


@kernel("boosting's prediction")
def _add_trees(
    trees: Trees, chosen: Array, symmetric: bool, codes: Array, room: Array, scores: Array
) -> None:
    for start in range(0, codes.shape[1], len(room)):
        reached = room[: codes.shape[1] - start]
        for tree in chosen:
            route(codes, start, trees.splits[tree][: trees.sizes[tree]], symmetric, reached)
            add_values(trees.values[tree], reached, start, scores)


def add_trees(trees: Trees, chosen: Array, symmetric: bool, codes: Array, scores: Array) -> None:
    """Add the answers of the chosen trees to `scores`, which is outputs by rows."""
    _add_trees(trees, chosen, symmetric, codes, np.empty(_TILE, np.uint16), scores)


def starting_scores(state: Boosted, rows: int) -> Array:
    """Outputs by rows."""
    return np.repeat(state["start"][:, None], rows, axis=1)


def _renumbered(state: Boosted) -> tuple[Boosted, Array]:
    """The model with its features numbered among those that it asks about; and those features."""
    splits, in_use = state["splits"].copy(), splits_in_use(state)
    is_asked = np.bincount(splits["feature"][in_use], minlength=1) > 0
    splits["feature"] = (np.cumsum(is_asked) - 1)[splits["feature"] * in_use] * in_use
    return {**state, "splits": splits}, np.flatnonzero(is_asked)


def running_scores(state: Boosted, lengths: Sequence[int], x: Table, run: Run) -> Array:
    """The scores after each number of trees: lengths by rows by outputs."""
    found = np.empty((len(lengths), len(x), len(state["start"])))
    # With few splits for its features, a model is sure to leave many of them idle.
    is_sparse = state["sizes"].sum() < len(state["coding"]["features"])
    state, asked = _renumbered(state) if is_sparse else (state, None)

    def block(start: int) -> None:
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(x)))
        codes = encode(state["coding"], x.take(rows), Run(stop=run.stop), asked)
        scores, done = starting_scores(state, len(rows)), 0
        for place in np.argsort(lengths):
            chosen, done = np.arange(done, lengths[place]), lengths[place]
            add_trees(trees_of(state), chosen, state["symmetric"], codes, scores)
            found[place, start : start + _BLOCK_ROWS] = scores.T

    run.map(block, range(0, len(x), _BLOCK_ROWS))
    return found


def shuffled_scores(state: Boosted, x: Table, shuffles: Shuffles, run: Run) -> Array:
    """The scores under each shuffle of each group: those pairs by rows by outputs.

    Rows are coded once, and only the trees that ask about a group are applied again.
    """
    trees, codes = trees_of(state), encode(state["coding"], x, run)
    in_use = splits_in_use(state)

    def total(chosen: Array, codes: Array) -> Array:
        scores = starting_scores(state, len(x))
        add_trees(trees, chosen, state["symmetric"], codes, scores)
        return scores.T

    def shuffle(columns: Array) -> list[Array]:
        features = np.flatnonzero(np.isin(state["coding"]["features"]["column"], columns))
        chosen = np.flatnonzero((np.isin(trees.splits["feature"], features) & in_use).any(1))
        before, changed, found = total(chosen, codes), codes.copy(), []
        for order in shuffles.orders:
            changed[features] = codes[np.ix_(features, order)]
            found.append(plain + (total(chosen, changed) - before))
        return found

    plain = total(np.arange(len(trees.sizes)), codes)
    return np.concatenate(run.map(shuffle, shuffles.groups))


def as_score(state: Boosted, x: Table) -> Score:
    """The model as linked nodes, which ask about the rows' codes."""
    state, asked = _renumbered(state)
    splits, sizes = state["splits"], state["sizes"]
    parents = splits["parent"]
    if state["symmetric"]:
        # A level is the same split of each leaf so far.
        level = np.repeat(np.arange(splits.shape[1]), 2 ** np.arange(splits.shape[1]))
        splits, sizes = splits[:, level], 2**sizes - 1
        parents = np.broadcast_to(np.arange(len(level)) + 1 - 2**level, splits.shape)
    count, most = splits.shape
    roots = np.arange(count) * (2 * most + 1)
    nodes = np.zeros(count * (2 * most + 1), NODE)
    nodes["column"] = LEAF
    # Where each leaf is. One that its tree never makes has a node that nothing leads to.
    leaves = roots[:, None] + 2 * np.arange(most + 1)
    for i in range(most):
        tree = np.flatnonzero(sizes > i)
        split, at = splits[tree, i], leaves[tree, parents[tree, i]]
        nodes["column"][at] = split["feature"]
        nodes["child"][at] = leaves[tree, parents[tree, i]] = roots[tree] + 2 * i + 1
        # The codes that stay are those up to `high`, or that one alone.
        nodes["threshold"][at] = split["high"] + 0.5
        nodes["first"][at] = split["low"]
        nodes["last"][at] = split["low"].astype(int) + (split["low"] > 0)
    nodes["missing"] = RIGHT
    levels = 2 * np.arange(MOST_BINS + 1, dtype=np.uint32)
    values = state["values"].transpose(0, 2, 1).reshape(leaves.size, -1)
    return Score(
        inputs=np.ascontiguousarray(encode(state["coding"], x, Run(), asked).T, float),
        sources=state["coding"]["features"]["column"][asked],
        start=state["start"] * state["spread"] + state["centre"],
        trees=[with_leaves(nodes, levels, roots, leaves.ravel(), values)],
        tree_factor=state["spread"],
        present=state["present"] if state["classes"] else None,
    )
