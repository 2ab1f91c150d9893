"""Give predictions their meaning back, after balanced classes or a fit to the target's logarithm.

The textbook corrections suit only a model that does not overfit: a forest learns little from
repeated rows, and its training residuals are too small. So these are learned from predictions
for training rows that an inner fit left out.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.models.shares import softmax

# A floor under the probabilities lets odds move those of exactly 0 or 1.
_FLOORS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
# The log likelihood that a floor must gain to be used.
_PRICE_OF_FLOOR = 2.0
# With few rows of a class, this keeps its odds near the textbook's.
_RIDGE = 0.5
_MOST_ROUNDS = 50


class Adjustment(TypedDict, total=False):
    """One of these two pairs, or nothing if predictions need no change."""

    # After a log target.
    factor: float
    offset: float
    # After balancing.
    odds: Array
    floor: float


class _Shifted(NamedTuple):
    loss: float
    floor: float
    shifts: Array  # the logarithms of the odds


def learn_factor(train: Sample, rows: Array, predicted: Array, offset: float) -> Adjustment:
    """The factor by which the predictions for these rows add up to their total."""
    weights = train.row_weights[rows]
    # One wild extrapolation would otherwise outweigh all the other rows.
    tame = np.minimum(predicted, train.y.max())
    factor = (weights @ (train.y[rows] + offset)) / (weights @ (tame + offset))
    return {"factor": float(factor), "offset": offset}


def textbook_odds(train: Sample, balanced: Sample) -> Adjustment:
    """Each class's true share over its share among the balanced rows."""
    true, fitted = (
        np.bincount(sample.y, sample.row_weights, sample.classes) / len(sample)
        for sample in (train, balanced)
    )
    odds = np.divide(true, fitted, out=np.zeros(train.classes), where=fitted > 0)
    return {"odds": odds, "floor": 0.0}


def learn_odds(train: Sample, rows: Array, probability: Array, textbook: Adjustment) -> Adjustment:
    """The odds for each class, and the floor, under which these rows' classes are likeliest."""
    present = np.flatnonzero(textbook["odds"])
    shares = all_classes(probability, train.positive)[:, present]
    wanted = train.y[rows, None] == present
    weights = train.take(rows).row_weights
    start = np.log(textbook["odds"][present])

    def fitted(floor: float, guess: Array) -> _Shifted:
        scores = np.log(np.maximum(shares + floor, 1e-12))
        shifts = _fit_shifts(scores, wanted, weights, start, guess)
        return _Shifted(-weights @ np.log(softmax(scores + shifts)[wanted]), floor, shifts)

    best = plain = fitted(0.0, start)
    for floor in _FLOORS:
        if (trial := fitted(floor, best.shifts)).loss >= best.loss:
            break
        best = trial
    if plain.loss - best.loss < _PRICE_OF_FLOOR:
        best = plain
    odds = np.zeros(train.classes)
    odds[present] = np.exp(best.shifts)
    return {"odds": odds, "floor": best.floor}


def _fit_shifts(scores: Array, wanted: Array, weights: Array, start: Array, shifts: Array) -> Array:
    """A multinomial model's intercepts, held near `start`, by Newton's method with short steps."""
    for _ in range(_MOST_ROUNDS):
        shares = softmax(scores + shifts)
        downhill = weights @ (wanted - shares) - _RIDGE * (shifts - start)
        curvature = np.diag(weights @ shares + _RIDGE) - (shares.T * weights) @ shares
        step = np.linalg.solve(curvature, downhill)
        size = np.abs(step).max()
        shifts = shifts + step / max(2 * size, 1)
        if size < 1e-6:
            break
    return shifts


def true_probability(adjustment: Adjustment, probability: Array, positive: int) -> Array:
    """One candidate's probabilities, at the classes' true shares."""
    odds = (all_classes(probability, positive) + adjustment["floor"]) * adjustment["odds"]
    shares = odds / odds.sum(1, keepdims=True)
    return shares if probability.ndim == 2 else shares[:, positive]


def adjusted(
    predictions: Predictions, adjustments: Sequence[Adjustment], positive: int
) -> Predictions:
    """Each candidate's predictions after its adjustment, which may be empty. Labels stay."""
    if not any(adjustments):
        return predictions
    parts = [
        _adjusted(predictions.candidates(slice(i, i + 1)), adjustment, positive)
        for i, adjustment in enumerate(adjustments)
    ]
    return Predictions.join(parts, 0)


def _adjusted(one: Predictions, adjustment: Adjustment, positive: int) -> Predictions:
    if "factor" in adjustment:
        offset = adjustment["offset"]
        scaled = (one.response + offset) * adjustment["factor"] - offset
        # With an offset, a factor under 1 would undo the step `not_negative`.
        return Predictions(np.where(one.response >= 0, np.maximum(scaled, 0), scaled))
    if not adjustment or one.probability is None:
        return one
    probability = true_probability(adjustment, one.probability[0], positive)[None]
    score = probability if one.score is one.probability else one.score
    return Predictions(one.response, score, probability)
