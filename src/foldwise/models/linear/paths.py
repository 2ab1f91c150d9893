"""Fit a whole path of penalties, each starting from the last."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.linear.newton import Logit
from foldwise.models.linear.squares import Squares
from foldwise.models.linear.wide import Wide
from foldwise.models.shares import present_classes

# Gives duplicate columns one answer: equal shares.
_RIDGE = 1e-10
_MANY_TERMS = 200


def fit_path(
    sample: Sample, z: Array, weights: Array, penalties: Sequence[tuple[Any, Array]], run: Run
) -> tuple[list[Array], Array | None]:
    """Coefficients (terms by outputs) for each L1 penalty and per-term L2 penalty, and the classes.

    The first row of `z` is the intercept's, which has no penalty. Give the strongest penalty first.
    """
    loss_of: Callable[[Array], Squares | Logit] = partial(Squares, y=sample.y, weights=weights)
    present, least = None, 0.0
    if sample.classes:
        present, y = present_classes(sample)
        if len(present) == 1:
            return [np.zeros((len(z), 1))] * len(penalties), present
        # With an output for every class, the intercepts are fixed only up to a constant.
        outputs, least = (1, 0.0) if len(present) == 2 else (len(present), 1e-8)
        loss_of = partial(Logit, y=y, weights=weights, classes=len(present), outputs=outputs)
    loss = Wide(z, loss_of) if len(z) > max(len(sample), _MANY_TERMS) else loss_of(z)
    b, path, slopes = loss.start(), [], np.r_[0.0, np.ones(len(z) - 1)]
    for l1, l2 in penalties:
        ridge = np.maximum((l2 + _RIDGE) * slopes, least)
        b = loss.fit(b, l1 * slopes if np.any(l1) else None, ridge, run)
        path.append(b.T)
    return path, present
