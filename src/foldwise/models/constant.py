"""The model to beat: it ignores the predictors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Settings, State
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.models.family import Family, Outputs, registered


class Baseline(Family):
    """Always the training mean, or the commonest class with the classes' shares."""

    name = "baseline"
    brief_below = 1_000_000
    answers_blanks = True

    def work(self, rows: int, columns: int) -> float:
        return float(rows)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        if sample.classes:
            answer = np.bincount(sample.y, sample.row_weights, sample.classes) / len(sample)
        else:
            answer = np.array([np.average(sample.y, weights=sample.weights)])
        return [{"answer": answer} for _ in settings]

    def predict(self, states: Sequence[State], x: Any, run: Run) -> Outputs:
        return Outputs(np.array([np.tile(state["answer"], (len(x), 1)) for state in states]))


baseline = registered(Baseline())
