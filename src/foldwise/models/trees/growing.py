"""Run the grower: size its arrays, and join what it returns."""

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.errors import FitError
from foldwise.models.trees.grower import grow
from foldwise.models.trees.layout import (
    ALTERNATIVE,
    NO_ALTERNATIVES,
    NODE,
    OUTPUT,
    ROW_MASK,
    SURROGATES,
    Batch,
    Binned,
    Ranks,
    Rows,
    Rules,
    Trees,
    scratch,
)
from foldwise.models.trees.ranking import rank_columns


def ranked_rows(sample: Sample, run: Run) -> tuple[Ranks, Rows]:
    """A sample as the grower reads it."""
    if len(sample) > ROW_MASK:
        raise FitError(f"Trees take at most {ROW_MASK:,} rows. Use a sample of the table.")
    ranks = sample.x.derived(
        "ranks", lambda values: rank_columns(values, sample.x.categorical, run)
    )
    positions = np.array(sample.x.positions, np.int64)
    return ranks, Rows(positions, sample.y.astype(float), sample.row_weights, sample.classes)


def grow_trees(
    ranks: Ranks, binned: Binned | None, rows: Rows, rules: Rules, seeds: Array, stop: Array
) -> list[Batch]:
    """Grow a tree for each seed. They come back in order, in one or more batches.

    A forest has `binned`, and a CART tree does not.
    """
    cart = binned is None
    bins, work = scratch(ranks, rows)
    n = len(rows.source)
    room = min(2 * n // rules.min_leaf * len(seeds), max(1 << 19, n)) + 8 + rows.classes
    level_room = (SURROGATES + 1) * n + (4 * room if ranks.categorical.any() else 0)
    batches: list[Batch] = []
    while len(seeds):
        surrogates, rivals = (_alternatives(room) if cart else NO_ALTERNATIVES for _ in range(2))
        trees = Trees(
            nodes=np.zeros(room, NODE),
            levels=np.empty(level_room, np.uint32),
            outputs=np.zeros(room, OUTPUT),
            rivals=rivals,
            roots=np.empty(len(seeds), np.int64),
            sizes=np.zeros(3, np.int64),
        )
        grown = grow(
            ranks, binned, rows, rules, seeds, trees, surrogates if cart else None, bins, work, stop
        )
        if stop[0]:
            raise KeyboardInterrupt
        if not grown:
            room, level_room = 2 * room, 2 * level_room
            continue
        nodes, levels, outputs = trees.sizes
        batches.append(
            {
                "nodes": trees.nodes[:nodes],
                "levels": trees.levels[:levels],
                "outputs": trees.outputs[:outputs],
                "surrogates": surrogates[:nodes],
                "rivals": rivals[:nodes],
                "roots": trees.roots[:grown],
            }
        )
        seeds = seeds[grown:]
    return batches


def _alternatives(room: int) -> Array:
    """Pages of zeros cost nothing until the grower reaches them."""
    return np.zeros((room, SURROGATES), ALTERNATIVE)
