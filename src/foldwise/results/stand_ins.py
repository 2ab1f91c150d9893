"""A saved study holds no code, so a recipe or a metric may come back as only a stand-in."""

from collections.abc import Mapping
from dataclasses import dataclass

from foldwise.arrays import Array, Settings
from foldwise.components import Choice, Parameter
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.io.saved import (
    Saved,
    Trusted,
    attributes,
    load_params,
    save_params,
)
from foldwise.metrics.metric import METRICS, Metric
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Recipe


@dataclass(frozen=True)
class _Unsaved:
    """Stands for the function of a user's own metric."""

    name: str

    def __call__(self, *_: object) -> Array:
        raise FoldwiseError(
            f'This needs the function of the metric "{self.name}", and a saved study holds no '
            "code. Pass it: fw.load(path, metrics=[...])."
        )


def save_metric(metric: Metric) -> str | Saved:
    return metric.name if metric.builtin else attributes(metric) | {"function": None}


def load_metric(saved: str | Saved, given: Mapping[str, Metric]) -> Metric:
    if isinstance(saved, str):
        return METRICS[saved]
    fields: Saved = {**saved, "function": _Unsaved(saved["name"])}
    return given.get(saved["name"]) or Metric(**fields)


class Unavailable(Family):
    """Stands for a recipe that could not be saved or opened. Its results still can."""

    def __init__(self, name: str, saved: Saved, reason: str) -> None:
        self.name, self.saved, self.reason = name, saved, reason

    def parameter(self, name: str) -> Parameter:
        return Parameter(name, None, "any", simpler=self.saved["simpler"].get(name))

    def cost(self, settings: Settings, rows: int, columns: int) -> float:
        return float(self.saved["cost"])

    def accept(self, sample: Sample) -> None:
        raise FoldwiseError(f"This candidate cannot be fitted from the saved study. {self.reason}")


def save_recipe(recipe: Recipe, cost: float) -> Saved:
    """With what the selection rules need, in case the recipe itself cannot come back."""
    if isinstance(stand_in := recipe.model.component, Unavailable):
        return stand_in.saved
    choices: tuple[Choice, ...] = (*recipe.steps, recipe.model)
    settings, simpler = {}, {}
    for place, choice in enumerate(choices):
        for name, value in choice.settings.items():
            settings[f"{place}.{name}"] = value
            simpler[f"{place}.{name}"] = choice.component.parameter(name).simpler
    saved = {"cost": cost, "settings": save_params(settings), "simpler": simpler}
    try:
        return saved | recipe.to_saved()
    except FoldwiseError as error:
        return saved | {"reason": str(error)}


def load_recipe(saved: Saved, name: str, trusted: Trusted) -> Recipe:
    reason = saved.get("reason")
    if reason is None:
        try:
            return Recipe.from_saved(saved, trusted)
        except FoldwiseError as error:
            reason = str(error)
    return Recipe(Choice(Unavailable(name, saved, reason), load_params(saved["settings"])))
