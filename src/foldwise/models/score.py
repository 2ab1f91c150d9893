"""A model's raw score as a sum of terms and trees: the form that has exact Shapley values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from foldwise.arrays import Array


class LinkedTrees(TypedDict):
    """Trees end to end, in the arrays that `trees.layout` describes."""

    nodes: Array
    levels: Array
    outputs: Array
    surrogates: Array
    roots: Array


@dataclass(frozen=True)
class Score:
    """The scores of some rows: `start`, plus `inputs` times `slopes`, plus the `trees`' answers.

    They are the model's outputs, unless it has `present` classes: then they are log odds.
    """

    inputs: Array  # rows by inputs
    sources: Array  # for each input, the one column that it is made from
    start: Array  # for each score
    slopes: Array | None = None  # inputs by scores
    trees: Sequence[LinkedTrees] = ()  # with no surrogates
    tree_factor: float = 1.0
    present: Array | None = None

    @property
    def classes(self) -> Array:
        """The class that each score is for; 0 for a number."""
        scores = len(self.start)
        return np.arange(scores) if self.present is None else self.present[-scores:]
