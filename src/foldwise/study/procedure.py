"""Everything that leads from rows to a winner: folds, spaces, search and widening."""

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Settings, State
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.engine import Engine, Progress, fit_predictor
from foldwise.engine.fitting import Hook, Job
from foldwise.engine.parallel.budget import WorkersLike
from foldwise.engine.store import Store
from foldwise.errors import FoldwiseError
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.io.replacing import FilePath
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search import Search
from foldwise.search.space import Space
from foldwise.search.widening import Edge, widen
from foldwise.steps.step import Step
from foldwise.study import arguments, resampling
from foldwise.study.arguments import Entry, SearchLike


@dataclass(frozen=True)
class Tuned:
    """What a procedure found on one sample."""

    results: Results
    search: str
    adaptive: bool = False  # whether the scores had a say in which candidates were tried
    timed: bool = False  # whether the budget was in seconds
    edges: Sequence[Edge] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Procedure:
    """The arguments of `tune`. Nested resampling runs all of it again inside each outer split."""

    entries: list[Entry]
    steps: list[Spec[Step]]
    metrics: list[Metric]
    folds: FoldsLike | None
    search: SearchLike | None
    widen: bool | None
    seed: int
    workers: WorkersLike
    store: FilePath | None = None
    timeout: float | None = None
    hook: Hook | None = None

    def run(self, sample: Sample, progress: Progress | None = None) -> Tuned:
        resamples, notes = resampling.draw(self.folds, sample, self.metrics, self.seed)
        spaces = [self._space(entry, sample) for entry in self.entries]
        search = arguments.as_search(self.search, spaces)
        if self.widen and not search.on_grid:
            raise FoldwiseError(f"Only a grid can be widened, not {search.name}. Give wider spans.")
        if resamples.out_of_bag:
            resampling.check_out_of_bag(spaces)
        job = Job(
            sample,
            tuple(self.metrics),
            out_of_bag=resamples.out_of_bag,
            hook=self.hook,
            timeout=self.timeout,
        )
        with nullcontext() if self.store is None else closing(Store(self.store)) as store:
            engine = Engine(job, resamples, self.seed, self.workers, progress, store)
            try:
                edges = self._search(search, spaces, engine)
            except KeyboardInterrupt:
                engine.interrupt()
                raise
        results = engine.results
        adaptive = search.adaptive or bool(results.dropped) or any(edge.widened for edge in edges)
        return Tuned(results, search.name, adaptive, bool(search.seconds), edges, notes)

    def _search(self, search: Search, spaces: list[Space], engine: Engine) -> list[Edge]:
        search.run(spaces, engine)
        results = engine.results
        if not results.finished():
            causes = (f"{c.model}: {results.outcome(c).failure}" for c in results.candidates)
            raise FoldwiseError("Every candidate failed. " + " ".join([*dict.fromkeys(causes)][:3]))
        may_widen = search.on_grid and not search.seconds
        return widen(spaces, engine, search, self.widen) if may_widen else []

    def _space(self, entry: Entry, sample: Sample) -> Space:
        entry.family.accept(sample)
        spec = entry.family(**entry.family.default_space(sample)) if entry.by_name else entry.spec
        return Space(entry.label, spec, self.steps, default=entry.by_name)


class _Selecting(Family):
    """For nested resampling, a whole procedure as one model. Its fit is: tune, pick, refit."""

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
