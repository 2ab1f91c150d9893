"""The one resampling loop. Call it again, and it fills in only the cells that are missing."""

from collections.abc import Callable, Sequence
from typing import Any

from foldwise.data.sample import Sample
from foldwise.engine.fit_cache import Ledger
from foldwise.engine.fitting import Cell, Fold, Job, score
from foldwise.engine.parallel.budget import run_alone, single_threaded_libraries
from foldwise.engine.parallel.cluster import is_client
from foldwise.engine.parallel.workers import Workers
from foldwise.engine.plan import Task, plan, split_seed
from foldwise.engine.spill import Shelf
from foldwise.engine.store import Store
from foldwise.folds.splits import Resamples, Split
from foldwise.metrics.predictions import Truth
from foldwise.models.capabilities import HasLeaveOneOut
from foldwise.pipeline.recipe import Pipeline, Recipe

# Told how many tasks were added, and how many were finished.
Progress = Callable[[int, int], None]
_FINAL_FIT = 1 << 30


class Engine:
    """Evaluates recipes on the splits of one sample, and remembers the results."""

    def __init__(
        self,
        job: Job,
        resamples: Resamples,
        seed: int,
        workers: Any = None,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        self.job, self.resamples, self.seed = job, resamples, seed
        self.cells: dict[str, dict[int, Cell]] = {}
        self._workers, self._progress = Workers(job, workers), progress
        self._ledger, self._shelf = Ledger(job, store), Shelf()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the results, and not the workers."""
        return Engine, (self.job, self.resamples, self.seed), {"cells": self.cells}

    def fill(self, recipes: Sequence[Recipe], splits: Sequence[Split]) -> None:
        """Compute the cells of these recipes on these splits."""
        for recipe in recipes:
            if self.cells.setdefault(recipe.key, {}) == {} and self._left_out_singly:
                self._fill_by_formula(recipe)
        if self._ledger.may_know:
            for task in self._missing(recipes, splits):
                for known, cells in self._ledger.recall(task):
                    self._file(known, task.split, cells)
        if tasks := self._missing(recipes, splits):
            self._report(len(tasks), 0)
            self._workers.run(tasks, self._receive)

    def forget(self) -> None:
        """Drop every result, for a search that keeps only the scores."""
        self.cells, self._ledger, self._shelf = {}, Ledger(self.job, None), Shelf()

    def release(self, interrupted: bool = False) -> None:
        """Let go of the workers' copies of the table, the store and the progress bar."""
        if interrupted:
            self._ledger.interrupt()
        self._workers, self._progress = Workers(self.job, 1), None
        self._ledger = Ledger(self.job, None)

    def _missing(self, recipes: Sequence[Recipe], splits: Sequence[Split]) -> list[Task]:
        return plan(
            recipes, splits, self.seed, lambda recipe, split: split.id in self.cells[recipe.key]
        )

    def _receive(self, task: Task, cells: list[Cell]) -> None:
        self._ledger.record(task, self._file(task.recipes, task.split, cells))
        self._report(0, 1)

    def _file(self, recipes: Sequence[Recipe], split: Split, cells: list[Cell]) -> list[Cell]:
        shared = {id(cell.batches): cell.batches for cell in cells}
        kept = {key: tuple(map(self._shelf.keep, batches)) for key, batches in shared.items()}
        if self._shelf.overflows:
            cells = [cell._replace(batches=kept[id(cell.batches)]) for cell in cells]
        for recipe, cell in zip(recipes, cells, strict=True):
            self.cells[recipe.key][split.id] = cell
        return cells

    def _report(self, added: int, finished: int) -> None:
        if self._progress is not None:
            self._progress(added, finished)

    @property
    def _left_out_singly(self) -> bool:
        resamples = self.resamples
        whole = resamples.method == "pooled" and len(resamples) == resamples.rows
        return whole and self.job.hook is None and all(split.fitted is None for split in resamples)

    def _fill_by_formula(self, recipe: Recipe) -> None:
        """Take what leave-one-out cells the model can give in closed form."""
        sample, job = self.job.sample, self.job
        family = recipe.model.component
        if recipe.steps or not isinstance(family, HasLeaveOneOut):
            return
        with single_threaded_libraries(recipe.components):
            known = family.leave_one_out(sample, recipe.model.settings)
        if known is None:
            return
        predictions, truth = (
            known.outputs.predictions(sample.classes, sample.positive),
            Truth.of(sample),
        )
        for split in self.resamples:
            if known.exact[split.held_out[0]]:
                batch = predictions.rows(split.held_out)
                scores = score(job.metrics, truth.rows(split.held_out), batch)
                self.cells[recipe.key][split.id] = Cell(None, 0.0, scores, (batch,))


def local_workers(workers: Any) -> Any:
    """One fit cannot be spread over a cluster, so it gets this machine's cores."""
    return None if is_client(workers) else workers


def fit_pipeline(recipe: Recipe, sample: Sample, seed: int, workers: Any = None) -> Pipeline:
    """Fit a recipe on all of a sample, with the code that fits a split."""
    fold = Fold(sample, ())
    return run_alone(
        lambda run: fold.fit([recipe], run)[1][0],
        split_seed(seed, _FINAL_FIT),
        local_workers(workers),
        recipe.components,
    )
