"""Metrics for scores and class probabilities."""

from collections.abc import Callable
from typing import Literal, Unpack

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.draws import Draws
from foldwise.metrics.metric import Facts, Metric, register, row_weights
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import Weights, histogram, mean, ratio, running

# In bootstrap draws, neighbouring positives share a bin past this many. It moves an area by 1e-5.
_MOST_BINS = 256
_BLOCK = 1024
type Formula = Callable[[Truth, Array, Weights], Array]


def _metric(
    needs: Literal["score", "probability"], **facts: Unpack[Facts]
) -> Callable[[Formula], Metric]:
    def declare(formula: Formula) -> Metric:
        def function(truth: Truth, predictions: Predictions, draws: Draws | None) -> Array:
            values = getattr(predictions, needs)
            return formula(truth, values, row_weights(truth, draws))

        return register(formula.__name__, formula.__doc__, function, needs, **facts)

    return declare


def _undefined(score: Array, weights: Weights) -> Array:
    return np.full((len(score), len(weights)) if isinstance(weights, Draws) else len(score), np.nan)


def _places(ordered: Array, scores: Array, side: Literal["left", "right"]) -> Array:
    return np.array([np.searchsorted(a, b, side) for a, b in zip(ordered, scores, strict=True)])


def sorted_wins(positives: Array, negatives: Array) -> Array:
    """For each of the sorted positives, twice the sorted negatives below it, plus the ties."""
    if len(positives) <= _BLOCK:
        return negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    wins = np.empty(len(positives), np.intp)
    # A block of positives meets only a short stretch of the negatives, which stays in the cache.
    for start in range(0, len(positives), _BLOCK):
        block = positives[start : start + _BLOCK]
        first, last = negatives.searchsorted(block[0]), negatives.searchsorted(block[-1], "right")
        stretch = negatives[first:last]
        below = stretch.searchsorted(block)
        tied = len(stretch) and (stretch.take(below, mode="clip") == block).any()
        wins[start : start + _BLOCK] = (
            2 * first + below + (stretch.searchsorted(block, "right") if tied else below)
        )
    return wins


def area(score: Array, first: Array, second: Array, weights: Weights) -> Array:
    """The chance that a row of the mask `first` outscores one of `second`. A tie counts half."""
    sizes = int(np.count_nonzero(first)), int(np.count_nonzero(second))
    if not all(sizes):
        return _undefined(score, weights)
    if sizes[0] > sizes[1]:
        # The work grows with the rows that are ranked, so rank the smaller class.
        return 1 - area(score, second, first, weights)
    high, low = score.compress(first, 1), score.compress(second, 1)
    if weights is None:
        high.sort()
        low.sort()
        wins = [sorted_wins(a, b).sum() for a, b in zip(high, low, strict=True)]
        return np.array(wins) / (2 * sizes[0] * sizes[1])
    order, stride = np.argsort(high), _stride(sizes[0], weights)
    high, size = np.take_along_axis(high, order, 1), sizes[0] // stride + 2
    places = np.concatenate([_places(high, low, "left"), _places(high, low, "right")], axis=1)
    beaten = running(histogram((places + stride // 2) // stride, size, weights[second], repeats=2))
    ranked = histogram(np.argsort(order) // stride, size, weights[first])
    wins = np.einsum("ij...,ij...->i...", beaten, ranked)
    return ratio(wins, beaten[:1, -1] * ranked[:1].sum(1))


def _stride(positives: int, weights: Weights) -> int:
    return -(-positives // _MOST_BINS) if isinstance(weights, Draws) else 1


def _precision_area(score: Array, positive: Array, weights: Weights) -> Array:
    if not positive.any():
        return _undefined(score, weights)
    weights = np.ones(len(positive)) if weights is None else weights
    cutoffs = np.sort(-score[:, positive])
    stride = -(-_stride(cutoffs.shape[1], weights) // 16)
    cutoffs = cutoffs[:, (cutoffs.shape[1] - 1) % stride :: stride]
    # Each row falls in the bin of the highest positive score that it reaches.
    places, size = _places(cutoffs, -score, "left"), cutoffs.shape[1] + 1
    found = histogram(places[:, positive], size, weights[positive])
    precision = np.nan_to_num(running(found.copy()) / running(histogram(places, size, weights)))
    return ratio((found * precision).sum(1), found.sum(1))


@_metric(needs="score", better="higher", bounds=(0, 1), undefined="a class has no rows")
def auc(truth: Truth, score: Array, weights: Weights) -> Array:
    """Area under the ROC curve; for more classes, the mean over pairs (Hand and Till 2001).

    A higher score means positive. The direction is never guessed, so the area can be under 0.5.
    """
    if truth.classes == 2:
        positive = truth.y == truth.positive
        return area(score, positive, ~positive, weights)
    masks = [truth.y == label for label in range(truth.classes)]
    areas = (
        area(score[..., a], masks[a], masks[b], weights)
        for a in range(truth.classes)
        for b in range(truth.classes)
        if a != b
    )
    return np.sum(list(areas), axis=0) / (truth.classes * (truth.classes - 1))


@_metric(
    needs="score",
    better="higher",
    bounds=(0, 1),
    undefined="no row is positive",
    uses_positive=True,
)
def average_precision(truth: Truth, score: Array, weights: Weights) -> Array:
    """Precision averaged over the positive rows; for more classes, the mean over classes."""
    if truth.classes == 2:
        return _precision_area(score, truth.y == truth.positive, weights)
    areas = (_precision_area(score[..., k], truth.y == k, weights) for k in range(truth.classes))
    return np.sum(list(areas), axis=0) / truth.classes


def _of_true_class(truth: Truth, probability: Array) -> Array:
    if truth.classes == 2:
        return np.where(truth.y == truth.positive, probability, 1 - probability)
    return probability[:, np.arange(len(truth.y)), truth.y]


@_metric(needs="probability", better="lower", bounds=(0, np.inf))
def log_loss(truth: Truth, probability: Array, weights: Weights) -> Array:
    """Mean negative log probability of the true class, kept 2.2e-16 away from 0 and 1."""
    tiny = np.finfo(float).eps
    return mean(-np.log(np.clip(_of_true_class(truth, probability), tiny, 1 - tiny)), weights)


@_metric(needs="probability", better="lower", bounds=(0, 2))
def brier(truth: Truth, probability: Array, weights: Weights) -> Array:
    """Mean squared error of the probabilities; for more classes, summed over them (R halves it)."""
    right = _of_true_class(truth, probability)
    wrong = 0 if truth.classes == 2 else (probability**2).sum(-1) - right**2
    return mean((1 - right) ** 2 + wrong, weights)
