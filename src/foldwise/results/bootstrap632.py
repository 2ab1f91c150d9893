"""The .632 and .632+ blends of a training score with a bootstrap's (Efron and Tibshirani 1997)."""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import ratio

_WEIGHT = 1 - math.exp(-1)
_MOST_PAIRS = 10**6


def blend_632(apparent: Array, held_out: Array) -> Array:
    return apparent + _WEIGHT * (held_out - apparent)


def blend_632_plus(apparent: Array, held_out: Array, chance: Array, signs: Array) -> Array:
    """The more a model overfits, the less its training score counts."""
    overfit = np.clip(ratio(held_out - apparent, chance - apparent), 0, 1)
    overfit = np.where(signs * (apparent - chance) > 0, overfit, 0)
    no_worse_than_chance = np.where(overfit == 1, chance, held_out)
    extra = _WEIGHT * (1 - _WEIGHT) * overfit / (1 - (1 - _WEIGHT) * overfit)
    return blend_632(apparent, held_out) + extra * (no_worse_than_chance - apparent)


def no_information(metrics: Sequence[Metric], truth: Truth, predictions: Predictions) -> Array:
    """The scores with each truth paired with every prediction, or with a million such pairs."""
    n = len(truth.y)
    order = np.random.default_rng(0).permutation(n)
    shifts = np.arange(min(n, max(_MOST_PAIRS // n, 1)))[:, None]
    repeated = truth.rows(np.tile(np.arange(n), len(shifts)))
    partners = order[(np.arange(n) + shifts) % n].ravel()
    paired = predictions.rows(partners)
    if truth.weights is not None:
        shares = truth.weights / truth.weights.max()
        repeated = repeated._replace(weights=np.tile(shares, len(shifts)) * shares[partners])
    return np.array([metric.values(repeated, paired)[0] for metric in metrics])
