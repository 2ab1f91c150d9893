"""The selection rules, by name."""

from typing import get_args

from foldwise.errors import FoldwiseError, unknown
from foldwise.inference.intervals import LEVEL
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import Rule, best, complexity, simplest_first, simplest_within
from foldwise.study.comparison import Entrant, difference
from foldwise.study.correction import Correction

RULES = get_args(Rule)


def pick(results: Results, rule: Rule, percent: float, model: str | None = None) -> Candidate:
    """The candidate that a rule chooses.

    `one_se` and `tolerance` stay within the winner's model, unless that is the ensemble.
    """
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    winner = best(results, model)
    if rule == "best":
        return winner
    if rule == "cheapest":
        return _cheapest(results, winner, results.finished(model))
    if not percent >= 0:
        raise FoldwiseError(f"percent cannot be negative, and it is {percent}.")
    own = results.finished(model if winner.recipe.members else winner.model)
    amounts = any(type(value) in (int, float) for value in winner.params.values())
    if len(own) > 1 and amounts and not complexity(winner) and not winner.recipe.members:
        raise FoldwiseError(
            f'No parameter of {winner.model} has a simpler direction. Use the rule "best".'
        )
    slack = (
        results.standard_error(winner)
        if rule == "one_se"
        else abs(results.merit(winner)) * percent / 100
    )
    return simplest_within(results, own, slack)


def _cheapest(results: Results, winner: Candidate, candidates: list[Candidate]) -> Candidate:
    correction, metric = Correction(results), results.metrics[0].name

    def is_tied(candidate: Candidate) -> bool:
        top, other = Entrant("", winner, correction), Entrant("", candidate, correction)
        return candidate is winner or difference(top, other, metric, "corrected").p >= 1 - LEVEL

    by_cost = sorted(simplest_first(results, candidates), key=results.cost)
    return next(filter(is_tied, by_cost))
