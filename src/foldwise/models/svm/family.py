"""The support vector machine as a model."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.folds.inner import inner_splits
from foldwise.models.family import Details, Family, Grid, Outputs, registered
from foldwise.models.svm.kernels import Kernel, Kind, Machines
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step

_DEAREST_BY_DEFAULT = 1.5e9
_STEEPEST = 1e6
_IGNORED = {"radial": ("degree",), "linear": ("degree", "gamma"), "polynomial": ()}


class Svm(Family[Machines]):
    """Classification, one against one, and epsilon regression. Its answers are libsvm's.

    Args:
        cost: The price of a row on the wrong side of the margin.
        gamma: The kernel's sharpness. By default 1 / columns, counting indicators.
        kernel: `"radial"`, `"linear"` or `"polynomial"`.
        degree: For the polynomial kernel.
        epsilon: For regression, the error that costs nothing; in standard deviations with `scale`.
        scale: Whether to standardise numeric columns and a numeric target.
    """

    name = "svm"
    parameters = (
        Parameter(
            "cost",
            1.0,
            "real",
            low=0,
            high=1e7,
            above_low=True,
            log=True,
            simpler="lower",
            cost=0.8,
        ),
        Parameter("gamma", None, "real", low=0, above_low=True, log=True, simpler="lower"),
        Parameter("kernel", "radial", "choice", choices=get_args(Kind)),
        Parameter("degree", 3, "whole", low=1, high=10, simpler="lower"),
        Parameter("epsilon", 0.1, "real", low=0, log=True, simpler="higher"),
        switch("scale", True),
    )
    shared = frozenset({"cost", "gamma", "degree", "epsilon"})
    libraries = ("foldwise.models.svm.machines",)

    if TYPE_CHECKING:

        def __call__(
            self,
            cost: Tunable[float] = ...,
            gamma: Tunable[float | None] = ...,
            kernel: Tunable[Kind] = ...,
            degree: Tunable[int] = ...,
            epsilon: Tunable[float] = ...,
            scale: Tunable[bool] = ...,
        ) -> Spec[Self]: ...

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        return (encode.choose(scale=settings["scale"]),)

    def ignored(self, settings: Settings) -> Iterable[str]:
        return _IGNORED[settings["kernel"]]

    def default_space(self, sample: Sample) -> Grid:
        """Gamma is set around 1 over the mean squared distance between rows.

        A large table goes without the highest costs, which would take most of the time.
        """
        _, encoded = encode.fit(sample, encode.choose(scale=True).settings, Run())
        typical = float(f"{1 / (2 * encoded.x.values.var(0).sum() or 1):.2g}")
        costs = [0.25, 1.0, 4.0]
        for cost in 16.0, 64.0:
            dearest = self.choose(cost=cost, gamma=typical * 4).settings
            if self.cost(dearest, len(sample), len(sample.x.columns)) <= _DEAREST_BY_DEFAULT:
                costs.append(cost)
        return {"cost": costs, "gamma": [typical / 4, typical, typical * 4]}

    def work(self, rows: int, columns: int) -> float:
        return rows * rows * (columns + 60) / 20

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        """About the nanoseconds on one core.

        Past the kernel itself, the solver's steps grow nearly as the cost times the kernel's
        steepness. Classes that the kernel can separate need fewer.
        """
        steepness = columns * (settings["gamma"] or 1 / columns)
        if settings["kernel"] == "linear":
            steepness = columns
        elif settings["kernel"] == "polynomial":
            steepness = min(steepness, _STEEPEST) ** settings["degree"]
        steps = (settings["cost"] * min(steepness, _STEEPEST) / 8) ** 0.8
        return float(self.work(rows, columns) * (1 + steps))

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Machines]:
        from foldwise.models.svm.machines import fit_machines

        labels, first_rows = np.unique(
            sample.y if sample.classes else np.empty(0, np.intp), return_index=True
        )
        present = labels[np.argsort(first_rows)]
        states = fit_machines(sample, settings, present, run)
        if not (sample.classes and run.probabilities):
            return states
        for state, sigmoids in zip(states, _calibrate(sample, settings, present, run), strict=True):
            state["lines"] = sigmoids
        return states

    def predict(self, states: Sequence[Machines], x: Table, run: Run) -> Outputs:
        from foldwise.models.svm.machines import decide
        from foldwise.models.svm.pairs import count_votes, couple

        first, decisions = states[0], decide(states, x.values, run)
        if not first["classes"]:
            return Outputs(decisions * first["spread"] + first["centre"])
        classes = first["present"], first["classes"]
        shares = [
            couple(own, state["lines"], *classes)
            for own, state in zip(decisions, states, strict=True)
            if "lines" in state
        ]
        return Outputs(np.array(shares) if shares else None, *count_votes(decisions, *classes))

    def cutoff(self, state: Machines, positive: int) -> float:
        """The probability at a decision value of 0."""
        from foldwise.models.svm.pairs import couple

        at_zero = np.zeros((1, len(state["biases"])))
        return float(
            couple(at_zero, state["lines"], state["present"], state["classes"])[0, positive]
        )

    def details(self, state: Machines, labels: Sequence[Label]) -> Details:
        kernel = Kernel(*state["kernel"])
        gamma = {} if kernel.kind == "linear" else {"gamma": kernel.gamma}
        return {"support_vectors": len(state["vectors"]), **gamma}


def _calibrate(sample: Sample, settings: Sequence[Settings], present: Array, run: Run) -> Array:
    """A sigmoid for each setting and pair of classes, from decisions on rows left out of a fit."""
    from foldwise.models.linear.platt import fit_sigmoid
    from foldwise.models.svm.machines import decide, fit_machines
    from foldwise.models.svm.pairs import class_pairs

    values = sample.x.values
    pairs = class_pairs(present)
    decisions = np.full((len(settings), len(sample), len(pairs)), np.nan)
    for fit, held_out in inner_splits(sample, 5 if len(sample) < 5000 else 3, run.seed):
        inside = present[np.isin(present, sample.y[fit])]
        machines = fit_machines(sample.take(fit), settings, inside, run)
        places = [pairs.index(pair) for pair in class_pairs(inside)]
        decisions[:, held_out[:, None], places] = decide(machines, values[held_out], run)
    sigmoids = np.tile([0.0, 1.0], (len(settings), len(pairs), 1))
    for place, (first, second) in enumerate(pairs):
        in_pair = (sample.y == first) | (sample.y == second)
        rows = np.flatnonzero(in_pair & ~np.isnan(decisions[0, :, place]))
        if len(np.unique(sample.y[rows])) == 2:
            wins, weights = sample.y[rows] == first, sample.row_weights[rows]
            sigmoids[:, place] = [fit_sigmoid(own[rows, place], wins, weights) for own in decisions]
    return sigmoids


svm = registered(Svm())
