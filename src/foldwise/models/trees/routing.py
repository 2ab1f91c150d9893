"""Send rows down grown trees."""

import numpy as np
from numba import int64, uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.intrinsics import prefetch
from foldwise.models.trees.layout import LEAF, SURROGATES, UNDECIDED, Node

_CELLS_IN_CACHE = 1 << 16


@inline
def side_of(split: Node, value: float, levels: Array) -> int:
    """The side that a split gives a value: undecided if it is missing, or an unlisted level."""
    if np.isnan(value):
        return UNDECIDED
    if split.first == split.last:
        return int(value >= split.threshold) ^ int(split.flipped)
    low, size, wanted = int(split.first), int(split.last - split.first), int(value)
    # A list with no gap up to this level, as near the root, has it at its own place.
    if 0 <= wanted < size and levels[uint64(low + wanted)] >> 1 == wanted:
        return int(levels[uint64(low + wanted)] & 1)
    while size > 1:
        half = size >> 1
        low += half if levels[uint64(low + half)] >> 1 <= wanted else 0
        size -= half
    entry = levels[uint64(low)]
    return int(entry & 1) if entry >> 1 == wanted else UNDECIDED


@inline
def _goes_right(split: Node, value: float) -> bool:
    return bool((value >= split.threshold) | (np.isnan(value) & (split.missing != 0)))


@inline
def child_of(split: Node, value: float, levels: Array) -> int:
    """Where a value goes in a tree with no surrogates. A blank costs no branch."""
    if split.first == split.last:
        return int(split.child + _goes_right(split, value))
    side = side_of(split, value, levels)
    return int(split.child + (split.missing if side == UNDECIDED else side))


@inline
def _child_by_sets(split: Node, value: float, sets: Array) -> int:
    """As `child_of`, given the split's row from `fill_sets`. Nothing here is a branch."""
    last = 64 * len(sets) - 1
    level = uint64(value if (value >= 0) & (value < last) else last)
    by_level = int64(sets[level >> uint64(6)] >> (level & uint64(63))) & 1
    by_number = int64(_goes_right(split, value))
    return int(split.child + (by_number if split.first == split.last else by_level))


@kernel("tree prediction")
def fill_sets(nodes: Array, levels: Array, sets: Array) -> None:
    """For each split, set a bit for each level that goes right. The last is for the unlisted."""
    for at in range(uint64(len(nodes))):
        split = nodes[at]
        if split.column != LEAF:
            for word in range(uint64(sets.shape[1])):
                sets[at, word] = -uint64(split.missing != 0)
            for entry in levels[split.first : split.last]:
                turned = uint64((entry & 1) != (split.missing != 0))
                sets[at, entry >> 7] ^= turned << uint64(entry >> 1 & 63)


@inline
def side_by_surrogates(surrogates: Array, row: Array, levels: Array) -> int:
    """The side from the first of a node's surrogates that can tell."""
    for rank in range(SURROGATES):
        surrogate = surrogates[rank]
        if not surrogate.gain:
            break
        side = side_of(surrogate, row[surrogate.column], levels)
        if side != UNDECIDED:
            return side
    return UNDECIDED


@inline
def _descend(
    nodes: Array,
    levels: Array,
    surrogates: Array,
    sets: Array | None,
    root: int,
    x: Array,
    at: Array,
    moving: Array,
) -> None:
    """Move all rows one level at a time, so that their waits for memory overlap."""
    for i in range(len(x)):
        at[i], moving[i] = root, i
    count = 0 if nodes[root].column == LEAF else len(x)
    while count:
        for j in range(uint64(count)):
            i = moving[j]
            split = nodes[at[i]]
            value = x[i, uint64(split.column)]
            if sets is not None and len(sets):
                at[i] = _child_by_sets(split, value, sets[at[i]])
            elif len(surrogates):
                side = side_of(split, value, levels)
                if side == UNDECIDED:
                    side = side_by_surrogates(surrogates[at[i]], x[i], levels)
                at[i] = split.child + (split.missing if side == UNDECIDED else side)
            else:
                at[i] = child_of(split, value, levels)
        kept = 0
        for j in range(uint64(count)):
            moving[uint64(kept)] = i = moving[j]
            column = nodes[at[i]].column
            kept += column != LEAF
            if x.size > _CELLS_IN_CACHE:
                prefetch(x, int64(i) * x.shape[1] + column)
        count = kept


@kernel("tree prediction")
def find_leaves(
    nodes: Array, levels: Array, surrogates: Array, x: Array, at: Array, moving: Array
) -> None:
    """Fill `at` with the leaf that each row reaches in a single tree."""
    _descend(nodes, levels, surrogates, None, 0, x, at, moving)


@kernel("tree prediction")
def add_votes(
    nodes: Array,
    levels: Array,
    outputs: Array,
    surrogates: Array,
    sets: Array,
    roots: Array,
    x: Array,
    at: Array,
    moving: Array,
    votes: Array,
) -> None:
    """Add the answers of the trees at `roots` to each row's votes."""
    for root in roots:
        _descend(nodes, levels, surrogates, sets, root, x, at, moving)
        for i in range(uint64(len(x))):
            leaf = nodes[at[i]]
            for entry in range(uint64(leaf.first), uint64(leaf.last)):
                votes[i, uint64(outputs[entry].label)] += outputs[entry].value
