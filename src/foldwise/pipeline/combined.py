"""A recipe that has members, once they are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldwise.components import Run
from foldwise.data.sample import Label
from foldwise.data.table import Table
from foldwise.io.saved import Saved
from foldwise.metrics.predictions import Predictions
from foldwise.models.combination import Combination
from foldwise.models.family import Details
from foldwise.pipeline.predictor import Opening, Predictor, load_predictor, save_predictor
from foldwise.pipeline.recipe import Recipe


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
        each = [member.predict(x, for_members(run)) for member in self.members]
        return combine(self.recipe, each, self.positive)

    def details(self, labels: Sequence[Label]) -> Details:
        return self.recipe.model.component.details(self.recipe.model.settings, labels)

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
