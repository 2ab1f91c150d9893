"""Put a fit's numeric columns in bins, whose codes of one byte stay in the cache.

A value's code follows its quantile among the fit's own rows. Each four codes make a *group*. Small
nodes search only between groups, since one word then has a bit for each.
"""

from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
from numba import uint64

from foldwise.arrays import Array
from foldwise.compiling import inline, kernel
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.trees.layout import BLANK, GROUP_BITS, Binned, Ranks, Rows

_GROUP = 1 << GROUP_BITS
_CODES = BLANK + 1 - _GROUP  # the last group is for blanks
_TILE = 32
# An entry goes when its split's rows do.
_LATEST: WeakKeyDictionary[Table, tuple[Array | None, Binned]] = WeakKeyDictionary()
_LOCKS: WeakKeyDictionary[Table, Lock] = WeakKeyDictionary()


def unbinned() -> Binned:
    return _allocated(rows=0, columns=0)


def shared_bins(sample: Sample, ranks: Ranks, rows: Rows, run: Run) -> Binned:
    """All the forests on one split read one copy, which leaves more room in the cache."""
    with _LOCKS.setdefault(sample.x, Lock()):
        weights, binned = _LATEST.get(sample.x, (None, None))
        if binned is None or weights is not sample.weights:
            binned = bin_columns(ranks, rows, run)
            _LATEST[sample.x] = sample.weights, binned
        return binned


def bin_columns(ranks: Ranks, rows: Rows, run: Run) -> Binned:
    n, columns = len(rows.source), len(ranks.distinct)
    binned = _allocated(n, columns)
    by_column, by_row = binned.codes.reshape(2, -1)
    by_column, by_row = by_column.reshape(columns, n), by_row.reshape(n, columns)
    table = next(codes for codes in (ranks.narrow, ranks.medium, ranks.wide) if codes.size)

    def code(share: Array) -> None:
        counts, holders = np.zeros((2, int(ranks.distinct.max()) + 1), np.uint32)
        _code_columns(ranks, table, rows, share, counts, holders, by_column, binned)

    run.map(code, np.array_split(np.flatnonzero(~ranks.categorical), run.threads))
    _transpose(by_column, by_row)
    return binned


def _allocated(rows: int, columns: int) -> Binned:
    return Binned(
        codes=np.zeros(2 * rows * columns, np.uint8),
        ranges=np.zeros((columns, BLANK + 1, 2)),
        mixed=np.zeros(columns, np.uint64),
        rows=rows,
    )


@kernel("the forest's bins")
def _code_columns(
    ranks: Ranks,
    table: Array,
    rows: Rows,
    columns: Array,
    counts: Array,
    holders: Array,
    by_column: Array,
    binned: Binned,
) -> None:
    """`counts` and `holders` are room for each rank's number of rows, and for one of those rows."""
    for column in columns:
        own, distinct = table[column], ranks.distinct[column]
        for rank in range(uint64(distinct + 1)):
            counts[rank] = 0
        for i in range(uint64(len(rows.source))):
            rank = own[uint64(rows.source[i])]
            counts[rank] += rows.weight[i] > 0
            holders[rank] = rows.source[i]
        _number_bins(ranks.table, column, counts[:distinct], holders, binned)
        counts[distinct], codes = BLANK, by_column[column]
        for i in range(uint64(len(rows.source))):
            codes[i] = counts[own[uint64(rows.source[i])]]


@inline
def _number_bins(table: Array, column: int, counts: Array, holders: Array, binned: Binned) -> None:
    """Replace each rank's count by its code. Note each bin's range, and the groups that mix."""
    rows = values = total = 0
    for count in counts:
        rows, values = rows + count, values + (count > 0)
    # Each of a few values gets a group. Among many, a common one takes about a group and no more.
    most = 1 if values * _GROUP <= _CODES else rows * _GROUP // _CODES + 1
    for count in counts:
        total += min(count, most)
    step = _GROUP if most == 1 else _CODES / total
    ranges, before, last_code, last_rank, mixed = binned.ranges[column], 0, -1, 0, uint64(0)
    for rank in range(len(counts)):
        count, code = counts[uint64(rank)], min(int(before * step), _CODES - 1)
        counts[uint64(rank)], before = code, before + min(count, most)
        occurs = count > 0
        shares_group = occurs & (code >> GROUP_BITS == last_code >> GROUP_BITS)
        mixed |= uint64(shares_group) << uint64(code >> GROUP_BITS)
        if occurs & (code != last_code):
            ranges[code, 0] = table[holders[rank], column]
            if last_code >= 0:
                ranges[last_code, 1] = table[holders[last_rank], column]
            last_code = code
        last_rank = rank if occurs else last_rank
    if values:
        ranges[last_code, 1] = table[holders[last_rank], column]
    binned.mixed[column] = mixed


@kernel("the forest's bins")
def _transpose(by_column: Array, by_row: Array) -> None:
    """In tiles, so that each line of the cache is used up before it is dropped."""
    for tile in range(0, len(by_row), _TILE):
        for column in range(uint64(len(by_column))):
            for row in range(uint64(tile), uint64(min(tile + _TILE, len(by_row)))):
                by_row[row, column] = by_column[column, row]
