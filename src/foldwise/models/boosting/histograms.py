"""Sum a leaf's rows by bin, and find the gain of every split from those sums.

Gradients and hessians are rounded to integers of 32 bits, and packed two to a word. So one addition
sums both, sums are exact in any order, and a leaf's sums are its parent's less its sibling's.

The words form planes. The first has a gradient above the hessian, and each further one has two more
gradients. If leaves need more than one row, a last plane counts rows.
"""

import numpy as np
from numba import float32, int32, int64, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline
from foldwise.models.boosting.lanes import add_masked, load, maximum, store
from foldwise.models.boosting.layout import LANES, Grid

# The codes of so many rows stay in the cache while each block of features is summed.
_TILE = 1024


@inline
def low_half(word: int) -> float:
    return float32(int32(word))  # type: ignore[no-any-return]


@inline
def high_half(word: int) -> float:
    """A negative low half has borrowed 1 from it."""
    return float32(int32((word + (1 << 31)) >> 32))  # type: ignore[no-any-return]


@callee
def interleave(codes: Array, words: Array) -> None:
    """Put a row's codes for each block of features into one word. `words` starts as zeros."""
    for tile in range(0, len(words), _TILE):
        for feature in range(len(codes)):
            block, shift = uint64(feature // LANES), uint64(8 * (feature % LANES))
            for row in range(uint64(tile), uint64(min(tile + _TILE, len(words)))):
                words[row, block] |= uint64(codes[feature, row]) << shift


@inline
def _add_half(cells: Array, word: int, first: int, amount: int) -> None:
    for step in range(LANES // 2):
        lane = uint64(first + step)
        code = (word >> (uint64(8) * lane)) & uint64(255)
        cells[code * uint64(LANES) + lane] += amount


@callee
def fill(histogram: Array, grid: Grid, words: Array, rows: Array, packed: Array) -> None:
    """Give each cell the sum over the rows that a split there would keep in their leaf."""
    starts = grid.starts
    for cell in range(len(histogram)):
        histogram[cell] = 0
    for tile in range(0, len(rows), _TILE):
        for block in range(len(starts) - 1):
            cells = histogram[starts[block] :]
            is_wide = grid.features - block * LANES > LANES // 2
            for i in range(uint64(tile), uint64(min(tile + _TILE, len(rows)))):
                word, amount = words[rows[i], block], packed[rows[i]]
                _add_half(cells, word, 0, amount)
                if is_wide:
                    _add_half(cells, word, LANES // 2, amount)
    total = 0
    for cell in range(0, starts[1], LANES):
        total += histogram[uint64(cell)]
    histogram[starts[-1]] = total
    for block in range(len(starts) - 1):
        carries, running = load(grid.carries, block * LANES), load(histogram, starts[block])
        for cell in range(starts[block] + LANES, starts[block + 1], LANES):
            running = add_masked(load(histogram, cell), running, carries)
            store(histogram, cell, running)


@inline
def subtract(histogram: Array, part: Array) -> None:
    for cell in range(len(histogram)):
        histogram[cell] -= part[cell]


@callee
def add_gains(gains: Array, planes: Array, penalty: float, min_leaf: int) -> None:
    """Add the fall in this leaf's loss at each split. It is 0 if a side has too few rows."""
    end, ridge = len(gains), float32(penalty)
    first, counts = planes[0], planes[len(planes) - 1 if min_leaf > 1 else 0]
    whole, most = first[end], int32(counts[end] - min_leaf)
    parent = high_half(whole) ** 2 / (low_half(whole) + ridge)
    for cell in range(end):
        left, right = first[cell], whole - first[cell]
        left_mass, right_mass = low_half(left) + ridge, low_half(right) + ridge
        fall = high_half(left) ** 2 * right_mass + high_half(right) ** 2 * left_mass
        gain = fall / (left_mass * right_mass) - parent
        allowed = (int32(counts[cell]) >= int32(min_leaf)) & (int32(counts[cell]) <= most)
        gains[cell] += gain if allowed else float32(0)
    for plane in range(1, len(planes) - (min_leaf > 1)):
        pairs = planes[plane]
        both = pairs[end]
        parent = _squares(both) / (low_half(whole) + ridge)
        for cell in range(end):
            left_mass = low_half(first[cell]) + ridge
            right_mass = low_half(whole - first[cell]) + ridge
            fall = _squares(pairs[cell]) * right_mass + _squares(both - pairs[cell]) * left_mass
            gain = fall / (left_mass * right_mass) - parent
            allowed = (int32(counts[cell]) >= int32(min_leaf)) & (int32(counts[cell]) <= most)
            gains[cell] += gain if allowed else float32(0)


@inline
def _squares(word: int) -> float:
    return high_half(word) ** 2 + low_half(word) ** 2


@inline
def find_best(gains: Array, grid: Grid, best: Array) -> None:
    """Each feature's greatest gain."""
    for block in range(len(grid.starts) - 1):
        top = load(gains, grid.starts[block])
        for cell in range(grid.starts[block] + LANES, grid.starts[block + 1], LANES):
            top = maximum(load(gains, cell), top)
        store(best, block * LANES, top)


@inline
def find_cut(gains: Array, grid: Grid, feature: int, gain: float) -> int:
    """The bin at which a feature has this gain. Where empty bins tie, it is the middle one."""
    block = feature // LANES
    own = gains[grid.starts[block] + feature % LANES : grid.starts[block + 1] : LANES]
    first = 0
    while first + 1 < len(own) and own[first] != gain:
        first += 1
    last = first
    while last + 1 < len(own) and own[last + 1] == gain:
        last += 1
    return (first + last) // 2


@inline
def pack(high: float, low: float) -> int:
    return (int64(int32(np.rint(high))) << 32) + int64(int32(np.rint(low)))  # type: ignore[no-any-return]
