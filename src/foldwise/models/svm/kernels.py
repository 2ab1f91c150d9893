"""Kernel values from BLAS. Distances and dot products are kept apart from gamma, to be shared."""

from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FitError
lazy from foldwise.models.svm.exponential import LEAST_EXPONENT, exponentiate

type Kind = Literal["radial", "linear", "polynomial"]
_MOST_SHARED_CELLS = 25_000_000
_FEWEST_COLUMNS_TO_SHARE = 48


class Machines(TypedDict):
    """A fitted SVM: a machine for each pair of classes, or one for numbers."""

    kernel: tuple[str, float, int]  # the fields of a `Kernel`
    vectors: Array
    origin: Array
    support: list[Array]  # each machine's places among `vectors`
    coefficients: list[Array]
    biases: Array
    centre: float
    spread: float
    classes: int
    present: Array
    lines: NotRequired[Array]  # each machine's sigmoid: an intercept and a slope


class Kernel(NamedTuple):
    kind: str
    gamma: float
    degree: int

    def finish(self, base: Array) -> Array:
        """Turn minus squared distances, or dot products, into kernel values in place."""
        if self.kind == "linear":
            return base
        if self.kind == "radial" and base.dtype == np.float32:
            exponentiate(base.reshape(-1, copy=False), self.gamma)
            return base
        base *= self.gamma
        if self.kind == "polynomial":
            return np.power(base, self.degree, out=base)
        return np.exp(np.maximum(base, LEAST_EXPONENT, out=base), out=base)


def factors(x: Array, radial: bool) -> tuple[Array, Array]:
    """Two matrices whose rows' dot products are minus the squared distances, or the plain dots."""
    if not radial:
        return x, x
    norms, ones = np.einsum("ij,ij->i", x, x)[:, None], np.ones((len(x), 1))
    return np.hstack([2 * x, -norms, -ones]), np.hstack([x, ones, norms])


class Products:
    """The base of the kernel between some training rows, computed on demand or kept whole."""

    def __init__(self, x: Array, radial: bool, kernels: int) -> None:
        norms = np.einsum("ij,ij->i", x, x)
        self.own = np.zeros(len(x)) if radial else norms
        if norms.max() > 1e30:
            raise FitError("The columns are too large for the SVM's kernel. Use scale=True.")
        # Far-flung rows would lose their distances to cancellation in float32.
        dtype: type[np.floating] = (
            np.float32 if not radial or norms.max() < 100 * (x.shape[1] + 10) else np.float64
        )
        left, right = factors(x, radial)
        self.left, self.right = left.astype(dtype), np.ascontiguousarray(right.T, dtype)
        worth_keeping = kernels > 1 and x.shape[1] >= _FEWEST_COLUMNS_TO_SHARE
        self.whole = (
            self.left @ self.right if worth_keeping and len(x) ** 2 <= _MOST_SHARED_CELLS else None
        )

    def rows(self, rows: Array, kernel: Kernel, out: Array | None = None) -> Array:
        """The kernel between these training rows and all of them."""
        if self.whole is None:
            base = np.matmul(self.left[rows], self.right, out=out)
        else:
            base = np.positive(self.whole[rows], out=out)
        base[np.arange(len(rows)), rows] = self.own[rows]
        return kernel.finish(base)
