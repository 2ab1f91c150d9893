"""Predictors made of several: a recipe's members, and one recipe's fits on several splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.components import Run
from foldwise.data.sample import Label
from foldwise.data.table import Table
from foldwise.io.saved import Saved
from foldwise.metrics.predictions import Predictions, all_classes
from foldwise.models.combination import Combination
from foldwise.models.family import Details
from foldwise.pipeline.predictor import Opening, Predictor, load_predictor, save_predictor
from foldwise.pipeline.recipe import Pipeline, Recipe, predict_together


def combine(recipe: Recipe, members: Sequence[Predictions], positive: int) -> Predictions:
    """A recipe's predictions, from those of each of its members."""
    family = recipe.model.component
    assert isinstance(family, Combination)
    return family.combine(recipe.model.settings, Predictions.join(members, axis=0), positive)


def for_members(run: Run) -> Run:
    """Members are combined by their probabilities, whatever the metrics need."""
    return replace(run, scores=True, probabilities=True)


@dataclass(frozen=True)
class Combined(Predictor):
    """Several predictors that answer as one. Their `Combination`'s state is its settings."""

    kind = "combined"

    recipe: Recipe
    members: tuple[Predictor, ...]
    classes: int
    positive: int

    @property
    def parts(self) -> Sequence[Predictor]:
        return self.members

    @property
    def key(self) -> str:
        return self.recipe.key

    def predict(self, x: Table, run: Run) -> Predictions:
        run, after_steps = for_members(run), dict[tuple[str, ...], Table]()
        each = [
            predict_together([member], x, run, member.prepared(x, after_steps))
            if isinstance(member, Pipeline)
            else member.predict(x, run)
            for member in self.members
        ]
        return combine(self.recipe, each, self.positive)

    def details(self, labels: Sequence[Label]) -> Details:
        found = self.recipe.model.component.details(self.recipe.model.settings, labels)
        for member in self.members:
            found = found | (member.step_details if isinstance(member, Pipeline) else {})
        return found

    def to_saved(self) -> Saved:
        return {
            "recipe": self.recipe.to_saved(),
            "members": [save_predictor(member) for member in self.members],
        }

    @classmethod
    def from_saved(cls, saved: Saved, opening: Opening) -> Self:
        recipe = Recipe.from_saved(saved["recipe"], opening.trusted)
        members = tuple(load_predictor(member, opening) for member in saved["members"])
        return cls(recipe, members, opening.classes, opening.positive)


@dataclass(frozen=True)
class Averaged(Predictor):
    """The mean of one recipe's fits on several splits, which is steadier than one fit on all."""

    kind = "averaged"

    fits: tuple[Predictor, ...]
    classes: int
    positive: int

    @property
    def parts(self) -> Sequence[Predictor]:
        return self.fits

    @property
    def key(self) -> str:
        return f"{self.fits[0].key}|mean of {len(self.fits)}"

    @property
    def remark(self) -> str:
        if len(self.fits) == 1:
            return "Its validation rows chose the weights, and the members fitted the rest."
        return f"Each member is the mean of its fits on {len(self.fits)} folds."

    def predict(self, x: Table, run: Run) -> Predictions:
        each = Predictions.join([fit.predict(x, run) for fit in self.fits], axis=0)
        if each.probability is None:
            return Predictions(np.mean(each.response, axis=0, keepdims=True))
        shares = all_classes(each.probability.mean(0), self.positive)
        return Predictions.of_shares(shares[None], self.positive)

    def details(self, labels: Sequence[Label]) -> Details:
        return self.fits[0].details(labels)

    def to_saved(self) -> Saved:
        return {"fits": [save_predictor(fit) for fit in self.fits]}

    @classmethod
    def from_saved(cls, saved: Saved, opening: Opening) -> Self:
        fits = tuple(load_predictor(fit, opening) for fit in saved["fits"])
        return cls(fits, opening.classes, opening.positive)
