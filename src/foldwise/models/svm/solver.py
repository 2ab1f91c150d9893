"""Sequential minimal optimisation with second-order pair choice (Fan, Chen and Lin 2005).

It minimises b'Kb / 2 - target'b + epsilon |b| over sum(b) = 0 and low <= b <= high. That is the
dual of both classification (epsilon 0) and regression. `residual` is target - Kb.

The solver shrinks the problem to a working set: the free variables and the worst violators. It
solves that in float32, updates every residual in float64, and chooses again.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, uint64

from foldwise.arrays import Array
from foldwise.compiling import callee, inline, kernel, vectorised

SOLVED, GAVE_UP = 0, -1
# A variable's place in the working set rides in the low bits of its float32 merit.
PLACE_BITS = 11
MOST_WORKING = 1 << PLACE_BITS
_PLACE = MOST_WORKING - 1
_BLOCKED = 1e30
_MOST_STEPS = 200_000_000


class Problem(NamedTuple):
    """The variables, and the cache of kernel rows."""

    b: Array
    residual: Array
    low: Array
    high: Array
    diagonal: Array
    epsilon: float
    rows: Array  # cached rows of K
    slot: Array  # where each variable's row is, or -1
    # What the bias must be at least, and at most, for each variable to be content.
    floor: Array
    ceiling: Array
    working: Array
    counts: Array  # the size of the working set, and the steps taken


class Sub(NamedTuple):
    """The problem on the working set.

    Each array is padded to a multiple of 16 with blocked variables.
    """

    kernel: Array
    loaded: Array
    b: Array
    residual: Array
    diagonal: Array
    up: Array  # added to the residual, gives the gain from raising b
    down: Array


@kernel("the SVM solver")
def advance(problem: Problem, sub: Sub, tolerance: float, newcomers: int, stop: Array) -> int:
    """Work until solved, or until the working set lacks kernel rows: then returns its size."""
    while not stop[0] and problem.counts[1] < _MOST_STEPS:
        if not problem.counts[0]:
            top, bottom = _bias_limits(problem)
            if top - bottom < tolerance:
                return SOLVED
            problem.counts[0] = _choose(problem, top, bottom, newcomers)
            for variable in problem.working[: problem.counts[0]]:
                if problem.slot[variable] < 0:
                    return int(problem.counts[0])
        working = problem.working[: problem.counts[0]]
        problem.counts[1] += _solve(problem, working, sub, tolerance) + len(working)
        _apply(problem, working, sub)
        problem.counts[0] = 0
    return GAVE_UP


@kernel("the SVM solver")
def raise_cost(
    b: Array, residual: Array, low: Array, high: Array, target: Array, factor: float
) -> None:
    """Widen the bounds. Most variables at one will be at the new one, so all scale up with them."""
    bounded = False
    for i in range(len(b)):
        bounded |= b[i] != 0 and (b[i] == low[i] or b[i] == high[i])
        low[i], high[i] = low[i] * factor, high[i] * factor
    for i in range(len(b) if bounded else 0):
        b[i], residual[i] = b[i] * factor, target[i] - (target[i] - residual[i]) * factor


@kernel("the SVM solver")
def bias(floor: Array, ceiling: Array) -> float:
    """The mean over the free variables; with none, the middle of what the rest allow."""
    total, free, top, bottom = 0.0, 0, -_BLOCKED, _BLOCKED
    for i in range(len(floor)):
        top, bottom = max(top, floor[i]), min(bottom, ceiling[i])
        if floor[i] == ceiling[i]:
            total, free = total + floor[i], free + 1
    return total / free if free else (top + bottom) / 2


@inline
def _offsets(b: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    up = -_BLOCKED if b >= high else epsilon if b < 0 else -epsilon
    down = _BLOCKED if b <= low else -epsilon if b > 0 else epsilon
    return up, down


@inline
def _ordered(value: float) -> np.int64:
    """An integer that sorts as the float does, since integer maxima vectorise."""
    bits = np.float64(value).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@inline
def _unordered(key: np.int64) -> float:
    return np.int64(key ^ ((key >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64)


@callee
def _bias_limits(problem: Problem) -> tuple[float, float]:
    """Fill `floor` and `ceiling`.

    The problem is solved when the highest floor is under the lowest ceiling.
    """
    top, bottom = _ordered(-_BLOCKED), _ordered(_BLOCKED)
    for i in range(uint64(len(problem.b))):
        up, down = _offsets(problem.b[i], problem.low[i], problem.high[i], problem.epsilon)
        problem.floor[i] = floor = problem.residual[i] + up
        problem.ceiling[i] = ceiling = problem.residual[i] + down
        top, bottom = max(top, _ordered(floor)), min(bottom, _ordered(ceiling))
    return _unordered(top), _unordered(bottom)


@inline
def _bar(values: Array, others: Array, sign: float, near: float, far: float, wanted: int) -> float:
    """A bar between `near` and `far` that about `wanted` variables at a bound reach."""
    for _ in range(12):
        middle, count = (near + far) / 2, 0
        for i in range(uint64(len(values))):
            count += (sign * values[i] >= sign * middle) & (values[i] != others[i])
        near, far = (near, middle) if count > wanted else (middle, far)
        if wanted // 2 < count <= wanted * 3 // 2:
            return middle
    return far


@callee
def _choose(problem: Problem, top: float, bottom: float, newcomers: int) -> int:
    """The worst pair, then those at a bound that violate most or nearly do, then the free ones."""
    floor, ceiling, working = problem.floor, problem.ceiling, problem.working
    reach = max(top - bottom, 0.5)
    rising = _bar(floor, ceiling, 1.0, top, bottom - reach, newcomers)
    falling = _bar(ceiling, floor, -1.0, bottom, top + reach, newcomers)
    highest = lowest = free = 0
    for i in range(len(floor)):
        highest, lowest = i if floor[i] == top else highest, i if ceiling[i] == bottom else lowest
        free += floor[i] == ceiling[i]
    room, middle, slack = len(working) - 2 - 4 * newcomers, (top + bottom) / 2, -1.0
    while free > room:
        # There are too many free variables, so leave out those nearest to content.
        slack, free = max(slack * 1.3, (top - bottom) / 256), 0
        for i in range(len(floor)):
            free += (floor[i] == ceiling[i]) & (abs(floor[i] - middle) > slack)
    working[0], working[1] = highest, lowest
    size, rises, falls = 2, 2 * newcomers, 2 * newcomers
    for i in range(len(floor)):
        if floor[i] == ceiling[i]:
            taken = abs(floor[i] - middle) > slack
        elif floor[i] >= rising and rises:
            taken, rises = True, rises - 1
        elif ceiling[i] <= falling and falls:
            taken, falls = True, falls - 1
        else:
            continue
        if taken and i != highest and i != lowest:
            working[size], size = i, size + 1
    return size


@inline
def _load_row(problem: Problem, working: Array, sub: Sub, place: int, row: Array) -> None:
    """Gather a variable's kernel values with the working set, the first time that it moves."""
    if not sub.loaded[place]:
        whole, sub.loaded[place] = problem.rows[problem.slot[working[place]]], True
        for j in range(uint64(len(working))):
            row[j] = whole[working[j]]
        for j in range(len(working), len(row)):
            row[j] = 0.0


@inline
def _tagged(merit: float, place: int) -> np.int32:
    """A merit of 0 or more, as bits that sort like it and end in its place."""
    return np.int32((np.float32(merit).view(np.int32) & np.int32(~_PLACE)) | np.int32(place))


@vectorised
def _move(sub: Sub, raised: Array, lowered: Array, step: float, base: float) -> int:
    """Update the residuals after a step, and find the variable that most wants to rise."""
    best, step, base = int32(0), float32(step), float32(base)
    for j in range(uint64(len(raised))):
        sub.residual[j] = residual = sub.residual[j] - step * (raised[j] - lowered[j])
        best = max(best, _tagged(max(residual + sub.up[j] - base, float32(0)), j))
    return best & _PLACE


@vectorised
def _partner(sub: Sub, row: Array, top: float, own: float) -> tuple[int, np.float32]:
    """The variable to lower that gains most together with the one raised, and the widest gap."""
    best, widest, top, own = int32(0), int32(0), float32(top), float32(own)
    for j in range(uint64(len(row))):
        gap = max(top - sub.residual[j] - sub.down[j], float32(0))
        curvature = max(own + sub.diagonal[j] - float32(2) * row[j], float32(1e-7))
        best = max(best, _tagged(gap * gap / curvature, j))
        widest = max(widest, np.float32(gap).view(np.int32))
    return best & _PLACE, np.int32(widest).view(np.float32)


@inline
def _set(problem: Problem, working: Array, sub: Sub, place: int, value: float) -> None:
    variable, sub.b[place] = working[place], value
    sub.up[place], sub.down[place] = _offsets(
        value, problem.low[variable], problem.high[variable], problem.epsilon
    )


@callee
def _solve(problem: Problem, working: Array, sub: Sub, tolerance: float) -> int:
    """Optimise pairs within the working set until its gap has shrunk. Returns the steps taken."""
    padded, centre = (len(working) + 15) & ~15, problem.ceiling[working[1]]
    for place in range(padded):
        sub.loaded[place], sub.residual[place], sub.diagonal[place] = False, 0.0, 1.0
        sub.up[place], sub.down[place] = -_BLOCKED, _BLOCKED
        if place < len(working):
            sub.residual[place] = problem.residual[working[place]] - centre
            sub.diagonal[place] = problem.diagonal[working[place]]
            _set(problem, working, sub, place, problem.b[working[place]])
    i, enough = 0, max(0.9 * tolerance, 0.1 * (problem.floor[working[0]] - centre))
    for steps in range(200 * padded):
        raised, top = sub.kernel[i * padded : (i + 1) * padded], sub.residual[i] + sub.up[i]
        _load_row(problem, working, sub, i, raised)
        j, gap = _partner(sub, raised, top, sub.diagonal[i])
        if gap < enough or j >= len(working):
            return steps
        # With epsilon the slope changes at 0, so a step stops there.
        upper = problem.high[working[i]] if sub.b[i] >= 0 else 0.0
        lower = problem.low[working[j]] if sub.b[j] <= 0 else 0.0
        curvature = max(sub.diagonal[i] + sub.diagonal[j] - 2.0 * raised[j], 1e-7)
        step = min(
            (top - sub.residual[j] - sub.down[j]) / curvature, upper - sub.b[i], sub.b[j] - lower
        )
        _set(problem, working, sub, i, upper if step == upper - sub.b[i] else sub.b[i] + step)
        _set(problem, working, sub, j, lower if step == sub.b[j] - lower else sub.b[j] - step)
        lowered = sub.kernel[j * padded : (j + 1) * padded]
        _load_row(problem, working, sub, j, lowered)
        i = _move(sub, raised, lowered, step, top - 2 * gap)
        # If no variable wants to rise, every merit is 0 and the last place wins: it may be padding.
        if i >= len(working):
            return steps + 1
    return 200 * padded


@vectorised
def _subtract(residual: Array, row: Array, times: float) -> None:
    for j in range(uint64(len(residual))):
        residual[j] -= times * row[j]


@callee
def _apply(problem: Problem, working: Array, sub: Sub) -> None:
    for place in range(len(working)):
        variable = working[place]
        change = sub.b[place] - problem.b[variable]
        if change != 0:
            problem.b[variable] = sub.b[place]
            _subtract(problem.residual, problem.rows[problem.slot[variable]], change)
