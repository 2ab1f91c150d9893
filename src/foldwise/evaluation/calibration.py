"""Do probabilities mean what they say? And a map, learned on held-out rows, that makes them."""

import math
from typing import Literal, TypedDict

import numpy as np
lazy from scipy import special
lazy from scipy.optimize import isotonic_regression

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError, require_choice, whole_number
from foldwise.evaluation.scored import Scored
from foldwise.inference.intervals import Estimate, critical, effective_trials, undefined, wilson
from foldwise.metrics.predictions import Truth
from foldwise.metrics.sums import quantiles
from foldwise.models.linear.platt import fit_sigmoid, sigmoid

type CalibrationMethod = Literal["sigmoid", "isotonic"]
_MOST_ROUNDS = 60


class CalibrationMap(TypedDict, total=False):
    """A sigmoid's line, or the points that an isotonic map runs through."""

    line: Array
    ordered: bool
    x: Array
    y: Array


def calibration_columns(scored: Scored, bins: int) -> dict[str, Array]:
    """For bins of about equal size: rows, mean probability, share positive and its interval."""
    probability, truth = scored.predictions.probability, scored.truth
    if probability is None or probability.min() < 0 or probability.max() > 1:
        raise FoldwiseError("Calibration needs probabilities from 0 to 1, not other scores.")
    steps = np.linspace(0, 1, whole_number("bins", bins, 2, 1000) + 1)[1:-1]
    edges = quantiles(probability[0], steps, truth.weights)
    place = np.unique(np.searchsorted(edges, probability[0]), return_inverse=True)[1]
    weights = np.ones(len(scored)) if truth.weights is None else truth.weights
    found = weights * (truth.y == truth.positive)
    rows, total = np.bincount(place), np.bincount(place, weights)
    observed = np.minimum(np.bincount(place, found) / total, 1)
    sizes = rows.astype(float)
    if not scored.plain:
        units = np.arange(len(scored)) if scored.units is None else scored.units
        for k, members in enumerate(np.split(np.argsort(place), np.cumsum(rows)[:-1])):
            unit = np.unique(units[members], return_inverse=True)[1]
            parts, wholes = np.bincount(unit, found[members]), np.bincount(unit, weights[members])
            sizes[k] = effective_trials(parts, wholes, len(members))
    z = critical(scored.level)
    ends = [wilson(share, size, z) for share, size in zip(observed, sizes, strict=True)]
    return {
        "rows": rows,
        "predicted": np.bincount(place, weights * probability[0]) / total,
        "observed": observed,
        "low": np.array([low for low, _ in ends]),
        "high": np.array([high for _, high in ends]),
    }


def calibration_slope(scored: Scored) -> Estimate:
    """Of a logistic regression of the truth on the log odds. Under 1, they are too extreme."""
    odds = _log_odds(scored)
    if np.ptp(odds) < 1e-9:
        return undefined("every row has the same probability")
    return _last_coefficient(scored, np.column_stack([np.ones(len(odds)), odds - odds.mean()]), 0.0)


def calibration_intercept(scored: Scored) -> Estimate:
    """The same regression's, with the slope held at 1. Above 0, the probabilities are too low."""
    return _last_coefficient(scored, np.ones((len(scored), 1)), _log_odds(scored))


def _log_odds(scored: Scored) -> Array:
    assert scored.predictions.probability is not None
    return _logit(scored.predictions.probability[0])


def _last_coefficient(scored: Scored, design: Array, offset: Array | float) -> Estimate:
    """By Newton's method, with a sandwich variance that allows for weights and groups."""
    truth, coefficients = scored.truth, np.zeros(design.shape[1])
    if np.ptp(truth.y) == 0:
        return undefined("the rows are all of one class")
    weights = np.ones(len(scored)) if truth.weights is None else truth.weights / truth.weights.max()
    for _ in range(_MOST_ROUNDS):
        fitted = special.expit(design @ coefficients + offset)
        terms = design * (weights * ((truth.y == truth.positive) - fitted))[:, None]
        inverse = np.linalg.pinv((design.T * (weights * fitted * (1 - fitted))) @ design)
        step = inverse @ terms.sum(0)
        coefficients += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-8:
            break
    if np.abs(step).max() >= 1e-8 or np.abs(terms).max() < 1e-8:
        return undefined("the probabilities part the classes perfectly")
    value, influences = float(coefficients[-1]), terms @ inverse[-1]
    if scored.units is not None:
        influences = np.bincount(scored.units, influences)
    if (units := len(influences)) < 2:
        return Estimate(value, math.nan, math.nan, "too few groups for an interval", scored.level)
    error = math.sqrt(influences @ influences * units / (units - 1))
    half = critical(scored.level, scored.freedom) * error
    return Estimate(value, value - half, value + half, "sandwich", scored.level)


def _logit(probability: Array, ordered: bool = True) -> Array:
    """Log odds. Extreme ones would rule the fit, so they are drawn in, and keep their order.

    A map from format 1 is not `ordered`: it was learned with the extremes cut off.
    """
    kept = np.clip(probability, 1e-4, 1 - 1e-4)
    moderate = np.log(kept / (1 - kept))
    if not ordered:
        return moderate
    inside = np.clip(probability, 5e-324, 1 - 2**-53)
    beyond = np.log(inside) - np.log1p(-inside) - moderate + (probability == 1) - (probability == 0)
    return moderate + np.sign(beyond) * np.log1p(np.abs(beyond))


def learn(method: CalibrationMethod, truth: Truth, probability: Array) -> list[CalibrationMap]:
    """A map for the positive class; with more than two classes, one for each."""
    require_choice("calibration", method, CalibrationMethod)
    weights = (
        np.ones(len(truth.y)) if truth.weights is None else truth.weights / truth.weights.mean()
    )
    places = [truth.positive] if truth.classes == 2 else range(truth.classes)
    columns = probability.reshape(len(truth.y), -1).T
    return [
        _learn_one(method, p, truth.y == k, weights) for k, p in zip(places, columns, strict=True)
    ]


def _learn_one(
    method: CalibrationMethod, probability: Array, positive: Array, weights: Array
) -> CalibrationMap:
    if method == "sigmoid":
        return {"line": fit_sigmoid(_logit(probability), positive, weights), "ordered": True}
    distinct, level = np.unique(probability, return_inverse=True)
    total = np.bincount(level, weights)
    fitted = isotonic_regression(np.bincount(level, weights * positive) / total, weights=total)
    ends = np.unique(np.r_[fitted.blocks[:-1], fitted.blocks[1:] - 1])
    # No finite sample shows that a class is impossible.
    margin = 1 / (len(positive) + 2)
    return {"x": distinct[ends], "y": np.clip(fitted.x[ends], margin, 1 - margin)}


def apply(maps: list[CalibrationMap], probability: Array) -> Array:
    """Calibrated probabilities, in the shape given."""
    columns = probability.reshape(-1, len(maps)).T
    mapped = np.column_stack(
        [
            sigmoid(m["line"], _logit(p, "ordered" in m))
            if "line" in m
            else np.interp(p, m["x"], m["y"])
            for m, p in zip(maps, columns, strict=True)
        ]
    )
    return (mapped / mapped.sum(1, keepdims=True) if len(maps) > 1 else mapped).reshape(
        probability.shape
    )
