"""k nearest neighbours: one search serves every k and kernel."""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError, choices_of
from foldwise.io.bounds import require
from foldwise.models.family import Family, Grid, Outputs, registered
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step
lazy from foldwise.models.neighbours.searching import Index

_BLOCK_CELLS = 1 << 23


# A neighbour's weight does not depend on k, so running sums give every k at once.
_RUNNING = ("uniform", "rectangular", "distance")
# These weigh a neighbour by its distance as a share of the distance to neighbour k + 1.
_BY_BANDWIDTH: dict[str, Callable[[Array, int], Array]] = {
    "triangular": lambda share, k: 1 - share,
    "epanechnikov": lambda share, k: 1 - share**2,
    "biweight": lambda share, k: (1 - share**2) ** 2,
    "triweight": lambda share, k: (1 - share**2) ** 3,
    "cos": lambda share, k: np.cos(share * np.pi / 2),
    "inv": lambda share, k: 1 / share,
    "gaussian": lambda share, k: np.exp(-((share * NormalDist().inv_cdf(0.5 / (k + 1))) ** 2) / 2),
}
# The kernels of Hechenbichler and Schliep (2004), and scikit-learn's two.
type Kernel = Literal[
    "uniform",
    "rectangular",
    "distance",
    "triangular",
    "epanechnikov",
    "biweight",
    "triweight",
    "cos",
    "inv",
    "gaussian",
    "rank",
    "optimal",
]
_MARGIN = 1e-6


class Votes(TypedDict):
    """What neighbours answer, and how their answers are weighed."""

    y: Array
    weights: Array
    classes: int
    dimensions: int
    k: int
    kernel: str


class Neighbours(Votes):
    x: Array
    power: float
    scale: bool


class Knn(Family[Neighbours]):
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
        Parameter("kernel", "uniform", "choice", choices=choices_of(Kernel)),
        Parameter("power", 2.0, "real", low=1, high=16),
        switch("scale", True),
    )
    shared = frozenset({"k", "kernel"})
    libraries = ("foldwise.models.neighbours.searching",)

    if TYPE_CHECKING:

        def __call__(
            self,
            k: Tunable[int] = ...,
            kernel: Tunable[Kernel] = ...,
            power: Tunable[float] = ...,
            scale: Tunable[bool] = ...,
        ) -> Spec[Self]: ...

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return (encode.choose(scale=settings["scale"]),)

    def default_space(self, sample: Sample) -> Grid:
        ks = [k for k in (1, 2, 4, 8, 16, 32, 64) if k <= max(len(sample) // 3, 1)]
        return {"k": ks, "kernel": ["uniform", "optimal"]}

    def work(self, rows: int, columns: int) -> float:
        return rows * rows * (columns + 20) / 300

    def check(self, sample: Sample, settings: Settings) -> None:
        if _searched(settings["k"], settings["kernel"]) > len(sample):
            extra = " and one more for its kernel" if settings["kernel"] in _BY_BANDWIDTH else ""
            raise FitError(
                f"knn needs {settings['k']} neighbours{extra}, but there are only {len(sample)} "
                "training rows. Use a smaller k."
            )

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Neighbours]:
        x, weights = sample.x.values, sample.row_weights
        dimensions = len({column.source for column in sample.x.columns})
        return [
            Neighbours(
                x=x,
                y=sample.y,
                weights=weights,
                classes=sample.classes,
                dimensions=dimensions,
                k=setting["k"],
                kernel=setting["kernel"],
                power=setting["power"],
                scale=setting["scale"],
            )
            for setting in settings
        ]

    def predict(self, states: Sequence[Neighbours], x: Table, run: Run) -> Outputs:
        first, queries = states[0], x.values
        index = Index(first["x"], first["power"], first["scale"], len(queries))
        most = max(_searched(state["k"], state["kernel"]) for state in states)
        width = max(first["classes"], 1)
        each = max(0 if index.tree else len(index.train), 4 * most * width)
        step = max(16, min(_BLOCK_CELLS // each, 1024))

        def block(start: int) -> Array:
            return average(states, *index.nearest(queries[start : start + step], most))

        return Outputs(np.concatenate(run.map(block, range(0, len(queries), step)), axis=1))

    def verify(self, state: Neighbours, columns: int) -> None:
        x = state["x"]
        require(x.dtype == np.float64 and x.shape == (len(state["y"]), columns), "knn's rows")
        require(0 < state["k"] <= _searched(state["k"], state["kernel"]) <= len(x), "knn's k")
        require(np.isfinite(x).all() and 1 <= state["power"] <= 16, "knn's distance")


def _searched(k: int, kernel: str) -> int:
    """How many neighbours must be found."""
    return k + (kernel in _BY_BANDWIDTH)


def average(states: Sequence[Votes], nearest: Array, distances: Array) -> Array:
    """Each state's weighted average of its neighbours' answers."""
    first = states[0]
    targets, row_weights = first["y"][nearest.T], first["weights"][nearest.T]
    classes = np.arange(first["classes"])[:, None, None]
    answers = targets == classes if first["classes"] else targets[None]  # classes, neighbours, rows
    ks = np.array([state["k"] for state in states])
    averages = np.empty((len(answers), len(states), len(nearest)))
    for kernel in {state["kernel"] for state in states}:
        places = np.flatnonzero([state["kernel"] == kernel for state in states])
        for group in [places] if kernel in _RUNNING else places[:, None]:
            k = int(ks[group].max())
            weights = _neighbour_weights(kernel, distances, k, first["dimensions"]).T
            weights = weights * row_weights[:k]
            last = ks[group] - 1
            sums = (answers[:, :k] * weights).cumsum(1)[:, last]
            averages[:, group] = sums / weights.cumsum(0)[last]
    return averages.transpose(1, 2, 0)


def _neighbour_weights(kernel: str, distances: Array, k: int, dimensions: int) -> Array:
    """Weights for the k nearest of each row, in any unit."""
    near, rank = distances[:, :k], np.arange(1.0, k + 1)
    if kernel in _BY_BANDWIDTH:
        share = near / np.maximum(distances[:, k : k + 1], _MARGIN)
        return _BY_BANDWIDTH[kernel](np.clip(share, _MARGIN, 1 - _MARGIN), k)
    if kernel == "distance":
        # Exact matches, if there are any, take all the weight.
        return np.where(near[:, :1] == 0, near == 0, 1 / np.where(near == 0, 1, near))
    if kernel == "optimal":
        # Samworth (2012).
        power = 1 + 2 / dimensions
        steps = rank**power - (rank - 1) ** power
        return np.broadcast_to(1 + dimensions / 2 * (1 - steps / k ** (2 / dimensions)), near.shape)
    return np.broadcast_to(k + 1 - rank if kernel == "rank" else np.ones(k), near.shape)


knn = registered(Knn())
