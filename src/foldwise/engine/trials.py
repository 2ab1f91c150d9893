"""The candidates of a study and their results, as arrays. Searches add to it, and rules read it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.engine.blends import blend_632, blend_632_plus, no_information
from foldwise.engine.engine import Engine
from foldwise.engine.fitting import Cell
from foldwise.engine.recipe import Recipe
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Split
from foldwise.metrics.draws import Draws, draw, units_of
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import ratio

MOST_CELLS = 5_000_000
_DRAWS_FOR_ERROR = 200
_ROWS_AT_ONCE = 8000


@dataclass(frozen=True)
class Candidate:
    """One model with one setting. `score` is its resampled value of the study's first metric."""

    id: int
    model: str
    params: dict[str, Any]
    recipe: Recipe = field(repr=False, compare=False)
    score: float = math.nan


@dataclass(frozen=True)
class Outcome:
    """A candidate's results so far."""

    scores: Array  # splits by metrics; NaN where there is none
    values: Array  # one for each metric
    failure: str | None
    seconds: float


class Trials:
    """Candidates, all evaluated on the same splits."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.resamples, self.metrics = engine, engine.resamples, engine.job.metrics
        self.sample, self.truth = engine.job.sample, Truth.of(engine.job.sample)
        self.candidates: list[Candidate] = []
        self.dropped: set[int] = set()
        self._ids: dict[tuple[str, str], int] = {}
        self._outcomes: dict[tuple[str, int], Outcome] = {}
        self._errors: dict[tuple[int, int], float] = {}  # those that came from a file

    def add(self, model: str, params: dict[str, Any], recipe: Recipe) -> Candidate:
        """Enter a candidate, unless it is already here."""
        if (model, recipe.key) not in self._ids:
            check_size(len(self.candidates) + 1, len(self.resamples))
            self._ids[model, recipe.key] = len(self.candidates)
            self.candidates.append(Candidate(len(self.candidates), model, params, recipe))
        return self.candidates[self._ids[model, recipe.key]]

    def restore(
        self,
        model: str,
        params: dict[str, Any],
        recipe: Recipe,
        cells: dict[int, Cell],
        outcome: Outcome,
        errors: Sequence[float],
    ) -> Candidate:
        """Enter a saved candidate with its results."""
        self.candidates.append(candidate := Candidate(len(self.candidates), model, params, recipe))
        self.engine.cells[recipe.key] = cells
        self._outcomes[recipe.key, len(cells)] = outcome
        self._errors |= {(candidate.id, metric): error for metric, error in enumerate(errors)}
        return candidate

    def attach(self, sample: Sample) -> None:
        """Give restored trials their predictors."""
        self.sample, self.engine.job = sample, replace(self.engine.job, sample=sample)

    def evaluate(
        self, candidates: Iterable[Candidate], splits: Sequence[Split] | None = None
    ) -> None:
        """Compute what is missing for these candidates: on every split, unless some are given."""
        apparent = [self.resamples.apparent] if self.resamples.apparent else []
        wanted = [*(self.resamples if splits is None else splits), *apparent]
        self.engine.fill([candidate.recipe for candidate in candidates], wanted)

    def cells(self, candidate: Candidate) -> dict[int, Cell]:
        return self.engine.cells.get(candidate.recipe.key, {})

    def outcome(self, candidate: Candidate) -> Outcome:
        key = candidate.recipe.key, len(self.cells(candidate))
        if key not in self._outcomes:
            self._outcomes[key] = self._summarise(candidate)
        return self._outcomes[key]

    def status(self, candidate: Candidate) -> str:
        if self.outcome(candidate).failure:
            return "failed"
        return "dropped" if candidate.id in self.dropped else "ok"

    def finished(self, model: str | None = None) -> list[Candidate]:
        """The candidates that can win."""
        return [c for c in self.candidates if model in (None, c.model) and self.status(c) == "ok"]

    def merit(self, candidate: Candidate, metric: int = 0) -> float:
        """Its value, signed so that higher is better."""
        return float(self.metrics[metric].sign * self.outcome(candidate).values[metric])

    def predictions(
        self, candidates: Sequence[Candidate], splits: Sequence[Split] | None = None
    ) -> Predictions:
        """Held-out predictions, with the splits end to end."""
        cells = [self.cells(candidate) for candidate in candidates]
        parts = [
            Predictions.join([own[split.id].predictions for own in cells], axis=0)
            for split in (self.resamples if splits is None else splits)
        ]
        return Predictions.join(parts, axis=1)

    def standard_error(
        self, candidate: Candidate, minus: Candidate | None = None, metric: int = 0
    ) -> float:
        """The standard error of a score, or of its difference from another's.

        It is sd / sqrt(v), however often the v folds are repeated. Where there is no spread over
        splits to use, it comes from resampling the scored rows.
        """
        if minus is None and (candidate.id, metric) in self._errors:
            return self._errors[candidate.id, metric]
        pair = [candidate] if minus is None else [candidate, minus]
        if self.resamples.has_spread:
            values = np.array([self.outcome(c).scores[:, metric] for c in pair])
        else:
            values = self.redrawn(pair, metric, self._draws_for_error)
        gaps = values[0] - (values[1] if minus else 0)
        gaps = gaps[~np.isnan(gaps)]
        spread = float(gaps.std(ddof=1)) if len(gaps) > 1 else math.nan
        return (
            spread / math.sqrt(self.resamples.independent) if self.resamples.has_spread else spread
        )

    @cached_property
    def units(self) -> Array:
        """What the bootstrap of held-out predictions draws whole."""
        return units_of(len(self.sample), self.sample.groups, self.sample.time)

    @cached_property
    def _draws_for_error(self) -> Draws:
        return draw(self.units, _DRAWS_FOR_ERROR, self.engine.seed)

    def redrawn(self, candidates: Sequence[Candidate], metric: int, draws: Draws) -> Array:
        """The study's statistic for each candidate in each draw of the held-out predictions.

        On a split that a dropped candidate never ran, it gets the mean of those that did finish.
        """
        pooled, measure = self.resamples.method == "pooled", self.metrics[metric]
        finished = np.array([candidate.id not in self.dropped for candidate in candidates])
        total, count = np.zeros((2, len(candidates), len(draws)))
        for splits in [self.resamples.splits] if pooled else [(split,) for split in self.resamples]:
            rows = np.concatenate([split.held_out for split in splits])
            ran = np.flatnonzero([all(s.id in self.cells(c) for s in splits) for c in candidates])
            truth, own, values = self.truth.rows(rows), draws[rows].compact(), np.empty_like(total)
            for part in np.array_split(
                ran, min(len(ran), 1 + len(ran) * len(rows) // _ROWS_AT_ONCE)
            ):
                predictions = self.predictions([candidates[i] for i in part], splits)
                values[part] = measure.values(truth, predictions, own)
            if len(ran) < len(candidates):
                values[np.setdiff1d(np.arange(len(candidates)), ran)] = values[finished].mean(0)
            total, count = total + np.nan_to_num(values), count + ~np.isnan(values)
        return ratio(total, count)

    def _summarise(self, candidate: Candidate) -> Outcome:
        cells, first = self.cells(candidate), self.metrics[0]
        scores = np.full((len(self.resamples), len(self.metrics)), np.nan)
        done = [
            split for split in self.resamples if split.id in cells and not cells[split.id].failure
        ]
        if done:
            scores[[split.id for split in done]] = [cells[split.id].scores[0] for split in done]
        failure = next(
            (f"{cells[i].failure} (split {i})" for i in sorted(cells) if cells[i].failure), None
        )
        values = np.full(len(self.metrics), np.nan)
        if done and not failure:
            values = self._combined(candidate, done, scores[[split.id for split in done]])
            if not np.isfinite(values[0]):
                where = next((f" in split {s.id}" for s in done if np.isnan(scores[s.id, 0])), "")
                failure = f"{first.name} is undefined{where}: {first.undefined}."
        return Outcome(scores, values, failure, sum(cell.seconds for cell in cells.values()))

    def _combined(self, candidate: Candidate, done: Sequence[Split], scores: Array) -> Any:
        """The scheme's own statistic."""
        method, cells = self.resamples.method, self.cells(candidate)
        if method == "pooled":
            truth = self.truth.rows(np.concatenate([split.held_out for split in done]))
            predictions = self.predictions([candidate], done)
            return np.array([metric.values(truth, predictions)[0] for metric in self.metrics])
        held_out = scores.mean(0)
        if method == "mean":
            return held_out
        whole = cells[len(self.resamples)]
        if method == "optimism":
            return whole.scores[0] + np.mean(
                [cells[s.id].scores[2] - cells[s.id].scores[1] for s in done], 0
            )
        if method == "632":
            return blend_632(whole.scores[0], held_out)
        chance = no_information(self.metrics, self.truth, whole.predictions)
        return blend_632_plus(
            whole.scores[0], held_out, chance, np.array([m.sign for m in self.metrics])
        )


def check_size(candidates: int, splits: int) -> None:
    if candidates * splits > MOST_CELLS:
        raise FoldwiseError(
            f"{candidates:,} candidates on {splits:,} splits is over the limit of {MOST_CELLS:,} "
            'fits. Use smaller grids, fewer splits, or search="random".'
        )
