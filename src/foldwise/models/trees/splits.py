"""Find the best split of one column from its running totals.

The gain of a split is the fall in squared error; on class indicators that is the fall in Gini
impurity. A *cut* is the place of the last running total that goes left.
"""

import numpy as np
from numba import int64, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline
from foldwise.models.trees.layout import LEFT, RIGHT, ROW_BITS, ROW_MASK, SURROGATES, Bins

NO_GAIN = -1.0
# The bits of 2^52 and of 2^84. An integer that is put in their last bits adds to those floats.
_UNITS, _HIGH_UNITS = 0x433 << 52, 0x453 << 52


@inline
def weight_of(mass: int) -> float:
    """AVX2 cannot turn a vector of long integers into floats, so this is done with their bits."""
    return float(np.int64(mass >> ROW_BITS & (1 << 37) - 1 | _UNITS).view(np.float64) - 2.0**52)


@inline
def as_float(moment: int) -> float:
    """The same, for an integer of either sign that is too long for one float's last bits."""
    high = np.int64(moment + (1 << 62) >> 32 & 0xFFFFFFFF | _HIGH_UNITS).view(np.float64)
    low = np.int64(moment & 0xFFFFFFFF | _UNITS).view(np.float64)
    return float(high - (2.0**84 + 2.0**62 + 2.0**52) + low)


@inline
def score_cuts(running: Array, count: int, moments: int, min_leaf: int, gains: Array) -> float:
    """Fill `gains` for every cut of `count` totals, the last being the whole. Returns the best."""
    last = uint64(count - 1)
    for row in range(uint64(2), uint64(moments + 1)):
        for j in range(last):
            gains[j] = _imbalance(running, row, j, last) + (gains[j] if row > 2 else 0.0)
    return _finish_gains(running, count, moments > 1, min_leaf, gains)


@callee
def score_cuts_by_row(
    bins: Bins, rows: int, count: int, classes: int, missing_left: bool, min_leaf: int
) -> float:
    """As `score_cuts` does, from the chains of `link_rows`. Its time does not grow with `classes`.

    The sum over the classes of (left * whole - total * all that is left) squared is expanded, and
    each row updates its terms. The masses go in `bins.running`.
    """
    totals, lefts = bins.by_class[0], bins.by_class[1]
    for label in range(uint64(classes)):
        totals[label] = lefts[label] = 0.0
    for i in range(uint64(rows)):
        totals[bins.channel[i]] += (bins.mass[i] >> ROW_BITS) * (bins.codes[i] < count)
    whole = total_squares = left_squares = products = 0.0
    for label in range(uint64(classes)):
        whole, total_squares = whole + totals[label], total_squares + totals[label] ** 2
    mass, listed = 0, count - missing_left
    for j in range(-int64(missing_left), listed):
        i = bins.order[uint64(j if j >= 0 else count - 1)]
        while i != rows:
            channel, weight = bins.channel[i], float(bins.mass[i] >> ROW_BITS)
            left_squares += weight * (2 * lefts[channel] + weight)
            products += weight * totals[channel]
            lefts[channel] += weight
            mass, i = mass + bins.mass[i], bins.links[i]
        left, at = float(mass >> ROW_BITS), uint64(max(j, 0))
        squares = whole * (whole * left_squares - 2 * left * products) + left**2 * total_squares
        bins.running[0, at], bins.running[1, at], bins.gains[at] = mass, 0, max(squares, 0.0)
    return _finish_gains(bins.running, listed, True, min_leaf, bins.gains)


@inline
def _finish_gains(running: Array, count: int, begun: bool, min_leaf: int, gains: Array) -> float:
    """Add the first moment's imbalance to those `begun` in `gains`, and scale them to gains."""
    last = uint64(count - 1)
    total_mass = running[0, last]
    # Floats that are not negative order as their bits do, and an integer maximum vectorises.
    best = np.float64(NO_GAIN).view(np.int64)
    # Running on to a multiple of four spares the loop its slow tail.
    for j in range((last + uint64(3)) & ~uint64(3)):
        left, right = running[0, j], total_mass - running[0, j]
        squares = _imbalance(running, uint64(1), j, last) + (gains[j] if begun else 0.0)
        gain = float(np.float64(squares) / (weight_of(left) * weight_of(right)))
        allowed = (min(left & ROW_MASK, right & ROW_MASK) >= min_leaf) & (j < last)
        gains[j] = gain = gain if allowed else NO_GAIN
        best = max(best, np.float64(gain).view(np.int64))
    return float(np.int64(best).view(np.float64) / (total_mass >> ROW_BITS))


@inline
def _imbalance(running: Array, row: int, j: int, last: int) -> float:
    """The square of how far the left moment is from its fair share, times the node's weight."""
    left, whole = weight_of(running[0, j]), weight_of(running[0, last])
    excess = as_float(running[row, j]) * whole - as_float(running[row, last]) * left
    return excess * excess


@inline
def best_cut(gains: Array, count: int) -> int:
    """The first cut with the highest gain."""
    best, cut = NO_GAIN, 0
    for j in range(count - 1):
        cut = j if gains[uint64(j)] > best else cut
        best = max(best, gains[uint64(j)])
    return cut


@inline
def heavier(left_mass: int, total_mass: int) -> int:
    return LEFT if left_mass >= total_mass - left_mass else RIGHT


@inline
def own_sum(running: Array, row: int, j: int) -> int:
    """What the j-th listed rank adds to a running total."""
    before = running[uint64(row), uint64(j - 1)] if j else 0
    return int(running[uint64(row), uint64(j)] - before)


@inline
def put_missing_left(bins: Bins, count: int, moments: int) -> None:
    """Arrange the totals with the last rank, that of missing values, joined to the first."""
    for row in range(moments + 1):
        missing = own_sum(bins.running, row, count - 1)
        for j in range(count - 1):
            bins.arranged[uint64(row), uint64(j)] = bins.running[uint64(row), uint64(j)] + missing


@inline
def order_levels(bins: Bins, count: int, moments: int, by: int) -> None:
    """Arrange the totals with the levels ordered by mean target, or by one class's share."""
    for j in range(count):
        weight = own_sum(bins.running, 0, j) >> ROW_BITS
        bins.keys[uint64(j)], bins.order[uint64(j)] = own_sum(bins.running, by, j) / weight, j
    _sort_by_keys(bins.keys, bins.order, count)
    for row in range(moments + 1):
        total = 0
        for j in range(uint64(count)):
            total += own_sum(bins.running, row, int64(bins.order[j]))
            bins.arranged[uint64(row), j] = total


@inline
def cut_ordered_levels(bins: Bins, count: int, cut: int) -> None:
    """Fill `bins.sides` from a cut of the ordered levels."""
    for j in range(count):
        place = bins.order[uint64(j)]
        bins.sides[place] = 2 * bins.used[place] + (LEFT if j <= cut else RIGHT)


@callee
def enumerate_levels(bins: Bins, count: int, moments: int, min_leaf: int) -> float:
    """Try every subset of the levels. Fills `bins.sides` with the best, and returns its gain."""
    half = 1 << (count - 1)
    for row in range(moments + 1):
        sums = bins.arranged[row]
        sums[0] = 0
        for level in range(count - 1):
            for subset in range(1 << level):
                sums[subset | 1 << level] = sums[subset] + own_sum(bins.running, row, level)
        sums[half] = bins.running[row, count - 1]
    gain = score_cuts(bins.arranged, half + 1, moments, min_leaf, bins.gains)
    subset = best_cut(bins.gains, half + 1)
    for level in range(count):
        bins.sides[level] = 2 * bins.used[level] + (LEFT if subset >> level & 1 else RIGHT)
    return gain


@inline
def _sort_by_keys(keys: Array, values: Array, count: int) -> None:
    """Shell sort, in place: nearly every list here is a handful of levels."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            key, value, j = keys[uint64(i)], values[uint64(i)], i
            while j >= gap and keys[uint64(j - gap)] > key:
                keys[uint64(j)], values[uint64(j)] = keys[uint64(j - gap)], values[uint64(j - gap)]
                j -= gap
            keys[uint64(j)], values[uint64(j)] = key, value
        gap //= 3


@callee
def make_room(best: Array, gain: float) -> int:
    """Open a place in a list ranked by gain, which ends at a gain of 0. Past its end means none."""
    place = SURROGATES
    while place and best[place - 1].gain < gain:
        place -= 1
        if place + 1 < SURROGATES:
            best[place + 1] = best[place]
    if place < SURROGATES:
        best[place].gain = gain
    return place
