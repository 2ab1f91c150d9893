"""The counts at every cutoff of a score, and the measures that follow from them."""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.evaluation.rates import BY_CLASS, OVERALL
from foldwise.metrics.classes import Counts
from foldwise.metrics.sums import ratio

# ROCR's names, and other common ones, for the table's columns.
ALIASES = {
    "acc": "accuracy",
    "err": "error",
    "fall": "fpr",
    "rec": "tpr",
    "recall": "tpr",
    "sens": "tpr",
    "sensitivity": "tpr",
    "miss": "fnr",
    "spec": "tnr",
    "specificity": "tnr",
    "prec": "ppv",
    "precision": "ppv",
    "phi": "mcc",
    "mat": "mcc",
}


class Curve(NamedTuple):
    """A row is called positive if its score is at least the cutoff.

    The first cutoff is infinite.
    """

    cutoff: Array
    tp: Array
    fp: Array

    @classmethod
    def of(cls, score: Array, positive: Array, weights: Array | None) -> Curve:
        distinct, level = np.unique(-score, return_inverse=True)
        each = np.ones(len(score)) if weights is None else weights
        tp, fp = (
            np.r_[0, np.bincount(level, each * side).cumsum()] for side in (positive, ~positive)
        )
        return cls(np.r_[np.inf, -distinct], tp, fp)

    @property
    def tpr(self) -> Array:
        return self.tp / self.tp[-1]

    @property
    def fpr(self) -> Array:
        return self.fp / self.fp[-1]

    @property
    def thresholds(self) -> Array:
        """Halfway between neighbouring scores, which is how pROC names the same points.

        Where nothing lies halfway, as beside an infinite score, it is the higher of the two.
        """
        higher, lower = self.cutoff[1:-1], self.cutoff[2:]
        with np.errstate(invalid="ignore"):
            halfway = higher / 2 + lower / 2
        return np.r_[np.inf, np.where(halfway > lower, halfway, higher), -np.inf]

    def cost(self, of_a_miss: float) -> Array:
        """The mean cost of a row, if a false alarm costs 1."""
        return (self.fp + of_a_miss * (self.tp[-1] - self.tp)) / (self.tp[-1] + self.fp[-1])

    def f(self, beta: float) -> Array:
        """The F measure in which recall counts `beta` times as much as precision."""
        return (1 + beta**2) * self.tp / (beta**2 * self.tp[-1] + self.tp + self.fp)

    def counts(self) -> Counts:
        """At each cutoff, with the positive class second."""
        tp, fp = self.tp, self.fp
        fn, tn = tp[-1] - tp, fp[-1] - fp
        actual, called = np.column_stack([tn + fp, tp + fn]), np.column_stack([tn + fn, tp + fp])
        return Counts(np.column_stack([tn, tp]), actual, called, 1)

    def measures(self) -> dict[str, Array]:
        tp, fp = self.tp, self.fp
        fn, tn, rows = tp[-1] - tp, fp[-1] - fp, tp[-1] + fp[-1]
        counts = self.counts()
        actual, called = counts.actual, counts.called
        ppv, npv, f1, rpp = (
            BY_CLASS[n](counts)[:, 1] for n in ("ppv", "npv", "f1", "detection_prevalence")
        )
        with np.errstate(all="ignore"):
            mcc = np.where(called.all(1), OVERALL["mcc"](counts), np.nan)
            cells = np.column_stack([tn, fp, fn, tp]) / rows
            mutual = _entropy(actual / rows) + _entropy(called / rows) - _entropy(cells)
            odds = tp * tn / (fp * fn)
        return {
            "cutoff": self.cutoff,
            "tp": tp,
            "fp": fp,
            "tn": tn,
            "fn": fn,
            "tpr": self.tpr,
            "fpr": self.fpr,
            "tnr": 1 - self.fpr,
            "fnr": 1 - self.tpr,
            "ppv": ppv,
            "npv": npv,
            "pcfall": 1 - ppv,
            "pcmiss": 1 - npv,
            "rpp": rpp,
            "rnp": 1 - rpp,
            "accuracy": OVERALL["accuracy"](counts),
            "error": OVERALL["error"](counts),
            "f1": f1,
            "cost": self.cost(1),
            "f": f1,
            "mcc": mcc,
            "mi": mutual,
            "chisq": rows * mcc**2,
            "odds": odds,
            "lift": ratio(self.tpr, rpp),
        }

    def hull(self) -> Array:
        """The places of the cutoffs on the curve's upper convex hull."""
        kept: list[int] = []
        x, y = self.fp.tolist(), self.tp.tolist()
        for i in range(len(x)):
            while len(kept) > 1:
                a, b = kept[-2:]
                if (x[b] - x[a]) * (y[i] - y[a]) < (y[b] - y[a]) * (x[i] - x[a]):
                    break
                kept.pop()
            kept.append(i)
        return np.array(kept)


def _entropy(shares: Array) -> Array:
    return -np.where(shares > 0, shares * np.log2(shares), 0).sum(1)


def area_between(x: Array, y: Array, low: float, high: float) -> Array:
    """The area under a curve of straight pieces from x = low to high.

    The points run along axis 0.
    """
    start, end = np.clip(x[:-1], low, high), np.clip(x[1:], low, high)
    slope = np.nan_to_num(ratio(np.diff(y, axis=0), np.diff(x, axis=0)))
    return ((end - start) * (y[:-1] + slope * ((start + end) / 2 - x[:-1]))).sum(0)
