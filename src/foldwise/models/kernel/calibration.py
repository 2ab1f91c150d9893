"""From ridge scores for each class to probabilities."""

from typing import TypedDict

import numpy as np
lazy from scipy.optimize import minimize

from foldwise.arrays import Array
from foldwise.models.shares import softmax

# A score estimates a class's share, and is trusted as one down to about this.
_BEND = 0.05
# Above 0, so that the rows keep their order.
_LEAST_SLOPE = 0.01


class Calibration(TypedDict):
    """A class's logit rises with its estimated share, and with a softened logarithm of that."""

    priors: Array
    slopes: Array
    offsets: Array


def logits(calibration: Calibration, scores: Array) -> Array:
    """`scores` estimate how far each class's share is above its prior."""
    priors = calibration["priors"]
    return np.log(priors) + _terms(scores, priors) @ calibration["slopes"] + calibration["offsets"]


def calibrate(scores: Array, y: Array, weights: Array, priors: Array) -> Calibration:
    """Minimise the log loss of held-out scores, with a prior that matters when rows are few."""
    terms, rows = _terms(scores.astype(np.float64), priors), np.arange(len(y))
    start = np.r_[_LEAST_SLOPE, 1.0, np.zeros(len(priors))]
    firmness = np.r_[0.05, 0.5, np.full(len(priors), 2.0)]

    def loss_and_gradient(values: Array) -> tuple[float, Array]:
        errors = softmax(np.log(priors) + terms @ values[:2] + values[2:])
        loss = -weights @ np.log(errors[rows, y] + 1e-300)
        errors[rows, y] -= 1
        errors *= weights[:, None]
        gradient = np.r_[np.tensordot(errors, terms), errors.sum(0)]
        pull = firmness * (values - start)
        return loss + pull @ (values - start) / 2, gradient + pull

    bounds = [(_LEAST_SLOPE, None)] * 2 + [(None, None)] * len(priors)
    values = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(priors=priors, slopes=values[:2], offsets=values[2:])


def _terms(scores: Array, priors: Array) -> Array:
    bent = np.arcsinh((scores + priors) / _BEND) - np.arcsinh(priors / _BEND)
    return np.stack([scores, bent], axis=-1)
