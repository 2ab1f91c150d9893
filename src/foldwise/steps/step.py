"""What a preparation step is."""

from typing import TypeVar

from foldwise.arrays import Array, Settings, State
from foldwise.components import Component, Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table

STEPS: dict[str, "Step"] = {}
S = TypeVar("S", bound="Step")


class Step(Component):
    """Something learned from a fit's rows, and applied to them and to the rows it predicts."""

    sees_target = False

    def learn(self, sample: Sample, settings: Settings, run: Run) -> State:
        """What the step needs to remember."""
        return {}

    def transform(self, state: State, x: Table) -> Table:
        """The predictors after the step."""
        return x

    def fit(self, sample: Sample, settings: Settings, run: Run) -> tuple[State, Sample]:
        """The state, and the training rows after the step. Override it to treat them specially."""
        state = self.learn(sample, settings, run)
        return state, sample.with_x(self.transform(state, sample.x))

    def restore(self, state: State, predicted: Array) -> Array:
        """Undo, on predictions, what the step did to the target."""
        return predicted


def registered(step: S) -> S:
    STEPS[step.name] = step
    return step
