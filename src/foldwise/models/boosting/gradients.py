"""What a tree learns from: the loss's derivatives at the rows that it draws, as packed integers."""

from numba import float32, uint32, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, vectorised
from foldwise.models.boosting.histograms import pack
from foldwise.models.boosting.layout import Rows, Rules, Work

# Each tree scales its integers to sum to this. What is left of 31 bits is room for rounding.
_RANGE = float(1 << 30)
_TINY = 1e-25
# The share of the draws that goes by the size of the gradient. The rest are even.
_FOCUS = 0.5


@inline
def scramble(key: int, index: int) -> int:
    """32 random bits. They depend on no earlier draw, so a run can stop and go on anywhere."""
    bits = uint32(uint32(key) + uint32(index) * uint32(0x9E3779B9))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))  # type: ignore[no-any-return]


@inline
def uniform(key: int, index: int) -> float:
    return float32(uint32(scramble(key, index) >> uint32(8))) * float32(2.0**-24)  # type: ignore[no-any-return]


@inline
def _exp(power: float) -> float:
    """Good to four digits within 16 of 0, where it is clipped. Unlike libm's, it is vectorised."""
    x = min(max(float32(power), float32(-16)), float32(16)) * float32(1 / 64)
    tail = float32(1 / 6) + x * (float32(1 / 24) + x * float32(1 / 120))
    result = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * tail))
    for _ in range(6):
        result *= result
    return result  # type: ignore[no-any-return]


@callee
def differentiate(rows: Rows, work: Work) -> None:
    """Each row's weighted hessians, and its gradients with the sign that lowers the loss."""
    target, weights, scores = rows.target, rows.weights, rows.scores
    gradients, hessians = work.gradients, work.hessians
    if not rows.classifying:
        for row in range(len(target)):
            gradients[0, row] = weights[row] * float32(target[row] - scores[0, row])
            hessians[0, row] = weights[row]
    elif len(scores) == 1:
        for row in range(len(target)):
            odds = _exp(scores[0, row])
            against = float32(1) / (float32(1) + odds)
            gradients[0, row] = weights[row] * (against if target[row] else -odds * against)
            hessians[0, row] = weights[row] * odds * against * against
    else:
        _differentiate_softmax(rows, work)


@inline
def _differentiate_softmax(rows: Rows, work: Work) -> None:
    target, weights, scores = rows.target, rows.weights, rows.scores
    gradients, hessians = work.gradients, work.hessians
    top, total = work.curvature, work.factors
    for row in range(len(target)):
        top[row], total[row] = scores[0, row], 0
    for k in range(1, len(scores)):
        for row in range(len(target)):
            top[row] = max(top[row], float32(scores[k, row]))
    for k in range(len(scores)):
        for row in range(len(target)):
            gradients[k, row] = _exp(scores[k, row] - top[row])
            total[row] += gradients[k, row]
    for row in range(len(target)):
        work.curvature[row] = 0
    for k in range(len(scores)):
        for row in range(len(target)):
            share = gradients[k, row] / total[row]
            gradients[k, row] = weights[row] * (float32(target[row] == k) - share)
            hessians[k, row] = weights[row] * share * (float32(1) - share)
        # A row is mostly torn between two classes, and each has the hessian of that pair.
        for row in range(len(target)):
            work.curvature[row] += float32(0.5) * hessians[k, row]


@callee
def sketch(gradients: Array, key: int, sketched: Array) -> None:
    """Add many classes into a few with random signs, which keeps each gain right on average."""
    for k in range(len(sketched)):
        for row in range(sketched.shape[1]):
            sketched[k, row] = 0
    for k in range(len(gradients)):
        bits = scramble(key, k)
        sign, into = float32(1 if bits & 1 else -1), sketched[(bits >> 1) % len(sketched)]
        for row in range(len(into)):
            into[row] += sign * gradients[k, row]


@vectorised
def _sum(values: Array) -> float:
    total = 0.0
    for row in range(len(values)):
        total += values[row]
    return total


@vectorised
def _magnitude(values: Array, factors: Array) -> float:
    total = 0.0
    for row in range(len(values)):
        total += abs(values[row]) * factors[row]
    return total


@callee
def draw(rules: Rules, key: int, work: Work) -> int:
    """List the rows that this tree's splits are chosen on, and say how many there are.

    A row with a larger gradient is likelier to be drawn, and counts for less when it is.
    """
    factors = work.factors
    for row in range(len(factors)):
        factors[row] = 0
    for k in range(len(work.sketch)):
        for row in range(len(factors)):
            factors[row] += abs(work.sketch[k, row])
    focus = _FOCUS if rules.row_share < 1 else 0.0
    floor = float32(rules.row_share * (1 - focus))
    slope = float32(rules.row_share * focus * len(factors) / (_sum(factors) + _TINY))
    for row in range(len(factors)):
        chance = min(floor + slope * factors[row], float32(1))
        factors[row] = float32(1) / chance if uniform(key, row) < chance else float32(0)
    count = 0
    for row in range(len(factors)):
        work.order[uint64(count)] = row
        count += factors[row] > 0
    return count


@callee
def quantise(work: Work) -> tuple[float, float]:
    """Fill the planes. Returns the integers that stand for a gradient and a hessian of 1."""
    sketched, factors, curvature = work.sketch, work.factors, work.curvature
    largest = _TINY
    for k in range(len(sketched)):
        largest = max(largest, _magnitude(sketched[k], factors))
    gradient_unit = float32(_RANGE / largest)
    hessian_unit = float32(_RANGE / max(_magnitude(curvature, factors), _TINY))
    for row in range(len(factors)):
        gradient, hessian = sketched[0, row] * factors[row], curvature[row] * factors[row]
        # No row's hessian is 0, so a side with a sum of 0 is empty.
        work.packed[0, row] = pack(gradient * gradient_unit, hessian * hessian_unit) + 1
    for k in range(1, len(sketched), 2):
        high, low = sketched[k], sketched[min(k + 1, len(sketched) - 1)]
        low_unit = gradient_unit if k + 1 < len(sketched) else float32(0)
        plane = work.packed[(k + 1) // 2]
        for row in range(len(factors)):
            factor = factors[row]
            plane[row] = pack(high[row] * factor * gradient_unit, low[row] * factor * low_unit)
    return float(gradient_unit), float(hessian_unit)
