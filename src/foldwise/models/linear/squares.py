"""Penalised least squares, from cross-products that a path of penalties shares."""

from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.linear.algebra import gram
from foldwise.models.linear.quadratic import minimise


class Squares:
    """Half the weighted mean squared error, fitted as `Logit` is."""

    def __init__(self, z: Array, y: Array, weights: Array) -> None:
        self.z, self.y, self.weights, self.centre = z, y, weights, weights @ y

    def start(self) -> Array:
        return np.r_[self.centre, np.zeros(len(self.z) - 1)][None]

    def pull(self, b: Array) -> Array:
        return ((self.y - b @ self.z) * self.weights) @ self.z.T

    def fit(self, b: Array, l1: Array | None, l2: Array, run: Run) -> Array:
        run.check_stop()
        curvature, diagonal, pull = self._products
        curvature.flat[:: len(curvature) + 1] = diagonal + l2
        found = minimise(curvature, pull, l1, np.r_[0.0, b[0, 1:]])
        found[0] += self.centre
        return found[None]

    @cached_property
    def _products(self) -> tuple[Array, Array, Array]:
        curvature = gram(self.z, self.weights)
        pull = self.z @ (self.weights * (self.y - self.centre))
        return curvature, curvature.diagonal().copy(), pull
