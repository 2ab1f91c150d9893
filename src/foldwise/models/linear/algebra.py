"""Standardised columns, and a basis for them that is safe from collinearity."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg.lapack import dtrtri
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array
from foldwise.data.table import Table
from foldwise.limits import require_memory

# In a wide table, a direction with under this share of the largest variance is a dependency.
_NEGLIGIBLE = 1e-13
# Cross-products lose half the digits, so under this share a direction is measured on the rows.
_WEAK = 1e-8
# A direction is only rounding if it is under this share of the values that make it up.
_ROUNDING = 1e-13
_BLOCK_CELLS, _FEW_TERMS, _MANY_TERMS = 1 << 17, 24, 200
# For a sparse fit: the most for the inverse correlations' trace, and for the share of cells stored.
_WELL_APART, _MOST_STORED = 1e4, 0.05


class Design(NamedTuple):
    """Columns with weighted mean 0 and variance 1, as rows of `z` under a first row of ones."""

    z: Array
    weights: Array  # they add up to 1
    means: Array
    factors: Array  # 1 / sd, or 0 for a constant column
    products: Array | None = None  # the columns' cross-products, if they are to be shared

    @classmethod
    def of(cls, x: Table | Array, weights: Array) -> Design:
        weights = weights / weights.sum()
        z = np.empty((1 + (len(x.columns) if isinstance(x, Table) else x.shape[1]), len(x)))
        z[0], columns = 1.0, z[1:]
        for rows, values in x.blocks() if isinstance(x, Table) else [(slice(None), x)]:
            columns[:, rows] = values.T
        means = columns @ weights
        columns -= means[:, None]
        if is_even(weights):
            squares = np.vecdot(columns, columns) * weights[0]
        else:
            squares = sum(columns[:, rows] ** 2 @ weights[rows] for rows in stretches(*z.shape))
        spread = np.sqrt(squares)
        varies = spread > 1e-12 * np.abs(means)
        factors = np.divide(1, spread, out=np.zeros(len(means)), where=varies)
        columns *= factors[:, None]
        return cls(z, weights, means, factors)

    @property
    def wide(self) -> bool:
        return len(self.z) > self.z.shape[1]

    def with_products(self) -> Design:
        return self if self.wide else self._replace(products=gram(self.z[1:], self.weights))

    def select(self, columns: Array) -> Design:
        """Some of the columns, with their part of any cross-products."""
        products = (
            None if self.products is None else self.products.take(columns, 0).take(columns, 1)
        )
        z = self.z.take(np.concatenate([[0], columns + 1]), 0)
        return Design(z, self.weights, self.means[columns], self.factors[columns], products)

    def in_units(self, coefficients: Array) -> Array:
        """Coefficients of `z` (terms by outputs) as coefficients of the columns as they came."""
        slopes = coefficients[1:] * self.factors[:, None]
        return np.concatenate([coefficients[:1] - self.means @ slopes, slopes])

    def basis(self) -> Array:
        """A matrix B for which the rows of `B.T @ z` are orthonormal and span those of `z`.

        Fits in this basis give collinear columns equal shares, and cope with more columns than
        rows.
        """
        axes = self._wide_axes() if self.wide else self._axes()
        basis = np.zeros((len(self.z), axes.shape[1] + 1))
        basis[0, 0], basis[1:, 1:] = 1.0, axes
        if not self.wide:
            # What rounding left of the means would be magnified along a weak direction.
            basis[0, 1:] = -(self.z[1:] @ self.weights) @ axes
        return basis

    def _wide_axes(self) -> Array:
        rooted = self.z[1:] * np.sqrt(self.weights)
        variances, vectors = np.linalg.eigh(rooted.T @ rooted)
        kept = variances > _NEGLIGIBLE * max(variances[-1], 1) * np.sqrt(len(variances))
        return rooted @ vectors[:, kept] / variances[kept]

    def _axes(self) -> Array:
        products = gram(self.z[1:], self.weights) if self.products is None else self.products
        if (plain := _by_cholesky(products)) is not None:
            return plain
        variances, vectors = np.linalg.eigh(products)
        strong = variances > _WEAK * max(variances[-1], 1)
        axes = vectors[:, strong] / np.sqrt(variances[strong])
        if strong.sum() == np.count_nonzero(self.factors):
            return axes
        return np.hstack([axes, self._weak_axes(vectors[:, ~strong], axes)])

    def _weak_axes(self, weak: Array, strong: Array) -> Array:
        """Those of the weak directions that are more than rounding, from the rows themselves."""
        columns = self.z[1:]
        weak = weak - strong @ (strong.T @ (columns @ (weak.T @ columns * self.weights).T))
        along = weak.T @ columns
        along -= (along @ self.weights)[:, None]
        along *= np.sqrt(self.weights)
        if np.linalg.norm(along) < _ROUNDING:
            return weak[:, :0]
        _, spreads, turn = np.linalg.svd(np.linalg.qr(along.T, "r"), full_matrices=False)
        directions = weak @ turn.T
        magnitudes = np.hypot(self.means * self.factors, 1)
        real = spreads > _ROUNDING * np.linalg.norm(directions.T * magnitudes, axis=1)
        return directions[:, real] / spreads[real]

    def sparse(self, basis: Array) -> tuple[csr_array, Array] | None:
        """`z` with its zeros back, and what that adds to each term; if it is mostly indicators.

        The terms must be far from collinear, as their `basis` shows, for a fit to do without it.
        """
        if not _MANY_TERMS <= len(self.z) == basis.shape[1] or (basis**2).sum() > _WELL_APART:
            return None
        zeros = np.r_[0, -self.means * self.factors]
        stored = self.z != zeros[:, None]
        counts = stored.sum(1)
        if counts.sum() > _MOST_STORED * stored.size:
            return None
        shifts = np.where(2 * counts < stored.shape[1], -zeros, 0)
        stored[shifts == 0] = True
        places = np.flatnonzero(stored)
        terms, rows = np.divmod(places, stored.shape[1])
        return csr_array((self.z.take(places) + shifts[terms], (terms, rows)), stored.shape), shifts

    def rotated(self, basis: Array) -> Array:
        """`basis.T @ z`, written over `z`, which is then spent."""
        for rows in stretches(*self.z.shape):
            self.z[: basis.shape[1], rows] = basis.T @ self.z[:, rows]
        return self.z[: basis.shape[1]]


def _by_cholesky(products: Array) -> Array | None:
    """Axes for the columns, if none is near to being a combination of the others."""
    try:
        upper = np.linalg.cholesky(products, upper=True)
    except np.linalg.LinAlgError:
        return None
    # For a few terms, SciPy's quicker inverse would not repay its import.
    inverse = np.linalg.inv(upper) if len(upper) < _MANY_TERMS else dtrtri(upper)[0]
    return np.asarray(inverse) if (inverse**2).sum() < 1e6 else None


def is_even(weights: Array) -> bool:
    return bool(weights[0] == weights[-1] and weights.min() == weights.max())


def stretches(terms: int, rows: int) -> Iterator[slice]:
    """Rows of the table, few enough at a time that a temporary stays in the cache."""
    step = max(_BLOCK_CELLS // terms, 2048)
    return (slice(start, start + step) for start in range(0, rows, step))


def gram(z: Array, weights: Array) -> Array:
    if len(z) > _FEW_TERMS:
        what = f"The cross-products of {len(z):,} terms"
        require_memory(24 * len(z) ** 2, what, "Use fewer columns.")
    if is_even(weights):
        return np.asarray(z @ z.T * weights[0])
    return reduce(np.add, (_weighted(z[:, rows], weights[rows]) for rows in stretches(*z.shape)))


def _weighted(z: Array, weights: Array) -> Array:
    if len(z) <= _FEW_TERMS:
        # BLAS's general product is then quicker than its symmetric one.
        return (z * weights) @ z.T
    rooted = z * np.sqrt(weights)
    return rooted @ rooted.T
