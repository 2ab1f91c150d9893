"""The standard errors of a linear model's coefficients."""

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.metrics.draws import units_of

_FEW_CLUSTERS = 10


def standard_errors(
    sample: Sample, z: Array, residuals: Array, inverse: Array, variance: float, units: Array
) -> Array | None:
    """Terms by outputs: the model's own errors, or Liang and Zeger's where those do not hold.

    Args:
        sample: The rows, for their groups, times and weights.
        z: Terms by rows.
        residuals: Outputs by rows, times weights that add up to 1.
        inverse: The inverse of the mean loss's Hessian.
        variance: The factor that makes `inverse` the covariance, for equal and independent rows.
        units: What turns one output's coefficients into those of the columns.
    """
    own = _errors_in_units(inverse * variance, units)
    if (clusters := _clusters(sample)) is None:
        return own
    if (count := int(clusters.max()) + 1) < 2:
        return None
    sums = inverse @ [np.bincount(clusters, output * term) for output in residuals for term in z]
    correction = count / (count - 1) * (len(sample) - 1) / max(len(sample) - len(z), 1)
    sandwich = _errors_in_units(sums @ sums.T * correction, units)
    # The terms can fit a few clusters exactly, which would leave no error at all.
    return np.maximum(sandwich, own) if count <= max(len(z), _FEW_CLUSTERS) else sandwich


def _clusters(sample: Sample) -> Array | None:
    """Each row's group, block of time, or original. None if rows are equal and independent."""
    if sample.groups is not None or sample.time is not None:
        return units_of(len(sample), sample.groups, sample.time)
    distinct, clusters = np.unique(sample.rows, return_inverse=True)
    equal = sample.weights is None or np.ptp(sample.weights) == 0
    return None if equal and len(distinct) == len(sample) else clusters


def _errors_in_units(covariance: Array, units: Array) -> Array:
    terms = units.shape[1]
    sizes = np.abs(units).max(1, keepdims=True)
    # Squares of the units themselves could overflow.
    directions = units / np.where(sizes > 0, sizes, 1)
    blocks = (covariance[k : k + terms, k : k + terms] for k in range(0, len(covariance), terms))
    variances = np.column_stack([((directions @ own) * directions).sum(1) for own in blocks])
    return sizes * np.sqrt(np.abs(variances))
