"""Sum a node's rows by their rank in one column. This sorts them without comparing any.

Indices are unsigned in the hot loops, which spares Numba its check for negative ones.
"""

import numpy as np
from numba import uint32, uint64

from foldwise.arrays import Array
from foldwise.compiling import inline
from foldwise.intrinsics import count_ones, trailing_zeros
from foldwise.models.trees.layout import NUMBERS, ROW_BITS, TINY, Bins, Ranks

_MOST_BINS_IN_CACHE = 30_000


@inline
def gather(ranks: Ranks, column: int, items: Array, codes: Array) -> None:
    """Copy the codes that `items` have in a column."""
    if ranks.narrow.size:
        _gather(ranks.narrow[column], items, codes)
    elif ranks.medium.size:
        _gather(ranks.medium[column], items, codes)
    else:
        _gather(ranks.wide[column], items, codes)


@inline
def _gather(column: Array, items: Array, codes: Array) -> None:
    for i in range(uint64(len(items))):
        codes[i] = column[uint32(items[i])]


@inline
def fill_histogram(
    ranks: Ranks, column: int, items: Array, classes: int, bins: Bins, massless: bool
) -> int:
    """Fill `bins.used` and `bins.running` for a column. Returns how many ranks occur.

    With `massless`, some rows have no mass, and a sweep of the bins would miss their ranks.
    """
    possible = ranks.distinct[column] + 1
    if classes > 2:
        gather(ranks, column, items, bins.codes)
        return sum_classes(bins, len(items), possible, classes)
    crowded = not massless and possible <= 3 * len(items)
    tiny = not massless and len(items) <= TINY and possible > _MOST_BINS_IN_CACHE
    count, packed = 0, not (crowded or tiny) and possible > _MOST_BINS_IN_CACHE
    if crowded and classes == 2 and ranks.narrow.size:
        # Byte codes stay in the cache, so reading them in place beats gathering them first.
        codes = ranks.narrow[column]
        for i in range(uint64(len(items))):
            bins.sums[codes[uint32(items[i])] * uint64(2) + bins.channel[i]] += bins.mass[i]
    else:
        gather(ranks, column, items, bins.codes)
        if tiny:
            _place_by_counting(bins, len(items))
        elif not crowded:
            count = _list_ranks(bins, len(items), possible, packed)
        if packed:
            _pack(bins, len(items))
        add_rows(bins, len(items), classes)
    if crowded or tiny:
        count = sweep_pairs(bins, len(items) if tiny else possible, classes)
        for j in range(uint64(count if tiny else 0)):
            bins.used[j] = bins.placed[0, bins.used[j]]
        return count
    _drain_pairs(bins, count, classes, packed)
    return count


@inline
def sum_classes(bins: Bins, rows: int, possible: int, classes: int) -> int:
    """Fill `bins.used` and `bins.running` from `bins.codes`. Returns how many codes occur."""
    packed = possible > _MOST_BINS_IN_CACHE
    count = _list_ranks(bins, rows, possible, packed)
    if packed:
        _pack(bins, rows)
    add_rows(bins, rows, classes)
    _drain_classes(bins, count, classes, packed)
    return count


@inline
def link_rows(ranks: Ranks, column: int, items: Array, bins: Bins) -> int:
    """Fill `bins.used`, and chain the rows of each rank in it. Returns how many ranks occur.

    A chain starts in `bins.order`, goes on in `bins.links`, and ends at the number of rows.
    """
    gather(ranks, column, items, bins.codes)
    count = _list_ranks(bins, len(items), ranks.distinct[column] + 1, True)
    _pack(bins, len(items))
    for j in range(uint64(count)):
        bins.order[j] = len(items)
    for i in range(uint64(len(items))):
        bins.links[i] = bins.order[bins.codes[i]]
        bins.order[bins.codes[i]] = i
    return count


@inline
def moments(classes: int) -> int:
    """How many rows of moments follow the mass. Two classes need only one."""
    return 1 if classes <= 2 else classes


@inline
def add_rows(bins: Bins, rows: int, classes: int) -> None:
    if classes == NUMBERS:
        for i in range(uint64(rows)):
            at, mass, moment = bins.codes[i] * uint64(2), bins.mass[i], bins.moment[i]
            bins.sums[at] += mass
            bins.sums[at + uint64(1)] += moment
    else:
        for i in range(uint64(rows)):
            bins.sums[bins.codes[i] * uint64(classes) + bins.channel[i]] += bins.mass[i]


@inline
def _take_pair(sums: Array, rank: int, classes: int) -> tuple[int, int]:
    """Empty a bin of two sums. Returns its mass and its moment."""
    at = rank * uint64(2)
    first, second = sums[at], sums[at + uint64(1)]
    sums[at] = sums[at + uint64(1)] = 0
    return (first, second) if classes == NUMBERS else (first + second, second >> ROW_BITS)


@inline
def sweep_pairs(bins: Bins, possible: int, classes: int) -> int:
    """A large node fills most bins, so visit them all."""
    count = total_mass = total_moment = 0
    for rank in range(uint64(possible)):
        mass, moment = _take_pair(bins.sums, rank, classes)
        total_mass, total_moment = total_mass + mass, total_moment + moment
        bins.used[uint64(count)] = rank
        bins.running[0, uint64(count)], bins.running[1, uint64(count)] = total_mass, total_moment
        count += mass != 0
    return count


@inline
def _list_ranks(bins: Bins, rows: int, possible: int, packed: bool) -> int:
    """A small node leaves most bins empty, so find the rest through two levels of bits."""
    one, six, low = uint64(1), uint64(6), uint64(63)
    if possible <= 4096:
        words = uint64(0)
        for i in range(uint64(rows)):
            bins.marks[bins.codes[i] >> six] |= one << (bins.codes[i] & low)
            words |= one << (bins.codes[i] >> six)
        return _list_marked(bins, uint64(0), words, 0, packed)
    for i in range(uint64(rows)):
        word = bins.codes[i] >> six
        bins.marks[word] |= one << (bins.codes[i] & low)
        bins.blocks[word >> six] |= one << (word & low)
    count = 0
    for block in range(uint64((possible + 4095) >> 12)):
        count = _list_marked(bins, block << six, bins.blocks[block], count, packed)
        bins.blocks[block] = 0
    return count


@inline
def _list_marked(bins: Bins, first_word: int, words: int, count: int, packed: bool) -> int:
    while words:
        word = first_word + trailing_zeros(words)
        words &= words - uint64(1)
        bits = bins.marks[word]
        bins.marks[word] = 0
        if packed:
            bins.listed[word, 0], bins.listed[word, 1] = bits, count
        while bits:
            bins.used[uint64(count)] = (word << uint64(6)) + trailing_zeros(bits)
            bits &= bits - uint64(1)
            count += 1
    return count


@inline
def _place_by_counting(bins: Bins, rows: int) -> None:
    """Among a few rows, a code's place is how many are less. `placed[0]` gets each place's code."""
    for i in range(uint64(TINY)):
        bins.placed[1, i] = bins.codes[i] if i < rows else uint32(0xFFFFFFFF)
    for i in range(uint64(rows)):
        code, place = bins.codes[i], uint32(0)
        for j in range(uint64(TINY)):
            place = uint32(place + (bins.placed[1, j] < code))
        bins.codes[i], bins.placed[0, place] = place, code


@inline
def _pack(bins: Bins, rows: int) -> None:
    """Turn each code into its place among the ranks that occur, so that their bins are adjacent."""
    for i in range(uint64(rows)):
        word = bins.codes[i] >> uint64(6)
        lower = (uint64(1) << (bins.codes[i] & uint64(63))) - uint64(1)
        bins.codes[i] = bins.listed[word, 1] + count_ones(bins.listed[word, 0] & lower)


@inline
def _drain_pairs(bins: Bins, count: int, classes: int, packed: bool) -> None:
    total_mass = total_moment = 0
    for j in range(uint64(count)):
        mass, moment = _take_pair(bins.sums, j if packed else bins.used[j], classes)
        total_mass, total_moment = total_mass + mass, total_moment + moment
        bins.running[0, j], bins.running[1, j] = total_mass, total_moment


@inline
def _drain_classes(bins: Bins, count: int, classes: int, packed: bool) -> None:
    for channel in range(uint64(classes)):
        mass = 0
        for j in range(uint64(count)):
            at = (j if packed else bins.used[j]) * uint64(classes) + channel
            mass += bins.sums[at]
            bins.sums[at] = 0
            bins.running[0, j] = mass + (bins.running[0, j] if channel else 0)
            bins.running[channel + uint64(1), j] = mass >> ROW_BITS


@inline
def _value_of(ranks: Ranks, column: int, rank: int, items: Array) -> float:
    if not ranks.wide.size:
        return float(ranks.values[ranks.offset[column] + rank])
    i = uint64(0)
    while ranks.wide[column, uint32(items[i])] != rank:
        i += uint64(1)
    return float(ranks.table[uint32(items[i]), column])


@inline
def midpoint(ranks: Ranks, column: int, below: int, above: int, items: Array) -> float:
    """A threshold above the value of one rank and no more than that of another, both in `items`."""
    if above == ranks.distinct[column]:
        return np.inf
    low, high = _value_of(ranks, column, below, items), _value_of(ranks, column, above, items)
    return between(low, high)


@inline
def between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return float(middle if middle > low else high)
