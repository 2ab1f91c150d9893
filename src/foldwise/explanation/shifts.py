"""Two-sample tests of new rows against a summary of the training rows.

Both sides are samples, so no number of new rows makes the training rows' own noise a shift.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.explanation.subject import outputs_of
from foldwise.explanation.summary import (
    Histogram,
    Summary,
    Units,
    centred_ranks,
    likeness_within,
    measure_units,
)
from foldwise.inference.paired import adjusted
from foldwise.metrics.predictions import Predictions, Truth

# The chances of a false alarm in one call. Together they are half of the 5% that is promised.
LEVEL_OF_COLUMNS, LEVEL_OF_PREDICTIONS = 0.02, 0.005
# The folds' models and the final one may differ by this much of the predictions' deviation.
_REFIT_NOISE = 0.05
_MOST_HELD_OUT = 10_000
_VALUES = slice(0, -1)  # every cell but the blanks

type Scale = Literal["number", "date", "category", "text"]
type Change = Literal["blank", "new", "level", "location", "spread", "tail"]


class Side(NamedTuple):
    """Each cell's share of a sample, and how many independent rows the sample is worth."""

    shares: Array
    rows: float


class Evidence(NamedTuple):
    """The strongest sign that a column has changed, in some cells whose share has moved."""

    p_value: float
    change: Change
    cells: slice | Array = _VALUES


class Shift(NamedTuple):
    """What was found of one column."""

    evidence: Evidence
    size: float  # the most that the share of a range, of a level or of the blanks has moved
    before: Array  # each cell's share
    after: Array
    weights: Array | None  # of the new rows, if `after` is weighted


class NewRows(NamedTuple):
    """The roles of the rows to be tested."""

    rows: int
    weights: Array | None = None
    groups: Array | None = None

    def overlap(self, training: Units) -> float:
        """If they do not name their groups, rows come in units as large as the training ones."""
        if self.groups is None:
            return min(training["size"] / self.rows, 1)
        return measure_units(self.groups, self.rows)["overlap"]


class Expected(TypedDict):
    """What the mean prediction should be. Arrays have an entry for each output."""

    mean: Array  # of the held-out predictions
    low: Array  # the least and the greatest of that mean and the target's, plain and weighted
    high: Array
    deviation: Array
    noise: Array  # the variance of the mean, from the training rows being a sample
    likeness: float
    of_labels: bool  # if the held-out predictions had no probabilities


def find_shifts(
    summary: Summary, histograms: list[Histogram], scales: list[Scale], values: Array, new: NewRows
) -> list[Shift]:
    """Each column's shift. Its p-value allows for its own tests, and for the other columns."""
    overlap = new.overlap(summary["units"])
    found = [
        _shift(summary, j, histogram, scales[j], histogram.cells_of(values[:, j]), new, overlap)
        for j, histogram in enumerate(histograms)
    ]
    p_values = adjusted(np.array([shift.evidence.p_value for shift in found]), "holm")
    return [
        shift._replace(evidence=shift.evidence._replace(p_value=p_value))
        for shift, p_value in zip(found, p_values.tolist(), strict=True)
    ]


def expect(predictions: Predictions, truth: Truth, units: Array) -> Expected:
    """From held-out predictions. The repeats of a row are in one unit."""
    if len(units) > _MOST_HELD_OUT:
        drawn = np.random.default_rng(0).choice(len(units), _MOST_HELD_OUT, replace=False)
        predictions, truth, units = predictions.rows(drawn), truth.rows(drawn), units[drawn]
    rows, weights, units = len(units), truth.weights, np.unique(units, return_inverse=True)[1]
    predicted = outputs_of(predictions, truth.classes, truth.positive)
    actual = outputs_of(Predictions(truth.y[None]), truth.classes, truth.positive)
    means = [np.average(own, 0, by) for own in (predicted, actual) for by in (None, weights)]
    likeness = likeness_within(units, np.hstack([predicted, actual]))
    worth = _effective_rows(rows, measure_units(units, rows)["overlap"], likeness)
    if weights is not None:
        worth *= _kish(weights) / rows
    return {
        "mean": np.average(predicted, 0, weights),
        "low": np.min(means, 0),
        "high": np.max(means, 0),
        "deviation": predicted.std(0),
        "noise": np.maximum(actual.var(0), predicted.var(0)) / worth,
        "likeness": likeness,
        "of_labels": predictions.probability is None,
    }


def p_value_of_mean(expected: Expected, predicted: Array, overlap: float) -> float:
    """The p-value of these predictions' mean."""
    mean = predicted.mean(0)
    nearest = np.clip(mean, expected["low"], expected["high"])
    # With its own spread about the expected mean, one wild prediction cannot raise an alarm.
    spread = np.maximum(((predicted - nearest) ** 2).mean(0), expected["deviation"] ** 2)
    variance = (
        spread / _effective_rows(len(predicted), overlap, expected["likeness"])
        + expected["noise"]
        + (_REFIT_NOISE * expected["deviation"]) ** 2
        + (1e-9 * mean) ** 2
    )
    return _p_value(abs(mean - nearest) / np.sqrt(np.where(variance > 0, variance, np.inf)))


def _shift(
    summary: Summary,
    j: int,
    histogram: Histogram,
    scale: Scale,
    cells: Array,
    new: NewRows,
    overlap: float,
) -> Shift:
    def cell_shares(weights: Array | None) -> Array:
        masses = np.bincount(cells, weights, len(histogram.shares))
        return masses / masses.sum()

    def strongest(before: Side, after: Side) -> Evidence:
        signs = list(_signs(before, after, scale, summary["novel"][j] / summary["rows"]))
        best = min(signs, key=lambda sign: sign.p_value)
        return best._replace(p_value=min(best.p_value * len(signs), 1))

    likeness = summary["likeness"][j]
    then = Side(
        histogram.shares, _effective_rows(summary["rows"], summary["units"]["overlap"], likeness)
    )
    now = Side(cell_shares(None), _effective_rows(new.rows, overlap, likeness))
    evidence, weights = strongest(then, now), None
    if summary["weights"] is not None and new.weights is None:
        # Weights may count copies or may rank rows, so new rows may look like either histogram.
        weighted = Side(histogram.weighted, then.rows * summary["weighted_rows"] / summary["rows"])
        if (other := strongest(weighted, now)).p_value > evidence.p_value:
            evidence, then = other, weighted
    elif summary["weights"] is not None and new.weights is not None:
        # A heavy row may be rare in any cell, so rows count as parts of the heaviest.
        heaviest = max(summary["heaviest"], new.weights.max() / new.weights.mean())
        weighted = Side(histogram.weighted, then.rows / heaviest)
        weighted_now = Side(cell_shares(new.weights), now.rows / heaviest)
        if (other := strongest(weighted, weighted_now)).p_value <= evidence.p_value:
            evidence, then, now, weights = other, weighted, weighted_now, new.weights
        evidence = evidence._replace(p_value=min(2 * evidence.p_value, 1))
    size = _size(then.shares, now.shares, scale, evidence)
    return Shift(evidence, size, then.shares, now.shares, weights)


def _signs(before: Side, after: Side, scale: Scale, novel: float) -> Iterator[Evidence]:
    """The tests that suit a column's scale."""
    blank = slice(-1, None)
    yield Evidence(_p_value(_gaps(before, after, blank)), "blank", blank)
    if scale == "date":
        # Later dates are to be expected.
        earlier = slice(0, 1)
        yield Evidence(_p_value(_gaps(before, after, earlier)), "tail", earlier)
    if scale in ("date", "text") or not (before.shares[:-1].any() and after.shares[:-1].any()):
        return
    # The rest is about the values that are there.
    novel /= 1 - before.shares[-1]
    before, after = _without_blanks(before), _without_blanks(after)
    seen = before.shares > 0
    if scale == "category":
        levels, unseen = np.flatnonzero(seen), np.flatnonzero(~seen)
        share = after.shares[unseen].sum()
        usual = Side(np.array([min(novel, share)]), before.rows)
        yield Evidence(_p_value(_gaps(usual, Side(share[None], after.rows))), "new", unseen)
        gaps = _gaps(before, after, levels)
        yield Evidence(_p_value(gaps), "level", levels[gaps.argmax()][None])
        return
    # Ranks are uniform, or less spread out if they are tied: so 1/12 bounds both variances.
    error = math.sqrt((1 / before.rows + 1 / after.rows) / 12)
    moved = after.shares - before.shares
    ranks = centred_ranks(np.append(before.shares, 0))[:-1]
    yield Evidence(_p_value(moved @ ranks / error), "location")
    yield Evidence(_p_value(moved @ _remoteness(before.shares) / error), "spread")
    gaps = _gaps(
        Side(before.shares.cumsum()[:-1], before.rows), Side(after.shares.cumsum()[:-1], after.rows)
    )
    yield Evidence(_p_value(gaps), "tail", slice(0, int(gaps.argmax()) + 1))


def _size(before: Array, after: Array, scale: Scale, evidence: Evidence) -> float:
    moved = after - before
    if scale == "number":
        return float(max(np.ptp(np.append(moved[:-1].cumsum(), 0)), abs(moved[-1])))
    if scale == "category":
        return float(max(abs(moved).max(), abs(moved[evidence.cells].sum())))
    return float(max(abs(moved[-1]), moved[0]))


def _without_blanks(side: Side) -> Side:
    present = side.shares[:-1].sum()
    return Side(side.shares[:-1] / present, side.rows * present)


def _remoteness(shares: Array) -> Array:
    """Each cell's mean distance from the median in ranks, from 0 to 1."""
    high = 2 * shares.cumsum() - 1
    low = high - 2 * shares
    astride = (low < 0) & (high > 0)
    return np.where(
        astride, (low**2 + high**2) / np.where(astride, 4 * shares, 1), abs(low + high) / 2
    )


def _gaps(before: Side, after: Side, cells: slice | Array = slice(None)) -> Array:
    """Normal deviates for pairs of shares: the root of G with Yates's correction.

    It stays close to Fisher's exact test far into the tails, and takes counts that are not whole.
    """
    first, second = (np.clip(side.shares[cells], 0, 1) for side in (before, after))
    pooled = (first * before.rows + second * after.rows) / (before.rows + after.rows)
    excess = (first - pooled) * before.rows
    excess = np.sign(excess) * np.maximum(abs(excess) - 0.5, 0)
    if not excess.any():
        return np.zeros(len(excess))
    shares = np.array([pooled, np.maximum(1 - pooled, 0)])
    expected = np.concatenate([shares * before.rows, shares * after.rows])
    found = np.maximum(expected + np.array([excess, -excess, -excess, excess]), 0)
    ratios = np.divide(found, expected, out=np.ones(found.shape), where=found * expected > 0)
    deviance = (found * np.log(ratios)).sum(0)
    return np.sqrt(2 * np.maximum(deviance, 0))


def _p_value(deviates: Array | float) -> float:
    """Two-sided, for the greatest of these normal deviates, by Bonferroni."""
    return min(np.size(deviates) * math.erfc(np.abs(deviates).max() / math.sqrt(2)), 1)


def _effective_rows(rows: float, overlap: float, likeness: float) -> float:
    """How many independent rows these are worth."""
    return 1 / ((1 - likeness) / rows + likeness * max(overlap, 1 / rows))


def _kish(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
