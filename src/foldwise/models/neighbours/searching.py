"""One neighbour search: rough distances from BLAS, then an exact choice among the closest."""

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FitError
from foldwise.models.neighbours.selection import select_nearest

_FLOAT32_STEP = 2.0**-24


class Index:
    """Training rows, ready to be searched."""

    def __init__(self, train: Array, power: float, centred: bool) -> None:
        self.train, self.power = train, power
        # Twice the worst rounding of a float32 dot product, as a share of the two squared norms.
        self.shrink = 1 - 2 * (train.shape[1] + 8) * _FLOAT32_STEP
        self.offset = np.zeros(len(train), np.float32)
        self.centre, self.size = np.zeros(train.shape[1]), 1.0
        if not centred:
            self.centre = train.mean(0)
            self.size = 2.0 ** np.ceil(np.log2(max(np.ptp(train), 1e-300)))
        if power == 2:
            self.rough_train = (train if centred else (train - self.centre) / self.size).astype(
                np.float32
            )
            self.offset = self._norms(self.rough_train)

    def _norms(self, rows: Array) -> Array:
        return np.einsum("ij,ij->i", rows, rows) * np.float32(self.shrink)

    def nearest(self, queries: Array, k: int) -> tuple[Array, Array]:
        """The positions of each query's k nearest rows, nearest first, and their distances."""
        with np.errstate(over="ignore", invalid="ignore"):
            rough, shift = self._rough(queries)
        if not shift.max() < 1e30:
            raise FitError("A row is too far from the training rows to measure. Check its values.")
        lanes = np.empty(
            min(len(self.train), max(64, 16 * -(-k // 4), int(len(self.train) ** 0.5) // 16 * 16)),
            np.float32,
        )
        nearest, powers = np.empty((len(queries), k), np.uint64), np.empty((len(queries), k))
        unit = float(self.size**self.power)
        select_nearest(
            rough, self.offset, shift, unit, queries, self.train, self.power, lanes, nearest, powers
        )
        return nearest.view(np.int64), powers ** (1 / self.power)

    def _rough(self, queries: Array) -> tuple[Array, Array]:
        if self.power == 2:
            rows = ((queries - self.centre) / self.size).astype(np.float32)
            return (-2 * rows) @ self.rough_train.T, self._norms(rows).astype(float) - 1e-30
        from scipy.spatial.distance import cdist

        if self.power == 1:
            exact = cdist(queries, self.train, "cityblock")
        else:
            exact = cdist(queries, self.train, "minkowski", p=self.power)
        powers = np.minimum((exact / self.size) ** self.power * self.shrink, 1e30)
        return powers.astype(np.float32), np.full(len(queries), -1e-30)
