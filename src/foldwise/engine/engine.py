"""The one resampling loop. Call it again, and it fills in only the cells that are missing."""

from collections.abc import Callable, Sequence
from typing import Any

from foldwise.data.sample import Sample
from foldwise.engine.budget import run_alone, single_threaded_libraries, worker_count
from foldwise.engine.fitting import Cell, Fold, Job, score
from foldwise.engine.plan import Task, plan, split_seed
from foldwise.engine.recipe import Pipeline, Recipe
from foldwise.engine.workers import run_tasks
from foldwise.folds.splits import Resamples, Split
from foldwise.metrics.predictions import Truth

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
    ) -> None:
        self.job, self.resamples, self.seed = job, resamples, seed
        self.workers, self.progress = worker_count(workers), progress
        self.cells: dict[str, dict[int, Cell]] = {}

    def fill(self, recipes: Sequence[Recipe], splits: Sequence[Split]) -> None:
        """Compute the cells of these recipes on these splits."""
        for recipe in recipes:
            if self.cells.setdefault(recipe.key, {}) == {} and self._left_out_singly:
                self._fill_by_formula(recipe)
        tasks = plan(
            recipes, splits, self.seed, lambda recipe, split: split.id in self.cells[recipe.key]
        )
        if tasks:
            self._report(len(tasks), 0)
            run_tasks(self.job, tasks, self.workers, self._receive)

    def _receive(self, task: Task, cells: list[Cell]) -> None:
        for recipe, cell in zip(task.recipes, cells, strict=True):
            self.cells[recipe.key][task.split.id] = cell
        self._report(0, 1)

    def _report(self, added: int, finished: int) -> None:
        if self.progress is not None:
            self.progress(added, finished)

    @property
    def _left_out_singly(self) -> bool:
        resamples = self.resamples
        whole = resamples.method == "pooled" and len(resamples) == resamples.rows
        return whole and self.job.hook is None and all(split.fitted is None for split in resamples)

    def _fill_by_formula(self, recipe: Recipe) -> None:
        """Take what leave-one-out cells the model can give in closed form."""
        sample, job = self.job.sample, self.job
        with single_threaded_libraries(recipe.components):
            known = (
                None
                if recipe.steps
                else recipe.model.component.leave_one_out(sample, recipe.model.settings)
            )
        if known is None:
            return
        predictions, truth = known[0].predictions(sample.classes, sample.positive), Truth.of(sample)
        for split in self.resamples:
            if known[1][split.held_out[0]]:
                batch = predictions.rows(split.held_out)
                scores = score(job.metrics, truth.rows(split.held_out), batch)
                self.cells[recipe.key][split.id] = Cell(None, 0.0, scores, batch)


def fit_pipeline(recipe: Recipe, sample: Sample, seed: int, workers: Any = None) -> Pipeline:
    """Fit a recipe on all of a sample, with the code that fits a split."""
    fold = Fold(sample, ())
    return run_alone(
        lambda run: fold.fit([recipe], run)[1][0],
        recipe.components,
        split_seed(seed, _FINAL_FIT),
        workers,
    )
