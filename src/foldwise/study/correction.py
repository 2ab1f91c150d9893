"""What picking the best of many candidates added to a score, from the stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.engine.trials import Candidate, Trials
from foldwise.inference import selection
from foldwise.inference.intervals import Estimate, undefined
from foldwise.metrics.draws import Draws, draw
from foldwise.search.rules import best, simplest_first

_MOST_DRAWS, _FEWEST_DRAWS = 1000, 200
_ROW_DRAWS = 2e8
# A custom metric is called once for each candidate, split and draw, so it gets fewer draws.
_CUSTOM_CALLS, _FEWEST_CUSTOM_DRAWS = 10_000, 40


@dataclass(frozen=True)
class StudyEstimate(Estimate):
    """How well a study's winner should do on new rows.

    Attributes:
        raw: The winner's own resampled score, which is too good if it was picked from several.
        approximate: Whether the search adapted to the scores, which the correction cannot replay.
        verdict: With `require=`: `"met"`, `"missed"` or `"undecided"`.
    """

    metric: str = ""
    raw: float = float("nan")
    approximate: bool = False
    required: float | None = None
    verdict: str | None = None

    def against(self, required: float, sign: int) -> "StudyEstimate":
        """With a verdict on a required level. `sign` is 1 if higher is better, and otherwise -1."""
        least, most = sorted(sign * (end - required) for end in (self.low, self.high))
        verdict = "met" if least >= 0 else "missed" if most < 0 else "undecided"
        return replace(self, required=required, verdict=verdict)

    def __str__(self) -> str:
        verdict = f" The required {self.required:g} is {self.verdict}." if self.verdict else ""
        return f"{self.metric} {super().__str__()}, {self.method}.{verdict}"


class Correction:
    """One set of bootstrap draws, shared by the estimate and the comparisons."""

    def __init__(self, trials: Trials) -> None:
        self.trials = trials
        self.candidates = simplest_first(
            trials, [c for c in trials.candidates if trials.status(c) != "failed"]
        )
        self._left_out: dict[tuple[int, int], Array] = {}

    @cached_property
    def draws(self) -> Draws:
        work = len(self.candidates) * len(self.trials.resamples.scored_rows)
        times = int(np.clip(_ROW_DRAWS / work, _FEWEST_DRAWS, _MOST_DRAWS))
        if not all(metric.builtin for metric in self.trials.metrics):
            cells = len(self.candidates) * min(len(self.trials.resamples), 100)
            times = int(np.clip(_CUSTOM_CALLS / cells, _FEWEST_CUSTOM_DRAWS, times))
        return draw(self.trials.units, times, self.trials.engine.seed)

    @property
    def units(self) -> int:
        """How many rows, groups or blocks of time were scored."""
        return len(np.unique(self.trials.units[self.trials.resamples.scored_rows]))

    @cached_property
    def _merits(self) -> Array:
        """Each candidate's score in each draw, signed so that higher is better."""
        drawn = self.trials.redrawn(self.candidates, 0, self.draws)
        return self.trials.metrics[0].sign * (drawn + self._blends(self.candidates, 0))

    def _blends(self, candidates: Sequence[Candidate], metric: int) -> Array:
        """What a scheme such as the .632 bootstrap adds to the mean held-out score."""
        if self.trials.resamples.apparent is None:
            return np.zeros((len(candidates), 1))
        outcomes = [self.trials.outcome(candidate) for candidate in candidates]
        return np.array([[o.values[metric] - np.nanmean(o.scores[:, metric])] for o in outcomes])

    def left_out(self, candidates: Sequence[Candidate], metric: int) -> Array:
        """Each candidate's score on the rows that each draw left out."""
        if missing := [c for c in candidates if (c.id, metric) not in self._left_out]:
            if any(c.id in self.trials.dropped for c in missing):
                missing = list({c.id: c for c in (*missing, *self.trials.finished())}.values())
            values = self.trials.redrawn(missing, metric, self.draws.left_out()) + self._blends(
                missing, metric
            )
            self._left_out |= {(c.id, metric): row for c, row in zip(missing, values, strict=True)}
        return np.array([self._left_out[candidate.id, metric] for candidate in candidates])

    def of_winners(self, model: str | None, metric: int) -> tuple[Array, Array]:
        """For each draw, the left-out score of its own winner, and of the study's."""
        places = [
            i for i, candidate in enumerate(self.candidates) if model in (None, candidate.model)
        ]
        picks = (
            selection.winners(self._merits[places])
            if len(places) > 1
            else np.zeros(len(self.draws), np.intp)
        )
        distinct, which = np.unique(picks, return_inverse=True)
        values = self.left_out(
            [*(self.candidates[places[i]] for i in distinct), best(self.trials, model)], metric
        )
        return values[which, np.arange(len(picks))], values[-1]

    def luck(self, model: str | None, metric: int = 0) -> float:
        """How far the score of the winner, overall or of one model, was moved by being picked."""
        if sum(model in (None, candidate.model) for candidate in self.candidates) == 1:
            return 0.0
        return selection.luck(*self.of_winners(model, metric))

    def estimate(self, metric: int, level: float, adaptive: bool) -> StudyEstimate:
        measure, raw = (
            self.trials.metrics[metric],
            float(self.trials.outcome(best(self.trials)).values[metric]),
        )
        if np.isnan(raw):
            return StudyEstimate(
                raw, raw, raw, undefined(measure.undefined).method, level, measure.name
            )
        value = float(np.clip(raw - self.luck(None, metric), *measure.bounds))
        low, high = selection.interval(
            value, self.of_winners(None, metric)[0], measure.bounds, self.units, level
        )
        method = "from resampling, with nothing picked"
        if len(self.candidates) > 1:
            method = f"corrected for picking the best of {len(self.candidates)}"
            method += " (approximate, because the search adapted to the scores)" * adaptive
        return StudyEstimate(value, low, high, method, level, measure.name, raw, adaptive)
