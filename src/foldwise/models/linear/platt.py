"""Turn scores into probabilities with a logistic curve (Platt 1999)."""

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.linear.algebra import Design
lazy from foldwise.models.linear.newton import Logit

_LEAST_SLOPE = 1e-3


def fit_sigmoid(score: Array, positive: Array, weights: Array) -> Array:
    """The intercept and slope. The slope is kept above 0, so that the rows keep their order."""
    # Platt's softened targets keep the curve finite when the scores separate the classes.
    doubt = np.where(positive, 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    design = Design.of(np.tile(score, 2)[:, None], np.r_[weights * (1 - doubt), weights * doubt])
    logit = Logit(design.z, np.r_[positive, ~positive], design.weights, classes=2, outputs=1)
    curve = design.in_units(logit.fit(logit.start(), None, np.array([0, 1e-9]), Run()).T)[:, 0]
    return curve if curve[1] > _LEAST_SLOPE else np.array([logit.start()[0, 0], _LEAST_SLOPE])


def sigmoid(curve: Array, score: Array) -> Array:
    return 0.5 + 0.5 * np.tanh((curve[0] + curve[1] * score) / 2)
