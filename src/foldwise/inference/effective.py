"""How many independent rows of equal weight some weighted or grouped rows are worth."""

import numpy as np

from foldwise.arrays import Array
from foldwise.inference.intervals import LEVEL, critical
from foldwise.metrics.sums import ratio


def effective_trials(parts: Array, wholes: Array, rows: int) -> float:
    """For a proportion, from each unit's weight in its numerator and in its denominator.

    It is the number of trials at which a binomial would vary as much (after Korn and Graubard
    1998), and never more than the `rows`.
    """
    total, units = wholes.sum(), np.count_nonzero(wholes)
    if units < 2:
        return float(units)
    share = parts.sum() / total
    variance = (((parts - share * wholes) / total) ** 2).sum()
    if variance < 1e-24:
        # Units that all agree show nothing of how alike their rows are, so each counts once.
        return float(1 / ((wholes / total) ** 2).sum())
    trials = min(share * (1 - share) / variance, rows)
    if trials <= units:
        return float(trials)
    # Few units give an unsure variance.
    doubt = (critical(LEVEL, trials - 1) / critical(LEVEL, units - 1)) ** 2
    return float(max(trials * doubt, units))


def effective_rows(terms: Array, weights: Array, groups: Array | None) -> Array:
    """For the weighted sum of each column of `terms`: the rows, over the design effect.

    A row of weight k and k copies of it in one group are worth the same.
    """
    weighted = terms * weights[:, None]
    totals = weighted
    if groups is not None:
        totals = np.column_stack([np.bincount(groups, column) for column in weighted.T])
    worth = ratio(weights.sum() * (weighted * terms).sum(0), (totals**2).sum(0))
    return np.fmin(worth, len(terms))
