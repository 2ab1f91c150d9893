"""The statistics of a confusion matrix, as functions of the counts that the metrics use."""

from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.classes import FORMULAS, PARTS, RATES, Counts, Parts, Statistic, defined_mean
from foldwise.metrics.sums import ratio

type Average = Literal["macro", "weighted", "micro"]


def _all(counts: Counts) -> Array:
    return counts.actual.sum(1, keepdims=True)


def _share(parts: Parts) -> Statistic:
    return lambda counts: ratio(*parts(counts))


_CLASS_PROPORTIONS: dict[str, Parts] = {
    **PARTS,
    "recall": PARTS["sensitivity"],
    "ppv": PARTS["precision"],
    "npv": lambda c: (c.rightly_rejected, _all(c) - c.called),
    "prevalence": lambda c: (c.actual, _all(c)),
    "detection_rate": lambda c: (c.hits, _all(c)),
    "detection_prevalence": lambda c: (c.called, _all(c)),
}
# Each is some rows out of some more, and so has an exact interval.
PROPORTIONS: dict[str, Parts] = {
    **_CLASS_PROPORTIONS,
    "accuracy": lambda c: (c.hits.sum(1), c.rows),
    "error": lambda c: (c.rows - c.hits.sum(1), c.rows),
    "no_information_rate": lambda c: (c.actual.max(1), c.rows),
}
BY_CLASS: dict[str, Statistic] = {
    **{name: _share(parts) for name, parts in _CLASS_PROPORTIONS.items()},
    "f1": RATES["f1"],
    "balanced_accuracy": lambda c: (RATES["sensitivity"](c) + RATES["specificity"](c)) / 2,
}
OVERALL: dict[str, Statistic] = {
    **{name: FORMULAS[name] for name in ("accuracy", "error")},
    "no_information_rate": _share(PROPORTIONS["no_information_rate"]),
    **{name: FORMULAS[name] for name in ("kappa", "mcc", "balanced_accuracy")},
}


def at_prevalence(name: str, counts: Counts, shares: Array) -> Array:
    """A predictive value, by Bayes' rule, if the classes had these shares."""
    sensitivity, specificity = RATES["sensitivity"](counts), RATES["specificity"](counts)
    share = np.broadcast_to(shares.reshape(-1, *[1] * (sensitivity.ndim - 2)), sensitivity.shape)
    if name == "ppv":
        return ratio(sensitivity * share, sensitivity * share + (1 - specificity) * (1 - share))
    if name == "npv":
        return ratio(
            specificity * (1 - share), specificity * (1 - share) + (1 - sensitivity) * share
        )
    return share


def averaged(rate: Statistic, counts: Counts, how: Average) -> Array:
    """A class statistic averaged over the classes for which it is defined."""
    if how == "micro":
        # Pool every class's two-by-two table into one.
        hits, rows = counts.hits.sum(1), counts.rows
        cells = rows * counts.hits.shape[1]
        sides = np.stack([rows, cells - rows], 1)
        return rate(Counts(np.stack([hits, cells - 2 * rows + hits], 1), sides, sides, 0))[:, 0]
    rates = rate(counts)
    if how == "macro":
        return defined_mean(rates)
    return ratio(np.nansum(rates * counts.actual, 1), (counts.actual * ~np.isnan(rates)).sum(1))
