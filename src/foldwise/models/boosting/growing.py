"""Grow trees, each on the errors of those before it."""

from typing import Any, NamedTuple

from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel
from foldwise.models.boosting.gradients import (
    differentiate,
    draw,
    quantise,
    scramble,
    sketch,
    uniform,
)
from foldwise.models.boosting.histograms import (
    add_gains,
    fill,
    find_best,
    find_cut,
    interleave,
    subtract,
)
from foldwise.models.boosting.layout import Grid, Rows, Rules, Trees, Work
from foldwise.models.boosting.routing import add_values, moves, route

# A Newton step for a rare class can be huge, since its hessian is nearly 0. This is in log odds.
LONGEST_STEP = 4.0
# A feature that was not drawn is used only if none that was has any gain.
_LAST_RESORT = 1e-6
_ROWS, _SKETCH, _SPLITS = range(3)


class _Round(NamedTuple):
    """What is particular to the tree being grown."""

    key: int
    penalty: float  # in the units of the packed hessians
    gain_unit: float  # the true gain for each 1 that the histograms give


@inline
def _fill_leaf(grid: Grid, work: Work, leaf: Any) -> None:
    drawn = work.order[leaf.start : leaf.stop]
    for plane in range(len(work.packed)):
        fill(work.histograms[leaf.slot, plane], grid, work.words, drawn, work.packed[plane])


@inline
def _can_split(rules: Rules, leaf: Any) -> bool:
    return bool(leaf.stop - leaf.start >= 2 * rules.min_leaf)


@callee
def _partition(order: Array, spare: Array, line: Array, low: int, high: int) -> int:
    """Put the rows that stay before those that move, each in their order. Returns how many stay."""
    stayed = 0
    for i in range(len(order)):
        row = order[i]
        order[uint64(stayed)] = spare[uint64(i - stayed)] = row
        stayed += not moves(line[row], low, high)
    moved = order[stayed:]
    for i in range(len(moved)):
        moved[i] = spare[i]
    return stayed


@inline
def _divide(
    rows: Rows, grid: Grid, rules: Rules, work: Work, split: Any, parent: int, child: int
) -> None:
    """Move rows from one leaf to a new one. Only the smaller of the two is summed afresh."""
    old, new = work.leaves[parent], work.leaves[child]
    order = work.order[old.start : old.stop]
    stayed = _partition(order, work.spare, rows.codes[split.feature], split.low, split.high)
    new.start, new.stop = old.start + stayed, old.stop
    old.stop = new.start
    small, large = (old, new) if 2 * stayed < len(order) else (new, old)
    large.slot = old.slot
    small.slot = child
    if small.stop > small.start and _can_split(rules, large):
        _fill_leaf(grid, work, small)
        for plane in range(len(work.packed)):
            subtract(work.histograms[large.slot, plane], work.histograms[child, plane])


@inline
def _add_leaf_gains(rows: Rows, rules: Rules, work: Work, penalty: float, leaf: Any) -> None:
    if not _can_split(rules, leaf):
        return
    if rows.weighted:
        weight = 0.0
        for row in work.order[leaf.start : leaf.stop]:
            weight += rows.weights[row]
        penalty *= weight / (leaf.stop - leaf.start)
    add_gains(work.gains, work.histograms[leaf.slot], penalty, rules.min_leaf)


@callee
def _choose(grid: Grid, rules: Rules, gains: Array, best: Array, key: int, leaf: Any) -> None:
    """Give a leaf the best split in `gains`, after noise and the draw of features, and clear them."""
    find_best(gains, grid, best)
    chosen, top = -1, 0.0
    for feature in range(grid.features):
        if best[feature] > top:
            luck = uniform(key, feature) / rules.column_share
            score = best[feature] * (1 - rules.noise * luck if luck < 1 else _LAST_RESORT)
            if score > top:
                chosen, top = feature, score
    leaf.gain = 0.0
    if chosen >= 0:
        leaf.feature, leaf.gain = chosen, best[chosen]
        leaf.cut = find_cut(gains, grid, chosen, best[chosen])
    for cell in range(len(gains)):
        gains[cell] = 0


@inline
def _record(grid: Grid, leaf: Any, parent: int, gain_unit: float, split: Any) -> None:
    split.feature, split.parent, split.gain = leaf.feature, parent, leaf.gain * gain_unit
    split.low, split.high = 0 if grid.carries[leaf.feature] else leaf.cut, leaf.cut


@inline
def _grow_symmetric(
    rows: Rows, grid: Grid, rules: Rules, work: Work, this: _Round, splits: Array
) -> int:
    """Each level asks all of its leaves the same question. Returns the number of splits."""
    root = work.leaves[0]
    for level in range(len(splits)):
        for place in range(1 << level):
            _add_leaf_gains(rows, rules, work, this.penalty, work.leaves[place])
        _choose(grid, rules, work.gains, work.best, scramble(this.key, level), root)
        if not root.gain:
            return level
        _record(grid, root, 0, this.gain_unit, splits[level])
        if level + 1 < len(splits):
            for place in range(1 << level):
                _divide(rows, grid, rules, work, splits[level], place, place + (1 << level))
    return len(splits)


@inline
def _grow_free(
    rows: Rows, grid: Grid, rules: Rules, work: Work, this: _Round, splits: Array
) -> int:
    """The leaf with the most to gain is split next. Returns the number of splits."""
    leaves, parent = work.leaves, 0
    for newest in range(len(splits)):
        for side in range(2 if newest else 1):
            leaf = leaves[newest if side else parent]
            _add_leaf_gains(rows, rules, work, this.penalty, leaf)
            key = scramble(this.key, 2 * newest + side)
            _choose(grid, rules, work.gains, work.best, key, leaf)
        parent = 0
        for place in range(1, newest + 1):
            if leaves[place].gain > leaves[parent].gain:
                parent = place
        if not leaves[parent].gain:
            return newest
        _record(grid, leaves[parent], parent, this.gain_unit, splits[newest])
        if newest + 1 < len(splits):
            _divide(rows, grid, rules, work, splits[newest], parent, newest + 1)
    return len(splits)


@callee
def _sum_by_leaf(reached: Array, first: Array, second: Array, sums: Array) -> None:
    for leaf in range(len(sums)):
        sums[leaf, 0] = sums[leaf, 1] = sums[leaf, 2] = 0
    for row in range(len(reached)):
        leaf = reached[row]
        sums[leaf, 0] += first[row]
        sums[leaf, 1] += second[row]
        sums[leaf, 2] += 1


@inline
def _set_values(rows: Rows, rules: Rules, work: Work, values: Array, covers: Array) -> None:
    """A Newton step for each leaf and output, from all the rows, drawn or not."""
    sums = work.sums
    if rows.weighted:
        _sum_by_leaf(work.reached, rows.weights, rows.weights, sums)
        for leaf in range(len(covers)):
            covers[leaf] = sums[leaf, 0]
    for output in range(len(values)):
        _sum_by_leaf(work.reached, work.gradients[output], work.hessians[output], sums)
        for leaf in range(len(covers)):
            gradient, hessian, count = sums[leaf, 0], sums[leaf, 1], sums[leaf, 2]
            if not rows.weighted:
                covers[leaf] = count
            # The penalty is in rows of the leaf's own weight, so that light rows are fitted too.
            mass = hessian + rules.penalty * covers[leaf] / max(count, 1.0)
            step = gradient / mass if count >= rules.min_leaf and mass > 0 else 0.0
            if rows.classifying:
                step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
            values[output, leaf] = rules.rate * step


@kernel("boosting")
def grow(
    rows: Rows, grid: Grid, rules: Rules, work: Work, trees: Trees, first: int, stop: Array
) -> int:
    """Grow the trees from `first` on. Returns how many there then are: fewer, if told to stop."""
    interleave(rows.codes, work.words)
    for tree in range(first, len(trees.sizes)):
        if stop[0]:
            return tree
        key = scramble(rules.seed, tree)
        differentiate(rows, work)
        if len(work.sketch) < len(work.gradients):
            sketch(work.gradients, scramble(key, _SKETCH), work.sketch)
        root = work.leaves[0]
        root.start, root.slot = 0, 0
        root.stop = draw(rules, scramble(key, _ROWS), work)
        gradient_unit, hessian_unit = quantise(work)
        gain_unit = hessian_unit / gradient_unit**2
        this = _Round(scramble(key, _SPLITS), rules.penalty * hessian_unit, gain_unit)
        splits = trees.splits[tree]
        _fill_leaf(grid, work, root)
        if rules.symmetric:
            trees.sizes[tree] = _grow_symmetric(rows, grid, rules, work, this, splits)
        else:
            trees.sizes[tree] = _grow_free(rows, grid, rules, work, this, splits)
        route(rows.codes, 0, splits[: trees.sizes[tree]], rules.symmetric, work.reached)
        _set_values(rows, rules, work, trees.values[tree], trees.covers[tree])
        add_values(trees.values[tree], work.reached, 0, rows.scores)
    return len(trees.sizes)
