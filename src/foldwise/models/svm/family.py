"""The support vector machine as a model."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter, Run, Spec, Tunable, switch
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.errors import choices_of
from foldwise.folds.inner import inner_splits
from foldwise.models.family import Details, Family, Grid, Outputs, registered
from foldwise.models.svm.kernels import Kernel, Kind, Machines
from foldwise.steps.encoding import encode
from foldwise.steps.step import Step
lazy from foldwise.models.linear.platt import fit_sigmoid
lazy from foldwise.models.svm.machines import decide, fit_machines, map_decisions
lazy from foldwise.models.svm.pairs import against_each, count_votes, couple, rows_of_pairs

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
        Parameter("kernel", "radial", "choice", choices=choices_of(Kind)),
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
        first = states[0]
        if not first["classes"]:
            return Outputs(decide(states, x.values, run) * first["spread"] + first["centre"])
        classes = first["present"], first["classes"]

        def answers(_: slice, decisions: Array) -> list[Array]:
            votes = list(count_votes(decisions, *classes))
            if "lines" not in first:
                return votes
            each = zip(decisions, states, strict=True)
            return [*votes, np.array([couple(own, s["lines"], *classes) for own, s in each])]

        blocks = map_decisions(answers, states, x.values, run)
        score, label, *shares = (np.concatenate(parts, 1) for parts in zip(*blocks, strict=True))
        return Outputs(shares[0] if shares else None, score, label)

    def cutoff(self, state: Machines, positive: int) -> float:
        """The probability at a decision value of 0."""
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
    decisions = np.full((len(settings), len(sample), sample.classes), np.nan)
    for fit, held_out in inner_splits(sample, 5 if len(sample) < 5000 else 3, run.seed):
        inside = present[np.isin(present, sample.y[fit])]
        known = held_out[np.isin(sample.y[held_out], inside)]
        if len(known):
            decisions[:, known[:, None], inside] = _for_own_class(
                sample.take(fit), sample.take(known), settings, inside, run
            )
    sigmoids = np.tile([0.0, 1.0], (len(settings), math.comb(len(present), 2), 1))
    weights = sample.row_weights
    for place, (first, second, rows) in enumerate(rows_of_pairs(sample.y, present)):
        run.check_stop()
        wins = sample.y[rows] == first
        scores = np.where(wins, decisions[:, rows, second], -decisions[:, rows, first])
        scored = ~np.isnan(scores[0])
        wins, own_weights = wins[scored], weights[rows[scored]]
        if wins.any() and not wins.all():
            sigmoids[:, place] = [fit_sigmoid(own[scored], wins, own_weights) for own in scores]
    return sigmoids


def _for_own_class(
    train: Sample, held_out: Sample, settings: Sequence[Settings], present: Array, run: Run
) -> Array:
    """The decisions for each held-out row's class against each other: settings by rows by those."""
    places = np.argsort(present)[np.searchsorted(np.sort(present), held_out.y)]

    def own(rows: slice, decisions: Array) -> Array:
        return against_each(decisions, len(present))[:, np.arange(len(places[rows])), places[rows]]

    machines = fit_machines(train, settings, present, run)
    return np.concatenate(map_decisions(own, machines, held_out.x.values, run), axis=1)


svm = registered(Svm())
