"""Rules that choose among finished candidates. A tie always goes to the simpler."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real

from foldwise.engine.trials import Candidate, Trials

# A gain of less than this many of a score's standard errors is not worth searching for.
NEGLIGIBLE = 0.25


def declared_cost(trials: Trials, candidate: Candidate) -> float:
    model, x = candidate.recipe.model, trials.sample.x
    return float(
        model.component.cost(model.settings, len(trials.sample), len(getattr(x, "columns", "x")))
    )


def complexity(candidate: Candidate) -> tuple[float, ...]:
    """Its settings in their declared order, each signed so that lower is simpler."""
    amounts = []
    for choice in (*candidate.recipe.steps, candidate.recipe.model):
        for name, value in choice.settings.items():
            if direction := choice.component.parameter(name).simpler:
                size = sum(value) if isinstance(value, tuple) else value
                amount = float(size) if isinstance(size, Real) else math.inf
                amounts.append(amount if direction == "lower" else -amount)
    return tuple(amounts)


def simplest_first(trials: Trials, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Models in order of their least declared cost, and each model's candidates by complexity."""
    listed = list(candidates)
    least: dict[str, tuple[float, int]] = {}
    for candidate in listed:
        own = declared_cost(trials, candidate), candidate.id
        least[candidate.model] = min(least.get(candidate.model, own), own)
    return sorted(listed, key=lambda c: (least[c.model], complexity(c), c.id))


def simplest_within(
    trials: Trials, candidates: Sequence[Candidate], slack: float, metric: int = 0
) -> Candidate:
    """The simplest candidate whose score is no more than `slack` short of the best."""
    merits = {c.id: m for c in candidates if not math.isnan(m := trials.merit(c, metric))}
    top = max(merits.values())
    enough = top - slack - 1e-12 * abs(top)
    return simplest_first(trials, [c for c in candidates if merits.get(c.id, -math.inf) >= enough])[
        0
    ]


def best(trials: Trials, model: str | None = None, metric: int = 0) -> Candidate:
    """The best candidate, overall or of one model."""
    return simplest_within(trials, trials.finished(model), 0.0, metric)
