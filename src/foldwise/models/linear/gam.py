"""A generalised additive model, on penalised B-splines (Eilers and Marx 1996)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
lazy from scipy.interpolate import BSpline

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.models.family import Details, Grid, registered
from foldwise.models.linear.algebra import Design
from foldwise.models.linear.linear_family import LinearFamily, LinearState, linear_state
lazy from foldwise.models.linear.paths import fit_path

_DEGREE, _INTERVALS, _FEWEST_VALUES = 3, 7, 10
# Even the straight parts are shrunk a little, so that collinear columns stay tame.
_LINEAR_SHARE = 1e-3


class GamState(LinearState):
    curved: list[int]  # the columns that have a spline
    knots: list[Array]


class Gam(LinearFamily[GamState]):
    """A smooth curve for each numeric column with ten or more values; other columns are linear.

    Args:
        smoothness: The penalty on bending. As it grows, every curve becomes a straight line.
    """

    name = "gam"
    parameters = (
        Parameter("smoothness", 0.001, "real", low=0, above_low=True, log=True, simpler="higher"),
    )
    brief_below = 10_000
    answers_blanks = False  # The mean of a column can be the very top of its curve.
    measures = ()
    shared = frozenset({"smoothness"})
    libraries = ("foldwise.models.linear.paths", "scipy.interpolate")

    if TYPE_CHECKING:

        def __call__(self, smoothness: Tunable[float] = ...) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        return {"smoothness": [10.0**power for power in range(-5, 2)]}

    def work(self, rows: int, columns: int) -> float:
        return 6 * super().work(rows, 9 * columns)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[GamState]:
        values, straight = sample.x.values, len(sample.x.columns)
        knots = {
            j: _knots(column)
            for j, column in enumerate(values.T)
            if len(np.unique(column)) >= _FEWEST_VALUES
        }
        design = Design.of(_with_bends(values, knots), sample.row_weights)
        # The penalty is on the bends' own coefficients, so it undoes their standardising.
        bends = design.factors[straight:] ** 2
        sizes = sorted({s["smoothness"] for s in settings}, reverse=True)
        penalties = [
            (0.0, np.r_[np.full(straight + 1, min(size * _LINEAR_SHARE, 1e-6)), size * bends])
            for size in sizes
        ]
        path, present = fit_path(sample, design.z, design.weights, penalties, run)
        found = dict(zip(sizes, path, strict=True))
        states = (linear_state(sample, design, found[s["smoothness"]], present) for s in settings)
        return [{**state, "curved": list(knots), "knots": list(knots.values())} for state in states]

    def terms(self, state: GamState, x: Table) -> Array:
        return _with_bends(x.values, dict(zip(state["curved"], state["knots"], strict=True)))

    def sources(self, state: GamState, columns: int) -> Array:
        bends = [len(knots) - _DEGREE - 3 for knots in state["knots"]]
        return np.repeat([*range(columns), *state["curved"]], [1] * columns + bends)

    def details(self, state: GamState, labels: Sequence[Label]) -> Details:
        shapes = ["curve" if j in state["curved"] else "line" for j in range(len(state["terms"]))]
        return {"terms": {"term": state["terms"], "shape": shapes}}


def _with_bends(values: Array, knots: dict[int, Array]) -> Array:
    return np.hstack([values, *(_bends(values[:, j], own) for j, own in knots.items())])


def _knots(column: Array) -> Array:
    inner = np.quantile(np.unique(column), np.linspace(0, 1, _INTERVALS + 1))
    return np.r_[[inner[0]] * _DEGREE, inner, [inner[-1]] * _DEGREE]


def _bends(column: Array, knots: Array) -> Array:
    """A basis whose coefficients are the spline's second differences. Past the knots it is flat."""
    count = len(knots) - _DEGREE - 1
    from_differences = np.linalg.pinv(np.diff(np.eye(count), 2, axis=0))
    return BSpline(knots, from_differences, _DEGREE)(np.clip(column, knots[0], knots[-1]))


gam = registered(Gam())
