"""A fitted model as arrays and JSON."""

from collections.abc import Collection
from typing import Any

import numpy as np

from foldwise.arrays import State
from foldwise.components import Choice, Run
from foldwise.data.table import Table
from foldwise.fitted.model import FittedModel
from foldwise.fitted.training import Training
from foldwise.io.bounds import require, within
from foldwise.io.estimators import seal, unseal
from foldwise.metrics.metric import METRICS
from foldwise.models.wrapped.pipelines import Head
from foldwise.persistence import parts
from foldwise.persistence.parts import Saved
from foldwise.pipeline.recipe import Pipeline, Recipe
from foldwise.steps.wrapper import Wrapper


def _is_foreign(choice: Choice) -> bool:
    return isinstance(choice.component, Wrapper | Head)


def _save_stage(choice: Choice, state: State, recipe: Recipe) -> Saved:
    if isinstance(choice.component, Head):
        return {"head": choice.component.name, "state": seal(state, parts.look(recipe.model))}
    saved = parts.save_choice(choice) | {"asked": any(choice is step for step in recipe.steps)}
    return saved | {"state": seal(state, parts.look(choice)) if _is_foreign(choice) else state}


def save_model(model: FittedModel) -> Saved:
    pipeline, recipe = model.pipeline, model.pipeline.recipe
    stages = zip(
        (*recipe.chain, recipe.model), (*pipeline.step_states, pipeline.state), strict=True
    )
    return {
        "model": model.model,
        "params": parts.save_params(model.params),
        "seed": model.seed,
        "schema": parts.save_schema(model.schema),
        "stages": [_save_stage(choice, state, recipe) for choice, state in stages],
        "training": parts.attributes(model.training),
        "baseline": model.plain_answer,
        "metrics": [metric.name for metric in model.metrics if metric.builtin],
        "cutoff": model.chosen_cutoff,
        "calibration": model.calibration,
        "stand_ins": pipeline.stand_ins,
        "adjustment": pipeline.adjustment,
    }


def load_model(saved: Saved, trusted: Collection[str]) -> FittedModel:
    schema, (*before, last) = parts.load_schema(saved["schema"]), saved["stages"]
    model = parts.load_choice(last, trusted)
    choices = model.component.head_choices(model.settings) if "wraps" in last else []
    heads = {choice.component.name: choice for choice in choices}
    chain = [heads[s["head"]] if "head" in s else parts.load_choice(s, trusted) for s in before]
    steps = [choice for choice, stage in zip(chain, before, strict=True) if stage.get("asked")]
    *step_states, state = (
        unseal(stage["state"], trusted) if _is_foreign(choice) else stage["state"]
        for choice, stage in zip((*chain, model), saved["stages"], strict=True)
    )
    recipe, target = Recipe.with_chain(model, steps, chain), schema.target
    fitted = FittedModel(
        saved["model"],
        parts.load_params(saved["params"]),
        schema,
        Pipeline(
            recipe,
            tuple(step_states),
            state,
            classes=len(target.labels),
            positive=target.positive_place,
            stand_ins=saved.get("stand_ins", {}),
            adjustment=saved.get("adjustment", {}),
        ),
        Training(**saved["training"]),
        saved["baseline"],
        saved["seed"],
        metrics=[METRICS[name] for name in saved["metrics"]],
        chosen_cutoff=saved["cutoff"],
        calibration=saved["calibration"],
    )
    _verify(fitted)
    return fitted


def _verify(model: FittedModel) -> None:
    """Check what compiled code will index with, and then that a row can be predicted at all."""
    pipeline, row = model.pipeline, model.training.typical_row(model.schema.features)
    model.training.surprises(row)
    model.baseline_predictions(1)
    if _is_foreign(pipeline.recipe.model):
        return
    require(pipeline.state.get("classes", pipeline.classes) == pipeline.classes, "a class")
    with np.errstate(all="ignore"):
        inputs: Any = pipeline.prepared(row)
        pipeline.recipe.model.component.verify(pipeline.state, inputs.values.shape[1])
        # Blanks, unknown levels and the other end of each range take other paths.
        unknown = np.where(row.categorical, [len(c.levels) for c in row.columns], row.values)
        trial = np.vstack([row.values, model.training.high, unknown, row.values * np.nan])
        trial = row.values if any(map(_is_foreign, pipeline.recipe.chain)) else trial
        predicted = pipeline.predict(Table(trial, row.columns), Run())
        labels = model.decided(predicted).response
    require(labels.shape == (1, len(trial)), "a prediction")
    require(not pipeline.classes or within(labels, 0, pipeline.classes).all(), "a class")
