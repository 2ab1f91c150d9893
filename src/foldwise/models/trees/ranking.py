"""Code a table's columns as ranks, once for all the trees and folds that read it.

Ranks keep only the order of the values, and a threshold is set between two values of its own
node. So a tree is the same whether or not held-out rows were among those coded.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.models.trees.layout import Ranks

_BLOCK_CELLS, _FEW_ROWS = 1 << 17, 1000


def rank_columns(x: Array, categorical: Array) -> Ranks:
    """Replace each value by its place among its column's distinct values."""
    n, p = x.shape
    codes, most = np.empty((p, n), np.uint8), 255
    # Only the pages that are filled take memory.
    values, ends = np.empty(p * n + int(np.nansum(np.fmax.reduce(x[:, categorical]) + 1))), [0]
    step = max(8 if n < 100_000 else 2, _BLOCK_CELLS // n)
    for start in range(0, p, step):
        block = np.ascontiguousarray(x[:, start : start + step].T)
        for j, (distinct, own) in enumerate(_coded(block, categorical[start:][:step]), start):
            if len(distinct) >= most:
                codes = codes.astype(
                    np.promote_types(codes.dtype, np.min_scalar_type(own.max())), copy=False
                )
                most = np.iinfo(codes.dtype).max
            codes[j] = own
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


def _coded(block: Array, categorical: Array) -> list[tuple[Array, Array]]:
    """Each column's distinct values and codes. Those that need a sort are sorted together."""
    found = {j: _levels(block[j]) for j in np.flatnonzero(categorical).tolist()}
    if block.shape[1] > _FEW_ROWS:
        whole = {j: _whole(column) for j, column in enumerate(block) if j not in found}
        found |= {j: pair for j, pair in whole.items() if pair is not None}
    rest = [j for j in range(len(block)) if j not in found]
    found |= dict(zip(rest, _sorted(block[rest] if found else block), strict=True))
    return [found[j] for j in range(len(block))]


def _whole(column: Array) -> tuple[Array, Array] | None:
    """Counts, pixels and the like need no sort."""
    low = column.min()
    if column.max() - low < 4 * len(column) and (column[0] - low) % 1 == 0:
        whole = (column - low).astype(np.intp)
        if np.array_equal(whole + low, column):
            occurs = np.bincount(whole) > 0
            return np.flatnonzero(occurs) + low, (np.cumsum(occurs) - 1)[whole]
    return None


def _sorted(block: Array) -> list[tuple[Array, Array]]:
    """Blanks come last, and share the code after the last value's."""
    filled = np.where(np.isnan(block), np.inf, block)
    order = np.argsort(filled) + np.arange(len(block))[:, None] * block.shape[1]
    ordered, starts = filled.take(order), np.ones(block.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts[:, 1:])
    codes = np.empty(block.shape, np.uint32)
    codes.put(order, np.cumsum(starts, 1, np.uint32) - 1)
    starts &= ordered < np.inf
    return [(values[new], own) for values, new, own in zip(ordered, starts, codes, strict=True)]
