"""Pick each row's nearest neighbours exactly, guided by rough distances.

The rough distances are float32 and never too large. They rule out nearly every training row; the
rest are measured again in float64. Equal distances go to the earlier training row.
"""

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel, vectorised


@kernel("the neighbour search")
def select_nearest(
    rough: Array,
    offset: Array,
    shift: Array,
    unit: float,
    queries: Array,
    train: Array,
    power: float,
    lanes: Array,
    nearest: Array,
    distances: Array,
) -> None:
    """Fill `nearest`, and `distances` raised to the power.

    `(rough[i, j] + offset[j] + shift[i]) * unit` must not exceed that power of the distance.
    """
    k = nearest.shape[1]
    for i in range(len(queries)):
        _lane_minima(rough[i], offset, lanes)
        found, low, high = 0, -np.inf, _bound_on_kth(lanes, k)
        # The first window holds k rows. The second holds any that rounding could have kept out.
        while high > low:
            for lane in range(uint64(len(lanes))):
                if lanes[lane] > high:
                    continue
                for j in range(lane, uint64(len(train)), uint64(len(lanes))):
                    if low < rough[i, j] + offset[j] <= high:
                        exact = distance(queries[i], train[j], power)
                        found = insert(nearest[i], distances[i], found, j, exact)
            low, high = high, distances[i, k - 1] / unit - shift[i]


@vectorised
def _lane_minima(rough: Array, offset: Array, lanes: Array) -> None:
    """Lane j holds the least of every `len(lanes)`-th distance from j on."""
    width = uint64(len(lanes))
    for lane in range(width):
        lanes[lane] = rough[lane] + offset[lane]
    for start in range(width, uint64(len(rough)), width):
        for lane in range(min(width, uint64(len(rough)) - start)):
            lanes[lane] = min(lanes[lane], rough[start + lane] + offset[start + lane])


@inline
def _bound_on_kth(lanes: Array, k: int) -> float:
    """A value that at least k lanes, and not many more, do not exceed."""
    low = high = lanes[0]
    for lane in range(uint64(len(lanes))):
        low, high = min(low, lanes[lane]), max(high, lanes[lane])
    for _ in range(24):
        middle, count = np.float32(0.7 * low + 0.3 * high), 0
        for lane in range(uint64(len(lanes))):
            count += lanes[lane] <= middle
        low, high = (low, middle) if count >= k else (middle, high)
        if k <= count <= k + 1:
            break
    return float(np.float64(high))


@vectorised
def distance(a: Array, b: Array, power: float) -> float:
    total = 0.0
    if power == 2:
        for j in range(uint64(len(a))):
            total += (a[j] - b[j]) ** 2
    elif power == 1:
        for j in range(uint64(len(a))):
            total += abs(a[j] - b[j])
    else:
        for j in range(uint64(len(a))):
            total += abs(a[j] - b[j]) ** power
    return total


@inline
def insert(nearest: Array, distances: Array, found: int, row: int, own: float) -> int:
    """Put a row at its `own` distance among those found so far. Returns how many there then are."""
    place = found
    while place:
        before = uint64(place - 1)
        if distances[before] < own or (distances[before] == own and nearest[before] < row):
            break
        if place < len(nearest):
            nearest[uint64(place)], distances[uint64(place)] = nearest[before], distances[before]
        place -= 1
    if place < len(nearest):
        nearest[uint64(place)], distances[uint64(place)] = row, own
    return min(found + 1, len(nearest))
