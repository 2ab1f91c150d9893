"""A figure with its uncertainty, and the basic ways to get one."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy import special

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.metrics.sums import ratio

LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. If it is undefined, all three are NaN and `method` says why."""

    value: float
    low: float
    high: float
    method: str
    level: float = LEVEL

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if math.isnan(self.value):
            return self.method
        value, low, high = (
            format(v, ",.0f" if 1000 <= abs(self.value) < 1e15 else "#.4g")
            for v in (self.value, self.low, self.high)
        )
        return f"{value} ({self.level:.0%} interval {low} to {high})"


def checked_level(level: float) -> float:
    if not 0.5 <= level < 1:
        raise FoldwiseError(
            f"An interval's level is at least 0.5 and under 1, such as 0.95; not {level}."
        )
    return level


def undefined(reason: str) -> Estimate:
    return Estimate(math.nan, math.nan, math.nan, f"undefined: {reason}")


def critical(level: float, freedom: float = math.inf) -> float:
    """How many standard errors make a two-sided interval."""
    return float(special.stdtrit(freedom, (1 + level) / 2))


def two_sided(statistic: float, freedom: float = math.inf) -> float:
    return float(2 * special.stdtr(freedom, -abs(statistic)))


def exact_proportion(
    count: float, total: float, level: float = LEVEL, method: str = "exact binomial"
) -> Estimate:
    """Clopper and Pearson's interval. The counts need not be whole."""
    tail = (1 - level) / 2
    low = special.betaincinv(count, total - count + 1, tail) if count else 0.0
    high = special.betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Estimate(float(count / total), float(low), float(high), method, level)


def wilson(share: float, rows: float, z: float) -> tuple[float, float]:
    """The interval of a proportion among so many rows. It never has zero width."""
    centre = (share + z * z / (2 * rows)) / (1 + z * z / rows)
    half = z * math.sqrt(share * (1 - share) / rows + (z / (2 * rows)) ** 2) / (1 + z * z / rows)
    return min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)


def percentile(
    value: float, drawn: Array, method: str, level: float = LEVEL, groups: int | None = None
) -> Estimate:
    """The middle of a statistic's bootstrap values, leaving out draws in which it is undefined.

    Draws of few `groups` vary too little, so the middle is then widened as a t interval is.
    """
    defined = drawn[np.isfinite(drawn)]
    if not len(defined) or groups == 1:
        few = "groups" if groups == 1 else "rows"
        return Estimate(float(value), math.nan, math.nan, f"too few {few} for an interval", level)
    tail = (1 - level) / 2
    if groups is not None:
        tail = special.ndtr(-critical(level, groups - 1) * math.sqrt(groups / (groups - 1)))
    low, high = np.quantile(defined, [tail, 1 - tail])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)), method, level)


def effective_trials(parts: Array, wholes: Array, rows: int) -> float:
    """How many independent rows of equal weight a weighted or grouped proportion is worth.

    `parts` and `wholes` are each unit's weight in its numerator and in its denominator. The answer
    is the number of trials at which a binomial would vary as much (after Korn and Graubard 1998),
    and never more than the `rows`.
    """
    total, units = wholes.sum(), int(np.count_nonzero(wholes))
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
