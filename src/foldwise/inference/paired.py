"""Is one model better than another, given their scores on the same splits?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import require_choice, unknown
from foldwise.inference.intervals import critical, two_sided
from foldwise.metrics.sums import deviation

type Test = Literal["corrected", "nadeau_bengio", "plain"]
type Adjustment = Literal["none", "holm", "bonferroni"]
TESTS: dict[Test, str] = {
    "corrected": "a paired test corrected for shared training rows and for tuning",
    "nadeau_bengio": "Nadeau and Bengio's corrected t-test",
    "plain": "the plain paired t-test, which finds too many differences",
}
# Set by the simulation in benchmarks/, so that its worst setting has about 5% false alarms.
_SLACK = 0.9


@dataclass(frozen=True)
class Difference:
    """A difference in score. `luck` is the part of it that may come from tuning alone."""

    value: float
    error: float
    freedom: float
    luck: float = 0.0

    @property
    def statistic(self) -> float:
        """The corrected difference in standard errors; 0 if the correction changed its sign."""
        corrected = self.value - self.luck
        if not np.sign(corrected) == np.sign(self.value) != 0:
            return 0.0
        return corrected / self.error if self.error else math.copysign(math.inf, corrected)

    @property
    def p(self) -> float:
        return math.nan if math.isnan(self.value) else two_sided(self.statistic, self.freedom)

    def interval(self, level: float) -> tuple[float, float]:
        """Around the corrected difference, and stretched if need be to hold the plain one."""
        corrected, half = self.value - self.luck, critical(level, self.freedom) * self.error
        return min(corrected - half, self.value), max(corrected + half, self.value)


def paired_difference(
    gaps: Array, test: Test, independent: float, held_out_ratio: float
) -> Difference:
    """The mean of the gaps between two models over the splits, with its standard error.

    Args:
        gaps: One model's score less the other's, on each split.
        test: One of `TESTS`.
        independent: The v of v-fold, however often it was repeated.
        held_out_ratio: Held-out rows for each row fitted.
    """
    if test not in TESTS:
        raise unknown("test", test, TESTS)
    splits = len(gaps)
    factor = {
        "plain": 1 / splits,
        "nadeau_bengio": 1 / splits + held_out_ratio,
        # Repeats bring no new rows, so they do not shrink the variance.
        "corrected": _SLACK * (1 / independent + held_out_ratio),
    }[test]
    error = math.sqrt(factor) * float(deviation(gaps))
    return Difference(float(gaps.mean()), error, splits - 1)


def adjusted(p: Array, method: Adjustment) -> Array:
    """P-values that allow for there being several."""
    require_choice("adjustment", method, Adjustment)
    if method != "holm":
        return np.minimum(p * (len(p) if method == "bonferroni" else 1), 1)
    order, result = np.argsort(p), np.empty(len(p))
    result[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(result, 1)


def quartiles(scores: Array) -> dict[str, float]:
    """The spread of a model's scores over the splits. `failures` counts those with no score."""
    defined = scores[~np.isnan(scores)]
    ends = (
        np.quantile(defined, [0, 0.25, 0.5, 0.75, 1]).tolist() if len(defined) else [math.nan] * 5
    )
    mean = float(defined.mean()) if len(defined) else math.nan
    values = (*ends[:3], mean, *ends[3:], len(scores) - len(defined))
    return dict(zip(("min", "q1", "median", "mean", "q3", "max", "failures"), values, strict=True))
