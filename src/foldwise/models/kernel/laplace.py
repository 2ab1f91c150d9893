"""The Laplace kernel, and ridge regression with it, in single precision.

The work is done in blocks of matrix products, which release the GIL and can be stopped between.
"""

import numpy as np
lazy from scipy.linalg.lapack import spotrf, strtri

from foldwise.arrays import Array
from foldwise.components import Run

# Added to each squared distance. It rounds the kernel's peak, where rounding errors would grow.
ROUNDING = 1e-5
# Below this, single precision cannot tell a penalty from rounding.
_LEAST_PENALTY = 1e-4
_BLOCK = 128


class Laplace:
    """exp(-distance) from any points to these centres."""

    def __init__(self, centres: Array) -> None:
        squares = np.einsum("ij,ij->i", centres, centres) + ROUNDING
        # With these two more columns, one product gives the squared distances.
        self.lifted = np.column_stack([-2 * centres, np.ones_like(squares), squares])

    def distances(self, points: Array, start: int = 0) -> Array:
        """To the centres from `start` on."""
        squares = np.einsum("ij,ij->i", points, points)
        lifted = np.column_stack([points, squares, np.ones_like(squares)])
        distances = (lifted @ self.lifted[start:].T).astype(np.float32, copy=False)
        return np.sqrt(np.abs(distances, out=distances), out=distances)

    def __call__(self, points: Array, start: int = 0) -> Array:
        kernel = self.distances(points, start)
        return np.exp(np.negative(kernel, out=kernel), out=kernel)


class Cholesky:
    """U, where U'U is the points' kernel matrix with penalty / weights added to its diagonal."""

    def __init__(self, points: Array, weights: Array, penalty: float, run: Run) -> None:
        size, laplace = len(points), Laplace(points)
        penalties = (penalty / weights).clip(_LEAST_PENALTY, 1e12)
        self.blocks = [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]
        # Its diagonal blocks are kept inverted, and what lies below them is never touched.
        self.upper = upper = np.empty((size, size), np.float32)
        for block in self.blocks:
            run.check_stop()
            start, width = block.start, block.stop - block.start
            rows = laplace(points[block], start)
            rows[np.diag_indices(width)] += penalties[block]
            rows -= upper[:start, block].T @ upper[:start, start:]
            corner, failed = spotrf(rows[:, :width])
            if failed:
                raise np.linalg.LinAlgError("The kernel matrix is singular. Raise the penalty.")
            upper[block, block] = strtri(corner)[0]
            np.matmul(upper[block, block].T, rows[:, width:], out=upper[block, block.stop :])

    def solve(self, targets: Array, first: int | None = None) -> Array:
        """The coefficients of all the points, or those of a fit to the `first` of them alone."""
        upper, solved = self.upper, targets.copy()
        for block in self.blocks:
            solved[block] = upper[block, block].T @ solved[block]
            solved[block.stop :] -= upper[block, block.stop :].T @ solved[block]
        if first is not None:
            solved[first:] = 0
        for block in reversed(self.blocks):
            solved[block] -= upper[block, block.stop :] @ solved[block.stop :]
            solved[block] = upper[block, block] @ solved[block]
        return solved[:first]


def solve(points: Array, targets: Array, weights: Array, penalty: float, run: Run) -> Array:
    """The coefficients of weighted kernel ridge: one for each point and target."""
    return Cholesky(points, weights, penalty, run).solve(targets)


def squared_slopes(centres: Array, coefficients: Array, points: Array, weights: Array) -> Array:
    """For each input, the fit's mean squared slope at these points, summed over the targets."""
    distances = Laplace(centres).distances(points)
    pull = np.exp(-distances) / np.maximum(distances, ROUNDING)
    total = np.zeros(points.shape[1])
    for column in coefficients.T:
        slopes = pull @ (column[:, None] * centres) - (pull @ column)[:, None] * points
        total += weights @ slopes**2
    return total / weights.sum()
