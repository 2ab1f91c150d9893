"""A candidate, its result on one split, and its results over all of them."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.metrics.predictions import Predictions
from foldwise.pipeline.recipe import Recipe

_UNSCORED = np.empty((0, 0))


@dataclass(frozen=True)
class Candidate:
    """One model with one setting.

    Attributes:
        id: Its row in the study's table.
        model: The model's name.
        params: The parameters that were given or tuned.
        score: Its resampled value of the study's first metric.
    """

    id: int
    model: str
    params: Settings
    recipe: Recipe = field(repr=False, compare=False)
    score: float = math.nan


class Cell(NamedTuple):
    """One recipe's result on one split."""

    failure: str | None
    seconds: float = 0.0
    scores: Array = _UNSCORED  # a row for each set of rows scored, and a column for each metric
    # For each set of rows, the predictions of every recipe that shared the fit.
    batches: tuple[Predictions, ...] = ()
    place: int = 0
    found: Any = None  # what the hook returned
    fit_seconds: float = 0.0  # the part of `seconds` that came before predicting

    @property
    def predictions(self) -> Predictions:
        """For the held-out rows."""
        return self.of_set(0)

    def of_set(self, number: int) -> Predictions:
        """This recipe's own predictions for one of the sets of rows."""
        return self.batches[number].candidates(slice(self.place, self.place + 1))


@dataclass(frozen=True)
class Outcome:
    """A candidate's results so far."""

    scores: Array  # splits by metrics; NaN where there is none
    values: Array  # one for each metric
    failure: str | None
    seconds: float
    pooled: tuple[int, ...] = ()  # `Results.pooled`, when the values were worked out


# A candidate, its id, or a model's name for that model's best.
type CandidateLike = Candidate | int | str
