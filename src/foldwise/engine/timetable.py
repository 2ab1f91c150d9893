"""Under a time limit: cheap fits first, with time kept for the winner's final fit."""

import math
from collections.abc import Iterator, Sequence

from foldwise.engine.clock import Clock
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results

# Declared costs are rough, so a fit is passed over only if it needs this many times the time left.
_SURE_OVERRUN = 2.0


class Timetable:
    """Orders the candidates of a study, and keeps the clock's reserve up to date.

    Args:
        refits_all: Whether the final fit may be of every model, as an ensemble's is.
        for_a_first: The seconds to keep back until some candidate has finished. With None, the
            first has no limit.
    """

    def __init__(self, clock: Clock, refits_all: bool, for_a_first: float | None) -> None:
        self._clock, self._refits_all, self._for_a_first = clock, refits_all, for_a_first
        self._seconds: dict[str, float] = {}  # on one split, by shared fit
        self._paces: dict[str, float] = {}  # the same for a unit of declared cost, by model
        self._has_answer = False

    def turns(
        self, results: Results, candidates: Sequence[Candidate], cores: int
    ) -> Iterator[list[Candidate]]:
        """Candidates that share a fit, to be evaluated before the next are asked for."""
        resamples = results.resamples
        # In fits on one split: the time to score a candidate, and that to fit it on all the rows.
        scoring = len(resamples) / min(cores, len(resamples))
        refitting = resamples.rows / resamples.mean_fitted
        for group in cheapest_first(results, candidates):
            first, cost = group[0], max(map(results.cost, group))
            self._reserve(refitting, own_share=refitting / (refitting + scoring))
            self._clock.check()
            expected = self._paces.get(first.model, 0.0) * cost * scoring
            if expected > _SURE_OVERRUN * self._clock.left:
                continue
            yield group
            self._has_answer |= any(map(results.is_complete, group))
            if splits_run := len(results.cells(first)):
                seconds = sum(results.outcome(own).seconds for own in group) / splits_run
                self._seconds[first.recipe.sharing_key] = seconds
                self._paces[first.model] = seconds / max(cost, 1.0)

    def _reserve(self, refitting: float, own_share: float) -> None:
        """Keep time to refit what has finished, and the next too, which may win."""
        clock = self._clock
        clock.reserved = 0.0
        if not self._has_answer:
            for_a_first = self._for_a_first
            clock.reserved = (
                -math.inf if for_a_first is None else max(for_a_first, own_share * clock.left)
            )
        elif self._refits_all:
            finished = refitting * sum(self._seconds.values())
            clock.reserved = finished + own_share * max(clock.left - finished, 0)
        else:
            clock.reserved = max(refitting * max(self._seconds.values()), own_share * clock.left)


def cheapest_first(results: Results, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The candidates, in groups that share a fit."""
    groups: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(candidate.recipe.sharing_key, []).append(candidate)
    return sorted(groups.values(), key=lambda group: max(map(results.cost, group)))
