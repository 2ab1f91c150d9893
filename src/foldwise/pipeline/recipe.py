"""A recipe is all that defines a fit: steps and a model, each with its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import State
from foldwise.components import Choice, Component, Run
from foldwise.metrics.predictions import Predictions
from foldwise.models.capabilities import HasCutoff
from foldwise.models.family import Family, Outputs
from foldwise.pipeline.adjustment import adjusted, true_probability
from foldwise.pipeline.blanks import predict_with_stand_ins, rows_with_new_blanks
from foldwise.steps.step import Step


@dataclass(frozen=True, eq=False)
class Recipe:
    """`steps` are the user's. `chain` adds the preparation that they and the model need."""

    model: Choice[Family]
    steps: tuple[Choice[Step], ...] = ()

    @classmethod
    def with_chain(
        cls, model: Choice[Family], steps: Sequence[Choice[Step]], chain: Sequence[Choice[Step]]
    ) -> "Recipe":
        """A saved model keeps the preparation that it was fitted with."""
        recipe = cls(model, tuple(steps))
        recipe.__dict__["chain"] = tuple(chain)
        return recipe

    @cached_property
    def chain(self) -> tuple[Choice[Step], ...]:
        chain: list[Choice[Step]] = []
        for step in self.steps:
            chain += [*step.component.preparation(step.settings), step]
        return (*chain, *self.model.component.preparation(self.model.settings))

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

    @cached_property
    def answers_blanks(self) -> bool:
        return self.imputes or self.model.component.answers_blanks

    @cached_property
    def imputes(self) -> bool:
        return any(component.imputes for component in self.components)

    @cached_property
    def balances(self) -> bool:
        return any(c.component.balances(c.settings) for c in (*self.steps, self.model))

    @cached_property
    def log_offset(self) -> float | None:
        offsets = (step.component.log_offset(step.settings) for step in self.steps)
        return next((offset for offset in offsets if offset is not None), None)


@dataclass(frozen=True)
class Pipeline:
    """A fitted recipe."""

    recipe: Recipe
    step_states: tuple[State, ...]
    state: State
    classes: int
    positive: int
    stand_ins: State = field(default_factory=dict)  # for blanks where training had none
    adjustment: State = field(default_factory=dict)  # after balancing, or a log target

    @property
    def cutoff(self) -> float:
        """With two classes, the probability of the positive one at which the label changes."""
        family = self.recipe.model.component
        own = family.cutoff(self.state, self.positive) if isinstance(family, HasCutoff) else 0.5
        if not self.adjustment:
            return own
        return float(true_probability(self.adjustment, np.array([own]), self.positive)[0])

    def prepared(self, x: Any) -> Any:
        for step, state in zip(self.recipe.chain, self.step_states, strict=True):
            x = step.component.transform(state, x)
        return x

    def has_new_blanks(self, x: Any) -> bool:
        """Whether some of these rows are predicted by way of the stand-ins."""
        return len(rows_with_new_blanks(x, self.stand_ins)) > 0

    def predict(self, x: Any, run: Run) -> Predictions:
        return predict_together([self], x, run)


def predict_together(
    pipelines: Sequence[Pipeline], x: Any, run: Run, prepared: Any = None
) -> Predictions:
    """Predict with pipelines that shared a fit. `prepared` is `x` after their steps, if at hand."""
    first, states = pipelines[0], [pipeline.state for pipeline in pipelines]
    positive = first.positive

    def predict(rows: Any) -> Predictions:
        ready = prepared if rows is x and prepared is not None else first.prepared(rows)
        outputs = first.recipe.model.component.predict(states, ready, run)
        return finished(outputs, first.recipe.chain, first.step_states, first.classes, positive)

    predictions = predict_with_stand_ins(predict, x, first.stand_ins, positive)
    return adjusted(predictions, [pipeline.adjustment for pipeline in pipelines], positive)


def finished(
    outputs: Outputs | Predictions,
    chain: Sequence[Choice[Step]],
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
