"""What a preparation step is."""

from typing import Any, TypedDict, cast

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Component, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table

STEPS: dict[str, Step] = {}


class Stateless(TypedDict):
    """The state of a step that has nothing to remember."""


# `S` is what a step has learned. Code that only carries states about leaves it open.
class Step[S = Any](Component):
    """Something learned from a fit's rows, and applied to them and to the rows it predicts."""

    sees_target = False

    def learn(self, sample: Sample, settings: Settings, run: Run) -> S:
        """What the step needs to remember."""
        return cast(S, {})

    def transform(self, state: S, x: Table) -> Table:
        """The predictors after the step."""
        return x

    def preparation(self, settings: Settings) -> tuple[Choice[Step], ...]:
        """The steps that must come before it."""
        return ()

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[S, Sample]:
        """The state, and the training rows after the step. Override it to treat them specially."""
        state = self.learn(sample, settings, run)
        return state, sample.with_x(self.transform(state, sample.x))

    def restore(self, state: S, predicted: Array, x: Table) -> Array:
        """Undo, on predictions, what the step did to the target. `x` is their rows, as given."""
        return predicted

    def trend_column(self, state: S) -> str | None:
        """If `restore` only adds an amount that depends on one column: that column."""
        return None

    def details(self, state: S) -> dict[str, object]:
        """What the step has learned that a user may ask to see, as a family's `details`."""
        return {}

    def log_offset(self, settings: Settings) -> float | None:
        """If it takes the target's logarithm, and its mean is wanted back: what it adds first."""
        return None


def registered[T: "Step"](step: T) -> T:
    STEPS[step.name] = step
    return step
