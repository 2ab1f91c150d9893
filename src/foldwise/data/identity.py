"""Fingerprints of rows and tables."""

import hashlib

import numpy as np

from foldwise.arrays import Array
from foldwise.data.table import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(words: Array) -> Array:
    words ^= words >> np.uint64(32)
    words *= _ODD
    words ^= words >> np.uint64(29)
    return words


def row_hashes(x: Table, y: Array) -> Array:
    """64 bits for each row, equal for rows with the same predictors and target."""
    factors = _mixed(np.arange(1, len(x.columns) + 2, dtype=np.uint64) * _ODD) | np.uint64(1)
    hashes = np.empty(len(x), np.uint64)
    for rows, values in x.blocks():
        block = np.column_stack([values, y[rows]]) + 0.0
        block[np.isnan(block)] = np.inf  # NaN has many bit patterns, and no row holds infinity.
        hashes[rows] = _mixed(block.view(np.uint64)) @ factors
    return hashes


def digest(*parts: Array | str | None) -> str:
    """A short fingerprint of arrays and text."""
    state = hashlib.sha256()
    for part in parts:
        data = (
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
        state.update(hashlib.sha256(data).digest())
    return state.hexdigest()[:32]
