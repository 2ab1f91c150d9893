"""Least squares, plain and robust."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Label, Sample
from foldwise.models.capabilities import LeftOut
from foldwise.models.family import Details, Grid, Outputs, registered
from foldwise.models.linear.algebra import Design, gram, is_even
from foldwise.models.linear.linear_family import (
    LinearFamily,
    LinearState,
    Unpenalised,
    linear_state,
)
from foldwise.models.linear.standard_errors import standard_errors
from foldwise.steps.columns import weighted_median
from foldwise.steps.encoding import MOST_INDICATORS, encode

_MOST_ROUNDS = 1000
# Each gives 95% of least squares' efficiency when the errors are normal.
_PSI: dict[str, Callable[[Array], Array]] = {
    "huber": lambda size: 1.345 / np.maximum(size, 1.345),
    "bisquare": lambda size: (1 - np.minimum(size / 4.685, 1) ** 2) ** 2,
}


def _project(design: Design, basis: Array, y: Array) -> tuple[Array, Array]:
    """Coefficients of `design.z`, and the residuals.

    A second pass mends the first one's rounding.
    """
    coefficients, residuals = np.zeros(len(basis)), y
    for _ in range(2):
        coefficients += basis @ (basis.T @ (design.z @ (design.weights * residuals)))
        residuals = y - coefficients @ design.z
    return coefficients, residuals


class Linear(Unpenalised[LinearState]):
    """Least squares.

    Collinear columns share their coefficient, and leave-one-out is closed-form.
    """

    name = "linear"
    tasks = ("regression",)
    measures = ("t", *Unpenalised.measures)

    def solve(self, sample: Sample, design: Design, run: Run) -> LinearState:
        basis, errors = design.basis(), None
        coefficients, residuals = _project(design, basis, sample.y)
        if run.kept and (freedom := len(sample) - basis.shape[1]) > 0:
            errors = standard_errors(
                sample,
                design.rotated(basis),
                (design.weights * residuals)[None],
                inverse=np.eye(basis.shape[1]),
                variance=design.weights @ residuals**2 / freedom,
                units=design.in_units(basis),
            )
        return linear_state(sample, design, coefficients[:, None], errors=errors)

    def leave_one_out(self, sample: Sample, settings: Settings) -> LeftOut | None:
        """A row's residual without it is its residual over 1 less its leverage."""
        many_levels = any(len(column.levels) > MOST_INDICATORS for column in sample.x.columns)
        if many_levels or np.isnan(sample.x.values).any():
            return None  # The preparation would differ from split to split.
        _, encoded = encode.fit(sample, self.preparation(settings)[0].settings, Run())
        design = Design.of(encoded.x, sample.row_weights)
        basis = design.basis()
        slack = 1 - design.weights * ((basis.T @ design.z) ** 2).sum(0)
        exact = slack > 1e-5
        predicted = sample.y - _project(design, basis, sample.y)[1] / np.where(exact, slack, 1)
        return LeftOut(Outputs(predicted[None, :, None]), exact)


class RobustState(LinearState):
    scale: float  # of the residuals


class Robust(LinearFamily[RobustState]):
    """A line that outliers cannot pull far: M-estimation with a median scale, as `MASS::rlm`.

    Args:
        psi: `"huber"` bounds an outlier's pull, and `"bisquare"` removes it.
    """

    name = "robust"
    tasks = ("regression",)
    parameters = (Parameter("psi", "huber", "choice", choices=tuple(_PSI)),)
    shared = frozenset({"psi"})

    if TYPE_CHECKING:

        def __call__(self, psi: Tunable[Literal["huber", "bisquare"]] = ...) -> Spec[Self]: ...

    def default_space(self, sample: Sample) -> Grid:
        return {"psi": list(_PSI)}

    def work(self, rows: int, columns: int) -> float:
        return 20 * super().work(rows, columns)

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[RobustState]:
        design = Design.of(sample.x, sample.row_weights)
        basis = design.basis()
        z = design.rotated(basis)
        states: list[RobustState] = []
        for setting in settings:
            coefficients, scale = _reweight(z, sample.y, design.weights, _PSI[setting["psi"]], run)
            state = linear_state(sample, design, basis @ coefficients[:, None])
            states.append({**state, "scale": scale})
        return states

    def details(self, state: RobustState, labels: Sequence[Label]) -> Details:
        return {**super().details(state, labels), "scale": state["scale"]}


def _reweight(
    z: Array, y: Array, weights: Array, psi: Callable[[Array], Array], run: Run
) -> tuple[Array, float]:
    coefficients, scale, ridge = z @ (weights * y), 0.0, 1e-12 * np.eye(len(z))
    for _ in range(_MOST_ROUNDS):
        run.check_stop()
        residuals = y - coefficients @ z
        scale = _median(np.abs(residuals), weights) / 0.6745
        if scale <= 1e-12 * np.abs(y).max():
            break
        trust = weights * psi(np.abs(residuals) / scale)
        step = np.linalg.solve(gram(z, trust) + ridge, z @ (trust * residuals))
        coefficients = coefficients + step
        if step @ step <= (1e-8 * scale) ** 2:
            break
    return coefficients, scale


def _median(values: Array, weights: Array) -> float:
    if is_even(weights):
        return float(np.median(values))
    return weighted_median(values, weights)


linear = registered(Linear())
robust = registered(Robust())
