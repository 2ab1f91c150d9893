"""The one tree grower, for forests and for single CART trees.

A forest passes `surrogates=None` and CART `binned=None`, and Numba then leaves the other's branches
out of its kernel. In a forest, missing values go to whichever side gains more; in CART they go by
surrogate splits.
"""

import numpy as np
from numba import uint32, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel
from foldwise.models.trees.choice import APPLIED, choose_split, random_below
from foldwise.models.trees.histogram import gather
from foldwise.models.trees.layout import (
    LEAF,
    RIGHT,
    ROW_BITS,
    SURROGATES,
    UNDECIDED,
    WEIGHT_BITS,
    Binned,
    Bins,
    Node,
    Pending,
    Ranks,
    Rows,
    Rules,
    Trees,
    Work,
)
from foldwise.models.trees.nodes import make_leaf, weigh
from foldwise.models.trees.surrogates import use_surrogates


@kernel("the tree grower")
def grow(
    ranks: Ranks,
    binned: Binned | None,
    rows: Rows,
    rules: Rules,
    seeds: Array,
    trees: Trees,
    surrogates: Array | None,
    bins: Bins,
    work: Work,
    stop: Array,
) -> int:
    """Grow a tree for each seed, until `trees` is full or `stop` is set. Returns how many."""
    # This is one function because each level of calls compiles all that is below it again.
    for tree in range(len(seeds)):
        count, unit = _plant(rows, seeds[tree], surrogates is None, work)
        before = trees.sizes[0], trees.sizes[1], trees.sizes[2]
        trees.roots[tree] = trees.sizes[0]
        _queue(work.pending[0], trees.sizes[0], 0, count, 0)
        trees.sizes[0] += 1
        waiting, min_risk = 1, rules.min_risk * unit
        while waiting:
            waiting -= 1
            task = work.pending[waiting]
            index, start, end, depth = task.node, task.start, task.stop, task.depth
            if stop[0] or not _has_room(trees, end - start, rows.classes):
                trees.sizes[0], trees.sizes[1], trees.sizes[2] = before
                return tree
            node, items = trees.nodes[index], work.items[depth & 1, start:end]
            tags = work.tags[depth & 1, start:end]
            classes, risk, scale = weigh(rows, items, tags, bins, work)
            node.column, node.gain = LEAF, 0.0
            rivals = None if surrogates is None else trees.rivals[index]
            if len(items) >= rules.min_split and depth < rules.max_depth and risk > min_risk:
                gain, cut = choose_split(
                    ranks, binned, rules, items, classes, node, rivals, bins, work
                )
            if node.column == LEAF:
                make_leaf(node, rows, items, tags, risk == 0, trees, work)
                continue
            node.gain = gain * scale / unit
            node.first = node.last = trees.sizes[1]
            if cut != APPLIED:
                _assign_sides(ranks, items, node, cut, trees, bins, work)
            if surrogates is not None:
                for place in range(SURROGATES):
                    trees.rivals[index, place].gain *= scale / unit
                if rules.surrogates:
                    use_surrogates(ranks, items, node, surrogates[index], trees, bins, work)
            middle = _partition(start, end, depth & 1, node.missing, work)
            node.child = trees.sizes[0]
            trees.sizes[0] += 2
            _queue(work.pending[waiting], node.child + 1, middle, end, depth + 1)
            _queue(work.pending[waiting + 1], node.child, start, middle, depth + 1)
            waiting += 2
    return len(seeds)


@kernel("the tree grower")
def draw_bootstrap(state: Array, counts: Array) -> None:
    """Fill `counts` with how often each row is drawn."""
    for i in range(len(counts)):
        counts[i] = 0.0
    for _ in range(len(counts)):
        counts[random_below(state, len(counts))] += 1.0


@callee
def _plant(rows: Rows, seed: int, bootstrap: bool, work: Work) -> tuple[int, float]:
    """List the rows that have weight. Returns how many, and the mass of one unit of weight."""
    work.random[0], total = seed, 0.0
    if bootstrap:
        draw_bootstrap(work.random, work.weight)
    for i in range(len(rows.source)):
        work.weight[i] = rows.weight[i] * (work.weight[i] if bootstrap else 1.0)
        total += work.weight[i]
    # A power of two keeps whole weights exact.
    unit = 2.0 ** (WEIGHT_BITS - np.ceil(np.log2(total)))
    count = 0
    for i in range(uint64(len(rows.source))):
        label = int(rows.target[i]) if rows.classes else 0
        work.tags[0, uint64(count)] = max(int(work.weight[i] * unit), 1) << ROW_BITS | label
        work.items[0, uint64(count)] = i << uint64(32) | uint64(rows.source[i])
        count += work.weight[i] > 0
    for column in range(len(work.columns)):
        work.columns[column] = column
    return count, unit


@inline
def _queue(task: Pending, node: int, start: int, stop: int, depth: int) -> None:
    task.node, task.start, task.stop, task.depth = node, start, stop, depth


@inline
def _has_room(trees: Trees, rows: int, classes: int) -> bool:
    """Whether any node of this size fits, along with the root of the next tree."""
    return bool(
        trees.sizes[0] + 3 <= len(trees.nodes)
        and trees.sizes[1] + rows * (SURROGATES + 1) <= len(trees.levels)
        and trees.sizes[2] + classes + 1 <= len(trees.outputs)
    )


@inline
def _assign_sides(
    ranks: Ranks, items: Array, node: Node, cut: int, trees: Trees, bins: Bins, work: Work
) -> None:
    """Fill `work.side`, and store the levels of a split on categories."""
    column, missing = uint32(node.column), ranks.distinct[node.column]
    gather(ranks, column, items, bins.codes)
    if ranks.categorical[column]:
        for entry in work.levels[:cut]:
            work.level_side[entry >> 1], trees.levels[node.last] = entry & 1, entry
            node.last += entry >> 1 != missing
        trees.sizes[1], work.level_side[missing] = node.last, UNDECIDED
        for i in range(uint64(len(items))):
            work.side[i] = work.level_side[bins.codes[i]]
    else:
        for i in range(uint64(len(items))):
            work.side[i] = UNDECIDED if bins.codes[i] == missing else bins.codes[i] > cut


@inline
def _partition(start: int, end: int, half: int, undecided: int, work: Work) -> int:
    """Copy a node's rows to the other half: the left from the front, and the right from the back.

    Returns where the right ones start.
    """
    items, tags, side = work.items[half, start:end], work.tags[half, start:end], work.side
    next_items, next_tags, front, back = work.items[1 - half], work.tags[1 - half], start, end - 1
    goes_right = 1 << RIGHT | int(undecided) << UNDECIDED
    for i in range(uint64(len(items))):
        # All ones for the right, so that no branch is taken.
        right = -(goes_right >> int(side[i]) & 1)
        place = uint64(front + (back - front & right))
        next_items[place], next_tags[place] = items[i], tags[i]
        front, back = front + 1 + right, back + right
    return front
