"""Judge columns with no model: by correlation, by variation, or by their tie to the target."""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array, blanks_as_zeros
from foldwise.errors import FitError
from foldwise.limits import require_memory

_EXACT = 1e-7


def standardised(x: Array, weights: Array | None = None) -> Array:
    """Columns with mean 0 and length 1. A blank is the mean, and a constant column is all 0.

    Each row is multiplied by the root of its weight, so that cross-products are weighted.
    """
    each = np.ones(len(x)) if weights is None else weights / weights.mean()
    means = each @ x / len(x)
    if np.isnan(means).any():
        present = ~np.isnan(x)
        means = each @ blanks_as_zeros(x) / np.where(present.any(0), each @ present, 1)
        x = np.where(present, x, means)
    centred = x - means
    if weights is not None:
        centred *= np.sqrt(each)[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return centred / np.where(lengths > 1e-12 * np.abs(means) * len(x) ** 0.5, lengths, np.inf)


def correlations(x: Array, weights: Array | None = None) -> Array:
    what = f"The correlations of {x.shape[1]:,} columns"
    require_memory(16 * x.shape[1] ** 2, what, "Use fewer columns.")
    z = standardised(x, weights)
    return z.T @ z


def correlated_columns(correlation: Array, cutoff: float) -> dict[int, int]:
    """Of each pair over the cutoff, the one with the larger mean correlation among those left.

    Columns are visited from the most correlated down. Each one dropped, in order, gives its
    partner.
    """
    size = np.abs(correlation)
    np.fill_diagonal(size, 0)
    totals, waiting, dropped = size.sum(1), np.ones(len(size), bool), {}
    order = np.argsort(-totals.round(10), kind="stable")
    for first in order.tolist():
        if not waiting[first]:
            continue
        waiting[first] = False
        for second in order[((size[first] > cutoff) & waiting)[order]].tolist():
            if totals[first] > totals[second] + 1e-10:
                totals -= size[first]
                dropped[first] = second
                break
            totals -= size[second]
            dropped[second], waiting[second] = first, False
    return dropped


def dependent_columns(x: Array) -> dict[int, list[int]]:
    """Each column that is a linear combination of earlier ones, with those.

    Blank rows are left out.
    """
    x = x[~np.isnan(x).any(1)]
    if not len(x):
        raise FitError("Every row has a blank, so no dependency can be exact. Impute first.")
    # R of a QR factorisation has the same dependencies, and no more rows than columns.
    x = np.asarray(np.linalg.qr(x, "r")) if len(x) > x.shape[1] else x
    lengths = np.linalg.norm(x, axis=0)
    x = x / np.where(lengths > 0, lengths, 1)
    basis, kept, found = np.empty((len(x), len(x))), list[int](), []
    for j, rest in enumerate(x.T):
        for _ in range(2):  # The second pass mends the first one's rounding.
            rest = rest - basis[: len(kept)] @ rest @ basis[: len(kept)]
        if (length := np.linalg.norm(rest)) > _EXACT:
            basis[len(kept)] = rest / length
            kept.append(j)
        else:
            found.append(j)
    if not found:
        return {}
    used = np.abs(np.linalg.lstsq(x[:, kept], x[:, found])[0].T) > 10 * _EXACT
    return {j: np.array(kept, int)[own].tolist() for j, own in zip(found, used, strict=True)}


class Variation(NamedTuple):
    """For each column: its commonest value's count over the next one's, and its distinct values."""

    frequency_ratio: Array
    distinct: Array
    rows: int

    @classmethod
    def of(cls, x: Array, weights: Array | None = None) -> Variation:
        counts = [np.sort(_value_counts(column, weights)) for column in x.T]
        ratios = [own[-1] / own[-2] if len(own) > 1 else 0.0 for own in counts]
        return cls(np.array(ratios), np.array([len(own) for own in counts]), len(x))

    def near_constant(self, ratio: float, percent_unique: float) -> Array:
        lopsided = (self.frequency_ratio > ratio) & (
            100 * self.distinct / self.rows <= percent_unique
        )
        return lopsided | (self.distinct < 2)


def _value_counts(column: Array, weights: Array | None) -> Array:
    present = ~np.isnan(column)
    if weights is None:
        return np.unique(column[present], return_counts=True)[1]
    return np.bincount(np.unique(column[present], return_inverse=True)[1], weights[present])


def association(
    x: Array,
    categorical: Array,
    y: Array,
    classes: int,
    weights: Array | None = None,
    groups: Array | None = None,
) -> Array:
    """How surely each column alone is tied to the target, as a normal deviate.

    It rests on Pillai's trace, so numeric columns rank as their F statistics do, and a category
    gains nothing from having many levels.
    """
    each = np.ones(len(y)) if weights is None else weights / weights.mean()
    roots = np.sqrt(each)[:, None]
    if classes:
        indicators = (y == np.flatnonzero(np.bincount(y))[:, None]).T
        totals = each @ indicators
        targets = (indicators - totals / len(y)) / np.sqrt(totals) * roots
        outputs = indicators.shape[1] - 1
    else:
        targets, outputs = standardised(y[:, None], weights), 1
    trace = ((standardised(x, weights).T @ targets) ** 2).sum(1)
    freedom, weighted = np.full(x.shape[1], max(outputs, 1)), (targets * roots).T
    for j in np.flatnonzero(categorical):
        level = np.unique(x[:, j], return_inverse=True)[1]
        sizes = np.bincount(level, each)
        trace[j] = sum((np.bincount(level, target) ** 2 / sizes).sum() for target in weighted)
        freedom[j] *= max(len(sizes) - 1, 1)
    # Wilson and Hilferty's cube root makes a chi-squared statistic normal.
    spread, rows = 2 / (9 * freedom), _effective_rows(weighted, each, groups)
    return (np.cbrt((rows - 1) * trace / freedom) - 1 + spread) / np.sqrt(spread)


def _effective_rows(departures: Array, weights: Array, groups: Array | None) -> float:
    """Kish's count of the rows, less what the likeness of the target within groups takes away."""
    rows = float(weights.sum() ** 2 / (weights @ weights))
    if groups is None or not departures.any():
        return rows
    by_group = sum(float((np.bincount(groups, own) ** 2).sum()) for own in departures)
    return max(rows / max(by_group / float((departures**2).sum()), 1), 2)
