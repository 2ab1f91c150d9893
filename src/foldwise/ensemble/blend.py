"""The model `"ensemble"`: a weighted mean of its members' predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.components import Parameter, switch
from foldwise.data.sample import Label
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.models.combination import COMBINATIONS, Combination
from foldwise.models.family import Details
from foldwise.models.shares import softmax
from foldwise.pipeline.recipe import Recipe

LEAST_PROBABILITY = 1e-15


class Calibration(NamedTuple):
    """A slope and offsets for log probabilities: a mean of unlike models is too unsure."""

    sharpness: float = 1.0
    offsets: tuple[float, ...] = ()  # one for each class


class Blend(Combination):
    """A weighted mean of numbers, or of probabilities.

    Args:
        weights: One for each member. They add up to 1.
        sharpness, offsets: The `Calibration` of the mean probabilities.
        names: Each member's model and setting, in words.
        averaged: Whether its final fit is the mean of its fits on the study's splits.
    """

    name = "ensemble"
    parameters = (
        Parameter("weights", (), "any"),
        Parameter("sharpness", 1.0, "real", low=0),
        Parameter("offsets", (), "any"),
        Parameter("names", (), "any"),
        switch("averaged", False),
    )

    def combine(self, settings: Settings, members: Predictions, positive: int) -> Predictions:
        calibration = Calibration(settings["sharpness"], settings["offsets"])
        return blended(members, np.array(settings["weights"]), calibration, positive)

    def details(self, state: Settings, labels: Sequence[Label]) -> Details:
        return {"members": members_table(state)}


def members_table(blend: Settings) -> dict[str, Sequence[object]]:
    models, settings = zip(*blend["names"], strict=True)
    return {"model": list(models), "weight": list(blend["weights"]), "setting": list(settings)}


def is_averaged(recipe: Recipe) -> bool:
    return isinstance(recipe.model.component, Blend) and recipe.model.settings["averaged"]


def blended(
    members: Predictions, weights: Array, calibration: Calibration, positive: int
) -> Predictions:
    """One candidate's predictions, from those with a candidate for each member."""
    if members.probability is None:
        return Predictions(_weighted_sum(members.response, weights)[None])
    logs = log_shares(members.probability, weights, positive)
    logits = calibration.sharpness * logs + (calibration.offsets or 0.0)
    return Predictions.of_shares(softmax(logits)[None], positive)


def log_shares(probabilities: Array, weights: Array, positive: int) -> Array:
    """The logarithms of the members' mean probabilities, with a column for each class."""
    shares = all_classes(_weighted_sum(probabilities, weights), positive)
    return np.log(np.maximum(shares, LEAST_PROBABILITY))


def _weighted_sum(values: Array, weights: Array) -> Array:
    """Without BLAS, whose rounding for one row can depend on the rows beside it."""
    return np.sum([weight * own for weight, own in zip(weights, values, strict=True)], axis=0)


blend = COMBINATIONS[Blend.name] = Blend()
