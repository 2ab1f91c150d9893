"""What a tree learns from: the loss's derivatives at the rows that it draws, as packed integers.

A function that takes a `shard` deals only with that run of rows, so threads can share the work.
"""

import numpy as np
from numba import float32, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, vectorised
from foldwise.models.boosting.histograms import clear, pack, scramble, uniform
from foldwise.models.boosting.workspace import Rows, Work

# Each tree scales its integers to sum to this. What is left of 31 bits is room for rounding.
RANGE = float(1 << 30)
TINY = 1e-25
# The share of the draws that goes by the size of the gradient. The rest are even.
_FOCUS = 0.5


@inline
def _exp(power: float) -> float:
    """Good to four digits within 16 of 0, where it is clipped. Unlike libm's, it is vectorised."""
    x = min(max(float32(power), float32(-16)), float32(16)) * float32(1 / 64)
    tail = float32(1 / 6) + x * (float32(1 / 24) + x * float32(1 / 120))
    result = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * tail))
    for _ in range(6):
        result *= result
    return result


@callee
def differentiate(rows: Rows, work: Work, shard: slice) -> None:
    """Each row's weighted hessian, and its gradient with the sign that lowers the loss."""
    target, weights, scores = rows.target[shard], rows.weights[shard], rows.scores[0][shard]
    gradients, hessians = work.gradients[0][shard], work.hessians[0][shard]
    if rows.classifying:
        for row in range(len(target)):
            odds = _exp(scores[row])
            against = float32(1) / (float32(1) + odds)
            gradients[row] = weights[row] * (against if target[row] else -odds * against)
            hessians[row] = weights[row] * odds * against * against
    else:
        for row in range(len(target)):
            gradients[row] = weights[row] * float32(target[row] - scores[row])
            hessians[row] = weights[row]


@callee
def differentiate_softmax(rows: Rows, work: Work, shard: slice) -> None:
    """The same for each of many classes."""
    target, weights = rows.target[shard], rows.weights[shard]
    curvature = work.curvature[shard]
    top, total = curvature, work.factors[shard]  # Both are free until later.
    for row in range(len(target)):
        top[row] = -np.inf
        total[row] = 0
    for k in range(len(rows.scores)):
        scores = rows.scores[k][shard]
        for row in range(len(target)):
            top[row] = max(top[row], float32(scores[row]))
    for k in range(len(rows.scores)):
        scores, odds = rows.scores[k][shard], work.gradients[k][shard]
        for row in range(len(target)):
            odds[row] = _exp(scores[row] - top[row])
            total[row] += odds[row]
    clear(curvature)
    for k in range(len(rows.scores)):
        gradients, hessians = work.gradients[k][shard], work.hessians[k][shard]
        for row in range(len(target)):
            share = gradients[row] / total[row]
            gradients[row] = weights[row] * (float32(target[row] == k) - share)
            hessians[row] = weights[row] * share * (float32(1) - share)
        # A row is mostly torn between two classes, and each has the hessian of that pair.
        for row in range(len(target)):
            curvature[row] += float32(0.5) * hessians[row]


@callee
def sketch(work: Work, key: int, shard: slice) -> None:
    """Add many classes into a few with random signs, which keeps each gain right on average."""
    for k in range(len(work.sketch)):
        clear(work.sketch[k][shard])
    for k in range(len(work.gradients)):
        bits = scramble(key, k)
        sign = float32(1 if bits & 1 else -1)
        gradients = work.gradients[k][shard]
        into = work.sketch[(bits >> 1) % len(work.sketch)][shard]
        for row in range(len(into)):
            into[row] += sign * gradients[row]


@vectorised
def measure(work: Work, shard: slice) -> float:
    """Put the size of each row's gradients in `factors`, and return their sum."""
    sizes = work.factors[shard]
    clear(sizes)
    total = 0.0
    for k in range(len(work.sketch)):
        gradients = work.sketch[k][shard]
        for row in range(len(sizes)):
            sizes[row] += abs(gradients[row])
            total += abs(gradients[row])
    return total


@vectorised
def magnitude(values: Array, factors: Array) -> float:
    total = 0.0
    for row in range(len(values)):
        total += abs(values[row]) * factors[row]
    return total


@callee
def draw(work: Work, share: float, mean_size: float, key: int, shard: slice) -> int:
    """List in `spare` the rows that this tree's splits are chosen on, and say how many there are.

    A row with a larger gradient is likelier to be drawn, and counts for less when it is.
    """
    factors, drawn = work.factors[shard], work.spare[shard]
    focus = _FOCUS if share < 1 else 0.0
    floor = float32(share * (1 - focus))
    slope = float32(share * focus / (mean_size + TINY))
    for row in range(len(factors)):
        chance = min(floor + slope * factors[row], float32(1))
        is_drawn = uniform(scramble(key, shard.start + row)) <= chance
        factors[row] = float32(1) / chance if is_drawn else float32(0)
    count = 0
    for row in range(len(factors)):
        drawn[uint64(count)] = shard.start + row
        count += factors[row] > 0
    return count


@callee
def quantise(work: Work, gradient_unit: float, hessian_unit: float, shard: slice) -> None:
    """Fill the planes. The units are the integers that stand for 1."""
    sketched, factors = work.sketch, work.factors[shard]
    high, low, plane = sketched[0][shard], work.curvature[shard], work.packed[0][shard]
    for row in range(len(factors)):
        gradient, hessian = high[row] * factors[row], low[row] * factors[row]
        # No row's hessian is 0, so a side with a sum of 0 is empty.
        plane[row] = pack(gradient * gradient_unit, hessian * hessian_unit) + 1
    for k in range(1, len(sketched), 2):
        high, low = sketched[k][shard], sketched[min(k + 1, len(sketched) - 1)][shard]
        low_unit = gradient_unit if k + 1 < len(sketched) else float32(0)
        plane = work.packed[(k + 1) // 2][shard]
        for row in range(len(factors)):
            factor = factors[row]
            plane[row] = pack(high[row] * factor * gradient_unit, low[row] * factor * low_unit)
