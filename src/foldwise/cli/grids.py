"""From `--models`, `--steps` and `--grid` to what `fw.tune` takes."""

import re
from typing import Any

import foldwise as fw
import foldwise.models
import foldwise.steps
from foldwise.components import Component
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.models.family import FAMILIES
from foldwise.results.results import check_size
from foldwise.steps.step import STEPS

_WORDS = {"true": True, "false": False, "none": None}
_COMPONENTS: dict[str, Component] = {**FAMILIES, **STEPS}


def specs(models: list[str], steps: list[str], grids: list[str]) -> tuple[Any, list[Any]]:
    """A model with a grid tunes only that grid. Naming a model or step in a grid includes it."""
    for kind, given, known in (("model", models, FAMILIES), ("step", steps, STEPS)):
        for name in given:
            if name not in known:
                raise unknown(kind, name, known)
    named: dict[str, dict[str, Any]] = {name: {} for name in [*models, *steps]}
    for text in grids:
        key, equals, listed = text.partition("=")
        owner, _, parameter = key.strip().rpartition(".")
        if not equals or not listed.strip():
            raise FoldwiseError(
                f'Cannot read the grid "{text}". Write it like knn.k=1,3,5 or knn.k=1:25.'
            )
        for name in _owners(owner, parameter, list(named)):
            named.setdefault(name, {})[parameter] = values(listed.strip())
    chosen = {name: _COMPONENTS[name](**given) if given else name for name, given in named.items()}
    chosen_models = [spec for name, spec in chosen.items() if name in FAMILIES]
    return chosen_models or "auto", [spec for name, spec in chosen.items() if name in STEPS]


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


def values(text: str) -> Any:
    if ranged := re.fullmatch(r"(\d+):(\d+)(?::([1-9]\d*))?", text):
        numbers = range(int(ranged[1]), int(ranged[2]) + 1, int(ranged[3] or 1))
        check_size(len(numbers), 1)
        return numbers
    if spanned := re.fullmatch(r"([-+\d.e]+?)\.\.([-+\d.e]+)(:log)?", text):
        low, high = _value(spanned[1]), _value(spanned[2])
        if not isinstance(low, str) and not isinstance(high, str):
            return fw.span(low, high, log=bool(spanned[3]))
    return [_value(item.strip()) for item in text.split(",")]


def _value(text: str) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def search(name: str | None, candidates: int | None, seconds: float | None) -> Any:
    if candidates is None and seconds is None:
        return name
    if name == "grid":
        raise FoldwiseError(
            "A grid search tries every candidate. Leave out --candidates and --seconds, or use "
            "--search random."
        )
    if name == "race" and seconds is not None:
        raise FoldwiseError("A race takes no --seconds. Use --candidates, or --search random.")
    return getattr(fw.search, name or "random")(candidates, *[seconds] * (seconds is not None))
