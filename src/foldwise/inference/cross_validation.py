"""How far a cross-validated score may be from the truth.

Resampling the held-out losses gives the variance that holds for a stable fit (Bayle and others
2020). That is too small, since each row also helped to fit the other folds (Bates, Hastie and
Tibshirani 2024), and the rest of this module allows for it. No constant depends on the model.
"""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.inference.intervals import critical, wilson
from foldwise.metrics.sums import magnitude, quantiles

# These were chosen on half of the tables of benchmarks/coverage.py, and checked on the others.
# What multiplies the rows' variance: for a steady fit, and what a wholly noisy one adds to that.
_OF_A_SCORE, _OF_A_NOISY_SCORE = 1.35, 0.3
_OF_A_GAP, _OF_A_NOISY_GAP = 1.0, 0.8
# A label or a rank flips with a small change in the fit, so noise counts for more.
_FLIPS = 3
# The share of the Edgeworth term that the larger variance has not already covered.
_LEAN = 2 / 3
# Tail indices: about the most that normal errors show, and the most that is believed.
_LIGHT_TAIL, _HEAVIEST_TAIL = 1 / 3, 2 / 3
_UNSEEN = 1.7
_FEWEST_IN_A_TAIL = 5


def fit_noise(truth: Array, predicted: Array, weights: Array | None) -> float:
    """How much of the squared error comes from fits that chase their rows, from 0 to 1.

    What a prediction rightly knows is unrelated to its error, so their covariance is the variance
    that the fit adds. For one nearest neighbour that is half of the error, which counts as 1.
    Rows are on the first axis.
    """
    unit = magnitude(np.concatenate([truth, predicted]).ravel())
    error = predicted / unit - truth / unit
    centred = predicted / unit - np.average(predicted / unit, 0, weights)
    square = np.average(error**2, 0, weights).sum()
    added = np.average(centred * error, 0, weights).sum()
    return float(np.clip(2 * added / square, 0, 1)) if square > 0 else 0.0


def class_noise(truth: Array, shares: Array, weights: Array | None) -> float:
    """The same for classes, from their probabilities."""
    return min(_FLIPS * fit_noise(truth[:, None] == np.arange(shares.shape[1]), shares, weights), 1)


def error_of_score(over_rows: float, noise: float) -> float:
    """The standard error of a score, as an estimate for the model that is refitted on all rows."""
    return over_rows * math.sqrt(_OF_A_SCORE + _OF_A_NOISY_SCORE * noise)


def error_of_gap(over_rows: float, noise: float) -> float:
    """The standard error of the difference between two models' scores on the same splits."""
    return over_rows * math.sqrt(_OF_A_GAP + _OF_A_NOISY_GAP * noise)


def skewness(jackknifed: Array) -> float:
    """The skewness of a statistic, from its values without each part of the rows."""
    influence = np.mean(jackknifed) - jackknifed
    if not np.isfinite(influence).all() or not influence.any():
        return 0.0
    influence = influence / magnitude(influence)
    return float((influence**3).sum() / (influence @ influence) ** 1.5)


def tail_index(truth: Array, predicted: Array, rows: int, weights: Array | None = None) -> float:
    """How long the errors' tail is: 1 over its Pareto exponent, by Hill's estimator.

    It rests on the logarithms of many errors, so unlike skewness it shows even in a sample that
    lacks the very largest. A target that is bounded also bounds the errors, so the less of their
    two indices is taken. `rows` counts a row once, however often it was predicted.
    """
    top = min(rows / 10, 1.5 * math.sqrt(rows))
    if top < _FEWEST_IN_A_TAIL:
        return 0.0
    count = int(top * len(truth) / rows)
    each = np.ones(len(truth)) if weights is None else weights / weights.mean()

    def hill(gaps: Array) -> float:
        """The tail is the largest gaps that together weigh as much as `count` average rows."""
        order = np.argsort(-np.abs(gaps))
        sizes, reached = np.abs(gaps[order]), np.cumsum(each[order]).round(6)
        last = np.searchsorted(reached, count, "right")
        if not sizes[last]:
            return math.inf if sizes[0] else 0.0
        return float(each[order[:last]] @ np.log(sizes[:last] / sizes[last]) / count)

    [middle] = quantiles(truth, np.array([0.5]), weights)
    return min(hill(truth - predicted), hill(truth - middle))


def rank_freedom(counts: Array) -> float:
    """The degrees of freedom of a rank metric, which its rarest class sets (Satterthwaite)."""
    counts = np.maximum(counts[counts > 0], 2).astype(float)
    return float((1 / counts).sum() ** 2 / (1 / (counts**2 * (counts - 1))).sum())


@dataclass(frozen=True)
class Uncertainty:
    """What the held-out predictions show of a score's sampling distribution."""

    error: float
    freedom: float
    units: int  # rows, groups or blocks of time
    skewness: float = 0.0

    def interval(
        self, value: float, bounds: tuple[float, float], level: float
    ) -> tuple[float, float]:
        """An interval that leans away from a near bound, and reaches further into a long tail."""
        low, high = bounds
        if math.isnan(self.error) or self.units < 3:
            return bounds
        z = critical(level, self.freedom)
        if math.isfinite(low) and math.isfinite(high):
            return self._between(value, bounds, z)
        # A sample with too few of the large losses has too small a standard error as well. This
        # is the first term of the Edgeworth expansion for that. The short side gives up nothing.
        lean = _LEAN * self.skewness * (2 * critical(level) ** 2 + 1) / 6
        down, up = (z + max(-lean, 0)) * self.error, (z + max(lean, 0)) * self.error
        if math.isfinite(low) and value > low:
            return _on_log_scale(low, value, -down), _on_log_scale(low, value, up)
        if math.isfinite(high) and value < high:
            return _on_log_scale(high, value, -down), _on_log_scale(high, value, up)
        return max(value - down, low), min(value + up, high)

    def _between(self, value: float, bounds: tuple[float, float], z: float) -> tuple[float, float]:
        """Wilson's interval, for as many trials as would give this standard error."""
        low, high = bounds
        share, error = (value - low) / (high - low), self.error / (high - low)
        trials = share * (1 - share) / error**2 if error and 0 < share < 1 else self.units
        least, most = wilson(share, trials, z)
        return low + (high - low) * least, low + (high - low) * most


def allowing_for_more_rows(
    end: float, value: float, perfect: float, chance: float, held_out_ratio: float
) -> float:
    """Move an interval's better end, since the final model learns from the held-out rows too.

    An error falls as a power of the rows. The power is near 0 for a model that does little better
    than `chance`, and seldom above the share of chance's error that the model has removed.
    """
    error = value - perfect
    if not (error and (end - perfect) / error > 0 and abs(error) < abs(chance - perfect)):
        return end
    power = 1 - error / (chance - perfect)
    margin = math.hypot(math.log((end - perfect) / error), power * math.log1p(held_out_ratio))
    return perfect + error * math.exp(-margin)


def allowing_for_unseen_errors(
    end: float, perfect: float, power: int, index: float, units: int, level: float
) -> float:
    """Move an interval's worse end, since a long tail has errors larger than any in the sample.

    The metric goes as this `power` of the errors' root mean square, and `index` is their tail's.
    """
    excess = min(max(index, _LIGHT_TAIL), _HEAVIEST_TAIL) - _LIGHT_TAIL
    margin = _UNSEEN * critical(level) * excess / units ** (1 / 6)
    return perfect + (end - perfect) * math.exp(power * margin)


def _on_log_scale(bound: float, value: float, step: float) -> float:
    """Take a step in the logarithm of the distance from a bound, which it then never crosses."""
    return bound + (value - bound) * math.exp(min(step / (value - bound), 50))
