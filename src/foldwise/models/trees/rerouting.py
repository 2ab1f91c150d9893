"""What trees would say with a group of columns shuffled, for every group in one pass.

A shuffle changes a row's leaf only if the row turns the other way at some split on its own path.
So each path is walked once, and only those detours are followed.
"""

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.models.trees.layout import LEAF
from foldwise.models.trees.routing import child_of

DETOUR = np.dtype([("node", "u4"), ("row", "u4"), ("group", "i4"), ("shuffle", "u4")])


@inline
def _turn(nodes: Array, levels: Array, node: int, value: float) -> int:
    return child_of(nodes[uint64(node)], value, levels)


@inline
def _add_leaf(nodes: Array, outputs: Array, node: int, sign: float, votes: Array) -> None:
    leaf = nodes[uint64(node)]
    for entry in range(uint64(leaf.first), uint64(leaf.last)):
        votes[uint64(outputs[entry].label)] += sign * outputs[entry].value


@inline
def _walk(
    nodes: Array,
    levels: Array,
    node: int,
    row: int,
    x: Array,
    group_of: Array,
    turned: Array,
    stamp: int,
    detours: Array,
    count: int,
) -> tuple[int, int]:
    """Follow a row to its own leaf, listing each shuffle's first turn away from that path."""
    while nodes[uint64(node)].column != LEAF:
        column = uint64(nodes[uint64(node)].column)
        own, group = _turn(nodes, levels, node, x[row, column, 0]), group_of[column]
        for shuffle in range(uint64(x.shape[2] - 1 if group >= 0 else 0)):
            other = _turn(nodes, levels, node, x[row, column, shuffle + uint64(1)])
            first = (other != own) & (turned[uint64(group), shuffle] != stamp)
            turned[uint64(group), shuffle] = stamp if first else turned[uint64(group), shuffle]
            detour = detours[uint64(count)]
            detour.node, detour.row, detour.group, detour.shuffle = other, row, group, shuffle
            count += first
        node = own
    return node, count


@inline
def _follow(
    nodes: Array, levels: Array, x: Array, group_of: Array, detours: Array, moving: Array
) -> None:
    """Take every detour to a leaf, a level at a time, so that their waits for memory overlap."""
    count = 0
    for i in range(uint64(len(detours))):
        moving[uint64(count)] = i
        count += nodes[detours[i].node].column != LEAF
    while count:
        kept = 0
        for j in range(uint64(count)):
            moving[uint64(kept)] = i = moving[j]
            detour = detours[i]
            column = uint64(nodes[detour.node].column)
            version = uint64(group_of[column] == detour.group) * (detour.shuffle + uint64(1))
            detour.node = _turn(nodes, levels, detour.node, x[detour.row, column, version])
            kept += nodes[detour.node].column != LEAF
        count = kept


@kernel("tree shuffling")
def add_changes(
    nodes: Array,
    levels: Array,
    outputs: Array,
    roots: Array,
    x: Array,
    group_of: Array,
    turned: Array,
    leaves: Array,
    detours: Array,
    moving: Array,
    intact: Array,
    changes: Array,
) -> None:
    """Add the votes of the trees at `roots`, and what each shuffle of each group does to them.

    `x` is rows by columns by versions: a row's own value, then each shuffle's. `group_of` gives
    each column's group, or -1. `changes` is rows by groups by shuffles by classes.
    """
    for root in roots:
        count = 0
        for row in range(uint64(len(x))):
            stamp = root * len(x) + int(row)
            leaves[row], count = _walk(
                nodes, levels, root, row, x, group_of, turned, stamp, detours, count
            )
            _add_leaf(nodes, outputs, leaves[row], 1.0, intact[row])
        _follow(nodes, levels, x, group_of, detours[:count], moving)
        for detour in detours[:count]:
            votes = changes[detour.row, uint64(detour.group), detour.shuffle]
            _add_leaf(nodes, outputs, leaves[detour.row], -1.0, votes)
            _add_leaf(nodes, outputs, detour.node, 1.0, votes)
