"""Steps that keep predictors and predictions within what the training rows make plausible."""

from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.steps.step import Step, registered

_MOST_ROWS = 20_000
_MOST_CELLS = 4_000_000
# In widths of the middle 98% of a column: how far a value may lie beyond that middle, and beyond
# the training rows' most extreme value.
_PAST_MIDDLE = 3.0
_PAST_EXTREME = 0.5


class Limits(TypedDict):
    low: Array
    high: Array


class Clip(Step[Limits]):
    """Pull far-out numbers in, so that one wild value cannot throw a fit or a prediction.

    In widths of the middle 98% of its column, a number may lie 3 beyond that middle, and half of
    one beyond the training rows' range.
    """

    name = "clip"

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Limits:
        x = sample.x
        most = min(_MOST_ROWS, max(_MOST_CELLS // len(x.columns), 500))
        rows = np.random.default_rng(run.seed).permutation(len(x))[:most]
        ordered = np.sort(x.take(rows).values, axis=0)
        last = np.maximum((~np.isnan(ordered)).sum(0) - 1, 0)
        places = np.rint(np.outer([0.01, 0.99], last)).astype(np.intp)
        low, high = np.take_along_axis(ordered, places, 0)
        least = np.fmin.reduce([np.fmin.reduce(values) for _, values in x.blocks()])
        greatest = np.fmax.reduce([np.fmax.reduce(values) for _, values in x.blocks()])
        # A column that is nearly constant has only its range to go by.
        width = np.where(high > low, high - low, greatest - least)
        low = np.maximum(low - _PAST_MIDDLE * width, least - _PAST_EXTREME * width)
        high = np.minimum(high + _PAST_MIDDLE * width, greatest + _PAST_EXTREME * width)
        free = x.categorical | np.isnan(low)
        return Limits(low=np.where(free, -np.inf, low), high=np.where(free, np.inf, high))

    def transform(self, state: Limits, x: Table) -> Table:
        low, high = state["low"], state["high"]
        # Most tables have nothing to clip, and so need no copy.
        if not any(((values < low) | (values > high)).any() for _, values in x.blocks()):
            return x
        values = x.copy_values()
        return Table(values.clip(low, high, out=values), x.columns)


class Floor(TypedDict):
    applies: bool


class NotNegative(Step[Floor]):
    """Raise negative predictions to 0, if no training row's target is negative."""

    name = "not_negative"
    tasks = ("regression",)

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Floor:
        return Floor(applies=bool(sample.y.min() >= 0))

    def restore(self, state: Floor, predicted: Array, x: Table) -> Array:
        return np.maximum(predicted, 0) if state["applies"] else predicted


clip, not_negative = registered(Clip()), registered(NotNegative())
