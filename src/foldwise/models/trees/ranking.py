"""Code a table's columns as ranks, once for all the trees and folds that read it.

Ranks keep only the order of the values, and a threshold is set between two values of its own
node. So a tree is the same whether or not held-out rows were among those coded.
"""

from functools import partial
from itertools import chain

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.models.trees.layout import Ranks

_BLOCK_CELLS, _FEW_ROWS, _COLUMNS_IN_A_LINE = 1 << 17, 1000, 8
# A column's distinct values, in order; and each row's code.
type Coded = tuple[Array, Array]


def rank_columns(x: Array, categorical: Array, run: Run) -> Ranks:
    """Replace each value by its place among its column's distinct values."""
    n, p = x.shape
    codes, counts, values = np.empty((p, n), np.uint8), np.empty(p, np.int64), []
    step = max(_COLUMNS_IN_A_LINE, _BLOCK_CELLS // n)
    for start in range(0, p, step * run.threads):
        block = slice(start, start + step * run.threads)
        shares = np.array_split(np.arange(p)[block], run.threads)
        coded = run.map(partial(_coded, x, categorical), [own for own in shares if len(own)])
        for j, (distinct, own) in enumerate(chain(*coded), start):
            if len(distinct) >> 8 * codes.itemsize:
                needed = np.min_scalar_type(int(own.max()))
                codes = codes.astype(np.promote_types(codes.dtype, needed), copy=False)
            codes[j], counts[j] = own, len(distinct)
            values.append(np.empty(0) if codes.dtype == np.uint32 else distinct)
    narrow, medium, wide = (
        codes if codes.dtype == dtype else np.empty((0, 0), dtype)
        for dtype in (np.uint8, np.uint16, np.uint32)
    )
    offset = np.cumsum(counts) - counts
    return Ranks(narrow, medium, wide, counts, categorical, x, np.concatenate(values), offset)


def _coded(x: Array, categorical: Array, columns: Array) -> list[Coded]:
    """Short columns are sorted together, since a call for each would cost more than its sort."""
    block = np.ascontiguousarray(x[:, columns[0] : columns[-1] + 1].T)
    together = None if len(x) > _FEW_ROWS else _sorted(block)

    def code(j: int, column: Array) -> Coded:
        if categorical[columns[j]]:
            count = int(np.fmax.reduce(column, initial=0)) + 1
            return np.arange(count, dtype=float), np.where(np.isnan(column), count, column)
        return together[j] if together else _whole(column) or _sorted(column[None])[0]

    return [code(j, column) for j, column in enumerate(block)]


def _whole(column: Array) -> Coded | None:
    """Counts, pixels and the like need no sort."""
    low = column.min()
    if column.max() - low < 4 * len(column) and not ((column[:20] - low) % 1).any():
        whole = (column - low).astype(np.intp)
        if np.array_equal(whole + low, column):
            occurs = np.bincount(whole) > 0
            return np.flatnonzero(occurs) + low, (np.cumsum(occurs) - 1)[whole]
    return None


def _sorted(block: Array) -> list[Coded]:
    """Blanks come last, and share the code after the last value's."""
    filled = np.where(np.isnan(block), np.inf, block)
    order = np.argsort(filled) + np.arange(len(block))[:, None] * block.shape[1]
    ordered, starts = filled.take(order), np.ones(block.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts[:, 1:])
    codes = np.empty(block.size, np.uint32)
    codes[order] = np.cumsum(starts, 1, np.uint32) - 1
    starts &= ordered < np.inf
    return [(ordered[j][starts[j]], own) for j, own in enumerate(codes.reshape(block.shape))]
