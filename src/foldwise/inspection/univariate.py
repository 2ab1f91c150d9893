"""Each column's tie to the target, alone and with no model, as caret's `filterVarImp`."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
lazy from scipy import special

from foldwise.arrays import Array
from foldwise.components import Component, Run
from foldwise.data.sample import Sample
from foldwise.inference.intervals import effective_rows
from foldwise.metrics.probabilities import area
from foldwise.metrics.sums import quantiles, ratio
from foldwise.steps import calendar, text


def strengths(sample: Sample, components: Sequence[Component] = ()) -> Array:
    """Columns by classes: the best AUC against any other class. For numbers, one column: |t|.

    Text and labels count as their strongest parts, and so do dates if `components` use those.
    """
    found = _as_they_are(sample)
    for j, column in enumerate(sample.x.columns):
        if column.spelling or (column.kind == "date" and calendar in components):
            step = text.choose() if column.spelling else calendar.choose(cycles=True)
            _, parts = step.component.fit(sample.with_x(sample.x.select([j])), step.settings, Run())
            found[j] = _as_they_are(parts).max(0)
    return found


def _as_they_are(sample: Sample) -> Array:
    values, weights = sample.x.copy_values(), sample.row_weights
    for j, column in enumerate(sample.x.columns):
        if column.kind == "category":
            values[:, j] = column.places(values[:, j])
        elif (blank := np.isnan(values[:, j])).any():
            values[blank, j] = 0 if blank.all() else _median(values[:, j], ~blank, sample)
    categories = np.flatnonzero(sample.x.categorical).tolist()
    if not sample.classes:
        credit = np.ones(values.shape[1])
        for j in categories:
            values[:, j], credit[j] = _by_level(values[:, j], sample.y, weights, sample.groups)
        explained = _squared_correlation(values, sample.y, weights) * credit
        freedom = np.maximum(independent_rows(values, sample) - 2, 1)
        return np.sqrt(explained * freedom / np.maximum(1 - explained, 1e-15))[:, None]
    best = np.full((values.shape[1], sample.classes), 0.5)
    for pair in combinations(np.unique(sample.y), 2):
        rows = np.flatnonzero(np.isin(sample.y, pair))
        scores = values[rows].T.copy()
        second = sample.y[rows] == pair[1]
        credit = np.ones(len(best))
        groups = None if sample.groups is None else sample.groups[rows]
        for j in categories:
            scores[j], credit[j] = _by_level(scores[j], second * 1.0, weights[rows], groups)
        pair_weights = None if sample.weights is None else weights[rows]
        lead = np.abs(area(scores, second, ~second, pair_weights) - 0.5) * np.sqrt(credit)
        best[:, pair] = np.maximum(best[:, pair], 0.5 + lead[:, None])
    return best


def independent_rows(x: Array, sample: Sample) -> Array:
    """For each column, how many independent rows its line through the target rests on."""
    if sample.weights is None and sample.groups is None:
        return np.full(x.shape[1], len(sample))
    shares = sample.row_weights / len(sample)
    x, y = x - shares @ x, sample.y - shares @ sample.y
    slopes = np.nan_to_num(ratio((shares * y) @ x, shares @ x**2))
    return effective_rows(x * (y[:, None] - slopes * x), shares, sample.groups)


def _median(column: Array, present: Array, sample: Sample) -> float:
    weights = None if sample.weights is None else sample.weights[present]
    return float(quantiles(column[present], np.array([0.5]), weights)[0])


def _squared_correlation(x: Array, y: Array, weights: Array) -> Array:
    weights = weights / weights.sum()
    x, y = x - x[0], y - weights @ y
    x -= weights @ x
    return np.nan_to_num(ratio(((weights * y) @ x) ** 2, (weights @ x**2) * (weights @ y**2)))


def _by_level(codes: Array, y: Array, weights: Array, groups: Array | None) -> tuple[Array, float]:
    """Each row's level's mean target, and how much of the variance that explains to credit.

    Many levels explain much by chance. The credit leaves what one numeric column would need to
    explain to be as significant.
    """
    level = np.unique(codes, return_inverse=True)[1]
    means = (np.bincount(level, weights * y) / np.bincount(level, weights))[level]
    share, freedom = float(_squared_correlation(means[:, None], y, weights)[0]), level.max()
    statistic = (_rows_within_levels(level, y, weights, groups) - 1) * share
    if freedom <= 1 or statistic <= 0:
        return means, 1.0
    alike = min(special.chdtri(1, special.chdtrc(freedom, statistic)), statistic - freedom + 1)
    return means, max(alike, 0) / statistic


def _rows_within_levels(level: Array, y: Array, weights: Array, groups: Array | None) -> float:
    """How many independent rows the levels' means rest on, if the levels made no difference."""
    if groups is None and np.ptp(weights) == 0:
        return len(y)
    terms = (y - np.average(y, weights=weights)) / np.sqrt(np.bincount(level, weights))[level]
    cells = None
    if groups is not None:
        cells = np.unique(groups * (level.max() + 1) + level, return_inverse=True)[1]
    return float(effective_rows(terms[:, None], weights, cells)[0])
