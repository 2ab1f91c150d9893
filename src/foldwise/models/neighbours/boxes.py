"""A k-d tree, for many rows of few columns. Its answers are those of the search by products.

SciPy's takes about three times as long for a row, and puts equally near rows in no set order.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.models.neighbours.nearest import distance, insert

_LEAF_ROWS = 32
# Sums that are taken in another order differ by less than this factor.
_ROUNDING = 1 + 1e-12


class Tree(NamedTuple):
    """Node 1 is the root, and node i has the children 2i and 2i + 1. The last half are leaves."""

    low: Array  # the corners of the box around each node's rows
    high: Array
    values: Array  # leaves by columns by rows
    rows: Array  # leaves by rows; those past the table's end are copies that fill the leaves

    @classmethod
    def of(cls, train: Array) -> Tree:
        leaves = 1 << max(math.ceil(math.log2(len(train) / _LEAF_ROWS)), 0)
        rows = np.arange(leaves * math.ceil(len(train) / leaves))[None]
        values = np.ascontiguousarray(train.take(rows[0], 0, mode="wrap").T)[:, None]
        lows, highs = [values[:, :, 0]], [values[:, :, 0]]  # There is no node 0.
        while True:
            lows.append(values.min(2))
            highs.append(values.max(2))
            nodes, size = rows.shape
            if nodes == leaves:
                break
            widest = values[(highs[-1] - lows[-1]).argmax(0), np.arange(nodes)]
            halves = widest.argpartition(size // 2) + size * np.arange(nodes)[:, None]
            halves = halves.reshape(2 * nodes, -1)
            rows, values = rows.take(halves), values.reshape(len(values), -1).take(halves, 1)
        low, high = (np.hstack(corners).T.copy() for corners in (lows, highs))
        return cls(low, high, values.transpose(1, 0, 2).copy(), rows)

    def search(
        self, queries: Array, train: Array, power: float, nearest: Array, powers: Array
    ) -> None:
        """Fill `nearest`, and their distances raised to the power."""
        depth = len(self.low).bit_length() + 1
        room = np.empty(depth, np.uint64), np.empty(depth), np.empty(self.rows.shape[1])
        _search(self, queries, train, power, *room, nearest, powers)


@kernel("the neighbour search's tree")
def _search(
    tree: Tree,
    queries: Array,
    train: Array,
    power: float,
    waiting: Array,
    gaps: Array,
    rough: Array,
    nearest: Array,
    distances: Array,
) -> None:
    """`waiting` has the nodes yet to be visited, and `gaps` how far off their boxes are."""
    leaves = uint64(len(tree.rows))
    for i in range(len(queries)):
        query, found, reach = queries[i], 0, np.inf
        count, waiting[0], gaps[0] = 1, 1, 0.0
        while count:
            count -= 1
            node = waiting[uint64(count)]
            if gaps[uint64(count)] > reach:
                continue
            if node < leaves:
                left, right = node + node, node + node + uint64(1)
                to_left, to_right = _gap(tree, left, query, power), _gap(tree, right, query, power)
                # The nearer child goes on top.
                here = uint64(count + (to_left <= to_right))
                there = uint64(count + (to_left > to_right))
                waiting[here], waiting[there] = left, right
                gaps[here], gaps[there] = to_left, to_right
                count += 2
                continue
            _measure(tree.values[node - leaves], query, power, rough)
            rows = tree.rows[node - leaves]
            for j in range(uint64(len(rough))):
                if rough[j] <= reach and rows[j] < len(train):
                    exact = distance(query, train[rows[j]], power)
                    found = insert(nearest[i], distances[i], found, uint64(rows[j]), exact)
                    if found == nearest.shape[1]:
                        reach = distances[i, found - 1] * _ROUNDING


@inline
def _raised(gap: float, power: float) -> float:
    return gap * gap if power == 2 else abs(gap) if power == 1 else float(abs(gap) ** power)


@inline
def _gap(tree: Tree, node: int, query: Array, power: float) -> float:
    total = 0.0
    for j in range(uint64(len(query))):
        inside = min(max(query[j], tree.low[node, j]), tree.high[node, j])
        total += _raised(query[j] - inside, power)
    return total


@inline
def _measure(values: Array, query: Array, power: float, totals: Array) -> None:
    for row in range(uint64(len(totals))):
        totals[row] = 0.0
    for j in range(uint64(len(query))):
        own = query[j]
        if power == 2:
            for row in range(uint64(len(totals))):
                totals[row] += (own - values[j, row]) * (own - values[j, row])
        else:
            for row in range(uint64(len(totals))):
                totals[row] += _raised(own - values[j, row], power)
