"""A small neural network, trained by scikit-learn and kept as arrays."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Choice, Parameter, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError, blaming
from foldwise.models.family import Family, Outputs, registered
from foldwise.models.shares import class_shares, present_classes
from foldwise.steps.encoding import encode

_MOST_ROWS_FOR_LBFGS = 10_000


class NeuralNet(Family):
    """A perceptron with rectified hidden layers, on standardised columns.

    Args:
        hidden: The units of one hidden layer, or a tuple with the units of each of several.
        penalty: Weight decay: scikit-learn's `alpha`.
    """

    name = "neural_net"
    parameters = (
        Parameter("hidden", 16, "any", log=True, simpler="lower"),
        Parameter("penalty", 1.0, "real", low=0, log=True, simpler="higher"),
    )
    libraries = ("sklearn.neural_network",)
    releases_gil = False

    def preparation(self, settings: Settings) -> tuple[Choice, ...]:
        return (encode.choose(scale=True),)

    def default_space(self, sample: Sample) -> dict[str, Any]:
        return {"hidden": [4, 16] if len(sample) < 1000 else [16, 64], "penalty": [0.1, 1.0, 10.0]}

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        return 60.0 * rows * columns * int(np.sum(settings["hidden"]))

    def check(self, sample: Sample, settings: Settings) -> None:
        if not all(isinstance(units, int) and units > 0 for units in _layers(settings)):
            raise FitError(
                "hidden must be a whole number above 0, or a tuple of them; "
                f"not {settings['hidden']!r}."
            )

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        centre, spread = (
            (0.0, 1.0) if sample.classes else (float(sample.y.mean()), float(sample.y.std()) or 1.0)
        )
        present, y = (
            present_classes(sample) if sample.classes else (None, (sample.y - centre) / spread)
        )
        large, states = len(sample) > _MOST_ROWS_FOR_LBFGS, []
        for setting in settings:
            network = (MLPClassifier if sample.classes else MLPRegressor)(
                hidden_layer_sizes=_layers(setting),
                # Adam applies the decay to each batch of 200 rows, and L-BFGS once to all of them.
                alpha=setting["penalty"] * (200 / len(sample) if large else 1),
                solver="adam" if large else "lbfgs",
                max_iter=50 if large else 200,
                random_state=run.seed,
            )
            # Stopping at a fixed number of rounds is part of the model.
            with (
                blaming(self.name),
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ):
                network.fit(
                    sample.x.values,
                    y,
                    sample_weight=None if sample.weights is None else sample.row_weights,
                )
            layers = {"weights": network.coefs_, "offsets": network.intercepts_}
            states.append(
                {
                    **layers,
                    "classes": sample.classes,
                    "present": present,
                    "centre": centre,
                    "spread": spread,
                }
            )
        return states

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        return Outputs(np.array([_forward(state, x.values) for state in states]))


def _layers(settings: Settings) -> tuple[Any, ...]:
    return settings["hidden"] if isinstance(settings["hidden"], tuple) else (settings["hidden"],)


def _forward(state: State, signal: Array) -> Array:
    for layer, (weights, offsets) in enumerate(
        zip(state["weights"], state["offsets"], strict=True)
    ):
        signal = (np.maximum(signal, 0) if layer else signal) @ weights + offsets
    return (
        class_shares(signal, state)
        if state["classes"]
        else signal * state["spread"] + state["centre"]
    )


neural_net = registered(NeuralNet())
