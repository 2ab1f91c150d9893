"""Steps that keep some of the columns."""

from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, Run, Spec, Tunable
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.errors import FitError
from foldwise.filters import (
    Variation,
    association,
    correlated_columns,
    correlations,
    dependent_columns,
)
from foldwise.steps.step import Step, registered


class Kept(TypedDict):
    kept: Array  # the places of the columns


class Selection(Step[Kept]):
    """A step that keeps some of the columns."""

    def transform(self, state: Kept, x: Table) -> Table:
        return x.select(state["kept"])


class DropConstant(Selection):
    """Drop the columns that have one value."""

    name = "drop_constant"

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Kept:
        values = sample.x.values
        # The first rows settle it for most columns.
        varies = _varies(values[:100])
        varies[~varies] = _varies(values[:, ~varies])
        return {"kept": np.flatnonzero(varies)}


def _varies(values: Array) -> Array:
    return np.fmin.reduce(values) < np.fmax.reduce(values)


class DropNearConstant(Selection):
    """Drop the columns that are constant or nearly so, by the rule of caret's `nearZeroVar`.

    Args:
        ratio: A column is dropped if its commonest value outnumbers the next by more than this,
        percent_unique: and its distinct values are no more than this percentage of the rows.
    """

    name = "drop_near_constant"
    parameters = (
        Parameter("ratio", 19.0, "real", low=1, log=True, simpler="lower"),
        Parameter("percent_unique", 10.0, "real", low=0, high=100, simpler="higher"),
    )

    if TYPE_CHECKING:

        def __call__(
            self, ratio: Tunable[float] = ..., percent_unique: Tunable[float] = ...
        ) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Kept:
        variation = Variation.of(sample.x.values, sample.weights)
        return {"kept": np.flatnonzero(~variation.near_constant(**settings))}


class DropCorrelated(Selection):
    """Of each pair of numeric columns that are too alike, drop the one more like the rest.

    Args:
        cutoff: The highest absolute correlation allowed.
    """

    name = "drop_correlated"
    parameters = (Parameter("cutoff", 0.9, "real", low=0, high=1, simpler="lower"),)

    if TYPE_CHECKING:

        def __call__(self, cutoff: Tunable[float] = ...) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Kept:
        numeric = np.flatnonzero(~sample.x.categorical)
        correlation = correlations(sample.x.values[:, numeric], sample.weights)
        dropped = correlated_columns(correlation, settings["cutoff"])
        return {"kept": np.delete(np.arange(len(sample.x.columns)), numeric[list(dropped)])}


class DropDependent(Selection):
    """Drop the numeric columns that are exact linear combinations of earlier ones."""

    name = "drop_dependent"

    if TYPE_CHECKING:

        def __call__(self) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Kept:
        numeric = np.flatnonzero(~sample.x.categorical)
        dropped = dependent_columns(sample.x.values[:, numeric])
        return {"kept": np.delete(np.arange(len(sample.x.columns)), numeric[list(dropped)])}


class KeepBest(Selection):
    """Keep the columns that, each alone, are most surely tied to the target.

    Args:
        k: How many. A category stays or goes whole.
    """

    name = "keep_best"
    parameters = (
        Parameter("k", 10, "whole", low=1, simpler="lower", limit=lambda _, columns: columns),
    )
    sees_target = True

    if TYPE_CHECKING:

        def __call__(self, k: Tunable[int] = ...) -> Spec[Self]: ...

    def learn(self, sample: Sample, settings: Settings, run: Run) -> Kept:
        if settings["k"] > len(sample.x.columns):
            raise FitError(
                f"keep_best cannot keep {settings['k']} of {len(sample.x.columns)} columns. "
                "Use a smaller k."
            )
        strength = association(
            sample.x.values,
            sample.x.categorical,
            sample.y,
            sample.classes,
            sample.weights,
            sample.groups,
        )
        return {"kept": np.sort(np.argsort(-strength, kind="stable")[: settings["k"]])}


drop_constant = registered(DropConstant())
drop_near_constant = registered(DropNearConstant())
drop_correlated = registered(DropCorrelated())
keep_best = registered(KeepBest())
drop_dependent = registered(DropDependent())
