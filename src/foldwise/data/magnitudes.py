"""Keep numbers at sizes whose squares and sums a float can hold."""

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError

# The largest size, and the inverse of the smallest. Other libraries' models work in float32, which
# ends near 1e38 and 1e-38.
LIMIT = 1e30


def refuse_extremes(low: Array, high: Array, names: list[str]) -> None:
    """Given each column's least and greatest value. A few tiny values among others are fine."""
    largest = np.where(np.abs(low) > np.abs(high), low, high)
    size = np.abs(largest)
    for j in np.flatnonzero((size > LIMIT) | ((size < 1 / LIMIT) & (low < high))):
        if size[j] > LIMIT:
            raise FoldwiseError(
                f'Column "{names[j]}" has the value {largest[j]:g}, which is too large to compute '
                f"with: the limit is {LIMIT:g}. Rescale the column or take its logarithm; if the "
                "value stands for a blank, name it in missing=."
            )
        raise FoldwiseError(
            f'The values of column "{names[j]}" are too small to compute with: the largest is '
            f"{largest[j]:g}, and the limit is {1 / LIMIT:g}. Rescale the column or take its "
            "logarithm."
        )


def in_a_safe_unit(weights: Array) -> Array:
    """A copy of the weights. Their unit means nothing, so an extreme one is changed, exactly."""
    largest = np.fmax.reduce(weights, initial=0.0)
    if 1 / LIMIT <= largest <= LIMIT:
        return weights.copy()
    return np.ldexp(weights, -np.frexp(largest)[1])
