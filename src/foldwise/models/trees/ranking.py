"""Code a table's columns as ranks, once for all the trees and folds that read it.

Ranks keep only the order of the values, and a threshold is set between two values of its own
node. So a tree is the same whether or not held-out rows were among those coded.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.models.trees.layout import Ranks

_BLOCK_CELLS = 1 << 20


def rank_columns(x: Array, categorical: Array) -> Ranks:
    """Replace each value by its place among its column's distinct values."""
    n, p = x.shape
    codes = np.empty((p, n), np.uint8)
    # Only the pages that are filled take memory.
    values, ends = np.empty(p * n + int(np.nansum(np.fmax.reduce(x[:, categorical]) + 1))), [0]
    step = max(4, _BLOCK_CELLS // n)
    for start in range(0, p, step):
        for j, column in enumerate(np.ascontiguousarray(x[:, start : start + step].T), start):
            distinct, column_codes = _levels(column) if categorical[j] else _ranks(column)
            needed = np.min_scalar_type(column_codes.max())
            codes = codes.astype(np.promote_types(codes.dtype, needed), copy=False)
            codes[j] = column_codes
            ends.append(ends[-1] + len(distinct))
            values[ends[-2] : ends[-1]] = distinct
    narrow, medium, wide = (
        codes if codes.dtype == dtype else np.empty((0, 0), dtype)
        for dtype in (np.uint8, np.uint16, np.uint32)
    )
    return Ranks(narrow, medium, wide, np.diff(ends), categorical, values, np.array(ends[:-1]))


def _levels(column: Array) -> tuple[Array, Array]:
    count = int(np.fmax.reduce(column, initial=0)) + 1
    return np.arange(count, dtype=float), np.where(np.isnan(column), count, column).astype(np.intp)


def _ranks(column: Array) -> tuple[Array, Array]:
    low = column.min()
    if column.max() - low < 4 * len(column):
        whole = (column - low).astype(np.intp)
        if np.array_equal(whole + low, column):
            # Counts, pixels and the like need no sort.
            occurs = np.bincount(whole) > 0
            return np.flatnonzero(occurs) + low, (np.cumsum(occurs) - 1)[whole]
    distinct, codes = np.unique(column, return_inverse=True)
    return distinct[~np.isnan(distinct)], codes
