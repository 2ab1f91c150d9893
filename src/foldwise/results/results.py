"""A study's candidates and their results, as plain data. The engine fills it; all else reads it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Settings
from foldwise.data.sample import Sample
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Resamples, Split
from foldwise.io.bounds import require
from foldwise.io.saved import (
    Saved,
    Trusted,
    attributes,
    load_params,
    save_params,
)
from foldwise.metrics.draws import Draws, draw, units_of
from foldwise.metrics.metric import OUT_OF_RANGE, Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.metrics.sums import deviation, ratio
from foldwise.pipeline.recipe import Recipe
from foldwise.results.bootstrap632 import blend_632, blend_632_plus, no_information
from foldwise.results.candidate import Candidate, Cell, Outcome
from foldwise.results.stand_ins import load_recipe, save_recipe

MOST_CELLS = 5_000_000
_NO_TIME = "There was no time for it."
_DRAWS_FOR_ERROR = 200
_ROWS_AT_ONCE = 8000


class Results:
    """Candidates, all evaluated on the same splits.

    Attributes:
        cells_by_recipe: For each recipe's key, its cells by split.
        dropped: The ids of the candidates that a race dropped.
        head_starts: By id, how far a candidate's first metric may trail the top and still win.
        pooled: The places of the label metrics that some candidate left undefined in a split.
            For every candidate, these are taken once, on the predictions of all the splits.
    """

    def __init__(
        self, sample: Sample, resamples: Resamples, metrics: tuple[Metric, ...], seed: int
    ) -> None:
        self.sample = sample
        self.truth = Truth.of(sample)
        self.resamples = resamples
        self.metrics = metrics
        self.seed = seed
        self.candidates: list[Candidate] = []
        self.dropped: set[int] = set()
        self.head_starts: dict[int, float] = {}
        self.pooled: set[int] = set()
        self.cells_by_recipe: dict[str, dict[int, Cell]] = {}
        self._ids: dict[tuple[str, str], int] = {}
        self._outcomes: dict[tuple[str, int], Outcome] = {}
        self._errors: dict[tuple[int, int], float] = {}  # those that came from a file

    def add(self, model: str, params: Settings, recipe: Recipe) -> Candidate:
        """Enter a candidate, unless it is already here."""
        if (model, recipe.key) not in self._ids:
            check_size(len(self.candidates) + 1, len(self.resamples))
            self._ids[model, recipe.key] = len(self.candidates)
            self.candidates.append(Candidate(len(self.candidates), model, params, recipe))
        return self.candidates[self._ids[model, recipe.key]]

    def leave_out(self, candidates: Iterable[Candidate], splits: Sequence[Split]) -> None:
        """Those that lack one of these splits had no time, and count as failed until withdrawn."""
        for candidate in candidates:
            cells = self.cells_by_recipe.setdefault(candidate.recipe.key, {})
            if missing := [split.id for split in splits if split.id not in cells]:
                cells[missing[0]] = Cell(_NO_TIME)

    def withdraw_left_out(self) -> list[Candidate]:
        """Take out and return the candidates that had no time. The rest are numbered afresh."""
        models = {candidate.model for candidate in self.finished() if self.is_complete(candidate)}

        def stays(candidate: Candidate) -> bool:
            if failures := {cell.failure for cell in self.cells(candidate).values()} - {None}:
                return failures != {_NO_TIME}
            was_beaten = candidate.id in self.dropped and candidate.model in models
            return was_beaten or self.is_complete(candidate)

        staying = list(filter(stays, self.candidates))
        withdrawn = [candidate for candidate in self.candidates if not stays(candidate)]
        self.dropped = {place for place, own in enumerate(staying) if own.id in self.dropped}
        self.candidates = [replace(own, id=place) for place, own in enumerate(staying)]
        self._ids = {(own.model, own.recipe.key): own.id for own in self.candidates}
        self.pool_where_undefined(self.candidates)
        return withdrawn

    def is_complete(self, candidate: Candidate) -> bool:
        """Whether it has a score on every split."""
        needed = len(self.resamples) + (self.resamples.apparent is not None)
        return len(self.cells(candidate)) == needed and self.status(candidate) == "ok"

    def pool_where_undefined(self, candidates: Sequence[Candidate]) -> None:
        """Pool each label metric that one of these candidates left undefined in a split."""
        self.pool(
            j
            for j, metric in enumerate(self.metrics)
            if metric.needs == "label" and not self.is_pooled(j)
            if any(self._needs_pooling(candidate, j) for candidate in candidates)
        )

    def pool(self, metrics: Iterable[int]) -> None:
        """From now on, take these metrics on the pooled predictions."""
        if more := set(metrics) - self.pooled:
            self.pooled |= more
            self._outcomes.clear()

    def is_pooled(self, metric: int = 0) -> bool:
        return self.resamples.is_pooled or metric in self.pooled

    def has_spread(self, metric: int = 0) -> bool:
        """Whether a metric's value is the mean of several splits' scores."""
        return self.resamples.has_spread and metric not in self.pooled

    def pooled_value(self, candidate: Candidate, metric: int) -> float:
        """A metric of the held-out predictions of all the splits that a candidate has run."""
        done = self._done(candidate)
        truth = self.truth.rows(np.concatenate([split.held_out for split in done]))
        return float(self.metrics[metric].values(truth, self.predictions([candidate], done))[0])

    def held_out_value(self, candidate: Candidate, metric: int) -> float:
        """Its value before a scheme such as the .632 bootstrap blends in the training score."""
        if self.is_pooled(metric):
            return self.pooled_value(candidate, metric)
        return float(np.nanmean(self.outcome(candidate).scores[:, metric]))

    def cells(self, candidate: Candidate) -> dict[int, Cell]:
        return self.cells_by_recipe.get(candidate.recipe.key, {})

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

    def standing(self, candidate: Candidate, metric: int = 0) -> float:
        """Its merit with any head start: the winner is the one that stands highest."""
        head_start = self.head_starts.get(candidate.id, 0.0) if metric == 0 else 0.0
        return self.merit(candidate, metric) + head_start

    def is_paired_with(self, other: Results) -> bool:
        """The predictors may differ, but not the rows, their truth, their weights or the splits."""
        same = (
            np.array_equal(getattr(self.sample, part), getattr(other.sample, part))
            for part in ("y", "rows", "weights", "labels", "positive")
        )
        return all(same) and self.resamples.fingerprint == other.resamples.fingerprint

    def cost(self, candidate: Candidate) -> float:
        """Its declared cost, which orders candidates by expense and is never a timing."""
        return candidate.recipe.cost(len(self.sample), len(self.sample.x.columns))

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
        if self.has_spread(metric):
            values = np.array([self.outcome(c).scores[:, metric] for c in pair])
        else:
            values = self.redrawn(pair, metric, self._draws_for_error)
        spread = float(deviation(values[0] - (values[1] if minus else 0)))
        return spread / math.sqrt(self.resamples.independent) if self.has_spread(metric) else spread

    @cached_property
    def units(self) -> Array:
        """What the bootstrap of held-out predictions draws whole."""
        return units_of(len(self.sample), self.sample.groups, self.sample.time)

    @cached_property
    def _draws_for_error(self) -> Draws:
        return draw(self.units, _DRAWS_FOR_ERROR, self.seed)

    def redrawn(
        self, candidates: Sequence[Candidate], metric: int, draws: Draws, pooled: bool = False
    ) -> Array:
        """The study's statistic for each candidate in each draw of the held-out predictions.

        On a split that a dropped candidate never ran, it gets the mean of its model's finishers.
        `pooled` pools the splits even if the study does not.
        """
        pooled, measure = pooled or self.is_pooled(metric), self.metrics[metric]
        models = np.array([candidate.model for candidate in candidates])
        finished = np.array([candidate.id not in self.dropped for candidate in candidates])
        total, count = np.zeros((2, len(candidates), len(draws)))
        for splits in [self.resamples.splits] if pooled else [(split,) for split in self.resamples]:
            rows = np.concatenate([split.held_out for split in splits])
            ran = np.flatnonzero([all(s.id in self.cells(c) for s in splits) for c in candidates])
            truth, own, values = self.truth.rows(rows), draws[rows].compact(), np.empty_like(total)
            for part in np.array_split(
                ran, min(len(ran), 1 + len(ran) * len(rows) // _ROWS_AT_ONCE)
            ):
                predictions = self.predictions([candidates[i] for i in part.tolist()], splits)
                values[part] = measure.values(truth, predictions, own)
            for i in np.setdiff1d(np.arange(len(candidates)), ran):
                values[i] = values[finished & (models == models[i])].mean(0)
            total, count = total + np.nan_to_num(values), count + ~np.isnan(values)
        return ratio(total, count)

    def _done(self, candidate: Candidate) -> list[Split]:
        cells = self.cells(candidate)
        return [s for s in self.resamples if s.id in cells and not cells[s.id].failure]

    def _needs_pooling(self, candidate: Candidate, metric: int) -> bool:
        """Whether its score is undefined in a split, and yet defined over all of them."""
        cells = self.cells(candidate).values()
        if any(cell.failure for cell in cells):
            return False
        gaps = any(math.isnan(cell.scores[0, metric]) for cell in cells)
        return gaps and not math.isnan(self.pooled_value(candidate, metric))

    def _summarise(self, candidate: Candidate) -> Outcome:
        cells, done = self.cells(candidate), self._done(candidate)
        scores = np.full((len(self.resamples), len(self.metrics)), np.nan)
        if done:
            scores[[split.id for split in done]] = [cells[split.id].scores[0] for split in done]
        failure = next(
            (f"{cells[i].failure} (split {i})" for i in sorted(cells) if cells[i].failure), None
        )
        values = np.full(len(self.metrics), np.nan)
        if done and not failure:
            values = self._combined(candidate, done, scores[[split.id for split in done]])
            failure = self._why_unscored(values[0], scores[:, 0], done)
        seconds = sum(cell.seconds for cell in cells.values())
        return Outcome(scores, values, failure, seconds, tuple(sorted(self.pooled)))

    def _why_unscored(self, value: float, scores: Array, done: Sequence[Split]) -> str | None:
        first = self.metrics[0]
        if math.isfinite(value):
            return None
        if math.isinf(value):
            return f"{first.name} is {OUT_OF_RANGE if first.builtin else 'infinite.'}"
        if first.needs != "label":
            where = next((f" in split {s.id}" for s in done if np.isnan(scores[s.id])), "")
            return f"{first.name} is undefined{where}: {first.undefined}."
        # In a race, the splits to come may yet define it.
        complete = len(done) == len(self.resamples)
        return f"{first.name} is undefined: {first.undefined}." if complete else None

    def _combined(self, candidate: Candidate, done: Sequence[Split], scores: Array) -> Array:
        """The scheme's own statistic."""
        method, cells = self.resamples.method, self.cells(candidate)
        held_out = scores.mean(0)
        for j in filter(self.is_pooled, range(len(self.metrics))):
            held_out[j] = self.pooled_value(candidate, j)
        if self.resamples.apparent is None:
            return held_out
        whole = cells[len(self.resamples)]
        if method == "optimism":
            gaps = np.array([cells[s.id].scores[2] - cells[s.id].scores[1] for s in done])
            # A fit that leaves a label metric undefined says nothing of its optimism.
            counted = ~np.isnan(gaps) | np.array([m.needs != "label" for m in self.metrics])
            return whole.scores[0] + ratio(gaps.sum(0, where=counted), counted.sum(0))
        if method == "632":
            return blend_632(whole.scores[0], held_out)
        chance = no_information(self.metrics, self.truth, whole.predictions)
        return blend_632_plus(
            whole.scores[0], held_out, chance, np.array([m.sign for m in self.metrics])
        )

    def save_candidate(self, candidate: Candidate) -> Saved:
        """A candidate and its results, as arrays and JSON."""
        cells, done = self.cells(candidate), self._done(candidate)
        # An error that comes from resampling the rows may need a metric that cannot be saved.
        from_rows = not self.resamples.has_spread or bool(self.pooled)
        measured = range(len(self.metrics)) if from_rows and self.status(candidate) == "ok" else ()
        return {
            "model": candidate.model,
            "params": save_params(candidate.params),
            "recipe": save_recipe(candidate.recipe, self.cost(candidate)),
            "dropped": candidate.id in self.dropped,
            "head_start": self.head_starts.get(candidate.id, 0.0),
            "outcome": attributes(self.outcome(candidate)),
            "errors": [self.standard_error(candidate, metric=j) for j in measured],
            "failures": {i: cell.failure for i, cell in cells.items() if cell.failure},
            "splits": np.array([split.id for split in done], np.int64),
            "predictions": list(self.predictions([candidate], done)) if done else None,
        }

    def load_candidate(self, saved: Saved, trusted: Trusted) -> None:
        """Enter a saved candidate with its results."""
        number = len(self.candidates)
        recipe = load_recipe(saved["recipe"], f"candidate {number}", trusted)
        cells = self._load_cells(saved)
        outcome = Outcome(**saved["outcome"])
        require(outcome.scores.shape == (len(self.resamples), len(self.metrics)), "a score")
        params = load_params(saved["params"])
        self.candidates.append(Candidate(number, saved["model"], params, recipe))
        self.cells_by_recipe[recipe.key] = cells
        self._outcomes[recipe.key, len(cells)] = outcome
        self._errors |= {(number, metric): error for metric, error in enumerate(saved["errors"])}
        self.pooled.update(outcome.pooled)
        if saved["head_start"]:
            self.head_starts[number] = float(saved["head_start"])
        if saved["dropped"]:
            self.dropped.add(number)

    def _load_cells(self, saved: Saved) -> dict[int, Cell]:
        cells = {split: Cell(cause) for split, cause in saved["failures"].items()}
        if saved["predictions"] is None:
            return cells
        whole, start = Predictions(*saved["predictions"]), 0
        for split in saved["splits"].tolist():
            end = start + len(self.resamples.splits[split].held_out)
            cells[split] = Cell(None, batches=(whole.rows(slice(start, end)),))
            start = end
        require(all(a.shape[:2] == (1, start) for a in whole if a is not None), "a prediction")
        return cells


def check_size(candidates: int, splits: int) -> None:
    if candidates * splits > MOST_CELLS:
        raise FoldwiseError(
            f"{candidates:,} candidates on {splits:,} splits is over the limit of {MOST_CELLS:,} "
            'fits. Use smaller grids, fewer splits, or search="random".'
        )
