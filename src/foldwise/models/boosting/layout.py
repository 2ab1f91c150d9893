"""The arrays that boosting's kernels read and write, and the state that a fit leaves."""

from typing import NamedTuple, TypedDict

import numpy as np

from foldwise.arrays import Array, State
from foldwise.io.bounds import require, within
from foldwise.models.family import Outputs
from foldwise.models.shares import class_shares

MOST_BINS = 255
MOST_LEAVES = 4096
# Features are taken this many at a time: one word of codes, and one vector of sums.
LANES = 8

# A feature is one way to turn a column into codes of one byte. A number's code is `base` plus how
# many of `cuts[first:last]` lie below it. A category's is its level's entry in `lookup[first:last]`.
FEATURE = np.dtype(
    [
        ("column", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("bins", "u1"),
        ("base", "u1"),
        ("blank", "u1"),  # the code of a blank
        ("categorical", "?"),
        ("ordered", "?"),  # if not, a split sets one code against the rest
    ],
    align=True,
)
# A row stays in its leaf if its code is from `low` to `high`. If not, a free tree's split i moves
# it from leaf `parent` to leaf i + 1, and a symmetric tree's adds 2 ** i to whichever leaf it is in.
SPLIT = np.dtype(
    [("feature", "u4"), ("gain", "f4"), ("parent", "u2"), ("low", "u1"), ("high", "u1")], align=True
)


class Coding(TypedDict):
    """How a table becomes codes."""

    features: Array
    cuts: Array
    lookup: Array


class Trees(NamedTuple):
    """Each array's first axis is the tree."""

    sizes: Array  # how many of its splits are in use
    splits: Array
    values: Array  # by output and leaf
    covers: Array  # by leaf: the weight of the training rows that reach it


class Boosted(TypedDict):
    """A fitted model. Its scores are `start` plus the values of the leaves that a row reaches."""

    coding: Coding
    symmetric: bool
    sizes: Array
    splits: Array
    values: Array
    covers: Array
    start: Array
    classes: int
    present: Array
    # A numeric target is `centre` plus `spread` times the score.
    centre: float
    spread: float


def trees_of(state: Boosted) -> Trees:
    return Trees(state["sizes"], state["splits"], state["values"], state["covers"])


def splits_in_use(state: Boosted) -> Array:
    """Trees by splits."""
    return np.arange(state["splits"].shape[1]) < state["sizes"][:, None]


def outputs_of(scores: Array, state: State) -> Outputs:
    """`scores` is settings by rows by outputs."""
    if state["classes"]:
        return Outputs(class_shares(scores, state))
    return Outputs(scores * state["spread"] + state["centre"])


def column_gains(state: Boosted, columns: int) -> Array:
    splits = state["splits"][splits_in_use(state)]
    sources = state["coding"]["features"]["column"][splits["feature"]]
    return np.bincount(sources, splits["gain"], columns)


def verify_boosted(state: Boosted, columns: int) -> None:
    """Every index that the kernels follow is in bounds."""
    coding, trees = state["coding"], trees_of(state)
    features = coding["features"]
    for name, array, dtype, dimensions in (
        ("features", features, FEATURE, 1),
        ("cuts", coding["cuts"], np.float64, 1),
        ("lookup", coding["lookup"], np.uint8, 1),
        ("sizes", trees.sizes, np.int64, 1),
        ("splits", trees.splits, SPLIT, 2),
        ("values", trees.values, np.float32, 3),
        ("covers", trees.covers, np.float32, 2),
        ("start", state["start"], np.float64, 1),
    ):
        require(array.dtype == dtype and array.ndim == dimensions, f"the type of {name}")
    require(within(features["column"], 0, columns), "a feature's column")
    categorical = features["categorical"]
    ends = np.where(categorical, len(coding["lookup"]), len(coding["cuts"]))
    require(within(features["first"], 0, ends + 1), "a feature's list")
    require(within(features["last"], features["first"] + categorical, ends + 1), "a feature's list")
    count, most_splits = trees.splits.shape
    leaves = 2**most_splits if state["symmetric"] else most_splits + 1
    require(leaves <= MOST_LEAVES and trees.sizes.shape == (count,), "a tree")
    require(trees.values.shape == (count, len(state["start"]), leaves), "a leaf's value")
    require(trees.covers.shape == (count, leaves), "a leaf's weight")
    require(within(trees.sizes, 0, most_splits + 1), "a tree's size")
    require(trees.splits["feature"][splits_in_use(state)] < len(features), "a split's feature")


class Rows(NamedTuple):
    """The rows to learn from."""

    codes: Array  # features by rows
    target: Array  # a standardised number, or the place of the class
    weights: Array
    scores: Array  # outputs by rows
    classifying: bool
    weighted: bool


class Rules(NamedTuple):
    """How to grow a tree."""

    symmetric: bool
    rate: float
    penalty: float
    min_leaf: int
    row_share: float
    column_share: float
    noise: float
    seed: int


class Grid(NamedTuple):
    """Where a histogram keeps each feature's bins: by block of features, then bin, then lane."""

    starts: Array  # each block's first cell, and then the cell that holds the total
    carries: Array  # by feature: all bits set if its bins are summed in order, or else none
    features: int


# A leaf of the tree being grown. Its rows are `order[start:stop]`.
LEAF = np.dtype(
    [
        ("start", "i8"),
        ("stop", "i8"),
        ("slot", "i8"),
        ("feature", "i8"),
        ("cut", "i8"),
        ("gain", "f8"),
    ]
)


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
    histograms: Array  # slots by planes by cells
    gains: Array  # by cell
    best: Array  # by feature
    leaves: Array
    sums: Array  # by leaf: two sums and a count
