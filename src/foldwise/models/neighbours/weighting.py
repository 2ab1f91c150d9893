"""How much each neighbour counts. The kernels are those of Hechenbichler and Schliep (2004)."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array

# A neighbour's weight does not depend on k, so running sums give every k at once.
RUNNING = ("uniform", "rectangular", "distance")
# These weigh a neighbour by its distance as a share of the distance to neighbour k + 1.
BY_BANDWIDTH: dict[str, Callable[[Array, int], Array]] = {
    "triangular": lambda share, k: 1 - share,
    "epanechnikov": lambda share, k: 1 - share**2,
    "biweight": lambda share, k: (1 - share**2) ** 2,
    "triweight": lambda share, k: (1 - share**2) ** 3,
    "cos": lambda share, k: np.cos(share * np.pi / 2),
    "inv": lambda share, k: 1 / share,
    "gaussian": lambda share, k: np.exp(-((share * NormalDist().inv_cdf(0.5 / (k + 1))) ** 2) / 2),
}
KERNELS = (*RUNNING, *BY_BANDWIDTH, "rank", "optimal")
_MARGIN = 1e-6


def neighbour_weights(kernel: str, distances: Array, k: int, dimensions: int) -> Array:
    """Weights for the k nearest of each row, in any unit."""
    near, rank = distances[:, :k], np.arange(1.0, k + 1)
    if kernel in BY_BANDWIDTH:
        share = near / np.maximum(distances[:, k : k + 1], _MARGIN)
        return BY_BANDWIDTH[kernel](np.clip(share, _MARGIN, 1 - _MARGIN), k)
    if kernel == "distance":
        # Exact matches, if there are any, take all the weight.
        return np.where(near[:, :1] == 0, near == 0, 1 / np.where(near == 0, 1, near))
    if kernel == "optimal":
        # Samworth (2012).
        power = 1 + 2 / dimensions
        steps = rank**power - (rank - 1) ** power
        return np.broadcast_to(1 + dimensions / 2 * (1 - steps / k ** (2 / dimensions)), near.shape)
    return np.broadcast_to(k + 1 - rank if kernel == "rank" else np.ones(k), near.shape)
