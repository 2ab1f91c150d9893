"""Rows with their truth and one model's predictions: what every evaluation starts from."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.data.frames import ColumnLike, NamedColumns, is_pandas
from foldwise.data.sample import Label
from foldwise.display.document import Values
from foldwise.errors import FoldwiseError
from foldwise.inference.intervals import LEVEL, Estimate, checked_level, percentile, undefined
from foldwise.metrics.arguments import Needs, coded, complete
from foldwise.metrics.draws import Draws, draw
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth

DRAWS = 2000
_MOST_WEIGHT = 1e50
_MANY_GROUPS = 50


@dataclass(frozen=True, eq=False)
class Scored:
    """`units` are groups or blocks of time, and None if the rows are independent."""

    truth: Truth
    predictions: Predictions
    named: bool  # whether the positive class was named, or is plain from the labels
    units: Array | None = None
    pandas: bool = False
    level: float = LEVEL

    @classmethod
    def from_arrays(
        cls,
        truth: ColumnLike,
        prediction: ColumnLike | NamedColumns,
        needs: Needs,
        positive: Label | None,
        weights: ColumnLike | None,
        groups: ColumnLike | None,
        level: float,
    ) -> Scored:
        known, predictions, named = coded(truth, prediction, needs, positive, weights)
        units = None
        if groups is not None:
            units = complete(groups, "group", len(known.y)).rank("dense").to_numpy()
        if known.weights is not None:
            if not 1 / _MOST_WEIGHT < known.weights.max() < _MOST_WEIGHT:
                raise FoldwiseError(
                    f"The largest weight, {known.weights.max():g}, is too far from 1 to count "
                    "with. Divide the weights by it: their unit does not matter."
                )
            # A row of no weight must leave no trace, such as a cutoff or a group of its own.
            counted = np.flatnonzero(known.weights)
            known = known._replace(positions=np.arange(len(known.y))).rows(counted)
            predictions = predictions.rows(counted)
            units = None if units is None else units[counted]
        if units is not None:
            units = np.unique(units, return_inverse=True)[1]
        return cls(
            known,
            predictions,
            named=named,
            units=units,
            pandas=is_pandas(truth),
            level=checked_level(level),
        )

    def __len__(self) -> int:
        return len(self.truth.y)

    def rows(self, places: Array) -> Scored:
        units = self.units
        return replace(
            self,
            truth=self.truth.rows(places),
            predictions=self.predictions.rows(places),
            units=None if units is None else np.unique(units[places], return_inverse=True)[1],
        )

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and count the same, as exact intervals need."""
        return self.units is None and self.truth.weights is None

    @cached_property
    def groups(self) -> int | None:
        """How many units there are, if rows are not independent."""
        return None if self.units is None else len(unique(self.units))

    @property
    def few_groups(self) -> int | None:
        """The same, if they are so few that an interval must allow for an unsure variance."""
        return self.groups if self.groups is not None and self.groups < _MANY_GROUPS else None

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a variance that is summed over the units."""
        return math.inf if self.few_groups is None else self.few_groups - 1

    def interval(self, value: float, drawn: Array) -> Estimate:
        """A statistic with the interval that its values in `draws` give."""
        method = "bootstrap" if self.units is None else "bootstrap of whole groups"
        return percentile(value, drawn, method, self.level, self.few_groups)

    @cached_property
    def draws(self) -> Draws:
        return draw(np.arange(len(self)) if self.units is None else self.units, DRAWS)

    def value(self, metric: Metric) -> float:
        return metric.value(self.truth, self.predictions)

    def drawn(self, metric: Metric) -> Array:
        return metric.values(self.truth, self.predictions, self.draws)[0]

    def estimate(self, metric: Metric) -> Estimate:
        """A metric with its bootstrap interval."""
        if math.isnan(value := self.value(metric)):
            return undefined(metric.undefined)
        return self.interval(value, self.drawn(metric))

    def one_against_rest(self, place: int) -> Scored:
        """One class of several, as the positive one of two."""
        label = self.truth.labels[place]
        truth = Truth(
            y=(self.truth.y == place).astype(np.intp),
            labels=(f"not {label}", label),
            positive=1,
            weights=self.truth.weights,
        )
        score, probability = self.predictions.score, self.predictions.probability
        predictions = Predictions(
            response=self.predictions.response == place,
            score=None if score is None else score[..., place],
            probability=None if probability is None else probability[..., place],
        )
        return replace(self, truth=truth, predictions=predictions, named=True)


def estimate_columns(estimates: Collection[Estimate]) -> dict[str, Values]:
    """Estimates as the columns of a table."""
    return {
        name: [getattr(estimate, name) for estimate in estimates]
        for name in ("value", "low", "high", "method")
    }
