"""The variance of the area under a ROC curve (DeLong, DeLong and Clarke-Pearson 1988), by sorting.

With weights or groups it is the same sum of squared influences, taken by group (Obuchowski 1997).
"""

import math

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.probabilities import sorted_wins


def area_and_variance(positives: Array, negatives: Array) -> tuple[float, float]:
    """From each class's sorted scores."""
    m, n = len(positives), len(negatives)
    wins, losses = sorted_wins(positives, negatives), sorted_wins(negatives, positives)
    area = float(wins.sum() / (2 * m * n))
    if min(m, n) < 2:
        return area, math.nan
    return area, float(wins.var(ddof=1) / (4 * n * n * m) + losses.var(ddof=1) / (4 * m * m * n))


def influences(score: Array, positive: Array, weights: Array | None) -> tuple[float, Array]:
    """The area, and how far each row moves it."""
    weights = np.ones(len(score)) if weights is None else weights
    level = np.unique(score, return_inverse=True)[1]
    shares = [
        np.bincount(level, weights * side) / (weights @ side) for side in (positive, ~positive)
    ]
    positives_below, negatives_below = (np.cumsum(share) - share / 2 for share in shares)
    area = float(shares[0] @ negatives_below)
    placement = np.where(positive, negatives_below[level], 1 - positives_below[level])
    return area, weights * (placement - area) / np.where(
        positive, weights @ positive, weights @ ~positive
    )


def variance(influence: Array, positive: Array, units: Array | None) -> float:
    """The variance of an area, or of the difference of two on the same rows."""
    parts = (
        [influence[positive], influence[~positive]]
        if units is None
        else [np.bincount(units, influence)]
    )
    if min(map(len, parts)) < 2:
        return math.nan
    return float(sum(part @ part * len(part) / (len(part) - 1) for part in parts))
