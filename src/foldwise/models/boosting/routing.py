"""Send rows through trees. Each split is one vector pass over a feature's codes, with no branch."""

import numpy as np
from numba import uint8, uint16, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel
from foldwise.models.boosting.layout import Trees

# The codes and scores of so many rows stay in the cache while every tree is applied to them.
_TILE = 4096


@inline
def moves(code: int, low: int, high: int) -> bool:
    return uint8(code - low) > uint8(high - low)  # type: ignore[no-any-return]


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
