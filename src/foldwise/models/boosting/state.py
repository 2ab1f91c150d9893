"""A fitted boosting model, as arrays."""

from typing import NamedTuple, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.io.bounds import require, within
from foldwise.models.family import Outputs
from foldwise.models.shares import class_shares

MOST_BINS = 255
MOST_LEAVES = 4096

# A feature is one way to turn a column into codes of one byte. A number's code is `offset` plus
# how many of `cuts[first:last]` lie below it. A category's is in `lookup[first:last]`.
FEATURE = np.dtype(
    [
        ("column", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("bins", "u1"),
        ("offset", "u1"),
        ("blank", "u1"),  # the code of a blank
        ("categorical", "?"),
        ("ordered", "?"),  # if not, a split sets one code against the rest
    ],
    align=True,
)
# A row stays in its leaf if its code is from `low` to `high`. If not, a free tree's split i moves
# it from leaf `parent` to leaf i + 1, and a symmetric tree's adds 2 ** i to its leaf.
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


class Scale(TypedDict):
    """What turns scores into predictions."""

    classes: int
    present: Array
    # A numeric target is `centre` plus `spread` times the score.
    centre: float
    spread: float


class Boosted(Scale):
    """A fitted model. Its scores are `start` plus the values of the leaves that a row reaches."""

    coding: Coding
    symmetric: bool
    sizes: Array
    splits: Array
    values: Array
    start: Array


def trees_of(state: Boosted) -> Trees:
    return Trees(state["sizes"], state["splits"], state["values"])


def splits_in_use(state: Boosted) -> Array:
    """Trees by splits."""
    return np.arange(state["splits"].shape[1]) < state["sizes"][:, None]


def outputs_of(scores: Array, state: Scale) -> Outputs:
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
        ("start", state["start"], np.float64, 1),
    ):
        require(array.dtype == dtype and array.ndim == dimensions, f"the type of {name}")
    require(within(features["column"], 0, columns), "a feature's column")
    categorical = features["categorical"]
    ends = np.where(categorical, len(coding["lookup"]), len(coding["cuts"]))
    require(within(features["first"], 0, ends + 1), "a feature's list")
    require(within(features["last"], features["first"] + categorical, ends + 1), "a feature's list")
    count, most_splits = trees.splits.shape
    leaves = 2 ** min(most_splits, 32) if state["symmetric"] else most_splits + 1
    require(leaves <= MOST_LEAVES and trees.sizes.shape == (count,), "a tree")
    require(trees.values.shape == (count, len(state["start"]), leaves), "a leaf's value")
    require(within(trees.sizes, 0, most_splits + 1), "a tree's size")
    require(trees.splits["feature"][splits_in_use(state)] < len(features), "a split's feature")
