"""Fit a whole path of penalties, each starting from the last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.lines.algebra import gram
from foldwise.models.lines.newton import Logit
from foldwise.models.lines.quadratic import minimise
from foldwise.models.shares import present_classes

# Gives duplicate columns one answer: equal shares.
_RIDGE = 1e-10


def fit_path(
    sample: Sample, z: Array, weights: Array, penalties: Sequence[tuple[Any, Array]], run: Run
) -> tuple[list[Array], Array | None]:
    """Coefficients (terms by outputs) for each L1 penalty and per-term L2 penalty, and the classes.

    The first row of `z` is the intercept's, which has no penalty. Give the strongest penalty first.
    """
    slopes = np.r_[0.0, np.ones(len(z) - 1)]
    pairs = [(l1 * slopes if np.any(l1) else None, (l2 + _RIDGE) * slopes) for l1, l2 in penalties]
    if not sample.classes:
        return _squares_path(z, sample.y, weights, pairs, run), None
    present, y = present_classes(sample)
    if len(present) == 1:
        return [np.zeros((len(z), 1))] * len(pairs), present
    logit = Logit(z, y, weights, len(present), 1 if len(present) == 2 else len(present))
    b, path = logit.start(), []
    for l1, l2 in pairs:
        # With an output for every class, the intercepts are fixed only up to a constant.
        b = logit.fit(b, l1, l2 if logit.anchored else np.maximum(l2, 1e-8), run)
        path.append(b.T)
    return path, present


def _squares_path(
    z: Array, y: Array, weights: Array, pairs: Sequence[tuple[Array | None, Array]], run: Run
) -> list[Array]:
    curvature, centre = gram(z, weights), weights @ y
    pull, diagonal = z @ (weights * (y - centre)), curvature.diagonal().copy()
    b, path = np.zeros(len(z)), []
    for l1, l2 in pairs:
        run.check_stop()
        curvature.flat[:: len(z) + 1] = diagonal + l2
        b = minimise(curvature, pull, l1, b)
        path.append(b[:, None].copy())
        path[-1][0] += centre
    return path
