"""Metrics for predicted labels. All are functions of three counts for each class.

With two classes a rate is that of the positive class. With more it is the plain average over the
classes for which it is defined.
"""

from collections.abc import Callable
from typing import NamedTuple, Unpack

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import Facts, Metric, register, row_weights
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import Weights, histogram, ratio


class Counts(NamedTuple):
    """Arrays of candidates by classes: rows called rightly, rows in the class, rows called it."""

    hits: Array
    actual: Array
    called: Array
    positive: int

    @property
    def rows(self) -> Array:
        return self.actual.sum(1)

    @property
    def others(self) -> Array:
        return self.actual.sum(1, keepdims=True) - self.actual

    @property
    def rightly_rejected(self) -> Array:
        return self.others - (self.called - self.hits)

    def averaged(self, rates: Array) -> Array:
        return rates[:, self.positive] if rates.shape[1] == 2 else defined_mean(rates)


type Statistic = Callable[[Counts], Array]
# A proportion's rows, and the rows that they are out of.
type Parts = Callable[[Counts], tuple[Array, Array]]

FORMULAS: dict[str, Statistic] = {}
# The rates that each class has on its own. Most are some rows out of some more.
PARTS: dict[str, Parts] = {
    "sensitivity": lambda c: (c.hits, c.actual),
    "specificity": lambda c: (c.rightly_rejected, c.others),
    "precision": lambda c: (c.hits, c.called),
}
RATES: dict[str, Statistic] = {
    "sensitivity": lambda c: ratio(*PARTS["sensitivity"](c)),
    "specificity": lambda c: ratio(*PARTS["specificity"](c)),
    "precision": lambda c: ratio(*PARTS["precision"](c)),
    "f1": lambda c: ratio(2 * c.hits, c.actual + c.called),
}


def defined_mean(rates: Array) -> Array:
    return ratio(np.nansum(rates, 1), (~np.isnan(rates)).sum(1))


def count(truth: Truth, predicted: Array, weights: Weights) -> Counts:
    classes = truth.classes
    hits = histogram(np.where(predicted == truth.y, predicted, classes), classes + 1, weights)[
        :, :-1
    ]
    sums = hits, histogram(truth.y[None], classes, weights), histogram(predicted, classes, weights)
    hits, actual, called = (part.astype(float, copy=False) for part in sums)
    return Counts(hits, actual, called, truth.positive)


def _metric(**facts: Unpack[Facts]) -> Callable[[Statistic], Metric]:
    def declare(formula: Statistic) -> Metric:
        def function(truth: Truth, predictions: Predictions, draws: Draws | None) -> Array:
            return formula(count(truth, predictions.response, row_weights(truth, draws)))

        FORMULAS[formula.__name__] = formula
        declared: Facts = {"better": "higher", "bounds": (0, 1), **facts}
        return register(formula.__name__, formula.__doc__, function, "label", **declared)

    return declare


@_metric()
def accuracy(counts: Counts) -> Array:
    """The share of rows called rightly."""
    return counts.hits.sum(1) / counts.rows


@_metric(better="lower")
def error(counts: Counts) -> Array:
    """The share of rows called wrongly."""
    return (counts.rows - counts.hits.sum(1)) / counts.rows


def _beyond_chance(counts: Counts) -> tuple[Array, Array]:
    chance = (counts.actual * counts.called).sum(1)
    return counts.hits.sum(1) * counts.rows - chance, counts.rows**2 - chance


@_metric(bounds=(-1, 1), undefined="truth and prediction are all one class")
def kappa(counts: Counts) -> Array:
    """Cohen's kappa: the accuracy beyond chance, as a share of the most there could be."""
    return ratio(*_beyond_chance(counts))


@_metric(bounds=(-1, 1))
def mcc(counts: Counts) -> Array:
    """Matthews' correlation. As in scikit-learn, it is 0 when either side is all one class."""
    actual, called = (
        side.sum(1) ** 2 - (side**2).sum(1) for side in (counts.actual, counts.called)
    )
    spread = np.sqrt(actual * called)
    return np.where(spread > 0, _beyond_chance(counts)[0] / spread, 0.0)


@_metric()
def balanced_accuracy(counts: Counts) -> Array:
    """The mean recall of the classes that occur. R's differs for more than two classes."""
    return defined_mean(RATES["sensitivity"](counts))


@_metric(uses_positive=True, undefined="no row is positive")
def sensitivity(counts: Counts) -> Array:
    """The share of positive rows that are called positive."""
    return counts.averaged(RATES["sensitivity"](counts))


@_metric(uses_positive=True, undefined="no row is positive")
def recall(counts: Counts) -> Array:
    """Another name for sensitivity."""
    return FORMULAS["sensitivity"](counts)


@_metric(uses_positive=True, undefined="no row is negative")
def specificity(counts: Counts) -> Array:
    """The share of negative rows that are called negative."""
    return counts.averaged(RATES["specificity"](counts))


@_metric(uses_positive=True, undefined="no row is predicted positive")
def precision(counts: Counts) -> Array:
    """The share of rows called positive that are positive."""
    return counts.averaged(RATES["precision"](counts))


@_metric(uses_positive=True, undefined="no row is positive, or predicted positive")
def f1(counts: Counts) -> Array:
    """The harmonic mean of precision and recall."""
    return counts.averaged(RATES["f1"](counts))
