"""A candidate's held-out predictions, with whatever tuning could do without computed on demand."""

from dataclasses import replace

import numpy as np

from foldwise.data.schema import Schema
from foldwise.data.table import Absent
from foldwise.engine.engine import rerun
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.evaluation.scored import Scored
from foldwise.explanation.shifts import Expected, expect
from foldwise.fitted.decided import Decided
from foldwise.fitted.new_rows import scored_rows
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.pipeline.predictor import Predictor
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results


class HeldOut:
    """`completed` has, by candidate, the predictions that were computed after tuning."""

    def __init__(self, results: Results, schema: Schema, workers: WorkersLike) -> None:
        self._results, self._schema, self._workers = results, schema, workers
        self.completed: dict[int, Predictions] = {}

    def predictions(self, candidate: Candidate) -> Predictions:
        """On every split, and with probabilities if the table is at hand to compute them."""
        results = self._results
        if candidate.id not in results.dropped and candidate.id not in self.completed:
            stored = results.predictions([candidate])
            complete = stored.probability is not None or not results.sample.classes
            if complete or isinstance(results.sample.x, Absent):
                return stored
        if candidate.id not in self.completed:
            results.sample.require_predictors()
            alone = rerun(results, candidate.recipe, self._workers, probabilities=True, metrics=())
            self.completed[candidate.id] = alone.predictions(alone.candidates)
        return self.completed[candidate.id]

    def expected(self, candidate: Candidate, predictor: Predictor) -> Expected:
        """What drift compares the refitted candidate's predictions with. It needs no more fits."""
        results = self._results
        if candidate.id in self.completed:
            rows, predictions = results.resamples.scored_rows, self.completed[candidate.id]
        else:
            splits = [split for split in results.resamples if split.id in results.cells(candidate)]
            rows = np.concatenate([split.held_out for split in splits])
            predictions = results.predictions([candidate], splits)
        if isinstance(predictor, Decided):
            predictions = predictor.decide(predictions)
        return expect(predictions, Truth.of(results.sample).rows(rows), results.units[rows])

    def scored(self, candidate: Candidate) -> Scored:
        """Repeats of a row are resampled together."""
        rows, results = self._results.resamples.scored_rows, self._results
        named, pandas = self._schema.target.positive is not None, self._schema.pandas
        scored = scored_rows(results.sample.take(rows), self.predictions(candidate), named, pandas)
        units = np.unique(results.units[rows], return_inverse=True)[1]
        return replace(scored, units=units) if units.max() + 1 < len(rows) else scored
