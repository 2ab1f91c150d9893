"""Each column's tie to the target, alone and with no model, as caret's `filterVarImp`."""

from itertools import combinations

import numpy as np
from scipy import special

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.metrics.probabilities import area
from foldwise.metrics.sums import ratio


def strengths(sample: Sample) -> Array:
    """Columns by classes: the best AUC against any other class. For numbers, one column: |t|."""
    values, weights = sample.x.copy_values(), sample.row_weights
    for j, column in enumerate(sample.x.columns):
        if column.kind == "category":
            values[:, j] = column.places(values[:, j])
        elif (blank := np.isnan(values[:, j])).any():
            values[blank, j] = 0 if blank.all() else np.median(values[~blank, j])
    categories = np.flatnonzero(sample.x.categorical).tolist()
    if not sample.classes:
        explained = _squared_correlation(values, sample.y, weights)
        for j in categories:
            _, share, kept = _by_level(values[:, j], sample.y, weights)
            explained[j] = share * kept
        return np.sqrt(explained * max(len(sample) - 2, 1) / np.maximum(1 - explained, 1e-15))[
            :, None
        ]
    best = np.full((values.shape[1], sample.classes), 0.5)
    for pair in combinations(np.unique(sample.y), 2):
        rows = np.flatnonzero(np.isin(sample.y, pair))
        scores = values[rows].T.copy()
        second = sample.y[rows] == pair[1]
        credit = np.ones(len(best))
        for j in categories:
            scores[j], _, credit[j] = _by_level(scores[j], second * 1.0, weights[rows])
        own = None if sample.weights is None else weights[rows]
        lead = np.abs(area(scores, second, ~second, own) - 0.5) * np.sqrt(credit)
        best[:, pair] = np.maximum(best[:, pair], 0.5 + lead[:, None])
    return best


def _squared_correlation(x: Array, y: Array, weights: Array) -> Array:
    weights = weights / weights.sum()
    x, y = x - x[0], y - weights @ y
    x -= weights @ x
    return np.nan_to_num(ratio(((weights * y) @ x) ** 2, (weights @ x**2) * (weights @ y**2)))


def _by_level(codes: Array, y: Array, weights: Array) -> tuple[Array, float, float]:
    """Each row's level's mean target, the variance that explains, and how much of it to credit.

    Many levels explain much by chance. The credit leaves what one numeric column would need to
    explain to be as significant.
    """
    level = np.unique(codes, return_inverse=True)[1]
    means = (np.bincount(level, weights * y) / np.bincount(level, weights))[level]
    share, freedom = float(_squared_correlation(means[:, None], y, weights)[0]), level.max()
    statistic = (len(y) - 1) * share
    if freedom <= 1 or not statistic:
        return means, share, 1.0
    alike = min(special.chdtri(1, special.chdtrc(freedom, statistic)), statistic - freedom + 1)
    return means, share, max(alike, 0) / statistic
