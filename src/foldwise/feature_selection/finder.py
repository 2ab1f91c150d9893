"""One subset search with its criterion, to be run on any rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.data.sample import Sample
from foldwise.engine.parallel.budget import single_threaded_libraries
from foldwise.errors import FitError
from foldwise.feature_selection.criteria import Bic, Criterion, Explained, Resampled, Subset
from foldwise.feature_selection.searches import SEARCHES, Board
from foldwise.feature_selection.selection import Setup
from foldwise.inspection.univariate import strengths
from foldwise.study import resampling

_FOLDS = 5
# For each size that was reached: its best merit, and those columns of the sample.
Found = dict[int, tuple[float, Subset]]


@dataclass(frozen=True)
class Finder:
    setup: Setup | None
    search: str
    criterion: str
    sizes: list[int]
    screen: int
    inner: Any
    budget: int
    seed: int

    def run(self, sample: Sample) -> tuple[Criterion, Found]:
        columns = np.arange(len(sample.x.columns))
        if self.screen < len(columns):
            columns = np.sort(np.argsort(-strengths(sample).max(1), kind="stable")[: self.screen])
            sample = sample.with_x(sample.x.select(columns))
        with single_threaded_libraries():
            criterion = self._criterion(sample)
            board = self._searched(criterion, len(columns))
            if criterion.pooled:
                # The subsets that were tried first were scored another way.
                board = self._searched(criterion, len(columns))
        if board.winner[0] == -math.inf:
            raise FitError(f"No subset has a score. {board.criterion.failure or 'Add rows.'}")
        reached = {size: entry for size, entry in board.best.items() if entry[1]}
        return board.criterion, {
            n: (m, tuple(columns[list(s)].tolist())) for n, (m, s) in reached.items()
        }

    def _searched(self, criterion: Criterion, columns: int) -> Board:
        board = Board(criterion, columns, self.sizes, self.budget, self.seed)
        SEARCHES[self.search](board)
        return board

    def _criterion(self, sample: Sample) -> Criterion:
        if self.criterion != "metric":
            return Bic(sample) if self.criterion == "bic" else Explained(sample)
        assert self.setup is not None
        return Resampled(self.setup, sample, folds_or_default(self.inner, sample))


def folds_or_default(folds: Any, sample: Sample) -> Any:
    return min(_FOLDS, resampling.default_folds(sample)) if folds is None else folds


def winner(found: Found) -> Subset:
    return max(found.values(), key=lambda entry: entry[0])[1]


def by_size(criterion: Criterion, found: Found, names: list[str]) -> dict[str, list[Any]]:
    return {
        "size": list(found),
        criterion.name: [criterion.sign * merit for merit, _ in found.values()],
        "features": [[names[j] for j in subset] for _, subset in found.values()],
    }
