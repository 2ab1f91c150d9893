"""Search a binned column for a node's split.

Where the node's rows fall in very few bins that hold unlike values, the search gives way to the
exact one. So a tree can still part any two values.
"""

import numpy as np
from numba import int64, uint64

from foldwise.arrays import Array
from foldwise.compiling import inline
from foldwise.intrinsics import count_ones, prefetch, trailing_zeros
from foldwise.models.trees.histogram import add_rows, between, sum_classes, take_pair
from foldwise.models.trees.layout import (
    BLANK,
    GROUP_BITS,
    LEFT,
    NUMBERS,
    RIGHT,
    ROW_BITS,
    ROW_MASK,
    UNDECIDED,
    Binned,
    Bins,
    Node,
)
from foldwise.models.trees.splits import NO_GAIN, as_float, heavier, weight_of

TOO_COARSE, CONSTANT = -3.0, -2.0  # in place of a gain
FEWEST_BINS = 4
# In larger nodes, searching only between groups costs some accuracy.
_MOST_ROWS_BY_GROUP = 64
# Once a node has so small a part of the rows, no two share a cache line of a column. From there
# down, codes are read by row: one row's lines then serve all of its columns.
_SPARSE = 32
_DENSE, _CODES_IN_CACHE = 8, 1 << 20
_CUT_BITS = 9  # a side and a code, which break ties as the exact search does


@inline
def locate(binned: Binned, items: Array, classes: int, bins: Bins) -> tuple[int, int, int]:
    """Fill `bins.places` with where the rows' first codes are.

    Returns the step from one column's codes to the next's, and the node's mass and moment.
    """
    by_row = len(items) * _SPARSE < binned.rows
    start = uint64(len(binned.codes) // 2 if by_row else 0)
    stride, mass, moment = uint64(len(binned.mixed) if by_row else 1), 0, 0
    for i in range(uint64(len(items))):
        bins.places[i] = start + (items[i] >> uint64(32)) * stride
        mass += bins.mass[i]
        moment += bins.moment[i] if classes == NUMBERS else bins.mass[i] & -int64(bins.channel[i])
    return 1 if by_row else binned.rows, mass, moment if classes == NUMBERS else moment >> ROW_BITS


@inline
def fetch(binned: Binned, first: int, rows: int, bins: Bins) -> None:
    """Start to bring a node's codes for the column that starts at `first` into the cache."""
    # A small table is there already, and the processor foresees a pass over most of a column.
    if len(binned.codes) > _CODES_IN_CACHE and rows * _DENSE < binned.rows:
        for i in range(uint64(rows)):
            prefetch(binned.codes, first + int64(bins.places[i]))


@inline
def coarseness(binned: Binned, column: int, rows: int) -> int:
    """How many low bits of a code the search ignores."""
    return GROUP_BITS if rows <= _MOST_ROWS_BY_GROUP or not binned.mixed[column] else 0


@inline
def fill_class_bins(codes: Array, shift: int, rows: int, classes: int, bins: Bins) -> int:
    """As `fill_histogram` does, for more than two classes."""
    for i in range(uint64(rows)):
        bins.codes[i] = codes[bins.places[i]] >> shift
    return sum_classes(bins, rows, BLANK + 1, classes)


@inline
def best_binned_cut(
    codes: Array,
    mixed: int,
    shift: int,
    classes: int,
    total_mass: int,
    total_moment: int,
    min_leaf: int,
    bins: Bins,
) -> tuple[float, int, int]:
    """For numbers or two classes: the gain, the last bin that goes left, and the blanks' side."""
    words = 1 if shift else (BLANK + 1) // 64
    _fill(codes, shift, total_mass & ROW_MASK, classes, bins)
    blank_mass, blank_moment = take_pair(bins.sums, uint64(BLANK >> shift), classes)
    bins.marks[words - 1] &= ~(uint64(1) << uint64(63))
    count = 0
    for word in range(words):
        count += int64(count_ones(bins.marks[word]))
    too_coarse = count < FEWEST_BINS and (not shift or _hides_values(bins, mixed, classes))
    listed, mass, moment = uint64(0), 0, 0
    masses, moments = bins.running[0], bins.running[1]
    for word in range(words):
        bits, bins.marks[word] = bins.marks[word], 0
        while bits:
            code = 64 * word + int64(trailing_zeros(bits))
            bits &= bits - uint64(1)
            own_mass, own_moment = take_pair(bins.sums, uint64(code), classes)
            mass, moment = mass + own_mass, moment + own_moment
            masses[listed], moments[listed], bins.used[listed] = mass, moment, BLANK - code
            listed += uint64(1)
    best = -1
    for side in range(RIGHT, LEFT - 1 if blank_mass else LEFT, -1):
        mass, moment = (blank_mass, blank_moment) if side == LEFT else (0, 0)
        for j in range((listed + uint64(3)) & ~uint64(3)):
            gain = _gain_bits(
                mass + masses[j], moment + moments[j], total_mass, total_moment, min_leaf
            )
            best = max(best, gain | side << 8 | int64(bins.used[j]) | -int64(j >= listed))
    if too_coarse:
        return TOO_COARSE, 0, 0
    if best < 0:
        return NO_GAIN if count + (blank_mass != 0) > 1 else CONSTANT, 0, 0
    found = np.int64(best >> _CUT_BITS << _CUT_BITS).view(np.float64)
    return float(found / (total_mass >> ROW_BITS)), BLANK - (best & BLANK), best >> 8 & 1


@inline
def _fill(codes: Array, shift: int, rows: int, classes: int, bins: Bins) -> None:
    """Sum the rows into `bins.sums`, and mark the bins that they fall in."""
    sums, one, two, marks = bins.sums, uint64(1), uint64(2), uint64(0)
    # Fetching all the codes first lets their waits for memory overlap.
    for i in range(uint64(rows)):
        code = uint64(codes[bins.places[i]]) >> uint64(shift)
        bins.codes[i] = code
        marks |= one << (code & uint64(63))
    add_rows(bins, rows, NUMBERS if classes == NUMBERS else 2)
    bins.marks[0] = marks
    for word in range(uint64(0 if shift else (BLANK + 1) // 64)):
        marks = uint64(0)
        for bit in range(uint64(64)):
            at = two * (uint64(64) * word + bit)
            marks |= uint64((sums[at] | sums[at + one]) != 0) << bit
        bins.marks[word] = marks


@inline
def _hides_values(bins: Bins, mixed: int, classes: int) -> bool:
    """Whether several rows are in a group that has several values."""
    groups = bins.marks[0] & mixed
    while groups:
        at = 2 * int64(trailing_zeros(groups))
        groups &= groups - uint64(1)
        if (bins.sums[at] + (0 if classes == NUMBERS else bins.sums[at + 1])) & ROW_MASK > 1:
            return True
    return False


@inline
def _gain_bits(mass: int, moment: int, total_mass: int, total_moment: int, min_leaf: int) -> int:
    """A gain's bits, which order as it does, with room for the cut in the last. -1 if barred."""
    left, whole = weight_of(mass), weight_of(total_mass)
    excess = as_float(moment) * whole - as_float(total_moment) * left
    bits = np.float64(np.float64(excess * excess) / (left * (whole - left))).view(np.int64)
    allowed = min(mass & ROW_MASK, (total_mass - mass) & ROW_MASK) >= min_leaf
    return int(bits >> _CUT_BITS << _CUT_BITS) | -int64(not allowed)


@inline
def apply_binned_cut(
    codes: Array, ranges: Array, cut: int, node: Node, bins: Bins, sides: Array
) -> None:
    """Fill `sides`, and set the threshold midway between the node's bins on each side of a code."""
    rows = uint64(len(sides))
    for i in range(rows):
        bins.codes[i] = codes[bins.places[i]]
    below, above, highest, left, total = 0, BLANK, 0, 0, 0
    for i in range(rows):
        code = int64(bins.codes[i])
        sides[i] = UNDECIDED if code == BLANK else code > cut
        below = max(below, code if code <= cut else 0)
        above = min(above, code if code > cut else BLANK)
        highest = max(highest, code)
        left, total = left + (bins.mass[i] & -int64(code <= cut)), total + bins.mass[i]
    node.threshold = np.inf if above == BLANK else between(ranges[below, 1], ranges[above, 0])
    if highest != BLANK:
        node.missing = heavier(left, total)
