"""A candidate's held-out predictions, with whatever tuning could do without computed on demand."""

from dataclasses import replace
from itertools import compress

import numpy as np

from foldwise.arrays import Array
from foldwise.data.schema import Schema
from foldwise.data.table import Absent
from foldwise.engine.engine import rerun
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.ensemble.cross_fitting import lots_of
from foldwise.errors import FoldwiseError
from foldwise.evaluation import calibration
from foldwise.evaluation.calibration import CalibrationMethod
from foldwise.evaluation.decision import CutoffLike, Decision, Goal, Outcomes, decided
from foldwise.evaluation.scored import Scored
from foldwise.explanation.shifts import Expected, expect
from foldwise.fitted.conformal import learn_conformal
from foldwise.fitted.decided import Decided
from foldwise.fitted.new_rows import scored_rows
from foldwise.fitted.track_record import TrackRecord, checked_cutoff, require_probabilities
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
        """What drift compares the refitted candidate's predictions with."""
        results = self._results
        places, predictions = self._at_hand(candidate)
        rows = results.resamples.scored_rows[places]
        if isinstance(predictor, Decided):
            predictions = predictor.decide(predictions)
        return expect(predictions, Truth.of(results.sample).rows(rows), results.units[rows])

    def decision(
        self, candidate: Candidate, calibrate: CalibrationMethod | None, cutoff: CutoffLike | None
    ) -> Decision | None:
        """A calibration, and a cutoff on its scale, if either is wanted."""
        if calibrate is None and cutoff is None:
            return None
        goal = None if cutoff is None else checked_cutoff(cutoff, self._schema.target)
        probability = require_probabilities(self.predictions(candidate))
        truth = self._results.truth.rows(self._results.resamples.scored_rows)
        maps = [] if calibrate is None else calibration.learn(calibrate, truth, probability)
        if isinstance(goal, Goal):
            return Decision(maps, *self._outcomes(probability).tune(goal, maps))
        return Decision(maps, goal, tuned=None)

    def track_record(self, candidate: Candidate, decision: Decision | None) -> TrackRecord:
        """What the refitted candidate keeps of these predictions."""
        results, sample = self._results, self._results.sample
        places, predictions = self._at_hand(candidate)
        rows, outcomes = results.resamples.scored_rows[places], None
        if sample.classes == 2 and predictions.probability is not None:
            outcomes = self._outcomes(predictions.probability[0], places).merged()
        if decision is not None:
            predictions = decided(predictions, results.truth, decision.calibration, None)
        return TrackRecord(
            from_study=True,
            conformal=learn_conformal(sample, rows, predictions, results.units[rows]),
            outcomes=outcomes,
            tuned=decision.tuned if decision else None,
        )

    def at_cutoff(self, candidate: Candidate, cutoff: CutoffLike) -> tuple[Array, Scored]:
        """Labels at a cutoff, which if it is tuned is tuned on other rows; and their places."""
        goal, scored = checked_cutoff(cutoff, self._schema.target), self.scored(candidate)
        probability = require_probabilities(scored.predictions)
        if not isinstance(goal, Goal):
            labelled = decided(scored.predictions, scored.truth, [], goal)
            return np.arange(len(scored)), replace(scored, predictions=labelled)
        places, labels = self._outcomes(probability).cross_fitted(goal)
        if not len(places):
            raise FoldwiseError(
                "The held-out rows are all of one group or time, so none could check a cutoff "
                "that they chose. Tune with more folds."
            )
        part = scored.rows(places)
        return places, replace(part, predictions=part.predictions._replace(response=labels[None]))

    def _outcomes(self, probability: Array, places: Array | slice = slice(None)) -> Outcomes:
        results = self._results
        return Outcomes(
            truth=results.truth.rows(results.resamples.scored_rows[places]),
            probability=probability,
            lots=lots_of(results)[places],
            in_time=results.sample.time is not None,
        )

    def _at_hand(self, candidate: Candidate) -> tuple[Array, Predictions]:
        """The predictions that need no more fits, and their places among the scored rows."""
        results, resamples = self._results, self._results.resamples
        if candidate.id in self.completed:
            return np.arange(len(resamples.scored_rows)), self.completed[candidate.id]
        ran = [split.id in results.cells(candidate) for split in resamples]
        places = np.flatnonzero(np.repeat(ran, [len(split.held_out) for split in resamples]))
        return places, results.predictions([candidate], list(compress(resamples, ran)))

    def scored(self, candidate: Candidate) -> Scored:
        """Repeats of a row are resampled together."""
        rows, results = self._results.resamples.scored_rows, self._results
        named, pandas = self._schema.target.positive is not None, self._schema.pandas
        scored = scored_rows(results.sample.take(rows), self.predictions(candidate), named, pandas)
        units = np.unique(results.units[rows], return_inverse=True)[1]
        return replace(scored, units=units) if units.max() + 1 < len(rows) else scored
