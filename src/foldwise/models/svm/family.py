"""The support vector machine as a model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array, Settings, State
from foldwise.components import Choice, Parameter, Run, switch
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.folds.inner import inner_splits
from foldwise.models.family import Family, Outputs, registered
from foldwise.models.svm.kernels import KERNELS
from foldwise.steps.encoding import encode

_MOST_DEFAULT_ROWS = 20_000


class Svm(Family):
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
            cost=0.2,
        ),
        Parameter("gamma", None, "real", low=0, above_low=True, log=True, simpler="lower"),
        Parameter("kernel", "radial", "choice", choices=KERNELS),
        Parameter("degree", 3, "whole", low=1, high=10, simpler="lower"),
        Parameter("epsilon", 0.1, "real", low=0, log=True, simpler="higher"),
        switch("scale", True),
    )
    variability = "low"
    answers_blanks = True
    shared = frozenset({"cost", "gamma", "degree", "epsilon"})
    libraries = ("foldwise.models.svm.machines",)

    def preparation(self, settings: Settings) -> tuple[Choice, ...]:
        return (encode.choose(scale=settings["scale"]),)

    def ignored(self, settings: Settings) -> Iterable[str]:
        return {"radial": ("degree",), "linear": ("degree", "gamma"), "polynomial": ()}[
            settings["kernel"]
        ]

    def default_space(self, sample: Sample) -> dict[str, Any]:
        """Gamma is set around 1 over the mean squared distance between rows."""
        _, encoded = encode.fit(sample, encode.choose(scale=True).settings, Run())
        typical = float(f"{1 / (2 * encoded.x.values.var(0).sum() or 1):.2g}")
        return {"cost": [0.25, 1.0, 4.0, 16.0, 64.0], "gamma": [typical / 4, typical, typical * 4]}

    def too_costly(self, sample: Sample) -> str | None:
        return (
            "its time grows with the square of the rows"
            if len(sample) > _MOST_DEFAULT_ROWS
            else None
        )

    def work(self, rows: int, columns: int) -> float:
        return rows * rows * (columns + 60) / 60

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        from foldwise.models.svm.machines import fit_machines

        labels, first_rows = np.unique(
            sample.y if sample.classes else np.empty(0, np.intp), return_index=True
        )
        present = labels[np.argsort(first_rows)]
        states = fit_machines(sample, settings, present, run)
        if not (sample.classes and run.probabilities):
            return states
        return [
            {**state, "lines": lines}
            for state, lines in zip(states, _calibrate(sample, settings, states, run), strict=True)
        ]

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Outputs:
        from foldwise.models.svm.machines import decide
        from foldwise.models.svm.pairs import couple, tally_votes

        first, decisions = states[0], decide(states, x.values, run)
        if not first["classes"]:
            return Outputs(decisions * first["spread"] + first["centre"])
        classes = first["present"], first["classes"]
        shares = [
            couple(own, state["lines"], *classes)
            for own, state in zip(decisions, states, strict=True)
            if "lines" in state
        ]
        return Outputs(np.array(shares) if shares else None, *tally_votes(decisions, *classes))

    def cutoff(self, state: State, positive: int) -> float:
        """The probability at a decision value of 0."""
        from foldwise.models.svm.pairs import couple

        at_zero = np.zeros((1, len(state["biases"])))
        return float(
            couple(at_zero, state["lines"], state["present"], state["classes"])[0, positive]
        )

    def details(self, state: State, labels: Sequence[Any]) -> dict[str, Any]:
        return {
            "support_vectors": len(state["vectors"]),
            **({} if state["kernel"][0] == "linear" else {"gamma": state["kernel"][1]}),
        }


def _calibrate(
    sample: Sample, settings: Sequence[Settings], states: Sequence[State], run: Run
) -> list[Array]:
    """A sigmoid for each setting and pair of classes, from decisions on rows left out of a fit."""
    from foldwise.models.linear.platt import fit_sigmoid
    from foldwise.models.svm.machines import decide, fit_machines
    from foldwise.models.svm.pairs import class_pairs

    present, values = states[0]["present"], sample.x.values
    pairs = class_pairs(present)
    decisions = np.full((len(settings), len(sample), len(pairs)), np.nan)
    for fit, held_out in inner_splits(sample, 5 if len(sample) < 5000 else 3, run.seed):
        inside = present[np.isin(present, sample.y[fit])]
        machines = fit_machines(sample.take(fit), settings, inside, run)
        places = [pairs.index(pair) for pair in class_pairs(inside)]
        decisions[:, held_out[:, None], places] = decide(machines, values[held_out], run)
    lines = np.empty((len(settings), len(pairs), 2))
    for place, (first, second) in enumerate(pairs):
        rows = np.flatnonzero(
            ((sample.y == first) | (sample.y == second)) & ~np.isnan(decisions[0, :, place])
        )
        for own, line in zip(decisions, lines, strict=True):
            enough = len(np.unique(sample.y[rows])) == 2
            line[place] = (
                fit_sigmoid(own[rows, place], sample.y[rows] == first, sample.row_weights[rows])
                if enough
                else (0, 1)
            )
    return list(lines)


svm = registered(Svm())
