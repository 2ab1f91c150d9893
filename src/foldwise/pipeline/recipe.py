"""A recipe is all that defines a fit: steps and a model, each with its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldwise.components import Choice, Component, Run
from foldwise.data.sample import Label
from foldwise.data.table import Table
from foldwise.errors import FoldwiseError
from foldwise.io.bounds import require
from foldwise.io.saved import (
    Saved,
    Trusted,
)
from foldwise.metrics.predictions import Predictions
from foldwise.models.capabilities import HasCutoff, HasShuffles, Shuffles
from foldwise.models.family import Details, Family, Outputs
from foldwise.models.wrapped.pipelines import Head
from foldwise.pipeline.adjustment import Adjustment, adjusted, true_probability
from foldwise.pipeline.blanks import StandIns, predict_with_stand_ins, rows_with_new_blanks
from foldwise.pipeline.predictor import Opening, Predictor
from foldwise.pipeline.saving import is_built_in, load_choice, load_state, save_choice, save_state
from foldwise.steps.columns import OneHot
from foldwise.steps.encoding import Encode
from foldwise.steps.step import Step
from foldwise.steps.supervised import TargetEncode
from foldwise.steps.wrapper import Wrapper


@dataclass(frozen=True, eq=False)
class Recipe:
    """`steps` are the user's. `chain` adds the preparation that they and the model need.

    If the model is a `Combination`, there are no steps, and `members` are what it combines.
    """

    model: Choice[Family]
    steps: tuple[Choice[Step], ...] = ()
    members: tuple[Recipe, ...] = ()

    @classmethod
    def with_chain(
        cls, model: Choice[Family], steps: Sequence[Choice[Step]], chain: Sequence[Choice[Step]]
    ) -> Recipe:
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
        """Equal for recipes whose models are given the same."""
        if self.members:
            return "+".join(f"[{member.key}]" for member in self.members)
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
        return [choice.component for choice in self.choices]

    @cached_property
    def choices(self) -> list[Choice]:
        """All that runs, in order."""
        inner = [choice for member in self.members for choice in member.choices]
        return [*inner, *self.chain, self.model]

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

    def cost(self, rows: int, columns: int) -> float:
        """The declared cost of its models."""
        if self.members:
            return sum(member.cost(rows, columns) for member in self.members)
        return float(self.model.component.cost(self.model.settings, rows, columns))

    def to_saved(self) -> Saved:
        return {
            "choices": [*map(save_choice, self.steps), save_choice(self.model)],
            "members": [member.to_saved() for member in self.members],
        }

    @classmethod
    def from_saved(cls, saved: Saved, trusted: Trusted) -> Recipe:
        *steps, model = (load_choice(choice, trusted) for choice in saved["choices"])
        members = tuple(cls.from_saved(member, trusted) for member in saved["members"])
        return cls(model, tuple(steps), members)


@dataclass(frozen=True)
class Pipeline(Predictor):
    """A fitted recipe: steps, and then one model."""

    kind = "pipeline"

    recipe: Recipe
    step_states: tuple[object, ...]
    state: Any  # of the type that its family names
    classes: int
    positive: int
    stand_ins: StandIns = field(default_factory=StandIns)  # for blanks where training had none
    adjustment: Adjustment = field(default_factory=Adjustment)  # after balancing, or a log target

    @property
    def cutoff(self) -> float:
        """With two classes, the probability of the positive one at which the label changes."""
        family = self.recipe.model.component
        own = family.cutoff(self.state, self.positive) if isinstance(family, HasCutoff) else 0.5
        if not self.adjustment:
            return own
        return float(true_probability(self.adjustment, np.array([own]), self.positive)[0])

    def prepared(self, x: Table, shared: dict[tuple[str, ...], Table] | None = None) -> Table:
        """`x` after its steps. Pipelines that were fitted to the same rows can share the work."""
        key: tuple[str, ...] = ()
        for step, state in zip(self.recipe.chain, self.step_states, strict=True):
            if shared is None:
                x = step.component.transform(state, x)
                continue
            if (key := (*key, step.key)) not in shared:
                shared[key] = step.component.transform(state, x)
            x = shared[key]
        return x

    def finished(self, outputs: Outputs | Predictions, x: Table) -> Predictions:
        """The model's outputs for these rows as predictions, in the target's own units."""
        if isinstance(outputs, Outputs):
            outputs = outputs.predictions(self.classes, self.positive)
        response = outputs.response
        for step, state in zip(self.recipe.chain[::-1], self.step_states[::-1], strict=True):
            response = step.component.restore(state, response, x)
        return outputs._replace(response=response)

    def predict(self, x: Table, run: Run) -> Predictions:
        return predict_together([self], x, run)

    def predict_shuffled(self, x: Table, shuffles: Shuffles, run: Run) -> Predictions | None:
        family = self.recipe.model.component
        if self.recipe.chain or not isinstance(family, HasShuffles):
            return None
        if len(rows_with_new_blanks(x, self.stand_ins)):
            return None
        outputs = family.predict_shuffled(self.state, x, shuffles, run)
        return None if outputs is None else outputs.predictions(self.classes, self.positive)

    @property
    def key(self) -> str:
        return self.recipe.key

    @property
    def components(self) -> list[Component]:
        return self.recipe.components

    @property
    def ranks(self) -> bool:
        return self.recipe.model.component.ranks

    @property
    def reads_text(self) -> bool:
        """Only a wrapped estimator can, and only if the categories reach it as they are."""
        for component in self.components:
            if isinstance(component, Encode | OneHot | TargetEncode):
                return False
            if isinstance(component, Wrapper) and component.takes_frames:
                return True
        return False

    @property
    def remark(self) -> str:
        if self.classes > 2 and self.adjustment:
            return "Its labels are for balanced classes, and its probabilities for the true ones."
        return ""

    def details(self, labels: Sequence[Label]) -> Details:
        return self.recipe.model.component.details(self.state, labels) | self.step_details

    @property
    def step_details(self) -> Details:
        found: Details = {}
        for step, state in zip(self.recipe.chain, self.step_states, strict=True):
            found |= step.component.details(state)
        return found

    def verify(self, trial: Table) -> None:
        """Check what compiled code will index with, and then that rows can be predicted at all."""
        family, typical = self.recipe.model.component, trial.take(np.arange(1))
        if isinstance(family, Wrapper):
            return
        family.verify(self.state, self.prepared(typical).values.shape[1])
        if is_built_in(family):
            require(self.state.get("classes", self.classes) == self.classes, "a class")
            self.verify_answers(trial if all(map(is_built_in, self.components)) else typical)

    def to_saved(self) -> Saved:
        stages = zip(self.recipe.choices, (*self.step_states, self.state), strict=True)
        return {
            "stages": [self._save_stage(choice, state) for choice, state in stages],
            "stand_ins": self.stand_ins,
            "adjustment": self.adjustment,
        }

    def _save_stage(self, choice: Choice, state: object) -> Saved:
        """A head is one of a wrapped pipeline's first steps, and is saved as a part of that."""
        if isinstance(choice.component, Head):
            return {"head": choice.component.name, **save_state(state, self.recipe.model)}
        asked = any(choice is step for step in self.recipe.steps)
        return {**save_choice(choice), "asked": asked, **save_state(state, choice)}

    @classmethod
    def from_saved(cls, saved: Saved, opening: Opening) -> Self:
        *before, last = saved["stages"]
        trusted = opening.trusted
        model = load_choice(last, trusted)
        choices = model.component.head_choices(model.settings) if "wraps" in last else []
        heads = {choice.component.name: choice for choice in choices}
        chain = [heads[s["head"]] if "head" in s else load_choice(s, trusted) for s in before]
        stages = list(zip(before, chain, strict=True))
        steps = [choice for stage, choice in stages if stage.get("asked")]
        return cls(
            recipe=Recipe.with_chain(model, steps, chain),
            step_states=tuple(load_state(stage, choice, trusted) for stage, choice in stages),
            state=load_state(last, model, trusted),
            classes=opening.classes,
            positive=opening.positive,
            stand_ins=saved["stand_ins"],
            adjustment=saved["adjustment"],
        )


def sole_pipeline(predictor: Predictor) -> Pipeline:
    """The one pipeline within a predictor, for what only a single model can tell."""
    while len(predictor.parts) == 1:
        [predictor] = predictor.parts
    if not isinstance(predictor, Pipeline):
        raise FoldwiseError(
            "This model is made of several, and that needs a single one. Fit one of them alone, "
            'as with study.fit("forest").'
        )
    return predictor


def predict_together(
    pipelines: Sequence[Pipeline],
    x: Table,
    run: Run,
    prepared: Table | None = None,
    known: Outputs | None = None,
) -> Predictions:
    """Predict with pipelines that shared a fit.

    If at hand, `prepared` is `x` after their steps, and `known` what the model makes of that.
    """
    first, states = pipelines[0], [pipeline.state for pipeline in pipelines]
    positive = first.positive

    def predict(rows: Table) -> Predictions:
        outputs: Outputs | Predictions | None = known if rows is x else None
        if outputs is None:
            ready = prepared if rows is x and prepared is not None else first.prepared(rows)
            outputs = first.recipe.model.component.predict(states, ready, run)
        return first.finished(outputs, rows)

    predictions = predict_with_stand_ins(predict, x, first.stand_ins, positive)
    return adjusted(predictions, [pipeline.adjustment for pipeline in pipelines], positive)
