"""k nearest neighbours: one search serves every k and kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Choice, Parameter, Run, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError
from foldwise.io.bounds import require
from foldwise.models.family import Family, Outputs, registered
from foldwise.models.neighbours.weighting import BY_BANDWIDTH, KERNELS, RUNNING, neighbour_weights
from foldwise.steps.encoding import encode

_BLOCK_CELLS = 1 << 23


class Knn(Family):
    """Predict from the k nearest training rows.

    Args:
        k: How many neighbours.
        kernel: How they are weighted: `uniform`, `distance` (its inverse), or one of kknn's
            `rectangular`, `triangular`, `epanechnikov`, `biweight`, `triweight`, `cos`, `inv`,
            `gaussian`, `rank` and `optimal`.
        power: The Minkowski power: 1 is Manhattan distance and 2 is Euclidean.
        scale: Whether to standardise numeric columns.
    """

    name = "knn"
    parameters = (
        Parameter(
            "k", 5, "whole", low=1, simpler="higher", limit=lambda rows, _: rows - 1, cost=0.05
        ),
        Parameter("kernel", "uniform", "choice", choices=KERNELS),
        Parameter("power", 2.0, "real", low=1, high=16),
        switch("scale", True),
    )
    variability = "low"
    shared = frozenset({"k", "kernel"})
    libraries = ("foldwise.models.neighbours.searching",)

    def preparation(self, settings: Settings) -> tuple[Choice, ...]:
        return (encode.choose(scale=settings["scale"]),)

    def default_space(self, sample: Sample) -> dict[str, Any]:
        ks = [k for k in (1, 2, 4, 8, 16, 32, 64) if k <= max(len(sample) // 3, 1)]
        return {"k": ks, "kernel": ["uniform", "optimal"]}

    def too_costly(self, sample: Sample) -> str | None:
        return "its time grows with the square of the rows" if len(sample) > 100_000 else None

    def work(self, rows: int, columns: int) -> float:
        return rows * rows * (columns + 20) / 300

    def check(self, sample: Sample, settings: Settings) -> None:
        if _searched(settings) > len(sample):
            extra = " and one more for its kernel" if settings["kernel"] in BY_BANDWIDTH else ""
            raise FitError(
                f"knn needs {settings['k']} neighbours{extra}, but there are only {len(sample)} "
                "training rows. Use a smaller k."
            )

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        rows = {
            "x": sample.x.values,
            "y": sample.y,
            "weights": sample.row_weights,
            "classes": sample.classes,
            "dimensions": len({column.source for column in sample.x.columns}),
        }
        return [{**rows, **setting} for setting in settings]

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        from foldwise.models.neighbours.searching import Index

        first, queries = states[0], x.values
        index = Index(first["x"], first["power"], first["scale"], len(queries))
        most, width = max(map(_searched, states)), max(first["classes"], 1)
        each = max(0 if index.tree else len(index.train), 4 * most * width)
        step = max(16, min(_BLOCK_CELLS // each, 1024))

        def block(start: int) -> Array:
            return average(states, *index.nearest(queries[start : start + step], most))

        return Outputs(np.concatenate(run.map(block, range(0, len(queries), step)), axis=1))

    def verify(self, state: State, columns: int) -> None:
        x = state["x"]
        require(x.dtype == np.float64 and x.shape == (len(state["y"]), columns), "knn's rows")
        require(0 < state["k"] <= _searched(state) <= len(x), "knn's k")
        require(np.isfinite(x).all() and 1 <= state["power"] <= 16, "knn's distance")


def _searched(settings: Settings) -> int:
    return int(settings["k"]) + (settings["kernel"] in BY_BANDWIDTH)


def average(states: Sequence[State], nearest: Array, distances: Array) -> Array:
    """Each state's weighted average of its neighbours' answers."""
    first = states[0]
    targets, row_weights = first["y"][nearest.T], first["weights"][nearest.T]
    classes = np.arange(first["classes"])[:, None, None]
    answers = targets == classes if first["classes"] else targets[None]  # classes, neighbours, rows
    ks = np.array([state["k"] for state in states])
    averages = np.empty((len(answers), len(states), len(nearest)))
    for kernel in {state["kernel"] for state in states}:
        places = np.flatnonzero([state["kernel"] == kernel for state in states])
        for group in [places] if kernel in RUNNING else places[:, None]:
            k = int(ks[group].max())
            weights = (
                neighbour_weights(kernel, distances, k, first["dimensions"]).T * row_weights[:k]
            )
            last = ks[group] - 1
            averages[:, group] = (answers[:, :k] * weights).cumsum(1)[:, last] / weights.cumsum(0)[
                last
            ]
    return averages.transpose(1, 2, 0)


knn = registered(Knn())
