"""The candidates that one model and its steps can make."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from foldwise.arrays import Settings
from foldwise.components import Parameter, Span, Spec
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results, check_size
from foldwise.steps.step import Step

_GRID_LEVELS = 5


@dataclass(frozen=True)
class Axis:
    """One parameter of a space."""

    owner: int  # the place of its step, or -1 for the model
    parameter: Parameter
    values: list[object] | Span
    shared: bool
    # Whether foldwise chose the values, and so may widen them or search between them.
    default: bool

    @property
    def varies(self) -> bool:
        return isinstance(self.values, Span) or len(self.values) > 1

    @property
    def whole(self) -> bool:
        ends = (
            [self.values.low, self.values.high] if isinstance(self.values, Span) else self.numbers
        )
        return self.parameter.kind == "whole" or (
            self.parameter.kind == "any" and all(isinstance(v, int) for v in ends)
        )

    @property
    def numbers(self) -> list[float]:
        """The grid in order, if it is one of amounts."""
        if isinstance(self.values, Span) or self.parameter.kind == "choice":
            return []
        amounts = [v for v in self.values if type(v) is int or type(v) is float]
        whole_grid = len(amounts) == len(self.values) and all(map(math.isfinite, amounts))
        return sorted(amounts) if whole_grid else []

    @property
    def levels(self) -> list[object]:
        """The values that a grid search tries."""
        if isinstance(self.values, list):
            return self.values
        shares = (i / (_GRID_LEVELS - 1) for i in range(_GRID_LEVELS))
        return list(dict.fromkeys(self.values.at(share, self.whole) for share in shares))

    @property
    def domain(self) -> list[object] | Span:
        """The values that a random or Bayesian search draws from."""
        if self.default and len(numbers := self.numbers) > 1:
            return Span(numbers[0], numbers[-1], self.parameter.log and numbers[0] > 0)
        return self.values

    def at(self, share: float) -> object:
        domain = self.domain
        if isinstance(domain, list):
            return domain[min(int(share * len(domain)), len(domain) - 1)]
        if self.whole and not domain.log:
            return int(min(domain.low + share * (domain.high - domain.low + 1), domain.high))
        return domain.at(share, self.whole)


class Space:
    """A model's parameters and its steps', under the names that tables show."""

    def __init__(
        self, label: str, model: Spec[Family], steps: Sequence[Spec[Step]], default: bool
    ) -> None:
        self.label, self.model, self.steps = label, model, tuple(steps)
        shared = model.component.shared
        self.axes = {name: _axis(-1, model, name, name in shared, default) for name in model.values}
        seen: Counter[str] = Counter()
        for place, step in enumerate(steps):
            seen[name := step.component.name] += 1
            prefix = name if seen[name] == 1 else f"{name}{seen[name]}"
            self.axes |= {
                f"{prefix}.{key}": _axis(place, step, key, False, False) for key in step.values
            }

    @property
    def has_spans(self) -> bool:
        return any(isinstance(axis.values, Span) for axis in self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(len(axis.levels) for axis in self.axes.values())

    def grid(self) -> Iterator[Settings]:
        check_size(self.size, 1)
        for values in itertools.product(*(axis.levels for axis in self.axes.values())):
            yield dict(zip(self.axes, values, strict=True))

    def extend(self, name: str, values: list[float]) -> None:
        axis = self.axes[name]
        self.axes[name] = replace(axis, values=[*sorted([*axis.numbers, *values])])

    def recipe(self, params: Settings) -> Recipe:
        def owned(owner: int) -> Settings:
            return {a.parameter.name: params[n] for n, a in self.axes.items() if a.owner == owner}

        steps = tuple(step.component.choose(**owned(i)) for i, step in enumerate(self.steps))
        return Recipe(self.model.component.choose(**owned(-1)), steps)

    def enter(self, results: Results, params: Settings) -> Candidate:
        """Add a candidate to the results, leaving out of its name what has no effect on it."""
        recipe = self.recipe(params)
        ignored = set(self.model.component.ignored(recipe.model.settings))
        return results.add(
            self.label, {k: v for k, v in params.items() if k not in ignored}, recipe
        )

    def enter_grid(self, results: Results) -> list[Candidate]:
        check_size(len(results.candidates) + self.size, len(results.resamples))
        return list({(c := self.enter(results, params)).id: c for params in self.grid()}.values())


def _axis(owner: int, spec: Spec, name: str, shared: bool, default: bool) -> Axis:
    value = spec.values[name]
    values = value if isinstance(value, list | Span) else [value]
    estimator = getattr(spec.component, "estimator", None)
    wrapped = estimator is not None
    if wrapped and isinstance(values, Span) and _takes_fractions(estimator, name, values):
        values = Span(float(values.low), float(values.high), values.log)
    return Axis(owner, spec.component.parameter(name), values, shared, default)


def _takes_fractions(estimator: Any, name: str, span: Span) -> bool:
    """Whether a wrapped estimator's parameter can lie between the whole numbers of a span."""
    path, _, own = name.rpartition("__")
    owner = estimator.get_params()[path] if path else estimator
    # scikit-learn has no public way to ask. Where this one is missing, the default is the guide.
    if own not in getattr(owner, "_parameter_constraints", {}):
        default = estimator.get_params()[name]
        return isinstance(default, float) or (span.low, span.high) == (0, 1)
    probe = copy(owner)
    setattr(probe, own, span.high - 0.5)
    try:
        probe._validate_params()
    except ValueError:
        return False
    return True
