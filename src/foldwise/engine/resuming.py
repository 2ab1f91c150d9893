"""Fits that are kept under way, so that a longer one goes on from a shorter."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.models.family import Outputs
from foldwise.models.incremental import Incremental, Learner
from foldwise.pipeline.recipe import Recipe


class _Paused(NamedTuple):
    learner: Learner
    length: int


class Resumable:
    """One split's incremental fits. To lose them costs time, and changes no result."""

    def __init__(self) -> None:
        self._paused: dict[str, _Paused] = {}

    def fit(self, recipe: Recipe, train: Sample, scored: Sequence[Table], run: Run) -> object:
        """The recipe's state, or None if its model cannot be taken further."""
        family, settings = recipe.model.component, recipe.model.settings
        if not isinstance(family, Incremental) or settings[family.length] is None:
            return None
        length = settings[family.length]
        # It is taken out while it runs, since one that is stopped is at no known length.
        paused = self._paused.pop(recipe.sharing_key, None)
        if paused is None or paused.length > length:
            paused = _Paused(family.start(train, settings, scored, run), 0)
        paused.learner.extend(length, run)
        self._paused[recipe.sharing_key] = _Paused(paused.learner, length)
        return paused.learner.state()

    def outputs(self, recipe: Recipe) -> list[Outputs] | None:
        """For each set of scored rows, what the recipe that was just fitted predicts."""
        paused = self._paused.get(recipe.sharing_key)
        return None if paused is None else paused.learner.outputs()

    def keep_only(self, sharing_keys: Collection[str]) -> None:
        self._paused = {key: own for key, own in self._paused.items() if key in sharing_keys}
