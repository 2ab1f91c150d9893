"""What every layer shares of arrays and settings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array
lazy from sklearn.base import BaseEstimator

type Array = NDArray[Any]
# One value for each parameter of a model or step.
type Settings = dict[str, Any]
# Defining a record evaluates its fields' types. Behind an alias, that imports no library.
type Sparse = csr_array
type ScikitEstimator = BaseEstimator


def unique(values: Array) -> Array:
    """As `np.unique`, for many distinct whole numbers, which it would hash rather than sort."""
    return np.unique(values, return_counts=True)[0]
