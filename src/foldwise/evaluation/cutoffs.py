"""Choose the score at which to call a row positive."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.display.document import Block, Result, number
from foldwise.errors import FoldwiseError, unknown
from foldwise.evaluation.confusion import Confusion
from foldwise.evaluation.curve import Curve
from foldwise.evaluation.scored import Scored
from foldwise.inference.intervals import Estimate
from foldwise.metrics.predictions import Predictions, Truth

type CutoffMethod = Literal["youden", "corner"]
_METHODS = {"youden": "Youden's index", "corner": "distance to the corner"}


@dataclass(frozen=True, repr=False)
class Cutoff(Result):
    """`threshold` is halfway between two scores.

    `ties` lists all that are as good, lowest first.
    """

    threshold: float
    sensitivity: Estimate
    specificity: Estimate
    method: str
    ties: tuple[float, ...]

    def blocks(self) -> list[Block]:
        return [
            f"The best cutoff by {self.method} is {number(self.threshold)}: sensitivity "
            f"{self.sensitivity}, specificity {self.specificity}."
        ]


def labelled_at(
    threshold: float, predictions: Predictions, values: Array, truth: Truth
) -> Predictions:
    """Predictions whose label is positive where `values` reach the threshold."""
    return predictions._replace(
        response=np.where(values >= threshold, truth.positive, 1 - truth.positive)
    )


def best_places(
    curve: Curve,
    method: CutoffMethod | None,
    cost: float | None,
    prevalence: float | None,
    sensitivity: float | None,
) -> tuple[Array, str]:
    """The places on the curve of the best cutoffs, lowest cutoff first; and the rule's name."""
    if method is not None and method not in _METHODS:
        raise unknown("cutoff method", method, _METHODS)
    if (cost is not None and cost <= 0) or not all(
        v is None or 0 < v <= 1 for v in (prevalence, sensitivity)
    ):
        raise FoldwiseError(
            "A cost is above 0, and a prevalence or sensitivity is from 0 to 1. Correct it."
        )
    missed = 1 - curve.tpr
    alarm_weight = 1.0
    name = _METHODS[method or "youden"]
    if cost is not None or prevalence is not None:
        share = prevalence or curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
        alarm_weight = (1 - share) / ((cost or 1) * share)
        name = "cost"
    if sensitivity is not None:
        loss = np.where(curve.tpr >= sensitivity - 1e-12, curve.fpr + missed * 1e-9, np.inf)
        name = f"specificity at a sensitivity of at least {sensitivity:g}"
    else:
        power = 2 if method == "corner" else 1
        loss = missed**power + alarm_weight * curve.fpr**power
    if curve.cutoff[1] == np.inf:
        # No threshold is above an infinite score.
        loss[0] = np.inf
    return np.flatnonzero(loss <= loss.min() + 1e-13)[::-1], name


def cutoff_at(scored: Scored, ties: list[float], name: str) -> Cutoff:
    """The first of these thresholds, with the rates that it gives."""
    assert scored.predictions.score is not None
    labelled = labelled_at(ties[0], scored.predictions, scored.predictions.score, scored.truth)
    table = Confusion(replace(scored, predictions=labelled, named=True))
    return Cutoff(
        threshold=ties[0],
        sensitivity=table["sensitivity"],
        specificity=table["specificity"],
        method=name,
        ties=tuple(ties),
    )
