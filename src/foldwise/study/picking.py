"""Pick a study's candidate: by a rule, or by its id."""

import numpy as np

from foldwise.errors import FoldwiseError, require_choice
from foldwise.inference.intervals import LEVEL
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import Rule, best, complexity, simplest_first, simplest_within
from foldwise.study.comparison import Comparison, Entrant, tuned_difference
from foldwise.study.correction import Correction


def pick(correction: Correction, rule: Rule, percent: float, model: str | None = None) -> Candidate:
    """The candidate that a rule chooses.

    `one_se` and `tolerance` stay within the winner's model, unless that is the ensemble.
    """
    require_choice("rule", rule, Rule)
    results = correction.results
    winner = best(results, model)
    if rule == "best":
        return winner
    if rule == "cheapest":
        return _cheapest(correction, winner, model)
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


def _cheapest(correction: Correction, winner: Candidate, model: str | None) -> Candidate:
    """Among the tied models, the cheapest candidate that the winner is not clearly ahead of."""
    results = correction.results
    top, metric = Entrant("", winner, correction), results.metrics[0].name
    tied = Comparison([correction]).tied if model is None else [model]

    def could_be_best(candidate: Candidate) -> bool:
        gap = tuned_difference(top, Entrant("", candidate, correction), metric)
        return not gap.p < 1 - LEVEL

    candidates = [candidate for candidate in results.finished() if candidate.model in tied]
    by_cost = sorted(simplest_first(results, candidates), key=results.cost)
    return next(filter(could_be_best, by_cost))


def identified(results: Results, candidate: Candidate | int) -> Candidate:
    """This study's own candidate, given it or its id, if it did not fail."""
    everyone = results.candidates
    place = candidate.id if isinstance(candidate, Candidate) else candidate
    known = isinstance(place, int | np.integer) and 0 <= place < len(everyone)
    if known and isinstance(candidate, Candidate):
        known = candidate.recipe.key == everyone[place].recipe.key
    if not known:
        raise FoldwiseError(
            f"This study has no candidate {candidate!r}. Its ids are 0 to {len(everyone) - 1}."
        )
    if failure := results.outcome(everyone[place]).failure:
        raise FoldwiseError(f"Candidate {place} failed: {failure}")
    return everyone[place]
