"""What models and steps have in common: declared parameters, and the values chosen for them."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.errors import FoldwiseError, listing, unknown
from foldwise.keys import code_in, code_version, content_key
from foldwise.limits import limit_accelerate


@dataclass(frozen=True)
class Span:
    """A range for a search to explore."""

    low: float
    high: float
    log: bool = False

    def at(self, share: float, whole: bool) -> float:
        """The value this far along, from 0 to 1."""
        low, high = (math.log(self.low), math.log(self.high)) if self.log else (self.low, self.high)
        value = low + share * (high - low)
        value = min(
            max(float(f"{math.exp(value) if self.log else value:.12g}"), self.low), self.high
        )
        return round(value) if whole else value


# What a parameter may be given: one value, a grid of them, or a range.
type Tunable[T] = T | Sequence[T] | Array | Span


def span(low: float, high: float, log: bool = False) -> Span:
    """A range for a search to explore.

    Args:
        low: The least value.
        high: The greatest value.
        log: Whether equal ratios get equal attention, in place of equal differences.
    """
    if not -math.inf < low < high < math.inf or (log and low <= 0):
        raise FoldwiseError(
            f"A span runs from a lower to a higher number, and a log span is above 0. "
            f"Correct span({low}, {high})."
        )
    return Span(low, high, log)


@dataclass(frozen=True)
class Parameter:
    """One thing that can be tuned.

    A default of None is worked out from the data, or means no limit.
    """

    name: str
    default: Any
    kind: Literal["whole", "real", "choice", "any"]
    low: float = -math.inf
    high: float = math.inf
    above_low: bool = False  # whether `low` itself is excluded
    log: bool = False
    simpler: Literal["lower", "higher"] | None = None
    choices: tuple[object, ...] = ()
    # The hard limit that the data sets, given the rows in the smallest fit and the columns.
    limit: Callable[[int, int], float] | None = None
    # The work of a fit grows as this power of the value.
    cost: float = 0.0

    def checked(self, value: object, owner: str) -> object:
        """The value in its plain Python form, if it is allowed."""
        value = value.item() if isinstance(value, np.generic) else value
        if self.kind == "any" or (value is None and self.default is None):
            return value
        if self.kind == "choice":
            if value not in self.choices:
                raise unknown(f"{owner} {self.name}", value, self.choices)
            return self.choices[self.choices.index(value)]
        if isinstance(value, Real) and not isinstance(value, bool) and self.allows(float(value)):
            return int(float(value)) if self.kind == "whole" else float(value)
        kind = "a whole number" if self.kind == "whole" else "a number"
        low = f"above {self.low:g}" if self.above_low else f"at least {self.low:g}"
        high = f" and at most {self.high:g}" if self.high < math.inf else ""
        hint = " A list is a grid, and a tuple is one value." if isinstance(value, tuple) else ""
        raise FoldwiseError(
            f"{self.name} of {owner} must be {kind}, {low}{high}, not {value!r}.{hint}"
        )

    def allows(self, value: float) -> bool:
        within = self.low <= value <= self.high and not (self.above_low and value == self.low)
        return within and math.isfinite(value) and (self.kind != "whole" or value % 1 == 0)


def switch(name: str, default: bool) -> Parameter:
    return Parameter(name, default, "choice", choices=(False, True))


@dataclass(frozen=True)
class Run:
    """What one fit or prediction is told about its circumstances."""

    seed: int = 0
    threads: int = 1
    # Whether anything will rank the rows, or labels are enough.
    scores: bool = True
    # Whether calibrated probabilities are wanted, where they cost more than scores.
    probabilities: bool = True
    # Whether the state outlives its predictions, and so must be complete.
    kept: bool = True
    # Set to 1 to stop. Kernels poll it.
    stop: Array = field(default_factory=lambda: np.zeros(1, np.uint8))

    def check_stop(self) -> None:
        if self.stop[0]:
            raise KeyboardInterrupt

    def map[T, U](self, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Apply a function on this fit's share of the threads. The order of results is kept."""

        def polled(item: T) -> U:
            self.check_stop()
            return function(item)

        if self.threads == 1 or len(items) < 2:
            return [polled(item) for item in items]
        with ThreadPoolExecutor(self.threads, initializer=limit_accelerate) as pool:
            return list(pool.map(polled, items))


class Component:
    """A family of models, or a kind of step. Calling it says which values to try.

    The built-in ones spell that call out under `TYPE_CHECKING`, for editors and type checkers.
    """

    name: str
    parameters: tuple[Parameter, ...] = ()
    # Libraries to import before the work starts, so that the thread budget covers them.
    libraries: tuple[str, ...] = ()
    # Whether its heavy work lets other threads run. If not, it is given processes.
    releases_gil = True
    # Whether it polls `run.stop`. If not, a time limit needs a process that can be killed.
    interruptible = True
    # Whether it is unknown code, to be kept out of the main process when there are workers.
    may_crash = False
    # Whether it is there to fill blanks, and so must be given them.
    imputes = False
    # The release that last replaced its algorithm. An earlier study's scores are not this one's.
    replaced_in: tuple[int, int] = (0, 0)
    tasks: tuple[str, ...] = ("classification", "regression")

    def __call__(self, *in_order: Any, **values: Any) -> Spec[Self]:
        if len(in_order) > len(self.parameters):
            names = listing(parameter.name for parameter in self.parameters) or "no parameters"
            raise FoldwiseError(f"{self.name} takes {names}. Give fewer values.")
        values = {**dict(zip((p.name for p in self.parameters), in_order, strict=False)), **values}
        return Spec(self, {name: self._checked(name, value) for name, value in values.items()})

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature(
            [inspect.Parameter(p.name, kind, default=p.default) for p in self.parameters]
        )

    @property
    def identity(self) -> str:
        """Equal for two components only if they compute the same."""
        return self.name

    @cached_property
    def revision(self) -> str:
        """Changes when its code does, so that a run store never serves an older result."""
        libraries = [import_module(name) for name in self.libraries if "foldwise" not in name]
        return "|".join(map(code_version, [type(self), *libraries]))

    def parameter(self, name: str) -> Parameter:
        for parameter in self.parameters:
            if parameter.name == name:
                return parameter
        raise unknown(f"{self.name} parameter", name, [p.name for p in self.parameters])

    def balances(self, settings: Settings) -> bool:
        """Whether it makes the classes count otherwise than their rows do."""
        return False

    def ignored(self, settings: Settings) -> Iterable[str]:
        """Parameters that have no effect, given the others."""
        return ()

    def choose(self, **values: object) -> Choice[Self]:
        """One setting: these values, and defaults for the rest."""
        defaults = {parameter.name: parameter.default for parameter in self.parameters}
        settings = {**defaults, **values}
        settings.update((name, defaults[name]) for name in self.ignored(settings))
        return Choice(self, settings)

    def _checked(self, name: str, value: Any) -> object:
        parameter = self.parameter(name)
        if isinstance(value, Span):
            for end in (value.low, value.high):
                parameter.checked(end, self.name)
            return value
        if isinstance(value, list | range) or (hasattr(value, "tolist") and np.ndim(value)):
            if not len(value):
                raise FoldwiseError(
                    f"The grid for {name} of {self.name} is empty. Give it a value."
                )
            checked = [parameter.checked(item, self.name) for item in value]
            return list({content_key(item): item for item in checked}.values())
        return parameter.checked(value, self.name)


@dataclass(frozen=True)
class Spec[C: Component = Component]:
    """A model or step, with a value, a grid (a list) or a span for some of its parameters."""

    component: C
    values: Settings

    def __repr__(self) -> str:
        return f"{self.component.name}({', '.join(f'{k}={v!r}' for k, v in self.values.items())})"


@dataclass(frozen=True, eq=False)
class Choice[C: Component = Component]:
    """A model or step, with one value for each parameter."""

    component: C
    settings: Settings

    @cached_property
    def key(self) -> str:
        return self.key_without(())

    @cached_property
    def revision(self) -> str:
        """That of its component, and of any code among its settings."""
        own = {code_version(code) for value in self.settings.values() for code in code_in(value)}
        return "|".join([self.component.revision, *sorted(own - {"builtins"})])

    def key_without(self, names: Iterable[str]) -> str:
        kept = (f"{k}={content_key(v)}" for k, v in sorted(self.settings.items()) if k not in names)
        return f"{self.component.identity}({','.join(kept)})"
