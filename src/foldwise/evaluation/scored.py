"""Rows with their truth and one model's predictions: what every evaluation starts from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.frames import is_pandas
from foldwise.inference.intervals import LEVEL, Estimate, checked_level, percentile, undefined
from foldwise.metrics.arguments import Needs, coded, complete
from foldwise.metrics.draws import Draws, draw
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth

DRAWS = 2000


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
        truth: Any,
        prediction: Any,
        needs: Needs,
        positive: Any,
        weights: Any,
        groups: Any,
        level: float,
    ) -> "Scored":
        known, predictions, named = coded(truth, prediction, needs, positive, weights)
        units = None
        if groups is not None:
            units = (
                complete(groups, "group", len(known.y)).rank("dense").to_numpy().astype(np.intp) - 1
            )
        return cls(known, predictions, named, units, is_pandas(truth), checked_level(level))

    def __len__(self) -> int:
        return len(self.truth.y)

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and count the same, as exact intervals need."""
        return self.units is None and self.truth.weights is None

    @property
    def bootstrap(self) -> str:
        return "bootstrap" if self.units is None else "bootstrap of whole groups"

    @cached_property
    def draws(self) -> Draws:
        return draw(np.arange(len(self)) if self.units is None else self.units, DRAWS)

    def value(self, metric: Metric) -> float:
        return float(metric.values(self.truth, self.predictions)[0])

    def drawn(self, metric: Metric) -> Array:
        return metric.values(self.truth, self.predictions, self.draws)[0]

    def estimate(self, metric: Metric) -> Estimate:
        """A metric with its bootstrap interval."""
        if math.isnan(value := self.value(metric)):
            return undefined(metric.undefined)
        return percentile(value, self.drawn(metric), self.bootstrap, self.level)

    def one_against_rest(self, place: int) -> "Scored":
        """One class of several, as the positive one of two."""
        label, (response, score, probability) = self.truth.labels[place], self.predictions
        truth = Truth(
            (self.truth.y == place).astype(np.intp), (f"not {label}", label), 1, self.truth.weights
        )
        own = (None if values is None else values[..., place] for values in (score, probability))
        return replace(
            self, truth=truth, predictions=Predictions(response == place, *own), named=True
        )


def estimate_columns(estimates: dict[Any, Estimate], key: str) -> dict[str, list[Any]]:
    """Estimates as a table."""
    fields = {
        name: [getattr(e, name) for e in estimates.values()]
        for name in ("value", "low", "high", "method")
    }
    return {key: list(estimates), **fields}
