"""A run of boosting that can be taken further."""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.limits import require_memory
from foldwise.models.boosting.binning import encode
from foldwise.models.boosting.coding import learn_coding
from foldwise.models.boosting.growing import grow
from foldwise.models.boosting.plan import Plan
from foldwise.models.boosting.prediction import add_trees, starting_scores
from foldwise.models.boosting.state import SPLIT, Boosted, Trees, outputs_of, trees_of
from foldwise.models.boosting.workspace import Rows, grid_of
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
            seed=int(np.random.SeedSequence(run.seed).generate_state(1)[0]),
        )
        self._plan = plan
        self._grid = grid_of(coding["features"])
        self._watched_codes = [encode(coding, x, run) for x in watched]
        self._watched_scores = [starting_scores(self._model, len(x)) for x in watched]

    def extend(self, length: int, run: Run) -> None:
        model, done = self._model, len(self._model["sizes"])
        if length <= done:
            return
        trees = _with_room(trees_of(model), length)
        grown = grow(self._rows, self._grid, self._plan, trees, done, run)
        model["sizes"], model["splits"] = trees.sizes[:grown], trees.splits[:grown]
        model["values"] = trees.values[:grown]
        for codes, scores in zip(self._watched_codes, self._watched_scores, strict=True):
            add_trees(trees, np.arange(done, grown), model["symmetric"], codes, scores)
        run.check_stop()

    def outputs(self) -> list[Outputs]:
        return [outputs_of(scores.T[None], self._model) for scores in self._watched_scores]

    def state(self) -> Boosted:
        return self._model.copy()


def _log_odds(totals: Array) -> Array:
    """The scores that give each class its share. Two classes need only one."""
    logs = np.log(totals / totals.sum())
    return np.asarray(logs[1:] - logs[0] if len(logs) == 2 else logs)


def _with_room(trees: Trees, length: int) -> Trees:
    """Copies, so that a state already given stays as it is."""
    each = sum(array.itemsize * math.prod(array.shape[1:]) for array in trees)
    require_memory(length * each, f"{length:,} trees", "Use fewer trees or leaves.")
    longer = Trees(*(np.zeros((length, *array.shape[1:]), array.dtype) for array in trees))
    for old, new in zip(trees, longer, strict=True):
        new[: len(old)] = old
    return longer
