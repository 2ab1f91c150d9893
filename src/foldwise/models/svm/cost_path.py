"""Solve one two-class or regression problem for a path of costs, each starting from the last."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.errors import FitError
from foldwise.models.svm.kernels import Kernel, Products
from foldwise.models.svm.solver import (
    GAVE_UP,
    MOST_WORKING,
    SOLVED,
    Problem,
    Sub,
    advance,
    bias,
    raise_cost,
)

CACHE_BYTES = 200_000_000
TOLERANCE = 1e-3
_BLOCK_CELLS = 1 << 17
# Up to this many rows, the whole kernel costs less than coming back for parts of it.
_FEW_ROWS = 600


class CostPath:
    """The solver's arrays for one set of rows, with a bounded cache of kernel rows."""

    def __init__(self, products: Products, run: Run) -> None:
        n = len(products.own)
        self.products, self.run = products, run
        self.cache = np.empty((min(n, max(CACHE_BYTES // (4 * n), 128)), n), np.float32)
        self.slot = np.empty(n, np.int64)
        self.owner = np.empty(len(self.cache), np.int64)
        self.used_at = np.empty(len(self.cache), np.int64)
        capacity = min(MOST_WORKING, len(self.cache) if len(self.cache) < n else n + 4 * 128 + 2)
        self.working = np.empty(capacity, np.uint32)
        self.newcomers = min(64 if n < 8000 else 128, capacity // 8)
        padded = -(-min(capacity, n) // 16) * 16
        numbers = np.empty((4, padded), np.float32)
        self.sub = Sub(
            np.empty(padded * padded, np.float32),
            np.empty(padded, bool),
            np.empty(padded),
            *numbers,
        )

    def use(self, kernel: Kernel) -> None:
        """Empty the cache for another kernel."""
        self.kernel, self.clock, self.filled = kernel, 0, 0
        self.slot[:], self.owner[:], self.used_at[:] = -1, -1, 0
        self.diagonal = kernel.finish(self.products.own.copy())
        if not self.diagonal.max() < 1e30:
            raise FitError("The polynomial kernel overflows. Use a smaller gamma or degree.")
        if len(self.slot) <= min(_FEW_ROWS, len(self.cache)):
            self._load(np.arange(len(self.slot)))

    def solve(
        self, target: Array, low: Array, high: Array, epsilon: float, costs: Sequence[float]
    ) -> Iterator[tuple[Array, float]]:
        """The coefficients and bias for each cost, in rising order.

        `low` and `high` are for cost 1.
        """
        b, residual, counts = np.zeros(len(target)), target.copy(), np.zeros(2, np.int64)
        floor, ceiling = np.empty((2, len(target)))
        bounds = low * costs[0], high * costs[0]
        problem = Problem(
            b,
            residual,
            *bounds,
            self.diagonal,
            epsilon,
            self.cache,
            self.slot,
            floor,
            ceiling,
            self.working,
            counts,
        )
        for last, cost in pairwise([costs[0], *costs]):
            raise_cost(b, residual, *bounds, target, cost / last)
            counts[1] = 0
            while (
                status := advance(problem, self.sub, TOLERANCE, self.newcomers, self.run.stop)
            ) != SOLVED:
                self.run.check_stop()
                if status == GAVE_UP:
                    raise FitError(
                        f"The SVM did not converge at cost {cost:g}. "
                        "Use a smaller cost, or scale=True."
                    )
                self._load(self.working[:status])
            yield b.copy(), bias(floor, ceiling)

    def _load(self, wanted: Array) -> None:
        """Compute the missing rows: into free slots, or in place of those unused for longest."""
        self.clock += 1
        slots = self.slot[wanted]
        self.used_at[slots[slots >= 0]] = self.clock
        missing, first = wanted[slots < 0], self.filled
        fresh = first + len(missing) <= len(self.cache)
        if fresh:
            free, self.filled = np.arange(first, first + len(missing)), first + len(missing)
        else:
            free = np.argsort(self.used_at, kind="stable")[: len(missing)]
            self.filled = len(self.cache)
            evicted = self.owner[free]
            self.slot[evicted[evicted >= 0]] = -1
        self.slot[missing], self.owner[free], self.used_at[free] = free, missing, self.clock
        step = max(16, _BLOCK_CELLS // len(self.slot))

        def fill(start: int) -> None:
            rows = missing[start : start + step]
            if fresh:
                self.products.rows(rows, self.kernel, self.cache[first + start :][: len(rows)])
            else:
                self.cache[free[start : start + step]] = self.products.rows(rows, self.kernel)

        self.run.map(fill, range(0, len(missing), step))
