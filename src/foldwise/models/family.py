"""What a family of models is. The engine knows models only through this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Component, Run
from foldwise.data.sample import Label, Sample
from foldwise.data.table import Table
from foldwise.metrics.predictions import Predictions
from foldwise.steps.step import Step

FAMILIES: dict[str, Family] = {}
# For some parameters: a value, a list of values or a span.
type Grid = dict[str, object]
# What a fit shows of itself, by name: each a table (a dict of columns), lines of text, or a value.
type Details = dict[str, object]


@dataclass(frozen=True)
class Outputs:
    """What a model says, as arrays of settings by rows by classes (one "class" for numbers).

    Most models give only `values`: numbers, or probabilities. One that ranks and labels by
    something else gives `score` and `label` too, and `values` only if the run wants probabilities.
    """

    values: Array | None
    score: Array | None = None
    label: Array | None = None

    def predictions(self, classes: int, positive: int) -> Predictions:
        if self.label is None:
            assert self.values is not None
            return (
                Predictions.of_shares(self.values, positive)
                if classes
                else Predictions(self.values[..., 0])
            )
        if classes > 2 or self.score is None:
            return Predictions(self.label, self.score, self.values)
        probability = None if self.values is None else self.values[..., positive].copy()
        return Predictions(self.label, self.score[..., positive].copy(), probability)


# `S` is what a fit has learned. Code that only carries states about leaves it open.
class Family[S = Any](Component):
    """Models that differ only in their parameters.

    A family needs `fit` and `predict`, and the rest has defaults. `Family[S]` names the type of
    its states, a `TypedDict` of arrays and JSON. What only some can do is in `capabilities`.
    """

    # Parameters whose values one fit can serve together.
    shared: frozenset[str] = frozenset()
    # Whether it has a middling answer of its own for a blank where training had none.
    answers_blanks = False
    # Whether it gives scores that rank the rows, and not labels alone.
    ranks = True
    # Whether a person can read a fit whole, as coefficients or as rules.
    readable = False
    # Under this many cells a fit is mostly Python, which a second thread would only hold up.
    brief_below = 0
    # Whether its fit is a study of its own, which uses the workers itself.
    delegates = False

    def shared_in(self, settings: Settings) -> frozenset[str]:
        """The parameters whose values one fit can serve, given the rest of this setting."""
        return self.shared

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        """The steps that must come before it."""
        return ()

    def default_space(self, sample: Sample) -> Grid:
        """The values to try on these rows when the user gives only the model's name."""
        return {}

    def too_costly(self, sample: Sample) -> str | None:
        """Why it should be left out of the default set of models for these rows, if it should."""
        return None

    def accept(self, sample: Sample) -> None:
        """Refuse, before any fit, data that no setting could use."""

    def check(self, sample: Sample, settings: Settings) -> None:
        """Raise `FitError` if this setting cannot be fitted to these rows."""

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[S]:
        """A state for each setting.

        They differ only in `shared` parameters, and may share arrays.
        """
        raise NotImplementedError

    def predict(self, states: Sequence[S], x: Table, run: Run) -> Outputs | Predictions:
        """Predict with states that came from one call of `fit`."""
        raise NotImplementedError

    def work(self, rows: int, columns: int) -> float:
        """Roughly, the operations in a fit at the default settings."""
        return float(rows * columns)

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        """The declared cost of a setting. It orders models by expense, and is never a timing."""
        ratios = (
            (settings[p.name] / p.default) ** p.cost
            for p in self.parameters
            if p.cost and p.default
        )
        return float(self.work(rows, columns) * math.prod(ratios))

    def verify(self, state: S, columns: int) -> None:
        """Raise `ValueError` if a state from a file could send compiled code out of bounds."""

    def details(self, state: S, labels: Sequence[Label]) -> Details:
        """What a fit has learned, for people to read."""
        return {}


def registered[F: "Family"](family: F) -> F:
    FAMILIES[family.name] = family
    return family


def doubling(centre: float, low: int, high: int, reach: int = 1) -> list[int]:
    """Whole numbers around a centre, each twice the last, kept within limits."""
    return sorted({min(max(round(centre * 2.0**i), low), high) for i in range(-reach, reach + 1)})
