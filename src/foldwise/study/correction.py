"""What picking the best of many candidates added to a score, from the stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from foldwise.arrays import Array
from foldwise.inference import selection_bias as selection
from foldwise.inference.intervals import Estimate, undefined
from foldwise.metrics.draws import Draws, draw
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import best, simplest_first

_MOST_DRAWS, _FEWEST_DRAWS = 1000, 200
_ROW_DRAWS = 2e8
# A custom metric is called once for each candidate, split and draw, so it gets fewer draws.
_CUSTOM_CALLS, _FEWEST_CUSTOM_DRAWS = 3000, 40
# These are no mean over rows, so on a handful of rows they are biased: RMSE by 8% on three.
_NEED_ROWS, _FEWEST_ROWS_IN_A_SPLIT = ("rmse", "rse", "r2", "r2_corr"), 6


@dataclass(frozen=True)
class StudyEstimate(Estimate):
    """How well a study's winner, or another pick, should do on new rows.

    Attributes:
        raw: The candidate's own resampled score, which is too good if it was picked from several.
        approximate: Whether the search adapted to the scores, which the correction cannot replay.
        verdict: With `require=`: `"met"`, `"missed"` or `"undecided"`.
        candidate: The id of the candidate that it is for.
        rule: The rule that picked that candidate, or None if it was named.
    """

    metric: str = ""
    raw: float = float("nan")
    approximate: bool = False
    required: float | None = None
    verdict: str | None = None
    candidate: int | None = None
    rule: str | None = "best"

    def against(self, required: float, sign: int) -> "StudyEstimate":
        """With a verdict on a required level. `sign` is 1 if higher is better, and otherwise -1."""
        least, most = sorted(sign * (end - required) for end in (self.low, self.high))
        verdict = "met" if least >= 0 else "missed" if most < 0 else "undecided"
        return replace(self, required=required, verdict=verdict)

    def __str__(self) -> str:
        verdict = f" The required {self.required:g} is {self.verdict}." if self.verdict else ""
        return f"{self.metric} {super().__str__()}, {self.method}.{verdict}"


class Correction:
    """One set of bootstrap draws, shared by the estimate and the comparisons.

    Attributes:
        lucks: What has been worked out so far, by model (None for all) and metric.
        estimates: The same, by metric and level. A saved study keeps both.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.candidates = simplest_first(
            results, [c for c in results.candidates if results.status(c) != "failed"]
        )
        self.lucks: dict[tuple[str | None, int], float] = {}
        self.estimates: dict[tuple[int, float], StudyEstimate] = {}
        self._scores: dict[tuple[int, int, bool], Array] = {}

    @cached_property
    def draws(self) -> Draws:
        work = len(self.candidates) * len(self.results.resamples.scored_rows)
        times = int(np.clip(_ROW_DRAWS / work, _FEWEST_DRAWS, _MOST_DRAWS))
        if not all(metric.builtin for metric in self.results.metrics):
            cells = len(self.candidates) * min(len(self.results.resamples), 100)
            times = int(np.clip(_CUSTOM_CALLS / cells, _FEWEST_CUSTOM_DRAWS, times))
        return draw(self.results.units, times, self.results.seed)

    @property
    def units(self) -> int:
        """How many rows, groups or blocks of time were scored."""
        return len(np.unique(self.results.units[self.results.resamples.scored_rows]))

    def luck(self, model: str | None, metric: int = 0) -> float:
        """How far the score of the winner, overall or of one model, was moved by being picked."""
        if sum(model in (None, candidate.model) for candidate in self.candidates) == 1:
            return 0.0
        if (model, metric) not in self.lucks:
            each = self._of_each_winner(model, metric, left_out=True)
            [own] = self._drawn([winner := best(self.results, model)], metric, left_out=True)
            self.lucks[model, metric] = self._calibration(winner).luck * selection.luck(each, own)
        return self.lucks[model, metric]

    def estimate(
        self, metric: int, level: float, adaptive: bool, chosen: Candidate | None = None
    ) -> StudyEstimate:
        """For the winner, unless another candidate is chosen."""
        winner = best(self.results)
        if chosen is not None and chosen.id != winner.id:
            own = self._estimate(chosen, "it from", metric, level, adaptive)
            return replace(own, candidate=chosen.id)
        if (metric, level) not in self.estimates:
            own = self._estimate(winner, "the best of", metric, level, adaptive)
            self.estimates[metric, level] = own
        return replace(self.estimates[metric, level], candidate=winner.id)

    def _estimate(
        self, chosen: Candidate, picked: str, metric: int, level: float, adaptive: bool
    ) -> StudyEstimate:
        results = self.results
        measure, winner = results.metrics[metric], best(results)
        raw = float(results.outcome(chosen).values[metric])
        if not np.isfinite(raw):
            reason = undefined(measure.undefined if np.isnan(raw) else "out of range").method
            return StudyEstimate(np.nan, np.nan, np.nan, reason, level, measure.name)
        if metric in self._biased_by_small_splits:
            pooled = self._pooled._estimate(chosen, picked, metric, level, adaptive)
            return replace(pooled, raw=raw, method=f"{pooled.method}, with the small folds pooled")
        luck = self.luck(None, metric)
        if chosen.id == winner.id:
            drawn = self._of_each_winner(None, metric, left_out=False)
        else:
            lead = results.merit(winner) - results.merit(chosen)
            luck *= selection.share_of_luck(lead, results.metrics[0].sign * self.luck(None))
            [drawn] = self._drawn([chosen], metric, left_out=False)
        value = float(np.clip(raw - luck, *measure.bounds))
        spread = self._calibration(chosen).spread
        low, high = selection.interval(value, drawn, spread, measure.bounds, self.units, level)
        method = "from resampling, with nothing picked"
        if len(self.candidates) > 1:
            method = f"corrected for picking {picked} {len(self.candidates)}"
            method += " (approximate, because the search adapted to the scores)" * adaptive
        return StudyEstimate(value, low, high, method, level, measure.name, raw, adaptive)

    @cached_property
    def _biased_by_small_splits(self) -> list[int]:
        results, resamples = self.results, self.results.resamples
        small = len(resamples.scored_rows) < _FEWEST_ROWS_IN_A_SPLIT * len(resamples)
        if not small or resamples.method != "mean":
            return []
        return [
            j
            for j, metric in enumerate(results.metrics)
            if metric.builtin and metric.name in _NEED_ROWS and results.has_spread(j)
        ]

    @cached_property
    def _pooled(self) -> "Correction":
        return Correction(self.results.with_pooled(self._biased_by_small_splits))

    def _of_each_winner(self, model: str | None, metric: int, left_out: bool) -> Array:
        """For each draw, the score of the candidate that wins in it."""
        self._drawn(self.candidates, 0, left_out=False)
        rivals = self._rivals(model, metric)
        merits = self.results.metrics[0].sign * self._drawn(rivals, 0, left_out=False)
        distinct, which = np.unique(selection.winners(merits), return_inverse=True)
        values = self._drawn([rivals[i] for i in distinct], metric, left_out)
        return values[which, np.arange(len(which))]

    def _rivals(self, model: str | None, metric: int) -> list[Candidate]:
        """The candidates that the winner may have beaten by luck, and the winner itself."""
        winner = best(self.results, model)
        rivals = [candidate for candidate in self.candidates if model in (None, candidate.model)]
        for place in {0, metric}:
            # Between two bounds, no one row can move a score far.
            if np.isinf(self.results.metrics[place].bounds).any():
                drawn = self._drawn(rivals, place, left_out=False)
                [own] = self._drawn([winner], place, left_out=False)
                rivals = list(compress(rivals, ~selection.erratic(drawn, own)))
        return rivals

    def _drawn(self, candidates: Sequence[Candidate], metric: int, left_out: bool) -> Array:
        """Each candidate's score in each draw, or on the rows that each draw left out."""
        if missing := [c for c in candidates if (c.id, metric, left_out) not in self._scores]:
            if any(c.id in self.results.dropped for c in missing):
                missing = list({c.id: c for c in (*missing, *self.results.finished())}.values())
            draws = self.draws.left_out() if left_out else self.draws
            values = self.results.redrawn(missing, metric, draws) + self._blends(missing, metric)
            for candidate, row in zip(missing, values, strict=True):
                self._scores[candidate.id, metric, left_out] = row
        return np.array([self._scores[c.id, metric, left_out] for c in candidates])

    def _blends(self, candidates: Sequence[Candidate], metric: int) -> Array:
        """What a scheme such as the .632 bootstrap adds to the mean held-out score."""
        if self.results.resamples.apparent is None:
            return np.zeros((len(candidates), 1))
        blended = np.array([self.results.outcome(c).values[metric] for c in candidates])
        held_out = np.array([self.results.held_out_value(c, metric) for c in candidates])
        return (blended - held_out)[:, None]

    def _calibration(self, winner: Candidate) -> selection.Calibration:
        variability = "high" if winner.recipe.steps else winner.recipe.model.component.variability
        among_others = any(candidate.model != winner.model for candidate in self.candidates)
        return selection.calibration(variability, among_others)
