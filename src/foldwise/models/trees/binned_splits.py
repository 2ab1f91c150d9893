"""Read a node's rows from the binned columns: to sum them, and to send them to their sides."""

import numpy as np
from numba import int64, uint32, uint64

from foldwise.arrays import LANES, Array
from foldwise.compiling import inline
from foldwise.intrinsics import prefetch
from foldwise.lanes import (
    any_bits,
    broadcast,
    convert,
    greatest,
    load,
    maximum,
    pick,
    store,
    total_of,
    where,
)
from foldwise.models.trees.histogram import add_rows, between, sum_classes, sweep_pairs
from foldwise.models.trees.layout import (
    BLANK,
    GROUP_BITS,
    LEFT,
    RIGHT,
    UNDECIDED,
    Binned,
    Bins,
    Node,
)
from foldwise.models.trees.splits import heavier

# In larger nodes, searching only between groups costs some accuracy.
_MOST_ROWS_BY_GROUP = 64
# Once a node has so small a part of the rows, no two share a cache line of a column. From there
# down, codes are read by row, unless a row has more lines than the columns that a node tries.
_SPARSE, _LINE = 32, 64


@inline
def locate(binned: Binned, items: Array, mtry: int, bins: Bins) -> int:
    """Fill `bins.places` with where the rows' first codes are. Returns the step to the next's."""
    rows, columns = uint64(len(items)), len(binned.mixed)
    by_row = len(items) * _SPARSE < binned.rows and columns <= _LINE * mtry
    start, stride = (len(binned.codes) // 2, uint32(columns)) if by_row else (0, uint32(1))
    for i in range(rows):
        bins.places[i] = start + int64((items[i] >> uint64(32)) * stride)
    # Weightless copies of a row fill the last vector.
    store(bins.places, rows, broadcast(start + int64((items[0] >> uint64(32)) * stride)))
    store(bins.mass, rows, broadcast(np.int64(0)))
    return 1 if by_row else binned.rows


@inline
def coarseness(mixed: int, rows: int) -> int:
    """How many low bits of a code the search ignores."""
    return GROUP_BITS if rows <= _MOST_ROWS_BY_GROUP or not mixed else 0


@inline
def fill_bins(codes: Array, shift: int, rows: int, classes: int, bins: Bins) -> int:
    """As `fill_histogram` does, by bin."""
    for i in range(uint64(rows)):
        bins.codes[i] = codes[uint64(bins.places[i])] >> shift
    if classes > 2:
        return sum_classes(bins, rows, BLANK + 1, classes)
    add_rows(bins, rows, classes)
    return sweep_pairs(bins, BLANK + 1, classes)


@inline
def apply_binned_cut(
    codes: Array, ranges: Array, cut: int, rows: int, node: Node, bins: Bins, sides: Array
) -> None:
    """Fill `sides`, and set the threshold midway between the node's bins on each side of a code."""
    prefetch(ranges, 2 * cut)
    nothing = broadcast(np.int32(0))
    below = short_of_blank = blanks = nothing
    left = total = broadcast(np.int64(0))
    for at in range(0, rows, LANES):
        code = convert(pick(codes, 0, load(bins.places, at), LANES), np.int32)
        right, blank, mass = code > cut, code >= BLANK, load(bins.mass, at)
        side = where(blank, nothing + UNDECIDED, where(right, nothing + RIGHT, nothing + LEFT))
        store(sides, at, convert(side, np.uint8))
        below = maximum(below, where(right, nothing, code))
        short_of_blank = maximum(short_of_blank, where(right, nothing + BLANK - code, nothing))
        left, total, blanks = where(right, left, left + mass), total + mass, blanks | side
    if not any_bits(blanks) & UNDECIDED:
        node.missing = heavier(total_of(left), total_of(total))
    low, high = uint64(greatest(below)), uint64(BLANK - greatest(short_of_blank))
    node.threshold = np.inf if high == BLANK else between(ranges[low, 1], ranges[high, 0])
