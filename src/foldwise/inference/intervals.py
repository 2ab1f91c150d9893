"""A figure with its uncertainty, and the basic ways to get one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError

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
