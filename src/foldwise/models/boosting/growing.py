"""Grow trees, each on the errors of those before it.

One thread grows them. It offers each pass over the rows, and each large histogram, in pieces, which
it and any helpers take one at a time. So it never waits for a helper that has not begun a piece.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from numba import uint64

from foldwise.arrays import LANES, Array
from foldwise.compiling import callee, inline, kernel, spliced
from foldwise.components import Run
from foldwise.intrinsics import atomic_add, atomic_read, atomic_write
from foldwise.models.boosting import gradients
from foldwise.models.boosting.gradients import RANGE, TINY, magnitude
from foldwise.models.boosting.histograms import (
    add_gains,
    add_rows,
    best_split,
    clear,
    drain,
    draw_splits,
    interleave,
    scramble,
    subtract,
    take_sides,
)
from foldwise.models.boosting.plan import Plan
from foldwise.models.boosting.prediction import add_values, moves, route
from foldwise.models.boosting.state import Trees
from foldwise.models.boosting.workspace import Grid, Rows, Work, work_for

# A Newton step for a rare class can be huge, since its hessian is nearly 0. This is in log odds.
LONGEST_STEP = 4.0
_ROWS_FOR_A_THREAD = 20_000
_MOST_THREADS = 8
_PIECE_ROWS = 1024

# The stages of a tree. Each but `_SPLIT` is a pass over the rows.
_DIFFERENTIATE, _DRAW, _QUANTISE, _SPLIT, _SUM, _STEP = range(6)
# The counters: pieces on offer, of two kinds; pieces unfinished; and whether helpers may go.
_SHARDS, _PIECES, _UNFINISHED, _DISMISSED = range(4)


class _Round(NamedTuple):
    """What is particular to the tree being grown."""

    key: int
    penalty: float  # in the units of the packed hessians
    gain_unit: float  # the true gain for each 1 that the histograms give


def grow(rows: Rows, grid: Grid, plan: Plan, trees: Trees, first: int, run: Run) -> int:
    """Grow the trees from `first` on. Returns how many there then are: fewer, if told to stop."""
    threads = max(min(run.threads, len(rows.target) // _ROWS_FOR_A_THREAD, _MOST_THREADS), 1)
    work = work_for(rows, grid, plan, threads)
    if threads == 1:
        return _grow(rows, grid, plan, work, trees, first, run.stop)
    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            for thread in range(1, threads):
                pool.submit(_help, rows, grid, plan, work, trees, thread)
            return _grow(rows, grid, plan, work, trees, first, run.stop)
        finally:
            work.counters[_DISMISSED] = 1


@kernel("boosting's helpers")
def _help(rows: Rows, grid: Grid, plan: Plan, work: Work, trees: Trees, thread: int) -> None:
    while not atomic_read(work.counters, _DISMISSED):
        _take_shards(rows, plan, work, trees)
        _take_pieces(grid, work, thread)


@kernel("boosting")
def _grow(
    rows: Rows, grid: Grid, plan: Plan, work: Work, trees: Trees, first: int, stop: Array
) -> int:
    interleave(rows.codes, work.words)
    progress = work.progress[0]
    for tree in range(first, len(trees.sizes)):
        if stop[0]:
            return tree
        progress.tree = tree
        for stage in range(_STEP + 1):
            progress.stage = stage
            if stage == _SPLIT:
                this = _round(rows, plan, progress)
                draw_splits(grid, this.key, work.tried)
                _fill_leaf(grid, work, 0)
                if plan.symmetric:
                    size = _grow_symmetric(rows, grid, plan, work, this, trees.splits[tree])
                else:
                    size = _grow_free(rows, grid, plan, work, this, trees.splits[tree])
                trees.sizes[tree] = size
                continue
            _offer(work.counters, _SHARDS, len(work.shards))
            _take_shards(rows, plan, work, trees)
            _wait(work.counters)
            if stage == _SUM:
                _set_values(rows, plan, work.sums, trees.values[tree])
            elif stage < _QUANTISE:
                _gather(work, stage)
    return len(trees.sizes)


@inline
def _offer(counters: Array, kind: int, count: int) -> None:
    atomic_write(counters, _UNFINISHED, count)
    atomic_write(counters, kind, count)


@inline
def _take(counters: Array, kind: int) -> int:
    """The place of a piece that is now this thread's, or less than 0 if none is left."""
    return atomic_add(counters, kind, -1) - 1 if atomic_read(counters, kind) > 0 else -1


@inline
def _wait(counters: Array) -> None:
    while atomic_read(counters, _UNFINISHED):
        pass


@inline
def _key(rows: Rows, progress: Any) -> int:
    """Each stage of each tree has its own random numbers."""
    return scramble(scramble(rows.seed, progress.tree), progress.stage)


@inline
def _round(rows: Rows, plan: Plan, progress: Any) -> _Round:
    gain_unit = progress.hessian_unit / float(progress.gradient_unit) / progress.gradient_unit
    return _Round(_key(rows, progress), plan.penalty * progress.hessian_unit, gain_unit)


@spliced
def _take_shards(rows: Rows, plan: Plan, work: Work, trees: Trees) -> None:
    """Do the present stage for as many shards as this thread can get."""
    while True:
        place = _take(work.counters, _SHARDS)
        if place < 0:
            return
        progress, totals = work.progress[0], work.shards[place]
        stage, tree, key = progress.stage, progress.tree, _key(rows, progress)
        shard = slice(place * work.shard_rows, (place + 1) * work.shard_rows)
        if stage == _DIFFERENTIATE:
            if len(rows.scores) == 1:
                gradients.differentiate(rows, work, shard)
            else:
                gradients.differentiate_softmax(rows, work, shard)
            if len(work.sketch) < len(work.gradients):
                gradients.sketch(work, key, shard)
            totals.sizes = gradients.measure(work, shard)
        elif stage == _DRAW:
            totals.drawn = gradients.draw(work, plan.row_share, progress.mean_size, key, shard)
            factors = work.factors[shard]
            totals.hessian = magnitude(work.curvature[shard], factors)
            totals.gradient = 0.0
            for k in range(len(work.sketch)):
                totals.gradient = max(totals.gradient, magnitude(work.sketch[k][shard], factors))
        elif stage == _QUANTISE:
            gradients.quantise(work, progress.gradient_unit, progress.hessian_unit, shard)
            _copy(work.spare[shard][: totals.drawn], work.order[totals.offset :])
        elif stage == _SUM:
            splits = trees.splits[tree][: trees.sizes[tree]]
            route(rows.codes, shard.start, splits, plan.symmetric, work.reached[shard])
            _sum_by_leaf(rows, work, shard, work.sums[place])
        else:
            add_values(trees.values[tree], work.reached[shard], shard.start, rows.scores)
        atomic_add(work.counters, _UNFINISHED, -1)


@inline
def _gather(work: Work, stage: int) -> None:
    """Add up what the shards found, for the next stage."""
    progress, root = work.progress[0], work.leaves[0]
    if stage == _DIFFERENTIATE:
        progress.mean_size = 0.0
        for totals in work.shards:
            progress.mean_size += totals.sizes / len(work.factors)
        return
    root.start = root.stop = root.slot = 0
    gradient = hessian = TINY
    for totals in work.shards:
        totals.offset = root.stop
        root.stop += totals.drawn
        gradient += totals.gradient
        hessian += totals.hessian
    progress.gradient_unit = RANGE / gradient
    progress.hessian_unit = RANGE / hessian


@inline
def _copy(source: Array, into: Array) -> None:
    for i in range(len(source)):
        into[i] = source[i]


@inline
def _take_pieces(grid: Grid, work: Work, thread: int) -> None:
    """Sum as many pieces of a leaf's rows as this thread can get, into a histogram of its own."""
    while True:
        piece = _take(work.counters, _PIECES)
        if piece < 0:
            return
        leaf = work.leaves[work.progress[0].leaf]
        drawn = work.order[leaf.start : leaf.stop][piece * _PIECE_ROWS :][:_PIECE_ROWS]
        for plane in range(len(work.packed)):
            add_rows(work.histograms[thread, plane], grid, work.words, drawn, work.packed[plane])
        atomic_add(work.counters, _UNFINISHED, -1)


@callee
def _fill_leaf(grid: Grid, work: Work, place: int) -> None:
    leaf = work.leaves[place]
    drawn, threads = work.order[leaf.start : leaf.stop], len(work.histograms)
    # Adding up the helpers' histograms has its cost.
    is_shared = 1 < threads <= len(drawn) // _PIECE_ROWS
    if is_shared:
        work.progress[0].leaf = place
        _offer(work.counters, _PIECES, (len(drawn) + _PIECE_ROWS - 1) // _PIECE_ROWS)
        _take_pieces(grid, work, 0)
        _wait(work.counters)
    for plane in range(len(work.packed)):
        # Where they can, the planes take turns in one histogram, which stays in the cache.
        histogram = work.histograms[0, plane if is_shared else 0]
        if is_shared:
            for helper in range(1, threads):
                drain(work.histograms[helper, plane], histogram)
        else:
            add_rows(histogram, grid, work.words, drawn, work.packed[plane])
        take_sides(histogram, grid, work.tried, work.sides[leaf.slot, plane])


@inline
def _can_split(plan: Plan, leaf: Any) -> bool:
    return bool(leaf.stop - leaf.start >= 2 * plan.min_leaf)


@callee
def _partition(order: Array, spare: Array, line: Array, low: int, high: int) -> int:
    """Put the rows that stay before those that move, each in their order. Returns how many stay."""
    stayed = 0
    for i in range(len(order)):
        row = order[i]
        order[uint64(stayed)] = spare[uint64(i - stayed)] = row
        stayed += not moves(line[row], low, high)
    _copy(spare[: len(order) - stayed], order[stayed:])
    return stayed


@spliced
def _divide(
    rows: Rows, grid: Grid, plan: Plan, work: Work, split: Any, parent: int, child: int
) -> None:
    """Move rows from one leaf to a new one. Only the smaller of the two is summed afresh."""
    old, new = work.leaves[parent], work.leaves[child]
    order = work.order[old.start : old.stop]
    stayed = _partition(order, work.spare, rows.codes[split.feature], split.low, split.high)
    new.start, new.stop = old.start + stayed, old.stop
    old.stop = new.start
    smaller = parent if 2 * stayed < len(order) else child
    small, large = work.leaves[smaller], work.leaves[parent + child - smaller]
    large.slot = old.slot
    small.slot = child
    if small.stop > small.start and _can_split(plan, large):
        _fill_leaf(grid, work, smaller)
        for plane in range(len(work.packed)):
            subtract(work.sides[large.slot, plane], work.sides[child, plane])


@inline
def _add_leaf_gains(rows: Rows, plan: Plan, work: Work, penalty: float, leaf: Any) -> None:
    if not _can_split(plan, leaf):
        return
    if rows.weighted:
        weight = 0.0
        for row in work.order[leaf.start : leaf.stop]:
            weight += rows.weights[row]
        penalty *= weight / (leaf.stop - leaf.start)
    add_gains(work.gains, work.sides[leaf.slot], penalty, plan.min_leaf)


@inline
def _choose(plan: Plan, work: Work, key: int, leaf: Any) -> None:
    """Give a leaf the best split in `gains`, and clear them."""
    leaf.split = best_split(work.gains, work.tried, plan.column_share, plan.noise, key)
    leaf.gain = work.gains[leaf.split] if leaf.split >= 0 else 0.0
    clear(work.gains)


@inline
def _record(grid: Grid, work: Work, parent: int, gain_unit: float, split: Any) -> None:
    leaf = work.leaves[parent]
    feature = work.tried.features[leaf.split]
    cut = (work.tried.cells[leaf.split] - grid.starts[feature // LANES]) // LANES
    split.feature = feature
    split.parent = parent
    split.gain = leaf.gain * gain_unit
    split.low = 0 if grid.carries[feature] else cut
    split.high = cut


@spliced
def _grow_symmetric(
    rows: Rows, grid: Grid, plan: Plan, work: Work, this: _Round, splits: Array
) -> int:
    """Each level asks all of its leaves the same question. Returns the number of splits."""
    root = work.leaves[0]
    for level in range(len(splits)):
        for place in range(1 << level):
            _add_leaf_gains(rows, plan, work, this.penalty, work.leaves[place])
        _choose(plan, work, scramble(this.key, level), root)
        if not root.gain:
            return level
        _record(grid, work, 0, this.gain_unit, splits[level])
        if level + 1 < len(splits):
            for place in range(1 << level):
                _divide(rows, grid, plan, work, splits[level], place, place + (1 << level))
    return len(splits)


@spliced
def _grow_free(rows: Rows, grid: Grid, plan: Plan, work: Work, this: _Round, splits: Array) -> int:
    """The leaf with the most to gain is split next. Returns the number of splits."""
    leaves, parent = work.leaves, 0
    for newest in range(len(splits)):
        for side in range(2 if newest else 1):
            leaf = leaves[newest if side else parent]
            _add_leaf_gains(rows, plan, work, this.penalty, leaf)
            key = scramble(this.key, 2 * newest + side)
            _choose(plan, work, key, leaf)
        parent = 0
        for place in range(1, newest + 1):
            if leaves[place].gain > leaves[parent].gain:
                parent = place
        if not leaves[parent].gain:
            return newest
        _record(grid, work, parent, this.gain_unit, splits[newest])
        if newest + 1 < len(splits):
            _divide(rows, grid, plan, work, splits[newest], parent, newest + 1)
    return len(splits)


@callee
def _sum_by_leaf(rows: Rows, work: Work, shard: slice, sums: Array) -> None:
    reached, weights = work.reached[shard], rows.weights[shard]
    for output in range(len(sums)):
        own = sums[output]
        slopes, hessians = work.gradients[output][shard], work.hessians[output][shard]
        for leaf in range(len(own)):
            own[leaf, 0] = own[leaf, 1] = own[leaf, 2] = own[leaf, 3] = 0
        for row in range(len(reached)):
            totals = own[reached[row]]
            totals[0] += slopes[row]
            totals[1] += hessians[row]
            if output == 0:
                totals[2] += weights[row]
                totals[3] += 1


@inline
def _set_values(rows: Rows, plan: Plan, sums: Array, values: Array) -> None:
    """A Newton step for each leaf and output, from all the rows, drawn or not."""
    for leaf in range(values.shape[1]):
        weight = count = 0.0
        for shard in range(len(sums)):
            weight += sums[shard, 0, leaf, 2]
            count += sums[shard, 0, leaf, 3]
        if count < plan.min_leaf:
            continue
        for output in range(len(values)):
            # The penalty is in rows of the leaf's own weight, so that light rows are fitted too.
            gradient, mass = 0.0, plan.penalty * weight / count
            for shard in range(len(sums)):
                gradient += sums[shard, output, leaf, 0]
                mass += sums[shard, output, leaf, 1]
            step = gradient / mass if mass > 0 else 0.0
            if rows.classifying:
                step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
            values[output, leaf] = plan.rate * step
