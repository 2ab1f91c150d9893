"""Weighted sums, from which every metric is built.

`Weights` are None, one weight a row, or bootstrap draws. With draws every result gains a last axis,
so one definition of a metric serves tuning, evaluation and the bootstrap.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.draws import Draws

type Weights = Array | Draws | None


def mean(values: Array, weights: Weights) -> Array:
    """Average over the last axis."""
    if isinstance(weights, Draws):
        return weights.total(values) / weights.total(np.ones(values.shape[-1]))
    return values.mean(-1) if weights is None else values @ weights / weights.sum()


def histogram(bins: Array, size: int, weights: Weights, repeats: int = 1) -> Array:
    """For each candidate (a row of `bins`), the weight in each of `size` bins.

    `bins` may list all the rows several times over.
    """
    candidates = len(bins)
    places = (bins + size * np.arange(candidates)[:, None] if candidates > 1 else bins).ravel()
    if isinstance(weights, Draws):
        sums = weights.histogram(places.astype(np.intp), candidates * size, candidates * repeats)
        return sums.reshape(candidates, size, -1)
    each = None if weights is None else np.tile(weights, candidates * repeats)
    return np.bincount(places, each, candidates * size).reshape(-1, size).astype(float)


def running(sums: Array) -> Array:
    """Cumulative sums along axis 1, in place."""
    if sums.ndim == 2:
        return np.cumsum(sums, axis=1, out=sums)
    # NumPy accumulates one number at a time; whole slabs add several times faster.
    for j in range(1, sums.shape[1]):
        sums[:, j] += sums[:, j - 1]
    return sums


def magnitude(values: Array) -> Array:
    """A power of two near the largest value on the last axis, which is kept with length 1.

    Dividing by it is exact, and leaves values whose squares neither overflow nor vanish.
    """
    largest = np.fmax.reduce(np.abs(values), axis=-1, keepdims=True, initial=0)
    return np.ldexp(0.5, np.frexp(largest)[1])


def deviation(values: Array) -> Array:
    """The standard deviation of the finite values on the last axis; NaN if there are under two."""
    known = np.isfinite(values)
    count = known.sum(-1)
    values = np.where(known, values, 0.0)
    size = magnitude(values)
    values = values / size
    centred = known * (values - (values.sum(-1) / np.maximum(count, 1))[..., None])
    return size[..., 0] * np.sqrt(ratio((centred**2).sum(-1), np.maximum(count - 1, 0)))


def quantiles(values: Array, shares: Array, weights: Array | None) -> Array:
    """As `np.quantile` of copies of the rows, with one copy of the lightest."""
    if weights is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(weights[order] / weights.min()).round(6)
    places = shares * (ends[-1] - 1)
    below, above = (
        values[order[np.minimum(np.searchsorted(ends, copy, "right"), len(ends) - 1)]]
        for copy in (np.floor(places), np.floor(places) + 1)
    )
    return below + places % 1 * (above - below)


def sketch_places(count: int, most: int = 256) -> Array:
    """Which of so many sorted values to keep in their stead: all, or most densely at the ends."""
    if count <= most:
        return np.arange(count)
    shares = (1 - np.cos(np.linspace(0, np.pi, most))) / 2
    return np.unique(np.rint(shares * (count - 1)).astype(np.intp))


def ratio(above: Array | float, below: Array | float) -> Array:
    """Division in which anything over zero is undefined, never infinite."""
    return above / np.where(below == 0, np.nan, below)
