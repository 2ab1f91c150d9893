"""Group the work that is missing into tasks. Nothing here fits anything."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from foldwise.folds.splits import Split
from foldwise.pipeline.recipe import Recipe
from foldwise.seeds import split_seed


@dataclass(frozen=True)
class Task:
    """One fit on one split, for recipes that differ only in the model's shared settings."""

    split: Split
    recipes: tuple[Recipe, ...]
    seed: int

    @cached_property
    def releases_gil(self) -> bool:
        return all(component.releases_gil for component in self.recipes[0].components)


def plan(
    recipes: Iterable[Recipe],
    splits: Sequence[Split],
    seed: int,
    done: Callable[[Recipe, Split], bool] = lambda recipe, split: False,
) -> list[Task]:
    """Tasks split by split, so that a split's preparation can be dropped once they finish."""
    groups: dict[str, dict[str, Recipe]] = {}
    for recipe in recipes:
        groups.setdefault(recipe.sharing_key, {})[recipe.key] = recipe
    tasks = []
    for split in splits:
        own_seed = split_seed(seed, split.id)
        for group in groups.values():
            if missing := tuple(recipe for recipe in group.values() if not done(recipe, split)):
                tasks.append(Task(split, missing, own_seed))
    return tasks
