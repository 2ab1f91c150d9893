"""What picking the best of many candidates added to a score, from the stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array, unique
from foldwise.components import Run
from foldwise.inference import cross_validation
from foldwise.inference import selection_bias as selection
from foldwise.inference.cross_validation import Uncertainty
from foldwise.inference.intervals import Estimate, undefined
from foldwise.metrics.draws import Draws, draw, jackknife
from foldwise.metrics.predictions import all_classes
from foldwise.metrics.sums import deviation
from foldwise.models.constant import baseline
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search.rules import best, simplest_first

_MOST_DRAWS, _FEWEST_DRAWS = 500, 200
_ROW_DRAWS = 5e7
# A custom metric is called once for each candidate, split and draw, so it gets fewer draws.
_CUSTOM_CALLS, _FEWEST_CUSTOM_DRAWS = 3000, 40
_JACKKNIFE_LOTS = 100
# These are no mean over rows, so in a fold they are biased: RMSE by 8% on three rows, and by as
# much on twenty if the errors have a long tail.
_NEED_ROWS = ("rmse", "rse", "r2", "r2_corr")
_FEWEST_ROWS_IN_A_SPLIT = 6
# The metrics that a long tail can rule, and the power of the RMSE that each goes as.
_POWERS = {"rmse": 1, "mse": 2, "rse": 2, "r2": 2}


@dataclass(frozen=True)
class StudyEstimate(Estimate):
    """How well a study's winner, or another pick, should do on new rows.

    Attributes:
        raw: The candidate's own resampled score, which is too good if it was picked from several.
        approximate: Whether the search adapted to the scores, which the correction cannot replay.
        verdict: With `require=`: `"met"`, `"missed"` or `"undecided"`.
        candidate: The id of the candidate that it is for.
        rule: The rule that picked that candidate, or None if it was named.
        by: The column whose new or later values it is for, if one was asked for.
    """

    metric: str = ""
    raw: float = float("nan")
    approximate: bool = False
    required: float | None = None
    verdict: str | None = None
    candidate: int | None = None
    rule: str | None = "best"
    by: str | None = None

    def against(self, required: float, sign: int) -> StudyEstimate:
        """With a verdict on a required level. `sign` is 1 if higher is better, and otherwise -1."""
        least, most = sorted(sign * (end - required) for end in (self.low, self.high))
        verdict = "met" if least >= 0 else "missed" if most < 0 else "undecided"
        return replace(self, required=required, verdict=verdict)

    def __str__(self) -> str:
        verdict = f" The required {self.required:g} is {self.verdict}." if self.verdict else ""
        return f"{self.metric} {super().__str__()}, {self.method}.{verdict}"


class Scoring(NamedTuple):
    """How a candidate is scored in a draw. By default, as the study scored it."""

    left_out: bool = False  # on the rows that the draw missed
    pooled: bool = False  # once, on the predictions of all the splits


_AS_IN_THE_STUDY = Scoring()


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
        self._scores: dict[tuple[int, int, Scoring], Array] = {}
        self._noises: dict[int, float] = {}

    @cached_property
    def draws(self) -> Draws:
        work = len(self.candidates) * len(self.results.resamples.scored_rows)
        times = int(np.clip(_ROW_DRAWS / work, _FEWEST_DRAWS, _MOST_DRAWS))
        if not all(metric.builtin for metric in self.results.metrics):
            cells = len(self.candidates) * min(len(self.results.resamples), 100)
            times = int(np.clip(_CUSTOM_CALLS / cells, _FEWEST_CUSTOM_DRAWS, times))
        return draw(self.results.units, times, self.results.seed)

    @cached_property
    def units(self) -> int:
        """How many rows, groups or blocks of time were scored."""
        return len(unique(self.results.units[self.results.resamples.scored_rows]))

    def luck(self, model: str | None, metric: int = 0) -> float:
        """How far the score of the winner, overall or of one model, was moved by being picked."""
        if sum(model in (None, candidate.model) for candidate in self.candidates) == 1:
            return 0.0
        if (model, metric) not in self.lucks:
            scoring = Scoring(left_out=True, pooled=self._pools(metric))
            each = self._of_each_winner(model, metric, scoring)
            [own] = self.drawn([best(self.results, model)], metric, scoring)
            self.lucks[model, metric] = selection.luck(each, own)
        return self.lucks[model, metric]

    def luck_of(self, chosen: Candidate, metric: int) -> float:
        """The part of the winner's luck that is charged to a pick."""
        results = self.results
        winner = best(results)
        lead = results.metrics[0].sign * (self.value(winner, 0) - self.value(chosen, 0))
        share = selection.share_of_luck(lead, results.metrics[0].sign * self.luck(None))
        return share * self.luck(None, metric)

    def value(self, candidate: Candidate, metric: int) -> float:
        """A candidate's score, without the bias that some metrics have on the rows of one split."""
        if self._pools(metric):
            return self.results.pooled_value(candidate, metric)
        return float(self.results.outcome(candidate).values[metric])

    def freedom(self, metric: int) -> float:
        """The degrees of freedom of a standard error from the draws."""
        results = self.results
        freedom = float(min(self.units, len(self.draws)) - 1)
        if results.metrics[metric].needs != "score":
            return freedom
        counts = np.bincount(results.sample.y[unique(results.resamples.scored_rows)])
        return min(freedom, cross_validation.rank_freedom(counts))

    def noise(self, candidate: Candidate) -> float:
        """How far the candidate's score hangs on which rows it was fitted to, from 0 to 1."""
        if candidate.id not in self._noises:
            self._noises[candidate.id] = self._noise(candidate)
        return self._noises[candidate.id]

    def _noise(self, candidate: Candidate) -> float:
        results = self.results
        truth = results.truth.rows(results.resamples.scored_rows)
        [predicted], _, probability = results.predictions([candidate])
        if not results.sample.classes:
            return cross_validation.fit_noise(truth.y, predicted, truth.weights)
        if probability is None:
            return 1.0
        shares = all_classes(probability[0], truth.positive)
        return cross_validation.class_noise(truth.y, shares, truth.weights)

    def estimate(
        self, metric: int, level: float, adaptive: bool, chosen: Candidate | None = None
    ) -> StudyEstimate:
        """For the winner, unless another candidate is chosen."""
        winner = best(self.results)
        if chosen is not None and chosen.id != winner.id:
            return self._corrected(chosen, "it from", metric, level, adaptive)
        if (metric, level) not in self.estimates:
            own = self._corrected(winner, "the best of", metric, level, adaptive)
            self.estimates[metric, level] = own
        return replace(self.estimates[metric, level], candidate=winner.id)

    def less_luck(
        self, chosen: Candidate, metric: int, level: float, luck: float, method: str
    ) -> StudyEstimate:
        """A candidate's score less so much luck, with its interval."""
        measure = self.results.metrics[metric]
        raw = float(self.results.outcome(chosen).values[metric])
        if np.isfinite(raw):
            value = float(np.clip(self.value(chosen, metric) - luck, *measure.bounds))
            low, high = self._interval(chosen, metric, value, level)
            method += ", with the folds pooled" * self._pools(metric)
        else:
            method = undefined(measure.undefined if np.isnan(raw) else "out of range").method
            value = low = high = raw = np.nan
        return StudyEstimate(
            value, low, high, method, level, metric=measure.name, raw=raw, candidate=chosen.id
        )

    def drawn(
        self, candidates: Sequence[Candidate], metric: int, scoring: Scoring = _AS_IN_THE_STUDY
    ) -> Array:
        """Each candidate's score in each draw."""
        results = self.results
        if missing := [c for c in candidates if (c.id, metric, scoring) not in self._scores]:
            if any(c.id in results.dropped for c in missing):
                missing = list({c.id: c for c in (*missing, *results.finished())}.values())
            draws = self.draws.left_out() if scoring.left_out else self.draws
            values = results.redrawn(missing, metric, draws, scoring.pooled)
            for candidate, row in zip(missing, values + self._blends(missing, metric), strict=True):
                self._scores[candidate.id, metric, scoring] = row
        return np.array([self._scores[c.id, metric, scoring] for c in candidates])

    def _corrected(
        self, chosen: Candidate, picked: str, metric: int, level: float, adaptive: bool
    ) -> StudyEstimate:
        method = "from resampling, with nothing picked"
        if len(self.candidates) > 1:
            method = f"corrected for picking {picked} {len(self.candidates)}"
            method += " (approximate, because the search adapted to the scores)" * adaptive
        estimate = self.less_luck(chosen, metric, level, self.luck_of(chosen, metric), method)
        return replace(estimate, approximate=adaptive)

    def _interval(
        self, chosen: Candidate, metric: int, value: float, level: float
    ) -> tuple[float, float]:
        measure, resamples = self.results.metrics[metric], self.results.resamples
        low, high = self._uncertainty(chosen, metric).interval(value, measure.bounds, level)
        if measure.builtin and measure.name in _POWERS:
            worse = self._with_unseen_errors(
                chosen, metric, high if measure.sign < 0 else low, level
            )
            low, high = min(low, worse), max(high, worse)
        if not (resamples.is_plain and measure.builtin and np.isfinite(measure.perfect)):
            return low, high
        better = cross_validation.allowing_for_more_rows(
            end=high if measure.better == "higher" else low,
            value=value,
            perfect=measure.perfect,
            chance=self._chance(metric),
            held_out_ratio=resamples.held_out_ratio,
        )
        return min(low, better), max(high, better)

    def _with_unseen_errors(
        self, chosen: Candidate, metric: int, end: float, level: float
    ) -> float:
        results, measure = self.results, self.results.metrics[metric]
        rows = results.resamples.scored_rows
        [predicted] = results.predictions([chosen]).response
        truth = results.truth.rows(rows)
        index = cross_validation.tail_index(truth.y, predicted, len(unique(rows)), truth.weights)
        return cross_validation.allowing_for_unseen_errors(
            end, measure.perfect, _POWERS[measure.name], index, self.units, level
        )

    def _chance(self, metric: int) -> float:
        """The score of giving every row the same answer."""
        results, sample = self.results, self.results.sample
        [state] = baseline.fit(sample, [{}], Run())
        outputs = baseline.predict([state], sample.x, Run())
        predictions = outputs.predictions(sample.classes, sample.positive)
        return float(results.metrics[metric].values(results.truth, predictions)[0])

    def _uncertainty(self, chosen: Candidate, metric: int) -> Uncertainty:
        results, scoring = self.results, Scoring(pooled=self._pools(metric))
        if chosen.id == best(results).id:
            drawn = self._of_each_winner(None, metric, scoring)
        else:
            [drawn] = self.drawn([chosen], metric, scoring)
        error = float(deviation(drawn))
        if results.has_spread(metric):
            # Draws of the rows cannot see that the fits, or the periods, differ between splits.
            error = float(np.fmax(error, results.standard_error(chosen, metric=metric)))
        # However steady a classifier is, its refit's labels and ranks are not its folds'.
        noise = 1.0 if results.sample.classes else self.noise(chosen)
        return Uncertainty(
            error=cross_validation.error_of_score(error, noise),
            freedom=self.freedom(metric),
            units=self.units,
            skewness=self._skewness(chosen, metric),
        )

    def _skewness(self, chosen: Candidate, metric: int) -> float:
        """Between two bounds no tail is long, and a custom metric is too slow to call so often."""
        results, measure = self.results, self.results.metrics[metric]
        if not measure.builtin or np.isfinite(measure.bounds).all():
            return 0.0
        lots = jackknife(results.units, _JACKKNIFE_LOTS)
        return cross_validation.skewness(results.redrawn([chosen], metric, lots, pooled=True)[0])

    def _pools(self, metric: int) -> bool:
        """Whether the estimate takes a metric once, where the study took its mean over splits."""
        results, resamples = self.results, self.results.resamples
        measure = results.metrics[metric]
        averaged = resamples.method == "mean" and results.has_spread(metric)
        if not (averaged and measure.builtin and measure.name in _NEED_ROWS):
            return False
        # Pooled over periods, R² would credit the model with knowing the trend between them.
        small = len(resamples.scored_rows) < _FEWEST_ROWS_IN_A_SPLIT * len(resamples)
        return small or measure.name == "rmse" or results.sample.time is None

    def _of_each_winner(self, model: str | None, metric: int, scoring: Scoring) -> Array:
        """For each draw, the score of the candidate that wins in it."""
        self.drawn(self.candidates, 0)
        rivals = self._rivals(model, metric)
        merits = self.results.metrics[0].sign * self.drawn(rivals, 0)
        merits += [[self.results.head_starts.get(rival.id, 0.0)] for rival in rivals]
        distinct, which = np.unique(selection.winners(merits), return_inverse=True)
        values = self.drawn([rivals[i] for i in distinct], metric, scoring)
        return values[which, np.arange(len(which))]

    def _rivals(self, model: str | None, metric: int) -> list[Candidate]:
        """The candidates that the winner may have beaten by luck, and the winner itself."""
        winner = best(self.results, model)
        rivals = [candidate for candidate in self.candidates if model in (None, candidate.model)]
        for place in {0, metric}:
            # Between two bounds, no one row can move a score far.
            if np.isinf(self.results.metrics[place].bounds).any():
                drawn = self.drawn(rivals, place)
                [own] = self.drawn([winner], place)
                rivals = list(compress(rivals, ~selection.erratic(drawn, own)))
        return rivals

    def _blends(self, candidates: Sequence[Candidate], metric: int) -> Array:
        """What a scheme such as the .632 bootstrap adds to the mean held-out score."""
        if self.results.resamples.apparent is None:
            return np.zeros((len(candidates), 1))
        blended = np.array([self.results.outcome(c).values[metric] for c in candidates])
        held_out = np.array([self.results.held_out_value(c, metric) for c in candidates])
        return (blended - held_out)[:, None]
