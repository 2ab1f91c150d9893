"""Search eight binned columns at once for a node's split, each in one lane of a vector.

It serves a numeric target or two classes. A row's count, weight and moment are packed in one word,
so a bin takes one addition. Gains have single precision.
"""

import numpy as np
from numba import int64, uint64

from foldwise.arrays import LANES, Array
from foldwise.compiling import inline
from foldwise.intrinsics import leading_zeros, trailing_zeros
from foldwise.lanes import any_bits, broadcast, convert, load, maximum, pick, store, where
from foldwise.models.trees.layout import (
    BLANK,
    GROUP_BITS,
    LEFT,
    NUMBERS,
    RIGHT,
    ROW_BITS,
    Binned,
    Bins,
    Block,
)
from foldwise.models.trees.splits import NO_GAIN

TOO_COARSE, CONSTANT = -3.0, -2.0  # in place of a gain
# From the lowest bit, a word holds the weight, the count, a spare bit, and 32 bits of moment.
_WEIGHT_BITS = 18
_WEIGHT_MASK = (1 << _WEIGHT_BITS) - 1
_MOST_ROWS_TO_MARK = 64  # more leave few groups empty
_LANE_BITS = LANES.bit_length() - 1


@inline
def pack_rows(rows: int, classes: int, bins: Bins, block: Block) -> tuple[int, float]:
    """Fill `block.words`. Returns their sum, and the factor that gives a gain its usual units."""
    weight = size = total = 0
    for i in range(uint64(rows)):
        weight += bins.mass[i] >> ROW_BITS
        size += abs(bins.moment[i]) if classes == NUMBERS else 0
    # Shifts keep whole weights exact. One bit is left for the light rows, which are rounded up.
    weight_shift = _excess_bits(weight, _WEIGHT_BITS - 1)
    moment_shift = _excess_bits(size, 30) if classes == NUMBERS else weight_shift
    for i in range(uint64(rows)):
        own = max((bins.mass[i] >> ROW_BITS) + (1 << weight_shift >> 1) >> weight_shift, 1)
        if classes == NUMBERS:
            moment = bins.moment[i] >> moment_shift
        else:
            moment = own & -int64(bins.channel[i])
        block.words[i] = word = moment << 32 | 1 << _WEIGHT_BITS | own
        total += word
    return total, float(1 << moment_shift) ** 2 / weight


@inline
def _excess_bits(value: int, room: int) -> int:
    return max(64 - int64(leading_zeros(uint64(value | 1))) - room, 0)


@inline
def fill_block(codes: Array, lanes: int, shift: int, rows: int, bins: Bins, block: Block) -> int:
    """Sum the rows into `block.sums`. Returns a bit for each group of bins that may hold some."""
    # Fetching all the codes first lets their waits for memory overlap.
    if lanes > 2:
        _find_cells(codes, LANES, shift, rows, bins, block)
    else:
        _find_cells(codes, 2, shift, rows, bins, block)
    for i in range(uint64(rows)):
        word, at = block.words[i], i * uint64(LANES)
        _add_to_two(block, at, word)
        if lanes > 2:
            _add_to_two(block, at + uint64(2), word)
            if lanes > 4:
                _add_to_two(block, at + uint64(4), word)
                if lanes > 6:
                    _add_to_two(block, at + uint64(6), word)
    if not shift or rows > _MOST_ROWS_TO_MARK:
        return ~uint64(0)
    marks = broadcast(np.int64(0))
    for i in range(uint64(rows)):
        found = convert(load(block.cells, i * uint64(LANES)) >> _LANE_BITS, np.int64)
        marks = marks | broadcast(np.int64(1)) << found
    return uint64(np.int64(any_bits(marks)).view(np.uint64))


@inline
def _find_cells(codes: Array, lanes: int, shift: int, rows: int, bins: Bins, block: Block) -> None:
    starts, own = load(block.starts, 0), load(block.lanes, 0)
    for i in range(uint64(rows)):
        found = convert(pick(codes, bins.places[i], starts, lanes), np.int16) >> shift
        store(block.cells, i * uint64(LANES), found * LANES + own)


@inline
def _add_to_two(block: Block, at: int, word: int) -> None:
    block.sums[np.uint16(block.cells[at])] += word
    block.sums[np.uint16(block.cells[at + uint64(1)])] += word


@inline
def scan_block(marks: int, shift: int, total: int, min_leaf: int, block: Block) -> None:
    """Note each lane's best gain, its cut and its fullest bin. `block.sums` is left empty."""
    blank_mass, blank_moment = _take(block.sums, BLANK >> shift, True)
    whole_mass, least = broadcast(np.int32(total & 0xFFFFFFFF)), min_leaf << _WEIGHT_BITS
    whole, whole_moment = np.float32(total & _WEIGHT_MASK), np.float32(total >> 32)
    nothing = broadcast(np.int32(0))
    best, cuts, fullest = broadcast(np.float32(NO_GAIN)), nothing, blank_mass | BLANK
    last_side = LEFT if any_bits(blank_mass) else RIGHT
    for side in range(RIGHT, last_side - 1, -1):
        mass, moment = (blank_mass, blank_moment) if side == LEFT else (nothing, nothing)
        # The blanks alone to the left is a split that has been tried.
        fewest = where(mass >= least, mass + 1, nothing + least)
        for first in range(0, (BLANK + 1) >> shift, 64):
            bits = marks
            while bits:
                code = first + int64(trailing_zeros(bits))
                bits &= bits - uint64(1)
                own_mass, own_moment = _take(block.sums, code, side == last_side)
                mass, moment = mass + own_mass, moment + own_moment
                left = convert(mass & _WEIGHT_MASK, np.float32)
                excess = convert(moment, np.float32) * whole - left * whole_moment
                gain = excess * excess / (left * (broadcast(whole) - left))
                better = (gain > best) & (mass >= fewest) & (whole_mass - mass >= least)
                best = where(better, gain, best)
                cuts = where(better, broadcast(np.int32(2 * code + side)), cuts)
                fullest = maximum(fullest, own_mass & ~BLANK | int(code << shift))
    store(block.gains, 0, best)
    store(block.cuts, 0, cuts)
    store(block.fullest, 0, fullest)


@inline
def _take(sums: Array, code: int, empty: bool) -> tuple[Array, Array]:
    """A bin's count with its weight, and its moment."""
    words = load(sums, code * LANES)
    if empty:
        store(sums, code * LANES, broadcast(np.int64(0)))
    return convert(words, np.int32), convert(words >> 32, np.int32)


@inline
def lane_gain(binned: Binned, column: int, lane: int, rows: int, block: Block) -> float:
    """A lane's gain, unless most rows share a bin that may hide a better cut, or all share one."""
    crowd, code = block.fullest[lane] >> _WEIGHT_BITS, block.fullest[lane] & BLANK
    mixed = binned.mixed[column] >> uint64(code >> GROUP_BITS) & uint64(1)
    gain = CONSTANT if crowd == rows else float(block.gains[lane])
    return TOO_COARSE if (2 * crowd > rows) & (mixed != 0) else gain
