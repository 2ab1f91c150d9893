"""The family `neural_net`."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from foldwise.arrays import Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError
from foldwise.limits import require_memory
from foldwise.models.family import Grid, Outputs, registered
from foldwise.models.incremental import Incremental, Learner
from foldwise.models.inputs import OPERATIONS_IN_A_NANOSECOND
from foldwise.models.neural.perceptron import Perceptron, batch_size, pieces_for, predicted
from foldwise.models.validation import split_count, validation_splits
lazy from foldwise.models.neural.training import Training


class NeuralNet(Incremental[Perceptron]):
    """A perceptron with rectified hidden layers, which learns a scale and a curve for each column.

    Args:
        hidden: The units of one hidden layer, or a tuple with the units of each of several.
        penalty: Weight decay.
        epochs: The passes over the rows. By default it is chosen inside the training rows.
    """

    name = "neural_net"
    parameters = (
        Parameter("hidden", (64, 64), "any", log=True, simpler="lower"),
        Parameter("penalty", 1.0, "real", low=0, log=True, simpler="higher"),
        Parameter("epochs", None, "whole", low=1, high=100_000, log=True, simpler="lower", cost=1),
    )
    length = "epochs"
    replaced_in = (0, 3)
    shared = frozenset({"epochs"})
    libraries = ("foldwise.models.neural.training", "scipy.linalg")

    if TYPE_CHECKING:

        def __call__(
            self,
            hidden: Tunable[int | tuple[int, ...]] = ...,
            penalty: Tunable[float] = ...,
            epochs: Tunable[int | None] = ...,
        ) -> Spec[Self]: ...

    def shared_in(self, settings: Settings) -> frozenset[str]:
        return frozenset() if settings["epochs"] is None else self.shared

    def default_space(self, sample: Sample) -> Grid:
        """Noisy tables want a few epochs and clean ones many, so every doubling is tried."""
        doublings = round(math.log2(_longest(len(sample))))
        return {"epochs": [2**i for i in range(doublings + 1)]}

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        """About the nanoseconds on one core."""
        # A category or a column of few values has fewer inputs than a number with all its pieces.
        inputs = columns * (2 + pieces_for(rows, columns) / 2)
        hidden = _layers(settings) if _is_valid(settings) else ()
        weights = _weights(inputs, hidden)
        for_a_row = weights * (6 + 60 / batch_size(rows)) + 200 * sum(hidden)
        # The search for a length is taken to end a third of the way to the longest.
        epochs = settings["epochs"] or (1 + split_count(rows)) * _longest(rows) / 3
        return rows * (epochs * for_a_row + 1000 * inputs) / OPERATIONS_IN_A_NANOSECOND

    def check(self, sample: Sample, settings: Settings) -> None:
        if not _is_valid(settings):
            raise FitError(
                "hidden must be a whole number above 0, or a tuple of them; "
                f"not {settings['hidden']!r}."
            )
        weights = _weights(len(sample.x.columns), _layers(settings))
        require_memory(
            32 * weights + 8 * batch_size(len(sample)) * sum(_layers(settings)),
            f"A net with hidden={settings['hidden']!r}",
            "Give it fewer units.",
        )

    def start(
        self, sample: Sample, settings: Settings, watched: Sequence[Table], run: Run
    ) -> Learner[Perceptron]:
        return Training(sample, _layers(settings), settings["penalty"], watched, run)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Perceptron]:
        complete = [
            {**setting, "epochs": setting["epochs"] or self._best_length(sample, setting, run)}
            for setting in settings
        ]
        return super().fit(sample, complete, run)

    def _best_length(self, sample: Sample, settings: Settings, run: Run) -> int:
        """Train on part of the rows until the loss on the rest has stopped falling."""
        splits = validation_splits(sample, run.seed)
        held_out = sample.take(np.concatenate([split.held_out for split in splits]))
        learners = [
            self.start(sample.take(split.fit), settings, [sample.x.take(split.held_out)], run)
            for split in splits
        ]
        length, best, least = 1, 1, math.inf
        while length <= min(2 * best + 6, _longest(len(sample))):
            for learner in learners:
                learner.extend(length, run)
            loss = _loss(held_out, [learner.outputs()[0] for learner in learners])
            if loss < least:
                best, least = length, loss
            length = math.ceil(1.4 * length)
        return best

    def predict(self, states: Sequence[Perceptron], x: Table, run: Run) -> Outputs:
        return Outputs(np.array([predicted(state, x, run) for state in states]))


def _longest(rows: int) -> float:
    """The most epochs that are tried unasked. More rows need fewer."""
    return min(max(6000 / math.sqrt(rows), 8), 256)


def _loss(sample: Sample, outputs: Sequence[Outputs]) -> float:
    values = np.hstack([part.values for part in outputs if part.values is not None])[0]
    if sample.classes:
        return -sample.row_weights @ np.log(values[np.arange(len(sample)), sample.y] + 1e-15)
    return sample.row_weights @ (values[:, 0] - sample.y) ** 2


def _layers(settings: Settings) -> tuple[int, ...]:
    return settings["hidden"] if isinstance(settings["hidden"], tuple) else (settings["hidden"],)


def _is_valid(settings: Settings) -> bool:
    return all(isinstance(units, int) and units > 0 for units in _layers(settings))


def _weights(inputs: float, hidden: Sequence[int]) -> float:
    return sum(before * after for before, after in pairwise([inputs, *hidden, 1]))


neural_net = registered(NeuralNet())
