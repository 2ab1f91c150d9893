"""Metrics for a numeric target."""

from collections.abc import Callable
from typing import Unpack

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import Facts, Metric, register, row_weights
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import Weights, magnitude, mean, ratio

type Formula = Callable[[Array, Array, Weights], Array]
_CONSTANT = "the truth does not vary"


def _metric(**facts: Unpack[Facts]) -> Callable[[Formula], Metric]:
    def declare(formula: Formula) -> Metric:
        def function(truth: Truth, predictions: Predictions, draws: Draws | None) -> Array:
            return formula(truth.y, predictions.response, row_weights(truth, draws))

        declared: Facts = {"better": "lower", "bounds": (0, np.inf), **facts}
        return register(formula.__name__, formula.__doc__, function, "number", **declared)

    return declare


def _mean_square(values: Array, weights: Weights) -> tuple[Array, Array]:
    """The mean square in a unit in which it is sure to fit a float, and that unit."""
    unit = magnitude(values)
    square = mean((values / unit) ** 2, weights)
    return square, unit if isinstance(weights, Draws) else unit[..., 0]


def _covariance(a: Array, b: Array, weights: Weights) -> Array:
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    product = mean(a * b, weights)
    covariance = product - mean(a, weights) * mean(b, weights)
    # What is left of a constant after centring is rounding.
    return np.where(np.abs(covariance) <= 1e-13 * np.abs(product), 0, covariance)


def _relative_error(truth: Array, predicted: Array, weights: Weights) -> Array:
    unit = magnitude(truth)
    scaled = truth / unit
    error = mean((scaled - predicted / unit) ** 2, weights)
    return ratio(error, _covariance(scaled, scaled, weights))


@_metric()
def mse(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Mean squared error."""
    square, unit = _mean_square(truth - predicted, weights)
    value = square * unit * unit
    # An error that rounds to 0 would pass for a perfect score, so it is out of range too.
    return np.where((square > 0) & (value < np.finfo(float).tiny), np.inf, value)


@_metric()
def rmse(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Root mean squared error, in the units of the target."""
    square, unit = _mean_square(truth - predicted, weights)
    return np.sqrt(square) * unit


@_metric()
def mae(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Mean absolute error, in the units of the target."""
    return mean(np.abs(truth - predicted), weights)


@_metric(undefined="a true value is 0")
def mape(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Mean absolute error as a fraction of the truth. R's yardstick gives 100 times this."""
    return mean(np.abs(ratio(truth - predicted, truth)), weights)


@_metric(undefined=_CONSTANT)
def rse(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Relative squared error, SSE / SST: the squared error against that of the mean."""
    return _relative_error(truth, predicted, weights)


@_metric(better="higher", bounds=(-np.inf, 1), undefined=_CONSTANT)
def r2(truth: Array, predicted: Array, weights: Weights) -> Array:
    """1 - SSE / SST. It is negative when the mean would predict better."""
    return 1 - _relative_error(truth, predicted, weights)


@_metric(better="higher", bounds=(0, 1), undefined="the truth or the prediction does not vary")
def r2_corr(truth: Array, predicted: Array, weights: Weights) -> Array:
    """Squared correlation: caret's `Rsquared` and yardstick's `rsq`. It is blind to bias."""
    truth, predicted = truth / magnitude(truth), predicted / magnitude(predicted)
    spread = _covariance(truth, truth, weights) * _covariance(predicted, predicted, weights)
    return ratio(_covariance(truth, predicted, weights) ** 2, spread)
