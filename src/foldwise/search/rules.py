"""Rules that choose among finished candidates. A tie always goes to the simpler."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Literal

from foldwise.results.candidate import Candidate
from foldwise.results.results import Results

# A gain of less than this many of a score's standard errors is not worth searching for.
NEGLIGIBLE = 0.25
ROUNDING = 1e-12  # scores that differ by less than this share are tied

type Rule = Literal["best", "one_se", "tolerance", "cheapest"]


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


def simplest_first(results: Results, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Models in order of their least declared cost, and each model's candidates by complexity."""
    listed = list(candidates)
    least: dict[str, tuple[float, int]] = {}
    for candidate in listed:
        own = results.cost(candidate), candidate.id
        least[candidate.model] = min(least.get(candidate.model, own), own)
    return sorted(listed, key=lambda c: (least[c.model], complexity(c), c.id))


def simplest_within(results: Results, candidates: Sequence[Candidate], slack: float) -> Candidate:
    """The simplest candidate whose score is no more than `slack` short of the best."""
    merits = {c.id: results.merit(c) for c in candidates}
    return _simplest_near_top(results, candidates, merits, slack)


def _simplest_near_top(
    results: Results, candidates: Sequence[Candidate], merits: dict[int, float], slack: float
) -> Candidate:
    top = max(merit for merit in merits.values() if not math.isnan(merit))
    enough = top - slack - ROUNDING * abs(top)
    return simplest_first(results, [c for c in candidates if merits[c.id] >= enough])[0]


def best(results: Results, model: str | None = None, metric: int = 0) -> Candidate:
    """The best candidate, overall or of one model."""
    finished = results.finished(model)
    standings = {c.id: results.standing(c, metric) for c in finished}
    return _simplest_near_top(results, finished, standings, 0.0)
