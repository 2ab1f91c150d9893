"""A trained network, and the sizes that follow from a table's shape."""

import math
from typing import NotRequired, TypedDict

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.inputs import Coding, in_blocks, inputs_of
from foldwise.models.shares import class_shares

_ROWS_FOR_A_PIECE = 30
_MOST_PIECES = 24
_MOST_PIECES_IN_ALL = 400


class Perceptron(TypedDict):
    # A net of format 1 has none: a step before it standardises the columns.
    coding: NotRequired[Coding]
    weights: list[Array]
    offsets: list[Array]
    classes: int
    present: Array | None
    centre: float
    spread: float


def batch_size(rows: int) -> int:
    return min(round(2 * math.sqrt(rows)), 512, rows)


def pieces_for(rows: int, columns: int) -> int:
    """The linear pieces of each number: fewer where rows are few or columns many."""
    return min(_MOST_PIECES, _MOST_PIECES_IN_ALL // columns, rows // _ROWS_FOR_A_PIECE)


def predicted(model: Perceptron, x: Table, run: Run) -> Array:
    """Rows by classes, or by one column of numbers."""
    # In double precision, a row's prediction does not depend on the rows that come with it.
    layers = [weights.astype(np.float64) for weights in model["weights"]]

    def forward(block: Table) -> Array:
        signal = inputs_of(model["coding"], block) if "coding" in model else block.values
        for layer, (weights, offsets) in enumerate(zip(layers, model["offsets"], strict=True)):
            signal = (np.maximum(signal, 0, out=signal) if layer else signal) @ weights
            signal += offsets
        return signal

    scores = np.concatenate(run.map(forward, in_blocks(x, sum(map(len, layers)))))
    if model["classes"]:
        return class_shares(scores, model)
    return scores * model["spread"] + model["centre"]
