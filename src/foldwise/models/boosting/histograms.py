"""Sum a leaf's rows by bin, and find the gain of every split from those sums.

Gradients and hessians are rounded to integers of 32 bits, and packed two to a word. So one addition
sums both, sums are exact in any order, and a leaf's sums are its parent's less its sibling's.

Each tree draws the splits that it will try: some cuts of every feature. A leaf keeps only its
`sides`, which are the sums over the rows that each of those would leave in it, and then the total.

The words form planes. The first has a gradient above the hessian, and each further one has two more
gradients. If leaves need more than one row, a last plane counts rows.
"""

import numpy as np
from numba import float32, int32, int64, uint32, uint64

from foldwise.arrays import LANES, Array
from foldwise.compiling import callee, inline
from foldwise.intrinsics import prefetch
from foldwise.lanes import load, store
from foldwise.models.boosting.workspace import Grid, Splits

# The codes of so many rows stay in the cache while each block of features is summed.
_TILE = 1024
# Of more words than this, a row's are fetched from memory so many rows before they are needed.
_WORDS_IN_CACHE = 1 << 17
_AHEAD = 24
_WORDS_IN_A_LINE = 8
# A feature that was not drawn is used only if none that was has any gain.
_LAST_RESORT = 1e-6


@inline
def low_half(word: int) -> float:
    return float32(int32(word))


@inline
def high_half(word: int) -> float:
    """A negative low half has borrowed 1 from it."""
    return float32(int32((word + (1 << 31)) >> 32))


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


@inline
def _fetch(words: Array, packed: Array, row: int, block: int) -> None:
    """A row's next words may straddle two lines of the cache."""
    blocks = words.shape[1]
    prefetch(words, row * blocks + block)
    prefetch(words, row * blocks + min(block + _WORDS_IN_A_LINE, blocks) - 1)
    prefetch(packed, row)


@callee
def add_rows(histogram: Array, grid: Grid, words: Array, rows: Array, packed: Array) -> None:
    """Add each row's word of one plane to its bin of every feature."""
    starts = grid.starts
    for tile in range(0, len(rows), _TILE):
        for block in range(len(starts) - 1):
            cells = histogram[starts[block] :]
            is_wide = len(grid.cuts) - block * LANES > LANES // 2
            is_far = words.size > _WORDS_IN_CACHE and block % _WORDS_IN_A_LINE == 0
            for i in range(uint64(tile), uint64(min(tile + _TILE, len(rows)))):
                if is_far:
                    _fetch(words, packed, int64(rows[min(int64(i) + _AHEAD, len(rows) - 1)]), block)
                word, amount = words[rows[i], block], packed[rows[i]]
                _add_half(cells, word, 0, amount)
                if is_wide:
                    _add_half(cells, word, LANES // 2, amount)


@callee
def take_sides(histogram: Array, grid: Grid, tried: Splits, sides: Array) -> None:
    """Read a leaf's sides from its histogram, which is left empty."""
    starts = grid.starts
    total = 0
    for cell in range(0, starts[1], LANES):
        total += histogram[uint64(cell)]
    for block in range(len(starts) - 1):
        carries, running = load(grid.carries, block * LANES), load(histogram, starts[block])
        for cell in range(starts[block] + LANES, starts[block + 1], LANES):
            running = load(histogram, cell) + (running & carries)
            store(histogram, cell, running)
    for split in range(len(tried.cells)):
        sides[split] = histogram[tried.cells[split]]
    sides[len(tried.cells)] = total
    clear(histogram)


@inline
def clear(cells: Array) -> None:
    for cell in range(len(cells)):
        cells[cell] = 0


@inline
def drain(part: Array, histogram: Array) -> None:
    for cell in range(len(histogram)):
        histogram[cell] += part[cell]
        part[cell] = 0


@inline
def subtract(sides: Array, part: Array) -> None:
    for split in range(len(sides)):
        sides[split] -= part[split]


@callee
def add_gains(gains: Array, planes: Array, penalty: float, min_leaf: int) -> None:
    """Add the fall in this leaf's loss at each split. It is 0 if a side has too few rows."""
    end, ridge = len(gains), float32(penalty)
    first, counts = planes[0], planes[len(planes) - 1 if min_leaf > 1 else 0]
    whole, most = first[end], int32(counts[end] - min_leaf)
    parent = high_half(whole) ** 2 / (low_half(whole) + ridge)
    for split in range(end):
        left, right = first[split], whole - first[split]
        left_mass, right_mass = low_half(left) + ridge, low_half(right) + ridge
        fall = high_half(left) ** 2 * right_mass + high_half(right) ** 2 * left_mass
        gain = fall / (left_mass * right_mass) - parent
        allowed = (int32(counts[split]) >= int32(min_leaf)) & (int32(counts[split]) <= most)
        gains[split] += gain if allowed else float32(0)
    for plane in range(1, len(planes) - (min_leaf > 1)):
        pairs = planes[plane]
        both = pairs[end]
        parent = _squares(both) / (low_half(whole) + ridge)
        for split in range(end):
            left_mass = low_half(first[split]) + ridge
            right_mass = low_half(whole - first[split]) + ridge
            fall = _squares(pairs[split]) * right_mass + _squares(both - pairs[split]) * left_mass
            gain = fall / (left_mass * right_mass) - parent
            allowed = (int32(counts[split]) >= int32(min_leaf)) & (int32(counts[split]) <= most)
            gains[split] += gain if allowed else float32(0)


@inline
def _squares(word: int) -> float:
    return high_half(word) ** 2 + low_half(word) ** 2


@inline
def scramble(key: int, index: int) -> int:
    """32 random bits. They depend on no earlier draw, so a run can stop and go on anywhere."""
    bits = uint32(uint32(key) + uint32(index) * uint32(0x9E3779B9))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))


@inline
def uniform(bits: int) -> float:
    """From 32 random bits, a number from 0 to 1."""
    return float32(int32(bits)) * float32(2.0**-32) + float32(0.5)


@callee
def draw_splits(grid: Grid, key: int, tried: Splits) -> None:
    """Space each feature's cuts evenly from a random start. Over many trees, all are tried."""
    first = 0
    for feature in range(len(grid.cuts)):
        count, origin = tried.counts[feature], grid.starts[feature // LANES] + feature % LANES
        step = (grid.cuts[feature] << 16) // count
        bits = scramble(key, feature)
        cells, tags = tried.cells[first:], tried.tags[first:]
        for i in range(count):
            cells[i] = origin + LANES * ((bits % step + i * step) >> 16)
            tags[i] = bits | 1
        first += count


@callee
def best_split(gains: Array, tried: Splits, share: float, noise: float, key: int) -> int:
    """The split that gains most, after noise and the draw of features; or -1 if none gains."""
    scores, tags = tried.scores, tried.tags
    stretch, top = float32(1 / share), int32(0)
    for split in range(len(gains)):
        luck = uniform(tags[split] * uint32(key | 1)) * stretch
        kept = float32(1) - float32(noise) * luck if luck <= float32(1) else float32(_LAST_RESORT)
        score = gains[split] * kept if gains[split] > float32(0) else float32(0)
        # Positive floats are in the order of their bits, and only a maximum of those is vectorised.
        scores[split] = np.float32(score).view(np.int32)
        top = max(top, scores[split])
    if not top:
        return -1
    first = int32(len(scores))
    for split in range(len(scores)):
        first = min(first, int32(split) if scores[split] == top else int32(len(scores)))
    # Where empty bins tie, the middle one leaves most room on both sides.
    last = int64(first)
    while last + 1 < len(scores) and scores[last + 1] == top and tags[last + 1] == tags[last]:
        last += 1
    return (first + last) // 2


@inline
def pack(high: float, low: float) -> int:
    return (int64(int32(np.rint(high))) << 32) + int64(int32(np.rint(low)))
