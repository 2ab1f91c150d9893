"""Add up the answers of many trees. One pass gives the total after every number of trees."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array, State
from foldwise.components import Run

_BLOCK_ROWS = 2048


def vote(batches: Sequence[State], start: int, stop: int, rows: Array, votes: Array) -> None:
    """Add the answers of trees `start` to `stop` to `votes`."""
    from foldwise.models.trees.routing import add_votes

    at, moving = np.empty((2, len(rows)), np.uint32)
    for batch in batches:
        if len(roots := batch["roots"][max(start, 0) : max(stop, 0)]):
            parts = batch["nodes"], batch["levels"], batch["outputs"], batch["surrogates"]
            add_votes(*parts, roots, rows, at, moving, votes)
        start, stop = start - len(batch["roots"]), stop - len(batch["roots"])


def running_votes(
    batches: Sequence[State], sizes: Sequence[int], x: Array, width: int, run: Run
) -> Array:
    """For each size, the summed answers of that many trees: sizes by rows by `width`."""

    def block(start: int) -> Array:
        rows = x[start : start + _BLOCK_ROWS]
        votes, done, totals = np.zeros((len(rows), width)), 0, {}
        for size in sorted(set(sizes)):
            vote(batches, done, size, rows, votes)
            totals[size], done = votes.copy(), size
        return np.array([totals[size] for size in sizes])

    return np.concatenate(run.map(block, range(0, len(x), _BLOCK_ROWS)), axis=1)
