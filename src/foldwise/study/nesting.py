"""Nested resampling: the whole procedure is treated as one model, and resampled like any other."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from foldwise.arrays import Settings, State
from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.engine import Engine, fit_predictor
from foldwise.engine.fitting import Job
from foldwise.errors import FoldwiseError
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.study import resampling
from foldwise.study.procedure import Procedure


class _Selecting(Family):
    """Its fit is: tune, pick, refit."""

    name = "the procedure"
    # It runs in the main thread, one outer split at a time. The study inside uses the cores.
    delegates = True

    def __init__(self, procedure: Procedure, pick: Callable[[Results], Candidate]) -> None:
        self.procedure, self.pick = procedure, pick

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[State]:
        winner = self.pick(self.procedure.run(sample).results)
        return [
            {"pipeline": fit_predictor(winner.recipe, sample, run.seed, self.procedure.workers)}
        ]

    def predict(self, states: Sequence[State], x: Table, run: Run) -> Predictions:
        predictions: Predictions = states[0]["pipeline"].predict(x, run)
        return predictions


def nested_results(
    procedure: Procedure,
    sample: Sample,
    outer: FoldsLike | None,
    pick: Callable[[Results], Candidate],
) -> Results:
    """The procedure's results on outer splits that it never saw."""
    if (
        procedure.folds is not None
        and not as_scheme(procedure.folds, sample.time is not None).reusable
    ):
        procedure = replace(procedure, folds=None)
    resamples, _ = resampling.draw(outer, sample, procedure.metrics, procedure.seed)
    repeated = (
        s.fitted is not None and len(np.unique(s.fitted)) < len(s.fitted) for s in resamples
    )
    if resamples.out_of_bag or any(repeated):
        raise FoldwiseError(
            "Outer splits that repeat rows would leak between inner folds. Use vfold."
        )
    engine = Engine(Job(sample, tuple(procedure.metrics)), resamples, procedure.seed, workers=1)
    results = engine.results
    whole = results.add(_Selecting.name, {}, Recipe(_Selecting(procedure, pick).choose()))
    engine.evaluate([whole])
    if failure := results.outcome(whole).failure:
        raise FoldwiseError(f"Nested resampling failed. {failure}")
    return results
