"""The arrays that the tree kernels read and write."""

from collections.abc import Callable
from typing import NamedTuple, NotRequired, Protocol

import numpy as np

from foldwise.arrays import LANES, Array, aligned_zeros
from foldwise.components import Parameter
from foldwise.models.score import LinkedTrees

LEFT, RIGHT, UNDECIDED = 0, 1, 2
LEAF = -1
NO_LIMIT = 1 << 30
MAX_DEPTH = Parameter("max_depth", None, "whole", low=1, high=NO_LIMIT, simpler="lower")
SURROGATES = 5
TINY = 64  # a node of so few rows can be sorted by comparing every pair
NUMBERS = 0  # as a count of classes, a numeric target
# With more than two classes, no ordering of a column's levels is sure to hold its best split.
MOST_LEVELS_TO_ENUMERATE = 12
BLANK = 255  # the bin of a missing value
GROUP_BITS = 2  # bins that differ only in so many last bits make a group

MOST_ROWS_IN_LANES = 8191  # as many as a packed word can count

# Sums are integers: they are exact in any order, and add faster than floats. A row's *mass* holds
# its weight above ROW_BITS and a 1 below, so that one addition sums both weight and rows.
ROW_BITS = 26
ROW_MASK = (1 << ROW_BITS) - 1
WEIGHT_BITS = 35

# A split sends a row to node `child` or `child + 1`. A split on categories lists its levels in
# `levels[first:last]` as 2 * level + side. A leaf lists its answer in `outputs[first:last]`.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("column", "i4"),
        ("child", "i4"),
        ("first", "i4"),
        ("last", "i4"),
        ("gain", "f4"),
        ("missing", "u1"),  # the side for a missing value or an unseen level
        ("flipped", "u1"),  # set on a surrogate whose low values go right
    ],
    align=True,
)
# A split that a CART node did not make: a surrogate or a rival. Its gain has full precision.
ALTERNATIVE = np.dtype(
    [(name, "f8" if name == "gain" else NODE[name]) for name in NODE.names or ()], align=True
)
NO_ALTERNATIVES = np.zeros((0, SURROGATES), ALTERNATIVE)
# A class and its share of a leaf; for a numeric target, 0 and the mean.
OUTPUT = np.dtype([("value", "f8"), ("label", "i4")], align=True)
PENDING = np.dtype([("node", "i8"), ("start", "i8"), ("stop", "i8"), ("depth", "i8")])


class Node(Protocol):
    """A record of `NODE` or `ALTERNATIVE`, as a kernel sees it."""

    threshold: float
    column: int
    child: int
    first: int
    last: int
    gain: float
    missing: int
    flipped: int


class Pending(Protocol):
    """A record of `PENDING`: a node that is yet to be grown."""

    node: int
    start: int
    stop: int
    depth: int


class Batch(LinkedTrees):
    """Some grown trees, end to end."""

    rivals: NotRequired[Array]


class PrunedTree(Batch):
    """One CART tree. The arrays have an entry for each node of the tree before pruning."""

    rows: Array
    risk: Array
    value: Array
    complexity: Array  # the price at which a split goes; 0 for a leaf or a pruned node
    answering: Array  # the node that answers for it after pruning
    cp: float
    classes: int
    columns: list[list[object]]  # as `Column.to_json` gives them
    # A fit that is not kept puts off its surrogates until a blank needs them.
    regrow: NotRequired[Callable[[], list[PrunedTree]] | None]


def min_leaf_parameter(default: int | None) -> Parameter:
    return Parameter(
        "min_leaf",
        default,
        "whole",
        low=1,
        log=True,
        simpler="higher",
        limit=lambda rows, _: rows // 2,
    )


class Ranks(NamedTuple):
    """A table coded as ranks, one row per column. Only the narrowest array that fits is filled."""

    narrow: Array
    medium: Array
    wide: Array
    distinct: Array  # how many values each column has, which is also the code of a missing one
    categorical: Array
    table: Array
    # Each column's distinct values, end to end. With wide codes they could double the table, so
    # there are none, and a value is read from a row of `table` that has it.
    values: Array
    offset: Array  # where each column starts in `values`


class Binned(NamedTuple):
    """The numeric columns of one fit's rows, in bins. It has no rows if splits are exact."""

    codes: Array  # column after column; and then again, row after row
    ranges: Array  # the least and the greatest value in each bin of each column
    mixed: Array  # for each column, a bit for each group of bins that holds several values
    rows: int


class Rows(NamedTuple):
    """The rows to learn from."""

    source: Array  # each one's position in `Ranks`
    target: Array
    weight: Array
    classes: int


class Rules(NamedTuple):
    """When and how to split."""

    mtry: int
    min_split: int
    min_leaf: int
    max_depth: int
    min_risk: float
    surrogates: bool = False


class Trees(NamedTuple):
    """Grown trees, end to end. `sizes` counts the nodes, levels and outputs in use."""

    nodes: Array
    levels: Array
    outputs: Array
    rivals: Array  # for CART: each node's best columns with their gains, its own first
    roots: Array
    sizes: Array


class Bins(NamedTuple):
    """One node's rows, ready to be summed by rank, and the histogram of one column."""

    mass: Array
    moment: Array  # weight times centred target, for a numeric target
    channel: Array  # the row's class, numbered among those in the node
    places: Array  # where the row starts in `Binned.codes`
    codes: Array
    links: Array  # the next row that has the same code
    sums: Array  # a bin for each rank: a mass for each class, or the mass and the moment
    marks: Array  # a bit for each rank that occurs
    blocks: Array  # a bit for each word of `marks` in use
    listed: Array  # for each word of `marks`: its bits, and how many ranks come before them
    placed: Array  # a tiny node's codes: in order, and as they came
    used: Array  # the ranks that occur, in order
    running: Array  # running totals along `used`: the mass in row 0, and moments below it
    arranged: Array  # the same, for another arrangement of the ranks
    by_class: Array  # each class's weight: in all, and to the left of a cut
    gains: Array
    keys: Array
    order: Array
    sides: Array  # the best split of a column's levels, as 2 * level + side


class Block(NamedTuple):
    """The binned columns that are searched together, each in a lane."""

    starts: Array  # where each column starts in `Binned.codes`
    lanes: Array  # 0, 1, 2 and so on
    words: Array  # each row's count, weight and moment
    cells: Array  # for each row, its place in `sums` in each lane
    sums: Array  # of the words, bins by lanes
    gains: Array
    cuts: Array  # 2 * the last bin that goes left + the blanks' side
    fullest: Array  # the count in the fullest bin, with its code in the last byte


class Work(NamedTuple):
    """Scratch space for growing one tree at a time."""

    items: Array  # position << 32 | source, in two rows that alternate with depth
    tags: Array  # beside each item, its mass with its class in place of the 1
    weight: Array
    target: Array
    class_weight: Array
    class_mass: Array
    class_channel: Array
    levels: Array  # the best split on categories so far
    columns: Array
    level_side: Array
    side: Array
    pending: Array
    random: Array
    block: Block


def scratch(ranks: Ranks, rows: Rows) -> tuple[Bins, Work]:
    """Allocate what one thread needs to grow trees on these rows."""
    n, width = len(rows.source), 2 if rows.classes <= 2 else rows.classes + 1
    codes = max(int(ranks.distinct.max()), BLANK) + 1
    listed = max(min(codes, n), 1 << MOST_LEVELS_TO_ENUMERATE) + 4
    bins = Bins(
        mass=np.empty(n + LANES, np.int64),
        moment=np.empty(n, np.int64),
        channel=np.empty(n, np.uint32),
        places=np.empty(n + LANES, np.int64),
        codes=np.empty(n + TINY, np.uint32),
        links=np.empty(n, np.uint32),
        sums=np.zeros(codes * width, np.int64),
        marks=np.zeros(codes // 64 + 1, np.uint64),
        blocks=np.zeros(codes // 4096 + 1, np.uint64),
        listed=np.empty((codes // 64 + 1, 2), np.uint64),
        placed=np.empty((2, TINY), np.uint32),
        used=np.empty(listed, np.uint32),
        running=np.empty((width, listed), np.int64),
        arranged=np.empty((width, listed), np.int64),
        by_class=np.empty((2, width)),
        gains=np.empty(listed),
        keys=np.empty(listed),
        order=np.empty(listed, np.uint32),
        sides=np.empty(listed, np.uint32),
    )
    work = Work(
        items=np.empty((2, n), np.uint64),
        tags=np.empty((2, n), np.int64),
        weight=np.empty(n),
        target=np.empty(n),
        class_weight=np.zeros(rows.classes + 1),
        class_mass=np.zeros(rows.classes + 1, np.int64),
        class_channel=np.zeros(rows.classes + 1, np.uint32),
        levels=np.empty(codes, np.uint32),
        columns=np.empty(len(ranks.distinct), np.uint32),
        level_side=np.empty(codes, np.uint8),
        side=np.empty(n + LANES, np.uint8),
        pending=np.empty(n + 1, PENDING),
        random=np.zeros(1, np.uint64),
        block=Block(
            starts=np.zeros(LANES, np.int64),
            lanes=np.arange(LANES, dtype=np.int16),
            words=np.empty(min(n, MOST_ROWS_IN_LANES), np.int64),
            cells=np.empty(min(n, MOST_ROWS_IN_LANES) * LANES, np.int16),
            sums=aligned_zeros((BLANK + 1) * LANES),
            gains=np.empty(LANES, np.float32),
            cuts=np.empty(LANES, np.int32),
            fullest=np.empty(LANES, np.int32),
        ),
    )
    return bins, work
