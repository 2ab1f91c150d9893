"""Correct a winner's score for its having been picked (Tsamardinos and others 2018).

Each bootstrap draw of the held-out predictions picks its own winner, which is then scored on the
rows that the draw left out. No model is fitted again.
"""

import math
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.inference.intervals import critical, wilson
from foldwise.metrics.sums import deviation

# Scores of like models on the same rows vary about equally. Past this ratio, one is erratic.
_ERRATIC = 2


class Calibration(NamedTuple):
    """Set by the simulation in benchmarks/."""

    luck: float  # a draw lacks some rows, so it can pick worse than the study did
    spread: float  # rows are not the only source of error: the fitted models vary too


def calibration(variability: str, among_others: bool) -> Calibration:
    """By how much the winner's fits vary. Among other models, which kind wins varies too."""
    if variability == "low":
        return Calibration(0.85, 1.4 if among_others else 1.26)
    return Calibration(1.0, 1.4 if variability == "averaged" else 1.6)


def winners(merits: Array) -> Array:
    """The best candidate in each draw.

    Candidates come simplest first, so a tie goes to that one.
    """
    return np.nan_to_num(merits, nan=-np.inf).argmax(0)


def erratic(drawn: Array, of_the_winner: Array) -> Array:
    """Which candidates' scores swing far more between draws than the winner's does.

    Such a candidate blows up on a few rows. It wins the draws that miss them, and is then scored
    on those very rows. That loss is its own: the winner did not beat it by luck.
    """
    return deviation(drawn) > _ERRATIC * deviation(of_the_winner)


def share_of_luck(lead: float, luck: float) -> float:
    """How much of the winner's luck to charge to a candidate that it leads by so much.

    Enough that the candidate is never expected to do better than the winner. Far behind, it owes
    its score to no selection.
    """
    return 1.0 if lead <= 0 else max(1 - lead / luck, 0.0) if luck > 0 else 0.0


def luck(of_each_winner: Array, of_the_winner: Array) -> float:
    """How far the winner's left-out score is from that of the draws' own winners.

    Taking the difference cancels what a metric gains or loses from having fewer rows.
    """
    gaps = of_the_winner - of_each_winner
    return float(np.nanmean(gaps)) if not np.isnan(gaps).all() else 0.0


def interval(
    value: float, drawn: Array, spread: float, bounds: tuple[float, float], units: int, level: float
) -> tuple[float, float]:
    """An interval around a corrected score, from the spread of the draws' own winning scores."""
    error = float(deviation(drawn)) * spread
    if math.isnan(error) or units < 3:
        return bounds
    return bounded(value, error, critical(level, units - 1), bounds, units)


def bounded(
    value: float, error: float, z: float, bounds: tuple[float, float], units: int
) -> tuple[float, float]:
    """`z` standard errors each way, on a scale that leans away from a near bound."""
    low, high = bounds
    if math.isfinite(low) and math.isfinite(high):
        share, spread = (value - low) / (high - low), error / (high - low)
        rows = share * (1 - share) / spread**2 if spread and 0 < share < 1 else units
        return tuple(low + (high - low) * end for end in wilson(share, rows, z))  # type: ignore[return-value]
    bound = low if math.isfinite(low) else high
    if not math.isfinite(bound) or value == bound:
        return max(value - z * error, low), min(value + z * error, high)
    factor = math.exp(min(z * error / abs(value - bound), 50))
    ends = bound + (value - bound) / factor, bound + (value - bound) * factor
    return min(ends), max(ends)
