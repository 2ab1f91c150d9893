"""The steps that the default run puts before each kind of model, by a table's shape and values.

Every member's steps begin alike, so that a fold computes the costly ones once.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.components import Choice, Component
from foldwise.data.dataset import Dataset
from foldwise.data.sample import Sample
from foldwise.data.wording import LONGEST_TEXT
from foldwise.errors import FoldwiseError
from foldwise.steps import calendar, clip, detrend, log_target, not_negative, text
from foldwise.steps.free_text import MOST_OUTPUTS
from foldwise.steps.step import Step

type Kind = Literal["trees", "smooth", "linear"]

# From these skewnesses, the linear model is also fitted to the logarithm; and flexible ones are.
SKEWED, VERY_SKEWED = 1.0, 2.0
# The declared seconds that the step `text` takes.
_FOR_A_CHARACTER, _FOR_A_LABEL = 4e-7, 2e-6
# Other steps would take a date for a plain number, or a text for a level.
_KEEP_COLUMNS: tuple[Step, ...] = (calendar, detrend, log_target, not_negative, text)


def with_raw_columns(data: Dataset, steps: Sequence[Component] | None = None) -> Dataset:
    """The data with the time and text columns that these steps can use; None is the default run."""
    if steps is None:
        data = data.with_raw_columns(time=True, text=True)
    else:
        _require_order(steps)
        data = data.with_raw_columns(time=calendar in steps or detrend in steps, text=text in steps)
    if not data.features:
        raise FoldwiseError(
            "The table has only a time or text to predict from, and a model alone cannot use "
            'those. Use "auto", or add the step calendar or text.'
        )
    return data


def _require_order(steps: Sequence[Component]) -> None:
    changing = next((step for step in steps if step not in _KEEP_COLUMNS), None)
    if changing is None:
        return
    for step in steps[steps.index(changing) :]:
        if step in (calendar, detrend, text):
            raise FoldwiseError(
                f"The step {step.name} needs the columns as they were given. "
                f"Put it before {changing.name}."
            )


def steps_for(
    kind: Kind, sample: Sample, given: Sequence[Choice[Step]] = (), log: bool = False
) -> tuple[Choice[Step], ...]:
    """All the steps of a model of this kind. One that the user gave takes the place of ours."""
    columns, numeric = sample.x.columns, not sample.classes
    first: list[tuple[Choice[Step], bool]] = [
        (not_negative.choose(), numeric and bool(sample.y.min() >= 0)),
        (log_target.choose(), log),
        (detrend.choose(), numeric and sample.time is not None),
        (text.choose(), any(column.spelling for column in columns)),
        (calendar.choose(cycles=kind != "trees"), any(c.kind == "date" for c in columns)),
    ]
    theirs = {choice.component: choice for choice in given if choice.component in _KEEP_COLUMNS}
    steps = [
        theirs.get(ours.component, ours)
        for ours, wanted in first
        if wanted or ours.component in theirs
    ]
    steps += [choice for choice in given if choice.component not in _KEEP_COLUMNS]
    # The smooth models bound their own inputs, and a tree's are bounded by nature.
    if kind == "linear" and not any(choice.component is clip for choice in given):
        steps.append(clip.choose())
    return tuple(steps)


def cost_for_a_row(sample: Sample) -> float:
    """The declared seconds of the shared steps, for each row of a fit. Only `text` takes any."""
    cost = 0.0
    for column in sample.x.columns:
        if column.spelling == "text" and (some := column.levels[:: 1 + len(column.levels) // 200]):
            cost += _FOR_A_CHARACTER * min(sum(map(len, some)) / len(some), LONGEST_TEXT)
        elif column.spelling:
            cost += _FOR_A_LABEL
    return cost * (min(sample.classes, MOST_OUTPUTS) / 2 if sample.classes > 2 else 1)


def skew_for_log(sample: Sample, given: Sequence[Choice[Step]] = ()) -> float:
    """The target's skewness, if a logarithm can be taken and would lessen it; otherwise 0."""
    if sample.classes or sample.y.min() <= 0 or any(c.component is log_target for c in given):
        return 0.0
    plain, logged = (_skewness(y, sample.row_weights) for y in (sample.y, np.log(sample.y)))
    return plain if abs(logged) < plain else 0.0


def _skewness(values: Array, weights: Array) -> float:
    deviations = values - np.average(values, weights=weights)
    deviations /= np.abs(deviations).max() or 1.0
    second, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    return float(third / second**1.5) if second else 0.0
