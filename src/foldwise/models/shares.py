"""From a model's raw scores to probabilities for all the classes, including any it never saw."""

from typing import ReadOnly, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample


class Classes(TypedDict):
    """The part of a state that says which classes its scores are for."""

    classes: ReadOnly[int]  # 0 for a numeric target
    present: ReadOnly[Array | None]


def softmax(scores: Array, axis: int = -1) -> Array:
    shares = np.exp(scores - scores.max(axis, keepdims=True))
    return shares / shares.sum(axis, keepdims=True)


def present_classes(sample: Sample) -> tuple[Array, Array]:
    """The classes that have rows, and each row's place among them. Of two, the positive is last."""
    present = np.flatnonzero(np.bincount(sample.y, minlength=sample.classes))
    if sample.classes == len(present) == 2 and sample.positive == 0:
        return present[::-1], 1 - sample.y
    if len(present) == sample.classes:
        return present, sample.y
    return present, np.searchsorted(present, sample.y)


def class_shares(scores: Array, state: Classes) -> Array:
    """`scores` has a last axis for the state's `present` classes.

    If it is one short, the first scores 0.
    """
    present, last = state["present"], scores.ndim - 1
    assert present is not None
    scores = scores.transpose(last, *range(last))
    full = np.full((state["classes"], *scores.shape[1:]), -np.inf)
    full[present[0]] = 0.0
    full[present[len(present) - len(scores) :]] = scores
    return softmax(full, axis=0).transpose(*range(1, last + 1), 0)
