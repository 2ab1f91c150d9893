"""Add up the answers of many trees. One pass gives the total after every number of trees."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.table import Table
from foldwise.models.capabilities import Shuffles
from foldwise.models.score import LinkedTrees
from foldwise.models.trees.layout import Batch
lazy from foldwise.models.trees.rerouting import DETOUR, add_changes
lazy from foldwise.models.trees.routing import add_votes, fill_sets

_BLOCK_ROWS, _BLOCK_CELLS = 2048, 1 << 16
_SHUFFLED_ROWS, _SHUFFLED_CELLS = 128, 1 << 18
_MOST_WORDS = 8


def vote(batches: Sequence[LinkedTrees], start: int, stop: int, rows: Array, votes: Array) -> None:
    """Add the answers of trees `start` to `stop` to `votes`."""
    at, moving = np.empty((2, len(rows)), np.uint32)
    for batch in batches:
        if len(roots := batch["roots"][max(start, 0) : max(stop, 0)]):
            parts = batch["nodes"], batch["levels"], batch["outputs"], batch["surrogates"]
            add_votes(*parts, _sets(batch, len(roots) * len(rows)), roots, rows, at, moving, votes)
        start, stop = start - len(batch["roots"]), stop - len(batch["roots"])


def _sets(batch: LinkedTrees, paths: int) -> Array:
    """The splits' levels as bits, if enough paths will be followed to repay that; or else none."""
    nodes, levels = batch["nodes"], batch["levels"]
    if 0 < len(levels) < 16 * paths - len(nodes) and not len(batch["surrogates"]):
        words = (int(levels.max()) // 2 + 1) // 64 + 1
        if words <= _MOST_WORDS:
            fill_sets(nodes, levels, sets := np.empty((len(nodes), words), np.uint64))
            return sets
    return np.empty((0, 1), np.uint64)


def running_votes(
    batches: Sequence[Batch], sizes: Sequence[int], x: Table, width: int, run: Run
) -> Array:
    """For each size, the summed answers of that many trees: sizes by rows by `width`."""
    # A block's rows stay in the cache while each tree is read once for all of them.
    step = min(max(_BLOCK_ROWS, _BLOCK_CELLS // len(x.columns)), -(-len(x) // run.threads))

    def block(start: int) -> Array:
        rows = x.block(slice(start, start + step))
        votes, done, totals = np.zeros((len(rows), width)), 0, {}
        for size in sorted(set(sizes)):
            vote(batches, done, size, rows, votes)
            totals[size], done = votes.copy(), size
        return np.array([totals[size] for size in sizes])

    return np.concatenate(run.map(block, range(0, len(x), step)), axis=1)


def shuffled_votes(
    batches: Sequence[Batch], trees: int, x: Table, width: int, shuffles: Shuffles, run: Run
) -> Array:
    """The summed answers under each shuffle of each group: those pairs by rows by `width`."""
    groups, orders = shuffles.groups, shuffles.orders
    values = x.values
    group_of = np.full(len(x.columns), -1, np.int32)
    sources = np.vstack([np.arange(len(x)), orders])
    for place, columns in enumerate(groups):
        group_of[columns] = place

    most = _SHUFFLED_CELLS // (len(sources) * len(x.columns) * width)
    step = max(_SHUFFLED_ROWS, min(most, -(-len(x) // run.threads)))

    def block(start: int) -> Array:
        versions = np.ascontiguousarray(values[sources[:, start : start + step]].transpose(1, 2, 0))
        changes, left = np.zeros((len(versions), len(groups), len(orders), width)), trees
        intact = np.zeros((len(versions), width))
        room, leaves = changes[..., 0].size + 1, np.empty(len(versions), np.int64)
        scratch = leaves, np.empty(room, DETOUR), np.empty(room, np.uint32)
        for batch in batches:
            parts = (
                batch["nodes"],
                batch["levels"],
                batch["outputs"],
                batch["roots"][: max(left, 0)],
            )
            turned = np.full((len(groups), len(orders)), -1)
            add_changes(*parts, versions, group_of, turned, *scratch, intact, changes)
            left -= len(batch["roots"])
        return changes.reshape(len(versions), -1, width).transpose(1, 0, 2) + intact

    return np.concatenate(run.map(block, range(0, len(x), step)), axis=1)
