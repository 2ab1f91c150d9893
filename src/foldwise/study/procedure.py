"""Everything that leads from rows to a winner: folds, spaces, search and widening."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from foldwise.arrays import Settings, unique
from foldwise.components import Run, Spec
from foldwise.data.sample import Sample
from foldwise.data.table import Table
from foldwise.engine.clock import Clock, OutOfTime
from foldwise.engine.engine import (
    Engine,
    KeptFits,
    Progress,
    fit_averaged,
    fit_predictor,
    local_workers,
)
from foldwise.engine.fitting import Hook, Job
from foldwise.engine.parallel.budget import WorkersLike, worker_count
from foldwise.engine.parallel.cluster import is_client
from foldwise.engine.store import Store
from foldwise.engine.timetable import Timetable
from foldwise.ensemble.blend import is_averaged
from foldwise.ensemble.cross_fitting import add_ensemble, favour_ensemble
from foldwise.errors import FoldwiseError
from foldwise.folds.splits import Resamples
from foldwise.folds.supplied import FoldsLike, as_scheme
from foldwise.io.replacing import FilePath
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions
from foldwise.models.family import Family
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Candidate
from foldwise.results.results import Results
from foldwise.search import Search
from foldwise.search.automatic import AutomaticSearch
from foldwise.search.space import Space
from foldwise.search.widening import Edge, widen
from foldwise.steps.step import Step
from foldwise.study import arguments, resampling, time_limit
from foldwise.study.arguments import Entry, SearchLike
from foldwise.study.dependence import Dependence
from foldwise.study.portfolio import Portfolio
from foldwise.study.precompiling import compiling_the_net

_Starter = Callable[[Job, Resamples], AbstractContextManager[Engine]]
# The cores wait for each other between rounds, so their speed grows as this power of their number.
_SPEED_UP = 0.7


@dataclass(frozen=True)
class Tuned:
    """What a procedure found on one sample."""

    results: Results
    search: str
    adaptive: bool = False  # whether the scores had a say in which candidates were tried
    timed: bool = False  # whether the budget was in seconds
    edges: Sequence[Edge] = ()
    notes: Sequence[str] = ()
    dependence: Sequence[Dependence] = ()
    kept_fits: KeptFits = field(default_factory=dict)  # those of the ensemble's members

    def fit(self, recipe: Recipe, workers: WorkersLike, seed: int | None = None) -> Predictor:
        """A candidate's final fit. `seed` is for one that is made afresh on all the rows."""
        sample, resamples, own_seed = self.results.sample, self.results.resamples, self.results.seed
        recipe.model.component.accept(sample)
        if is_averaged(recipe):
            return fit_averaged(recipe, sample, resamples, own_seed, workers, self.kept_fits)
        return fit_predictor(recipe, sample, own_seed if seed is None else seed, workers)


@dataclass(frozen=True)
class Procedure:
    """The arguments of `tune`. Nested resampling runs all of it again inside each outer split."""

    entries: list[Entry]  # none for the default run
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
    ensemble: bool = False
    seconds: float | None = None

    def run(
        self, sample: Sample, progress: Progress | None = None, clock: Clock | None = None
    ) -> Tuned:
        """`clock` is for `seconds`, if they have already begun."""
        if self.seconds is not None:
            clock = clock or Clock(self.seconds)
            clock.overhead += time_limit.overhead(sample)
        elif isinstance(self.search, Search) and self.search.seconds:
            clock = Clock(self.search.seconds)
        tune = self._tune_given if self.entries else self._tune_automatically
        tuned = tune(sample, partial(self._engine, progress=progress, clock=clock), clock)
        results = tuned.results
        if not results.finished():
            causes = (f"{c.model}: {results.outcome(c).failure}" for c in results.candidates)
            raise FoldwiseError("Every candidate failed. " + " ".join([*dict.fromkeys(causes)][:3]))
        return tuned

    def _tune_given(self, sample: Sample, start: _Starter, clock: Clock | None) -> Tuned:
        resamples, notes = resampling.draw(self.folds, sample, self.metrics, self.seed)
        spaces = [self._space(entry, sample) for entry in self.entries]
        search = arguments.as_search(self.search, spaces)
        if self.widen and not search.on_grid:
            raise FoldwiseError(f"Only a grid can be widened, not {search.name}. Give wider spans.")
        if resamples.out_of_bag:
            resampling.check_out_of_bag(spaces)
        edges = []
        with start(self._job(sample, resamples), resamples) as engine:
            if clock:
                for_a_first = time_limit.for_a_linear_fit(sample) if self.seconds else None
                engine.timetable = Timetable(clock, self.ensemble, for_a_first)
            with suppress(OutOfTime):
                search.run(spaces, engine)
                if search.on_grid and not search.seconds:
                    edges = widen(spaces, engine, search, self.widen)
            notes += time_limit.conclude(engine)
            if self.ensemble and (why_not := add_ensemble(engine)):
                notes.append(why_not)
        results = engine.results
        adaptive = search.adaptive or bool(results.dropped) or any(edge.widened for edge in edges)
        return Tuned(results, search.name, adaptive, clock is not None, edges, notes)

    def _tune_automatically(self, sample: Sample, start: _Starter, clock: Clock | None) -> Tuned:
        cores = worker_count(local_workers(self.workers))
        seconds = None if clock is None else max(clock.left, 1e-3) * cores**_SPEED_UP
        portfolio = Portfolio(sample, self.steps, seconds)
        default = portfolio.scheme()
        resamples, notes = resampling.draw(self.folds, sample, self.metrics, self.seed, default)
        if resamples.out_of_bag:
            raise FoldwiseError(
                'The models of "auto" have no out-of-bag rows; only a forest or bagging does. '
                "Use vfold."
            )
        averaged = portfolio.can_average(resamples, own_splits=self.folds is None)
        # A cluster's fits stay on the cluster, and there would be no time to make them again.
        averaged &= not (clock and is_client(self.workers))
        job = replace(self._job(sample, resamples), probabilities=True, keeps_fits=True)
        spare_core = cores > 1 and not is_client(self.workers)
        with start(job, resamples) as engine, compiling_the_net(spare_core):
            search = AutomaticSearch(engine, refits_all=self.ensemble and not averaged)
            search.run(portfolio.waves(resamples))
            notes += time_limit.conclude(engine)
            if self.ensemble and (why_not := add_ensemble(engine, averaged)):
                notes.append(why_not)
            favour_ensemble(engine.results)
            members = [m for c in engine.results.candidates for m in c.recipe.members]
            engine.keep_only(members if averaged else ())
        return Tuned(
            results=engine.results,
            search=search.name,
            adaptive=True,
            timed=clock is not None,
            notes=notes,
            kept_fits=engine.kept_fits,
        )

    def _job(self, sample: Sample, resamples: Resamples) -> Job:
        return Job(
            sample,
            tuple(self.metrics),
            probabilities=self.ensemble,
            out_of_bag=resamples.out_of_bag,
            hook=self.hook,
            timeout=self.timeout,
        )

    @contextmanager
    def _engine(
        self, job: Job, resamples: Resamples, progress: Progress | None, clock: Clock | None
    ) -> Iterator[Engine]:
        with nullcontext() if self.store is None else closing(Store(self.store)) as store:
            engine = Engine(job, resamples, self.seed, self.workers, progress, store, clock)
            try:
                yield engine
            except KeyboardInterrupt:
                engine.interrupt()
                raise

    def _space(self, entry: Entry, sample: Sample) -> Space:
        entry.family.accept(sample)
        spec = entry.family(**entry.family.default_space(sample)) if entry.by_name else entry.spec
        return Space(entry.label, spec, self.steps, default=entry.by_name)


class _Selecting(Family[Predictor]):
    """For nested resampling, a whole procedure as one model. Its fit is: tune, pick, refit."""

    name = "the procedure"
    # It runs in the main thread, one outer split at a time. The study inside uses the cores.
    delegates = True

    def __init__(self, procedure: Procedure, pick: Callable[[Results], Candidate]) -> None:
        self.procedure, self.pick = procedure, pick

    def fit(self, sample: Sample, settings: Sequence[Settings], run: Run) -> list[Predictor]:
        tuned = self.procedure.run(sample)
        winner = self.pick(tuned.results)
        return [tuned.fit(winner.recipe, self.procedure.workers, run.seed)]

    def predict(self, states: Sequence[Predictor], x: Table, run: Run) -> Predictions:
        return states[0].predict(x, run)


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
    repeated = (s.fitted is not None and len(unique(s.fitted)) < len(s.fitted) for s in resamples)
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
