"""Cut numbers into bins, and turn rows into codes of one byte."""

import numpy as np
from numba import int64, uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.boosting.state import Coding

_CELLS_FOR_A_THREAD = 1 << 20
_LOWEST = np.finfo(float).min


@kernel("boosting's bins")
def _find_cuts(ordered: Array, cuts: Array) -> int:
    """Fill `cuts` so that the bins have about as many of these sorted values each.

    Returns how many it took. If there is room, each distinct value has a bin of its own.
    """
    gaps = 0
    for i in range(1, len(ordered)):
        gaps += ordered[i] != ordered[i - 1]
    count, opened = 0, 0
    for i in range(1, len(ordered)):
        below, above = ordered[i - 1], ordered[i]
        if below == above or count == len(cuts):
            continue
        left = len(cuts) - count
        fair = (len(ordered) - opened) / (left + 1)
        is_common = ordered[min(i + int(fair), len(ordered) - 1)] == above
        if gaps <= left or i - opened >= fair or is_common:
            middle = below / 2 + above / 2
            cuts[count] = middle if below <= middle < above else below
            count, opened = count + 1, i
        gaps -= 1
    return count


@inline
def _count_below(cuts: Array, values: Array, counts: Array) -> None:
    """A binary search for each value. All take each step together, so that none has to wait."""
    for row in range(len(values)):
        counts[row] = 0
    size = len(cuts) + 1
    while size > 1:
        half = size >> 1
        for row in range(len(values)):
            # A comparison would become a branch, which is mispredicted half the time.
            gap = np.float64(cuts[uint64(int64(counts[row]) + half - 1)] - values[row])
            counts[row] += half & (gap.view(np.int64) >> 63)
        size -= half


@kernel("boosting's bins")
def _write_codes(
    features: Array, cuts: Array, lookup: Array, x: Array, values: Array, start: int, codes: Array
) -> None:
    """Put the codes of the rows `x` into `codes` from `start` on. `values` is room for a column."""
    for place in range(len(features)):
        feature, line = features[place], codes[place][start:]
        column, offset, blank = uint64(feature.column), feature.offset, feature.blank
        for row in range(len(values)):
            values[row] = x[row, column]
        if feature.categorical:
            levels = lookup[feature.first : feature.last]
            for row in range(len(values)):
                is_known = 0 <= values[row] < len(levels)
                line[row] = levels[int(values[row]) if is_known else len(levels) - 1]
        else:
            _count_below(cuts[feature.first : feature.last], values, line)
        for row in range(len(values)):
            line[row] = blank if np.isnan(values[row]) else line[row] + offset


def cuts_of(ordered: Array, bins: int) -> Array:
    """Where to cut these sorted values into at most so many bins."""
    cuts = np.empty(bins - 1)
    # With no -0 or -inf, a cut less a value has a minus sign just when the cut is lower.
    return np.maximum(cuts[: _find_cuts(ordered, cuts)], _LOWEST) + 0.0


def encode(coding: Coding, x: Table, run: Run, wanted: Array | None = None) -> Array:
    """The codes of these rows, as features by rows: all the features, or those `wanted`."""
    features, cuts, lookup = coding["features"], coding["cuts"], coding["lookup"]
    features = features if wanted is None else features[wanted]
    codes = np.empty((len(features), len(x)), np.uint8)
    step = max(_CELLS_FOR_A_THREAD // len(x.columns), 1)

    def write(start: int) -> None:
        for rows, values in x.take(np.arange(start, min(start + step, len(x)))).blocks():
            room = np.empty(len(values))
            _write_codes(features, cuts, lookup, values, room, start + rows.start, codes)

    run.map(write, range(0, len(x), step))
    return codes
