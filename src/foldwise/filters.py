"""Judge columns with no model: by correlation, by variation, or by their tie to the target."""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array


def standardised(x: Array) -> Array:
    """Columns with mean 0 and length 1. A blank is the mean, and a constant column is all 0."""
    present = ~np.isnan(x)
    means = np.nansum(x, 0) / np.maximum(present.sum(0), 1)
    centred = np.where(present, x - means, 0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-12 * np.abs(means) * len(x) ** 0.5, lengths, np.inf)


def correlations(x: Array) -> Array:
    z = standardised(x)
    return z.T @ z


def correlated_columns(correlation: Array, cutoff: float) -> list[int]:
    """Of each pair over the cutoff, the one with the larger mean correlation among those left.

    Columns are visited from the most correlated down, and returned in the order dropped.
    """
    size = np.abs(correlation)
    np.fill_diagonal(size, 0)
    totals, left, dropped = size.sum(1), np.ones(len(size), bool), []
    order = np.argsort(-totals.round(10), kind="stable")
    for place, first in enumerate(order):
        later = order[place + 1 :]
        for second in later[(size[first, later] > cutoff) & left[later]] if left[first] else ():
            loser = first if totals[first] > totals[second] + 1e-10 else second
            left[loser] = False
            totals -= size[loser]
            dropped.append(int(loser))
            if loser == first:
                break
    return dropped


class Variation(NamedTuple):
    """For each column: its commonest value's count over the next one's, and its distinct values."""

    frequency_ratio: Array
    distinct: Array
    rows: int

    @classmethod
    def of(cls, x: Array) -> "Variation":
        counts = [
            np.sort(np.unique(column[~np.isnan(column)], return_counts=True)[1]) for column in x.T
        ]
        ratios = [own[-1] / own[-2] if len(own) > 1 else 0.0 for own in counts]
        return cls(np.array(ratios), np.array([len(own) for own in counts]), len(x))

    def near_constant(self, ratio: float, percent_unique: float) -> Array:
        lopsided = (self.frequency_ratio > ratio) & (
            100 * self.distinct / self.rows <= percent_unique
        )
        return lopsided | (self.distinct < 2)


def association(x: Array, categorical: Array, y: Array, classes: int) -> Array:
    """How surely each column alone is tied to the target, as a normal deviate.

    It rests on Pillai's trace, so numeric columns rank as their F statistics do, and a category
    gains nothing from having many levels.
    """
    if classes:
        indicators = y[:, None] == np.unique(y)
        targets, outputs = (
            (indicators - indicators.mean(0)) / np.sqrt(indicators.sum(0)),
            indicators.shape[1] - 1,
        )
    else:
        targets, outputs = standardised(y[:, None]), 1
    trace, freedom = (
        ((standardised(x).T @ targets) ** 2).sum(1),
        np.full(x.shape[1], max(outputs, 1)),
    )
    for j in np.flatnonzero(categorical):
        level = np.unique(x[:, j], return_inverse=True)[1]
        sizes = np.bincount(level)
        trace[j] = sum((np.bincount(level, target) ** 2 / sizes).sum() for target in targets.T)
        freedom[j] *= max(len(sizes) - 1, 1)
    # Wilson and Hilferty's cube root makes a chi-squared statistic normal.
    spread = 2 / (9 * freedom)
    return (np.cbrt((len(x) - 1) * trace / freedom) - 1 + spread) / np.sqrt(spread)
