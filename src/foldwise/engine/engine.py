"""The one resampling loop. Call it again, and it fills in only the cells that are missing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from foldwise.components import Run
from foldwise.data.sample import Sample
from foldwise.engine.clock import Clock
from foldwise.engine.fit_cache import FitCache
from foldwise.engine.fitting import Fold, Hook, Job, score, score_sets
from foldwise.engine.parallel.budget import WorkersLike, run_alone, single_threaded_libraries
from foldwise.engine.parallel.cluster import is_client
from foldwise.engine.parallel.workers import Workers
from foldwise.engine.plan import Task, plan
from foldwise.engine.spill import Spill
from foldwise.engine.store import Store
from foldwise.engine.timetable import Timetable
from foldwise.errors import FitError, FoldwiseError
from foldwise.folds.splits import Resamples, Split
from foldwise.metrics.metric import Metric
from foldwise.metrics.predictions import Predictions, Truth
from foldwise.models.capabilities import HasLeaveOneOut
from foldwise.pipeline.combined import Averaged, combine
from foldwise.pipeline.predictor import Predictor
from foldwise.pipeline.recipe import Pipeline, Recipe
from foldwise.results.candidate import Candidate, Cell
from foldwise.results.results import Results
from foldwise.seeds import split_seed

# Told how many tasks were added, and how many were finished.
type Progress = Callable[[int, int], None]
# For each split, fits by their recipes' keys.
type KeptFits = dict[int, dict[str, Pipeline]]
_FINAL_FIT = 1 << 30


class Engine:
    """Evaluates recipes on the splits of one sample, and puts what it finds in `results`.

    A search enters its candidates in `results`, and passes them to `evaluate`.
    """

    def __init__(
        self,
        job: Job,
        resamples: Resamples,
        seed: int,
        workers: WorkersLike = None,
        progress: Progress | None = None,
        store: Store | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.job = job
        self.clock = clock
        self.timetable: Timetable | None = None
        self.results = Results(job.sample, resamples, job.metrics, seed)
        self._workers = Workers(job, workers, clock)
        self._progress = progress
        self._cache = FitCache(job, store)
        self._spill = Spill()

    def evaluate(
        self, candidates: Sequence[Candidate], splits: Sequence[Split] | None = None
    ) -> None:
        """Compute what is missing for these candidates: on every split, unless some are given.

        With a clock, those that there is no time for are left out, or `OutOfTime` is raised.
        """
        resamples = self.results.resamples
        apparent = [resamples.apparent] if resamples.apparent else []
        wanted = [*(resamples if splits is None else splits), *apparent]
        if self.timetable is None:
            self.fill([candidate.recipe for candidate in candidates], wanted)
        else:
            for group in self.timetable.turns(self.results, candidates, self.cores):
                self.fill([candidate.recipe for candidate in group], wanted)
            self.results.leave_out(candidates, wanted)
        self.results.pool_where_undefined(candidates)

    def supply(self, candidate: Candidate, predictions: Predictions) -> None:
        """Score held-out predictions that were made with no fit, given the splits end to end."""
        start = 0
        for split in self.results.resamples:
            own = predictions.rows(slice(start, start := start + len(split.held_out)))
            self._file_unfitted(candidate.recipe, split, (own,))
        self.results.pool_where_undefined([candidate])

    @property
    def cores(self) -> int:
        return self._workers.capacity

    @property
    def kept_fits(self) -> KeptFits:
        return {split: fold.pipelines for split, fold in self._workers.folds.items()}

    def start_from(self, kept: KeptFits) -> None:
        """Take fits that another engine kept on the same splits, in place of making them again."""
        for split in self.results.resamples:
            fold = self._workers.folds[split.id] = Fold.of(self.job.sample, split)
            fold.pipelines = dict(kept.get(split.id, {}))

    def keep_only(self, fitted: Sequence[Recipe], under_way: Sequence[Recipe] = ()) -> None:
        """Of the fits that the job keeps, let go of all but these."""
        for fold in self._workers.folds.values():
            fold.keep_only(fitted, under_way)

    def fill(self, recipes: Sequence[Recipe], splits: Sequence[Split]) -> None:
        """Compute the cells of these recipes on these splits."""
        for recipe in recipes:
            if not self._cells(recipe) and self._left_out_singly:
                self._fill_by_formula(recipe)
            if recipe.members and self.job.hook is None:
                self._fill_from_members(recipe, splits)
        if self._cache.may_know:
            for task in self._missing(recipes, splits):
                for known, cells in self._cache.recall(task):
                    self._file(known, task.split, cells)
        if tasks := self._missing(recipes, splits):
            self._report(len(tasks), 0)
            self._workers.run(tasks, self._receive)

    def start_afresh(self) -> Results:
        """New, empty results, for a search that keeps only the scores."""
        job, old = self.job, self.results
        self.results = Results(job.sample, old.resamples, job.metrics, old.seed)
        self._cache = FitCache(job, None)
        self._spill = Spill()
        return self.results

    def interrupt(self) -> None:
        """After Ctrl-C: leave the finished fits where a second attempt will find them."""
        self._cache.interrupt()
        # A notebook keeps the traceback, and with it the workers' copies of the table.
        self._workers = Workers(self.job, 1)

    def _cells(self, recipe: Recipe) -> dict[int, Cell]:
        return self.results.cells_by_recipe.setdefault(recipe.key, {})

    def _missing(self, recipes: Sequence[Recipe], splits: Sequence[Split]) -> list[Task]:
        def is_done(recipe: Recipe, split: Split) -> bool:
            return split.id in self._cells(recipe)

        return plan(recipes, splits, self.results.seed, is_done)

    def _receive(self, task: Task, cells: list[Cell]) -> None:
        self._cache.record(task, self._file(task.recipes, task.split, cells))
        self._report(0, 1)

    def _file(self, recipes: Sequence[Recipe], split: Split, cells: list[Cell]) -> list[Cell]:
        shared = {id(cell.batches): cell.batches for cell in cells}
        kept = {key: tuple(map(self._spill.keep, batches)) for key, batches in shared.items()}
        if self._spill.overflows:
            cells = [cell._replace(batches=kept[id(cell.batches)]) for cell in cells]
        for recipe, cell in zip(recipes, cells, strict=True):
            self._cells(recipe)[split.id] = cell
        return cells

    def _report(self, added: int, finished: int) -> None:
        if self._progress is not None:
            self._progress(added, finished)

    @property
    def _left_out_singly(self) -> bool:
        resamples = self.results.resamples
        whole = resamples.is_pooled and len(resamples) == resamples.rows
        return whole and self.job.hook is None and all(split.fitted is None for split in resamples)

    def _fill_from_members(self, recipe: Recipe, splits: Sequence[Split]) -> None:
        """Take, with no fit, the cells of the splits on which every member has predicted."""
        own, sample = self._cells(recipe), self.job.sample
        for split in splits:
            cells = [self._cells(member).get(split.id, Cell(None)) for member in recipe.members]
            if split.id in own or not all(cell.batches for cell in cells):
                continue
            if sample.classes and any(cell.batches[0].probability is None for cell in cells):
                continue
            batches = tuple(
                combine(recipe, [cell.of_set(number) for cell in cells], sample.positive)
                for number in range(len(cells[0].batches))
            )
            self._file_unfitted(recipe, split, batches)

    def _file_unfitted(
        self, recipe: Recipe, split: Split, batches: tuple[Predictions, ...]
    ) -> None:
        truths = [self.results.truth.rows(rows) for rows in (split.held_out, *split.also_scored)]
        try:
            [scores] = score_sets(self.job.metrics, truths, batches)
            self._file([recipe], split, [Cell(None, 0.0, scores, batches)])
        except FitError as error:
            self._cells(recipe)[split.id] = Cell(str(error))

    def _fill_by_formula(self, recipe: Recipe) -> None:
        """Take what leave-one-out cells the model can give in closed form."""
        sample, job = self.job.sample, self.job
        family = recipe.model.component
        if recipe.members or recipe.steps or not isinstance(family, HasLeaveOneOut):
            return
        with single_threaded_libraries(recipe.components):
            known = family.leave_one_out(sample, recipe.model.settings)
        if known is None:
            return
        predictions, truth = (
            known.outputs.predictions(sample.classes, sample.positive),
            Truth.of(sample),
        )
        for split in self.results.resamples:
            if known.exact[split.held_out[0]]:
                batch = predictions.rows(split.held_out)
                scores = score(job.metrics, truth.rows(split.held_out), batch)
                self._cells(recipe)[split.id] = Cell(None, 0.0, scores, (batch,))


def local_workers(workers: WorkersLike) -> WorkersLike:
    """One fit cannot be spread over a cluster, so it gets this machine's cores."""
    return None if is_client(workers) else workers


def fit_predictor(
    recipe: Recipe, sample: Sample, seed: int, workers: WorkersLike = None
) -> Predictor:
    """Fit a recipe on all of a sample, with the code that fits a split."""
    fold = Fold(sample, ())
    return run_alone(
        partial(fold.predictor, recipe),
        split_seed(seed, _FINAL_FIT),
        local_workers(workers),
        recipe.components,
    )


def fit_averaged(
    recipe: Recipe,
    sample: Sample,
    resamples: Resamples,
    seed: int,
    workers: WorkersLike,
    kept: KeptFits,
) -> Predictor:
    """The mean of a recipe's fits on the splits. Only those that were not kept are made again."""

    def fit_all(run: Run) -> list[Predictor]:
        def fit_one(split: Split) -> Predictor:
            fold = Fold.of(sample, split)
            fold.pipelines = kept.get(split.id, {})
            return fold.predictor(recipe, replace(run, seed=split_seed(seed, split.id), threads=1))

        return run.map(fit_one, resamples.splits)

    fits = run_alone(fit_all, seed, local_workers(workers), recipe.components)
    return Averaged(tuple(fits), sample.classes, sample.positive)


def rerun(
    results: Results,
    recipe: Recipe,
    workers: WorkersLike,
    resamples: Resamples | None = None,
    *,
    metrics: tuple[Metric, ...] | None = None,
    probabilities: bool = False,
    out_of_bag: bool | None = None,
    hook: Hook | None = None,
    clock: Clock | None = None,
    kept: KeptFits | None = None,
) -> Results:
    """One recipe, apart from a study's candidates. What is not given is as in the study."""
    recipe.model.component.accept(results.sample)
    job = Job(
        results.sample,
        results.metrics if metrics is None else metrics,
        probabilities=probabilities,
        out_of_bag=results.resamples.out_of_bag if out_of_bag is None else out_of_bag,
        hook=hook,
        keeps_fits=bool(kept),
    )
    engine = Engine(
        job, resamples or results.resamples, results.seed, local_workers(workers), clock=clock
    )
    if kept:
        engine.start_from(kept)
    only = engine.results.add("", {}, recipe)
    engine.evaluate([only])
    if failures := [cell.failure for cell in engine.results.cells(only).values() if cell.failure]:
        raise FoldwiseError(f"Fitting {recipe.model.component.name} again failed: {failures[0]}")
    return engine.results
