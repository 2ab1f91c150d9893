"""The family `neural_net`."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from foldwise.arrays import Settings, State
from foldwise.components import Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError
from foldwise.limits import require_memory
from foldwise.models.family import Outputs, registered
from foldwise.models.incremental import Incremental, Learner
from foldwise.models.neural.perceptron import Perceptron, batch_size, pieces_for, predicted


class NeuralNet(Incremental):
    """A perceptron with rectified hidden layers, which learns a scale and a curve for each column.

    Args:
        hidden: The units of one hidden layer, or a tuple with the units of each of several.
        penalty: Weight decay.
        epochs: The passes over the rows.
    """

    name = "neural_net"
    parameters = (
        Parameter("hidden", (64, 64), "any", log=True, simpler="lower"),
        Parameter("penalty", 1.0, "real", low=0, log=True, simpler="higher"),
        Parameter("epochs", 32, "whole", low=1, high=100_000, log=True, simpler="lower", cost=1),
    )
    length = "epochs"
    shared = frozenset({"epochs"})
    libraries = ("foldwise.models.neural.training", "scipy.linalg")

    def default_space(self, sample: Sample) -> dict[str, Any]:
        """Lengths from one epoch up, each about 1.5 times the last. More rows need fewer."""
        longest = min(max(4000 / math.sqrt(len(sample)), 6), 200)
        return {"epochs": sorted({round(longest / 1.5**i) or 1 for i in range(14)})}

    def work(self, rows: int, columns: int) -> float:
        return self.cost(self.choose().settings, rows, columns)

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        """Floating-point operations, or their equal in time."""
        # A category or a column of few values has fewer inputs than a number with all its pieces.
        inputs = columns * (2 + pieces_for(rows, columns) / 2)
        hidden = _layers(settings) if _is_valid(settings) else ()
        weights = _weights(inputs, hidden)
        for_a_row = weights * (6 + 60 / batch_size(rows)) + 200 * sum(hidden)
        return rows * (settings["epochs"] * for_a_row + 1000 * inputs)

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
    ) -> Learner:
        from foldwise.models.neural.training import Training

        return Training(sample, _layers(settings), settings["penalty"], watched, run)

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        return Outputs(np.array([predicted(cast(Perceptron, state), x, run) for state in states]))


def _layers(settings: Settings) -> tuple[Any, ...]:
    return settings["hidden"] if isinstance(settings["hidden"], tuple) else (settings["hidden"],)


def _is_valid(settings: Settings) -> bool:
    return all(isinstance(units, int) and units > 0 for units in _layers(settings))


def _weights(inputs: float, hidden: Sequence[int]) -> float:
    return sum(before * after for before, after in pairwise([inputs, *hidden, 1]))


neural_net = registered(NeuralNet())
