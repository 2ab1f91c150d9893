"""A recipe is all that defines a fit: steps and a model, each with its settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldwise.arrays import State
from foldwise.components import Choice, Component, Run
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Outputs


@dataclass(frozen=True, eq=False)
class Recipe:
    """`steps` are the user's. `chain` adds the preparation that they and the model need."""

    model: Choice
    steps: tuple[Choice, ...] = ()

    @classmethod
    def with_chain(
        cls, model: Choice, steps: Sequence[Choice], chain: Sequence[Choice]
    ) -> "Recipe":
        """A saved model keeps the preparation that it was fitted with."""
        recipe = cls(model, tuple(steps))
        recipe.__dict__["chain"] = tuple(chain)
        return recipe

    @cached_property
    def chain(self) -> tuple[Choice, ...]:
        chain: list[Choice] = []
        for choice in (*self.steps, self.model):
            chain += [*choice.component.preparation(choice.settings), choice]
        return tuple(chain[:-1])

    @cached_property
    def chain_key(self) -> str:
        return "|".join(step.key for step in self.chain)

    @cached_property
    def key(self) -> str:
        return f"{self.chain_key}|{self.model.key}"

    @cached_property
    def sharing_key(self) -> str:
        """Equal for recipes that one fit can serve."""
        shared = self.model.component.shared_in(self.model.settings)
        return f"{self.chain_key}|{self.model.key_without(shared)}"

    @cached_property
    def components(self) -> list[Component]:
        return [choice.component for choice in (*self.chain, self.model)]


@dataclass(frozen=True)
class Pipeline:
    """A fitted recipe."""

    recipe: Recipe
    step_states: tuple[State, ...]
    state: State
    classes: int
    positive: int

    def prepared(self, x: Any) -> Any:
        for step, state in zip(self.recipe.chain, self.step_states, strict=True):
            x = step.component.transform(state, x)
        return x

    def predict(self, x: Any, run: Run) -> Predictions:
        outputs = self.recipe.model.component.predict([self.state], self.prepared(x), run)
        return finished(outputs, self.recipe.chain, self.step_states, self.classes, self.positive)


def finished(
    outputs: Outputs | Predictions,
    chain: Sequence[Choice],
    states: Sequence[State],
    classes: int,
    positive: int,
) -> Predictions:
    """A model's outputs as predictions, in the target's own units."""
    predictions = (
        outputs.predictions(classes, positive) if isinstance(outputs, Outputs) else outputs
    )
    response = predictions.response
    for step, state in zip(reversed(chain), reversed(states), strict=True):
        response = step.component.restore(state, response)
    return predictions._replace(response=response)
