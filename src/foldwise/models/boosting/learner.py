"""A run of boosting that can be taken further."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from foldwise.arrays import Array, State
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.limits import require_memory
from foldwise.models.boosting.coding import encode, learn_coding
from foldwise.models.boosting.growing import grow
from foldwise.models.boosting.layout import (
    LANES,
    LEAF,
    SPLIT,
    Boosted,
    Grid,
    Rows,
    Rules,
    Trees,
    Work,
    outputs_of,
    trees_of,
)
from foldwise.models.boosting.plan import MOST_GRADIENTS, Plan, planes_of
from foldwise.models.boosting.prediction import starting_scores
from foldwise.models.boosting.routing import add_trees
from foldwise.models.family import Outputs
from foldwise.models.shares import present_classes


class Booster:
    """Between calls it holds only codes and scores, so that many can be under way at once."""

    def __init__(self, sample: Sample, plan: Plan, watched: Sequence[Table], run: Run) -> None:
        weights = sample.row_weights
        present, centre, spread = np.empty(0, np.intp), 0.0, 1.0
        if sample.classes:
            present, target = present_classes(sample)
            start = _log_odds(np.bincount(target, weights))
        else:
            centre = float(np.average(sample.y, weights=weights))
            spread = float(np.abs(sample.y - centre).max()) or 1.0
            target, start = (sample.y - centre) / spread, np.zeros(1)
        what = f"Boosting {len(start):,} classes on {len(sample):,} rows"
        require_memory(16 * len(start) * len(sample), what, "Merge the rare classes.")
        coding, codes = learn_coding(sample, plan.bins, run)
        self._model: Boosted = {
            "coding": coding,
            "symmetric": plan.symmetric,
            "sizes": np.zeros(0, np.int64),
            "splits": np.zeros((0, plan.splits), SPLIT),
            "values": np.zeros((0, len(start), plan.leaves), np.float32),
            "covers": np.zeros((0, plan.leaves), np.float32),
            "start": start,
            "classes": sample.classes,
            "present": present,
            "centre": centre,
            "spread": spread,
        }
        self._rows = Rows(
            codes=codes,
            target=target.astype(np.float64),
            weights=weights.astype(np.float32),
            scores=starting_scores(self._model, len(sample)),
            classifying=sample.classes > 0,
            weighted=sample.weights is not None,
        )
        self._rules = Rules(
            symmetric=plan.symmetric,
            rate=plan.rate,
            penalty=plan.penalty,
            min_leaf=plan.min_leaf,
            row_share=plan.row_share,
            column_share=plan.column_share,
            noise=plan.noise,
            seed=int(np.random.SeedSequence(run.seed).generate_state(1)[0]),
        )
        self._grid = grid_of(coding["features"])
        self._watched_codes = [encode(coding, x, run) for x in watched]
        self._watched_scores = [starting_scores(self._model, len(x)) for x in watched]

    def extend(self, length: int, run: Run) -> None:
        model, done = self._model, len(self._model["sizes"])
        if length <= done:
            return
        trees = _with_room(trees_of(model), length)
        work = scratch(self._rows, self._grid, self._rules, trees.covers.shape[1])
        grown = grow(self._rows, self._grid, self._rules, work, trees, done, run.stop)
        model["sizes"], model["splits"] = trees.sizes[:grown], trees.splits[:grown]
        model["values"], model["covers"] = trees.values[:grown], trees.covers[:grown]
        for codes, scores in zip(self._watched_codes, self._watched_scores, strict=True):
            add_trees(trees, np.arange(done, grown), model["symmetric"], codes, scores)
        run.check_stop()

    def outputs(self) -> list[Outputs]:
        return [outputs_of(scores.T[None], self.state()) for scores in self._watched_scores]

    def state(self) -> State:
        return cast(State, self._model.copy())


def _log_odds(totals: Array) -> Array:
    """The scores that give each class its share. Two classes need only one."""
    logs = np.log(totals / totals.sum())
    return np.asarray(logs[1:] - logs[0] if len(logs) == 2 else logs)


def _with_room(trees: Trees, length: int) -> Trees:
    """Copies, so that a state already given stays as it is."""
    each = sum(array.itemsize * np.prod(array.shape[1:]) for array in trees)
    require_memory(length * each, f"{length:,} trees", "Use fewer trees or leaves.")
    longer = Trees(*(np.zeros((length, *array.shape[1:]), array.dtype) for array in trees))
    for old, new in zip(trees, longer, strict=True):
        new[: len(old)] = old
    return longer


def grid_of(features: Array) -> Grid:
    """The features come with the most bins first."""
    lengths = features["bins"][::LANES].astype(np.int64) * LANES
    carries = np.zeros(len(lengths) * LANES, np.int64)
    carries[: len(features)][features["ordered"]] = -1
    return Grid(np.concatenate([[0], np.cumsum(lengths)]), carries, len(features))


def scratch(rows: Rows, grid: Grid, rules: Rules, leaves: int) -> Work:
    outputs, count = rows.scores.shape
    cells, planes = int(grid.starts[-1]), planes_of(outputs, rules.min_leaf)
    shape = (leaves // 2 if rules.symmetric else leaves - 1, planes, cells + LANES)
    what = f"The histograms for {leaves:,} leaves"
    require_memory(8 * np.prod(shape), what, "Use fewer leaves or bins.")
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
        histograms=_aligned(shape),
        gains=np.zeros(cells, np.float32),
        best=np.empty(len(grid.carries), np.float32),
        leaves=np.zeros(leaves, LEAF),
        sums=np.empty((leaves, 3)),
    )


def _aligned(shape: tuple[int, int, int]) -> Array:
    """Room for sums in which no vector straddles two lines of the cache."""
    size = int(np.prod(shape))
    room = np.empty(size + LANES, np.int64)
    skipped = -(room.ctypes.data // room.itemsize) % LANES
    return room[skipped : skipped + size].reshape(shape)
