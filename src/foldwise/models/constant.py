"""The model to beat: it ignores the predictors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Family, Outputs, registered


class Answer(TypedDict):
    answer: Array  # the mean, or each class's share


class Baseline(Family[Answer]):
    """Always the training mean, or the commonest class with the classes' shares."""

    name = "baseline"
    brief_below = 1_000_000
    answers_blanks = True

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def work(self, rows: int, columns: int) -> float:
        return float(rows)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Answer]:
        if sample.classes:
            answer = np.bincount(sample.y, sample.row_weights, sample.classes) / len(sample)
        else:
            answer = np.array([np.average(sample.y, weights=sample.weights)])
        return [{"answer": answer} for _ in settings]

    def predict(self, states: Sequence[Answer], x: Table, run: Run) -> Outputs:
        return Outputs(np.array([np.tile(state["answer"], (len(x), 1)) for state in states]))


baseline = registered(Baseline())
