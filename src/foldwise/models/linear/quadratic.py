"""Minimise a quadratic plus an L1 penalty, exactly.

Given which coefficients are not 0, and their signs, the answer is one Cholesky solve. Along a path
the last answer nearly tells which they are, so a few solves reach the next. Coordinate descent
would need thousands of sweeps to get as close on correlated columns.
"""

import numpy as np
from scipy.linalg import lapack

from foldwise.arrays import Array
from foldwise.errors import FitError

# At first, all that cross 0 leave together. That is quick but can cycle, so later they go singly.
_BOLD_ROUNDS = 8
_FEWEST_JOINING = 8


def solve_positive(matrix: Array, vector: Array) -> Array:
    _, solution, info = lapack.dposv(matrix.T, vector, lower=True)
    return np.linalg.lstsq(matrix, vector)[0] if info else solution


def minimise(curvature: Array, pull: Array, l1: Array | None, start: Array) -> Array:
    """The b that minimises b' curvature b / 2 - pull' b + l1' |b|, by an active-set method."""
    if l1 is None:
        return solve_positive(curvature, pull)
    free = l1 == 0
    b, signs = start, np.sign(start) * ~free
    bar = l1 * (1 + 1e-9) + 1e-12 * np.abs(pull).max()
    _join(signs, free, pull - curvature @ b, bar)
    for round_ in range(100 + 20 * len(b)):
        used = (signs + free).nonzero()[0]
        target = np.zeros(len(b))
        target[used] = solve_positive(
            curvature.take(used, 0).take(used, 1), (pull - l1 * signs)[used]
        )
        if (crossed := target * signs < 0).any():
            b, leaving = _retreat(b, target, crossed, bold=round_ < _BOLD_ROUNDS)
            signs[leaving] = 0
            continue
        b = target
        if not _join(signs, free, pull - curvature @ b, bar):
            return b
    raise FitError(
        "The penalised fit did not converge. Use a larger penalty, or a smaller mixture."
    )


def _join(signs: Array, free: Array, slope: Array, bar: Array) -> bool:
    """Give a sign to some of the unused terms that pull harder than their penalty, if any do."""
    excess = np.abs(slope) - bar
    waiting = ((excess > 0) & (signs + free == 0)).nonzero()[0]
    if len(waiting) > _FEWEST_JOINING:
        room = max(_FEWEST_JOINING, np.count_nonzero(signs) // 2)
        waiting = waiting[np.argsort(-excess[waiting])[:room]]
    signs[waiting] = np.sign(slope[waiting])
    return len(waiting) > 0


def _retreat(b: Array, target: Array, crossed: Array, bold: bool) -> tuple[Array, Array]:
    """Newcomers that point the wrong way leave. If there are none, walk to the first zero."""
    if (newcomers := crossed & (b == 0)).any():
        return b, newcomers
    reach = np.full(len(b), np.inf)
    reach[crossed] = b[crossed] / (b[crossed] - target[crossed])
    leaving = crossed if bold else reach == reach.min()
    return np.where(leaving, 0, b + reach.min() * (target - b)), leaving
