"""What a worker process or a Dask worker does with a task."""

from weakref import WeakKeyDictionary

import numpy as np

from foldwise.arrays import Array
from foldwise.engine.fitting import Fold, Job, run_task
from foldwise.engine.parallel.budget import limit_this_thread, single_threaded_libraries
from foldwise.engine.parallel.deadline import time_limited
from foldwise.engine.plan import Task
from foldwise.results.candidate import Cell

# Tasks come split by split, so the last split's preparation is the one worth keeping.
_last_fold: WeakKeyDictionary[Job, tuple[int, Fold]] = WeakKeyDictionary()


def run_remotely(job: Job, task: Task, disposable: bool = False) -> list[Cell]:
    split, fold = _last_fold.get(job, (None, None))
    if fold is None or split != task.split.id:
        fold = Fold.of(job.sample, task.split)
        _last_fold[job] = task.split.id, fold

    def work(stop: Array) -> list[Cell]:
        limit_this_thread()
        return run_task(job, task, fold, 1, stop)

    with single_threaded_libraries(task.recipes[0].components):
        return time_limited(work, job.timeout, np.zeros(1, np.uint8), disposable)
