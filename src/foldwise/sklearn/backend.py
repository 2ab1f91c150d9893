"""Tasks on a joblib backend of the user's choosing, such as Dask's, Ray's or Spark's."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from foldwise.engine.fitting import Cell, Fold, Job, run_task
from foldwise.engine.plan import Task, plan
from foldwise.folds.splits import Split
from foldwise.pipeline.recipe import Recipe

# Enough to keep every worker busy when the calls differ in length.
_CALLS_PER_WORKER = 2


def is_chosen() -> bool:
    """joblib's default is local processes, which the engine has too."""
    return type(get_active_backend()[0]) is not LokyBackend


def run_on_backend(
    job: Job,
    recipes: Sequence[Recipe],
    splits: Sequence[Split],
    n_jobs: int | None,
    pre_dispatch: int | str,
) -> dict[str, dict[int, Cell]]:
    """Each recipe's cell for each split. A call has one split, so it can share first steps."""
    calls_per_split = -(-_CALLS_PER_WORKER * effective_n_jobs(n_jobs) // len(splits))
    calls = []
    for _, group in groupby(plan(recipes, splits, 0), lambda task: task.split.id):
        tasks = list(group)
        size = -(-len(tasks) // calls_per_split)
        calls += [tasks[start : start + size] for start in range(0, len(tasks), size)]
    parallel = Parallel(n_jobs=n_jobs, pre_dispatch=pre_dispatch)
    answers = parallel(delayed(_run)(job, tasks) for tasks in calls)
    cells: dict[str, dict[int, Cell]] = {recipe.key: {} for recipe in recipes}
    for tasks, answer in zip(calls, answers, strict=True):
        for task, found in zip(tasks, answer, strict=True):
            for recipe, cell in zip(task.recipes, found, strict=True):
                cells[recipe.key][task.split.id] = cell
    return cells


def _run(job: Job, tasks: Sequence[Task]) -> list[list[Cell]]:
    fold = Fold.of(job.sample, tasks[0].split)
    return [run_task(job, task, fold, 1, np.zeros(1, np.uint8)) for task in tasks]
