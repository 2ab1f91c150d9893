"""A candidate's held-out predictions, with whatever tuning could do without computed on demand."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.data.schema import Schema
from foldwise.data.table import Absent
from foldwise.engine.engine import Engine, local_workers
from foldwise.engine.trials import Candidate, Trials
from foldwise.errors import FoldwiseError
from foldwise.evaluation.scored import Scored
from foldwise.fitted.testing import scored_rows
from foldwise.folds.splits import Resamples
from foldwise.metrics.predictions import Predictions
from foldwise.pipeline.recipe import Recipe


def rerun(
    trials: Trials, recipe: Recipe, workers: Any, resamples: Resamples | None = None, **changes: Any
) -> Trials:
    """One recipe on a study's splits, apart from its candidates. `changes` are to the job."""
    engine = trials.engine
    recipe.model.component.accept(trials.sample)
    job = replace(replace(engine.job, timeout=None, hook=None), **changes)
    alone = Trials(Engine(job, resamples or engine.resamples, engine.seed, local_workers(workers)))
    alone.evaluate([alone.add("", {}, recipe)])
    alone.engine.release()
    if failures := [c.failure for c in alone.cells(alone.candidates[0]).values() if c.failure]:
        raise FoldwiseError(f"Fitting {recipe.model.component.name} again failed: {failures[0]}")
    return alone


class HeldOut:
    """`completed` has, by candidate, the predictions that were computed after tuning."""

    def __init__(self, trials: Trials, schema: Schema, workers: Any) -> None:
        self._trials, self._schema, self._workers = trials, schema, workers
        self.completed: dict[int, Predictions] = {}

    def predictions(self, candidate: Candidate) -> Predictions:
        """On every split, and with probabilities if the table is at hand to compute them."""
        trials = self._trials
        if candidate.id not in trials.dropped and candidate.id not in self.completed:
            stored = trials.predictions([candidate])
            complete = stored.probability is not None or not trials.sample.classes
            if complete or isinstance(trials.sample.x, Absent):
                return stored
        if candidate.id not in self.completed:
            trials.sample.require_predictors()
            alone = rerun(trials, candidate.recipe, self._workers, probabilities=True, metrics=())
            self.completed[candidate.id] = alone.predictions(alone.candidates)
        return self.completed[candidate.id]

    def scored(self, candidate: Candidate) -> Scored:
        """Repeats of a row are resampled together."""
        rows, trials = self._trials.resamples.scored_rows, self._trials
        named, pandas = self._schema.target.positive is not None, self._schema.pandas
        scored = scored_rows(trials.sample.take(rows), self.predictions(candidate), named, pandas)
        units = np.unique(trials.units[rows], return_inverse=True)[1]
        return replace(scored, units=units) if units.max() + 1 < len(rows) else scored
