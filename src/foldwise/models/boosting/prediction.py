"""What a fitted model says of rows."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.boosting.coding import encode
from foldwise.models.boosting.layout import Boosted, splits_in_use, trees_of
from foldwise.models.boosting.routing import add_trees
from foldwise.models.capabilities import Shuffles

_BLOCK_ROWS = 16_384


def starting_scores(state: Boosted, rows: int) -> Array:
    """Outputs by rows."""
    return np.repeat(state["start"][:, None], rows, axis=1)


def running_scores(state: Boosted, lengths: Sequence[int], x: Table, run: Run) -> Array:
    """The scores after each number of trees: lengths by rows by outputs."""
    found = np.empty((len(lengths), len(x), len(state["start"])))

    def block(start: int) -> None:
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(x)))
        codes = encode(state["coding"], x.take(rows), run)
        scores, done = starting_scores(state, len(rows)), 0
        for place in np.argsort(lengths):
            chosen, done = np.arange(done, lengths[place]), lengths[place]
            add_trees(trees_of(state), chosen, state["symmetric"], codes, scores)
            found[place, start : start + _BLOCK_ROWS] = scores.T

    run.map(block, range(0, len(x), _BLOCK_ROWS))
    return found


def shuffled_scores(state: Boosted, x: Table, shuffles: Shuffles, run: Run) -> Array:
    """The scores under each shuffle of each group: those pairs by rows by outputs.

    Rows are coded once, and only the trees that ask about a group are applied again.
    """
    trees, codes = trees_of(state), encode(state["coding"], x, run)
    in_use = splits_in_use(state)

    def total(chosen: Array, codes: Array) -> Array:
        scores = starting_scores(state, len(x))
        add_trees(trees, chosen, state["symmetric"], codes, scores)
        return scores.T

    def shuffle(columns: Array) -> list[Array]:
        features = np.flatnonzero(np.isin(state["coding"]["features"]["column"], columns))
        chosen = np.flatnonzero((np.isin(trees.splits["feature"], features) & in_use).any(1))
        before, changed, found = total(chosen, codes), codes.copy(), []
        for order in shuffles.orders:
            changed[features] = codes[np.ix_(features, order)]
            found.append(plain + (total(chosen, changed) - before))
        return found

    plain = total(np.arange(len(trees.sizes)), codes)
    return np.concatenate(run.map(shuffle, shuffles.groups))
