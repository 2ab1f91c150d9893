"""One neighbour search: rough distances from BLAS, then an exact choice among the closest."""

import numpy as np
lazy from scipy.spatial.distance import cdist

from foldwise.arrays import Array
from foldwise.errors import FitError
from foldwise.models.neighbours.boxes import Tree
from foldwise.models.neighbours.nearest import select_nearest

_FLOAT32_STEP = 2.0**-24
# A k-d tree is quicker from about this many rows, doubled for each column.
_ROWS_FOR_TREE, _FEW_QUERIES = 250, 500
_BLOCK_CELLS, _CELLS_IN_CACHE = 1 << 23, 1 << 19


class Index:
    """Training rows, ready to be searched."""

    def __init__(self, train: Array, power: float, centred: bool, queries: int = 1) -> None:
        self.train, self.power, self.tree = train, power, None
        if queries >= _FEW_QUERIES and len(train) >= _ROWS_FOR_TREE << min(train.shape[1], 40):
            self.tree = Tree.of(train)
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
        if self.tree is None or not np.abs(queries).max() < 1e12:
            return self._by_products(queries, k)
        nearest, powers = np.empty((len(queries), k), np.uint64), np.empty((len(queries), k))
        self.tree.search(queries, self.train, self.power, nearest, powers)
        return nearest.view(np.int64), powers ** (1 / self.power)

    def _by_products(self, queries: Array, k: int) -> tuple[Array, Array]:
        # Few columns make the product cheap, so that it pays to keep the distances in the cache.
        step = max(_CELLS_IN_CACHE // len(self.train), 4 * self.train.shape[1])
        step = max(16, min(step, _BLOCK_CELLS // len(self.train)))
        found = [self._block(queries[i : i + step], k) for i in range(0, len(queries), step)]
        nearest, distances = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return nearest, distances

    def _block(self, queries: Array, k: int) -> tuple[Array, Array]:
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
        if self.power == 1:
            exact = cdist(queries, self.train, "cityblock")
        else:
            exact = cdist(queries, self.train, "minkowski", p=self.power)
        powers = np.minimum((exact / self.size) ** self.power * self.shrink, 1e30)
        return powers.astype(np.float32), np.full(len(queries), -1e-30)
