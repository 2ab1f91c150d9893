"""Choose a blend's weights and calibration, by log loss or by squared error.

Held-out rows say little about which of two close models is better, so a Dirichlet prior draws the
weights towards each other. It matters on a small table, and fades on a large one.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.blend import LEAST_PROBABILITY, Calibration
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.shares import softmax

# The prior's strength, in rows, shared among the members.
_PRIOR_ROWS = 4.0
# A lighter member is not worth its time and space.
_LEAST_WEIGHT = 0.03
# The inverse variances of the priors that draw the sharpness towards 1 and the offsets towards 0.
_SHARPNESS_FIRMNESS, _OFFSET_FIRMNESS = 10.0, 10.0
_LEAST_SHARPNESS = 0.1
_MOST_STEPS = 40
_CLOSE_ENOUGH = 1e-3


def fits_of(truth: Truth, predictions: Predictions) -> Array:
    """For each candidate and row, what a blend mixes: the true class's probability, or the error.

    Errors are in units of the target's range, so that their squares cannot overflow.
    """
    probability = predictions.probability
    if not truth.classes:
        errors = (predictions.response - truth.y) / (np.ptp(truth.y) or 1.0)
        return errors.clip(-1e50, 1e50)
    assert probability is not None
    if truth.classes > 2:
        own = probability[:, np.arange(len(truth.y)), truth.y]
    else:
        own = np.where(truth.y == truth.positive, probability, 1 - probability)
    return np.maximum(own, LEAST_PROBABILITY)


def losses_of(fits: Array, classes: int) -> Array:
    return -np.log(fits) if classes else fits**2


def choose_weights(fits: Array, row_weights: Array, classes: int) -> Array:
    """The most probable weights, by Newton's method. Members that add little get 0."""
    row_weights = row_weights / row_weights.mean()
    members, prior = len(fits), _PRIOR_ROWS / len(fits)
    weights = np.full(members, 1 / members)
    if not classes:
        # The best member's mean squared error stands for the noise.
        products = (fits * row_weights) @ fits.T + 1e-30 * np.eye(members)
        curvature = products * len(row_weights) / products.diagonal().min()
        weights = 1 / curvature.diagonal() / np.sum(1 / curvature.diagonal())
    for _ in range(_MOST_STEPS):
        if classes:
            ratios = fits / (weights @ fits)
            gradient = -ratios @ row_weights
            curvature = (ratios * row_weights) @ ratios.T
        else:
            gradient = curvature @ weights
        change = _relative_step(weights, gradient, curvature, prior)
        weights = weights * (1 + change * min(1.0, 0.9 / max(-change.min(), 1e-9)))
        if np.abs(change * weights).max() < _CLOSE_ENOUGH and np.abs(change).max() < 0.5:
            break
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _relative_step(weights: Array, gradient: Array, curvature: Array, prior: float) -> Array:
    """Newton's step as a share of each weight. It keeps their sum at 1."""
    hessian = curvature * np.outer(weights, weights) + prior * np.eye(len(weights))
    free, along = np.linalg.solve(hessian, np.c_[prior - gradient * weights, weights]).T
    return free - along * (weights @ free) / (weights @ along)


def choose_calibration(logs: Array, y: Array, row_weights: Array) -> Calibration:
    """The most probable calibration of probabilities with these logarithms, by Newton's method."""
    row_weights = row_weights / row_weights.mean()
    classes = logs.shape[1]
    # About the typical row, a change of sharpness leaves the offsets nearly as they were.
    typical = np.log(np.average(np.exp(logs), axis=0, weights=row_weights))
    centred, observed = logs - typical, np.eye(classes)[y]
    firmness = np.r_[_SHARPNESS_FIRMNESS, np.full(classes, _OFFSET_FIRMNESS)]
    change = np.zeros(1 + classes)  # of the sharpness from 1, and of each offset from 0
    for _ in range(_MOST_STEPS):
        shares = softmax(logs + change[0] * centred + change[1:])
        spread = centred - np.sum(shares * centred, axis=1, keepdims=True)
        errors, weighted = shares - observed, shares * row_weights[:, None]
        gradient = np.r_[row_weights @ (errors * centred).sum(1), row_weights @ errors]
        curvature = np.diag(firmness + np.r_[np.sum(weighted * spread**2), weighted.sum(0)])
        curvature[0, 1:] = curvature[1:, 0] = np.sum(weighted * spread, axis=0)
        curvature[1:, 1:] -= weighted.T @ shares
        step = np.linalg.solve(curvature, gradient + firmness * change)
        change -= step * min(1.0, 0.25 / max(np.abs(step).max(), 1e-9))
        if np.abs(step).max() < 10 * _CLOSE_ENOUGH:
            break
    # The rows keep their order, however little they have to say.
    change[0] = max(change[0], _LEAST_SHARPNESS - 1)
    return Calibration(float(1 + change[0]), tuple((change[1:] - change[0] * typical).tolist()))
