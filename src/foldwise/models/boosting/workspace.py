"""What the kernel that grows trees is given. It allocates nothing itself."""

import math
from typing import NamedTuple

import numpy as np

from foldwise.arrays import LANES, Array, aligned_zeros
from foldwise.limits import require_memory
from foldwise.models.boosting.plan import MOST_GRADIENTS, Plan, planes_of

# Rows are dealt with in shards. They follow from the rows alone, so that the order in which floats
# are summed does not depend on the threads.
_LEAST_SHARD_ROWS = 8192
_MOST_SHARDS = 64

# A leaf of the tree being grown. Its rows are `order[start:stop]`.
GROWING_LEAF = np.dtype(
    [
        ("start", "i8"),
        ("stop", "i8"),
        ("slot", "i8"),
        ("split", "i8"),
        ("gain", "f8"),
    ]
)
# The sums over a shard's rows: of the sizes of their gradients, and then over those that are drawn.
SHARD = np.dtype(
    [("sizes", "f8"), ("gradient", "f8"), ("hessian", "f8"), ("drawn", "i8"), ("offset", "i8")]
)
# Where the tree being grown stands, for every thread to read.
PROGRESS = np.dtype(
    [
        ("tree", "i8"),
        ("stage", "i8"),
        ("leaf", "i8"),  # whose histogram is being summed
        ("mean_size", "f8"),
        ("gradient_unit", "f4"),
        ("hessian_unit", "f4"),
    ]
)


class Rows(NamedTuple):
    """The rows to learn from."""

    codes: Array  # features by rows
    target: Array  # a standardised number, or the place of the class
    weights: Array
    scores: Array  # outputs by rows
    classifying: bool
    weighted: bool
    seed: int


class Grid(NamedTuple):
    """Where a histogram keeps each feature's bins: by block of features, then bin, then lane."""

    starts: Array  # each block's first cell, and then the end
    carries: Array  # by feature: all bits set if its bins are summed in order, or else none
    cuts: Array  # by feature: how many splits it has


class Splits(NamedTuple):
    """The splits that a tree tries, feature by feature."""

    counts: Array  # by feature
    features: Array
    cells: Array  # where each is in a histogram
    tags: Array  # random bits, the same for all the splits of a feature
    scores: Array


def grid_of(features: Array) -> Grid:
    """The features come with the most bins first."""
    lengths = features["bins"][::LANES].astype(np.int64) * LANES
    carries = np.zeros(len(lengths) * LANES, np.int64)
    carries[: len(features)][features["ordered"]] = -1
    cuts = np.maximum(features["bins"].astype(np.int64) - features["ordered"], 1)
    return Grid(np.concatenate([[0], np.cumsum(lengths)]), carries, cuts)


class Work(NamedTuple):
    """Scratch space for growing one tree at a time."""

    words: Array  # the codes again, as rows by blocks of features
    gradients: Array  # outputs by rows
    hessians: Array
    sketch: Array  # the gradients that splits are judged by: `gradients`, unless there are many
    curvature: Array  # one hessian for all of a row's outputs
    factors: Array  # 0 for a row that this tree did not draw, or 1 over its chance
    packed: Array  # planes by rows; see `histograms`
    order: Array
    spare: Array
    reached: Array  # each row's leaf
    histograms: Array  # threads by planes by cells; empty when not in use
    tried: Splits
    sides: Array  # slots by planes by splits
    gains: Array  # by split
    leaves: Array
    sums: Array  # by shard, output and leaf: gradient, hessian, weight and count
    shards: Array
    shard_rows: int
    progress: Array
    counters: Array  # see `growing`


def work_for(rows: Rows, grid: Grid, plan: Plan, threads: int) -> Work:
    outputs, count = rows.scores.shape
    cells, planes = int(grid.starts[-1]), planes_of(outputs, plan.min_leaf)
    slots = plan.leaves // 2 if plan.symmetric else plan.leaves - 1
    counts = np.minimum(grid.cuts, plan.cuts)
    features = np.arange(len(counts), dtype=np.uint32).repeat(counts)
    splits = len(features)
    shard_rows = max(_LEAST_SHARD_ROWS, math.ceil(count / _MOST_SHARDS))
    shards = math.ceil(count / shard_rows)
    require_memory(
        8 * planes * (slots * splits + threads * cells) + 32 * shards * outputs * plan.leaves,
        f"The histograms for {plan.leaves:,} leaves",
        "Use fewer leaves or bins.",
    )
    gradients, hessians = np.empty((2, outputs, count), np.float32)
    is_sketched = outputs > MOST_GRADIENTS
    return Work(
        words=np.zeros((count, len(grid.starts) - 1), np.uint64),
        gradients=gradients,
        hessians=hessians,
        sketch=np.empty((MOST_GRADIENTS, count), np.float32) if is_sketched else gradients,
        curvature=np.empty(count, np.float32) if outputs > 1 else hessians[0],
        factors=np.empty(count, np.float32),
        packed=np.ones((planes, count), np.int64),
        order=np.empty(count, np.uint32),
        spare=np.empty(count, np.uint32),
        reached=np.empty(count, np.uint16),
        histograms=aligned_zeros(threads, planes, cells),
        tried=Splits(
            counts=counts,
            features=features,
            cells=np.empty(splits, np.uint32),
            tags=np.empty(splits, np.uint32),
            scores=np.empty(splits, np.int32),
        ),
        sides=np.empty((slots, planes, splits + 1), np.int64),
        gains=np.zeros(splits, np.float32),
        leaves=np.zeros(plan.leaves, GROWING_LEAF),
        sums=np.empty((shards, outputs, plan.leaves, 4)),
        shards=np.empty(shards, SHARD),
        shard_rows=shard_rows,
        progress=np.zeros(1, PROGRESS),
        counters=np.zeros(4, np.int64),
    )
