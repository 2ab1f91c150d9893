"""Weighted sums, from which every metric is built.

`weights` is None, one weight a row, or a matrix with a column for each bootstrap draw. In the last
case every result gains a last axis of draws, so one definition of a metric serves all three.
"""

from typing import Any

import numpy as np

from foldwise.arrays import Array


def mean(values: Array, weights: Array | None) -> Any:
    """Average over the last axis."""
    return values.mean(-1) if weights is None else values @ weights / weights.sum(0)


def tally(bins: Array, size: int, weights: Array | None, repeats: int = 1) -> Array:
    """For each candidate (a row of `bins`), the weight in each of `size` bins.

    `bins` may list all the rows several times over.
    """
    candidates, rows = len(bins), bins.shape[1] // repeats
    places = bins + size * np.arange(candidates)[:, None] if candidates > 1 else bins
    if weights is None or weights.ndim == 1:
        each = None if weights is None else np.tile(weights, candidates * repeats)
        return np.bincount(places.ravel(), each, candidates * size).reshape(-1, size).astype(float)
    from scipy.sparse import csr_array

    where = places.ravel(), np.tile(np.arange(rows), candidates * repeats)
    spread = csr_array((np.ones(places.size, weights.dtype), where), (candidates * size, rows))
    return np.asarray(spread @ weights).reshape(candidates, size, -1)


def running(sums: Array) -> Array:
    """Cumulative sums along axis 1, in place."""
    if sums.ndim == 2:
        return np.cumsum(sums, axis=1, out=sums)
    # NumPy accumulates one number at a time; whole slabs add several times faster.
    for j in range(1, sums.shape[1]):
        sums[:, j] += sums[:, j - 1]
    return sums


def ratio(above: Any, below: Any) -> Any:
    """Division in which anything over zero is undefined, never infinite."""
    return above / np.where(below == 0, np.nan, below)
