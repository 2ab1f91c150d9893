"""From `--models`, `--steps` and `--grid` to what `fw.tune` takes."""

import re
from collections.abc import Sequence

import foldwise as fw
import foldwise.models
import foldwise.steps
from foldwise.cli.options import SearchName
from foldwise.components import Component, Span
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.models.family import FAMILIES
from foldwise.results.results import check_size
from foldwise.search.strategies import Search
from foldwise.steps.step import STEPS
from foldwise.study.arguments import ModelLike, ModelsLike, StepLike, named_family

_WORDS = {"true": True, "false": False, "none": None}
_COMPONENTS: dict[str, Component] = {**FAMILIES, **STEPS}


def specs(
    models: list[str], steps: list[str], grids: list[str]
) -> tuple[list[ModelLike], list[StepLike]]:
    """A model with a grid tunes only that grid. Naming a model or step in a grid includes it."""
    if models == ["auto"]:
        others, chosen_steps = specs([], steps, grids)
        if not others:
            return ["auto"], chosen_steps
    for name in models:
        named_family(name)
    for name in steps:
        if name not in STEPS:
            raise unknown("step", name, STEPS)
    named: dict[str, dict[str, object]] = {name: {} for name in [*models, *steps]}
    for text in grids:
        key, equals, listed = text.partition("=")
        owner, _, parameter = key.strip().rpartition(".")
        if not equals or not listed.strip():
            raise FoldwiseError(
                f'Cannot read the grid "{text}". Write it like knn.k=1,3,5 or knn.k=1:25.'
            )
        for name in _owners(owner, parameter, list(named)):
            named.setdefault(name, {})[parameter] = values(listed.strip())
    chosen_models: list[ModelLike] = []
    chosen_steps = []
    for name, grid in named.items():
        if name in FAMILIES:
            chosen_models.append(FAMILIES[name](**grid) if grid else name)
        else:
            chosen_steps.append(STEPS[name](**grid) if grid else name)
    return chosen_models, chosen_steps


def tunable(
    models: list[str], steps: list[str], grids: list[str]
) -> tuple[ModelsLike, list[StepLike]]:
    """`specs` for `fw.tune`, where no model, or the name auto alone, is the default run."""
    chosen, chosen_steps = specs(models, steps, grids)
    return "auto" if chosen in ([], ["auto"]) else chosen, chosen_steps


def _owners(owner: str, parameter: str, chosen: list[str]) -> list[str]:
    if owner:
        if owner not in _COMPONENTS:
            raise unknown("model or step", owner, _COMPONENTS)
        return [owner]
    owners = [
        name for name in chosen if parameter in (p.name for p in _COMPONENTS[name].parameters)
    ]
    if not owners:
        among = f" None of {listing(chosen)} has it." if chosen else ""
        raise FoldwiseError(f'Whose parameter is "{parameter}"?{among} Write it like knn.k=1,3,5.')
    return owners


def values(text: str) -> Sequence[object] | Span:
    if ranged := re.fullmatch(r"(\d+):(\d+)(?::([1-9]\d*))?", text):
        numbers = range(int(ranged[1]), int(ranged[2]) + 1, int(ranged[3] or 1))
        check_size(len(numbers), 1)
        return numbers
    if spanned := re.fullmatch(r"([-+\d.e]+?)\.\.([-+\d.e]+)(:log)?", text):
        low, high = _value(spanned[1]), _value(spanned[2])
        if isinstance(low, int | float) and isinstance(high, int | float):
            return fw.span(low, high, log=bool(spanned[3]))
    return [_value(item.strip()) for item in text.split(",")]


def sizes(text: str) -> list[int]:
    given = values(text)
    listed = [given] if isinstance(given, Span) else given
    whole = [size for size in listed if isinstance(size, int)]
    if len(whole) < len(listed):
        raise FoldwiseError(f'Cannot read the sizes "{text}". Write them like 2,5,10 or 1:8.')
    return whole


def _value(text: str) -> float | str | None:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def search(
    name: SearchName | None, candidates: int | None, seconds: float | None
) -> SearchName | Search | None:
    """With seconds and no count, a random or Bayesian search goes on until they run out."""
    if name == "race":
        return fw.search.race(candidates)
    if candidates is None and name in (None, "grid"):
        return name
    if name == "grid":
        raise FoldwiseError(
            "A grid search tries every candidate. Leave out --candidates, or use --search random."
        )
    return (fw.search.bayes if name == "bayes" else fw.search.random)(candidates, seconds)
