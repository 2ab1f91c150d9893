"""Where tasks run: on threads if their work releases the GIL, and otherwise on processes."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from itertools import groupby
from threading import Lock

import numpy as np

from foldwise.arrays import Array
from foldwise.engine.budget import single_threaded_libraries, thread_pool
from foldwise.engine.fitting import Cell, Fold, Job, run_task
from foldwise.engine.plan import Task

Receiver = Callable[[Task, list[Cell]], None]

# Starting processes takes about this long, so they start once this much work has come or is due.
_SECONDS_TO_START_PROCESSES = 2.0
_seconds_spent_alone = 0.0


class _Folds:
    """Keeps each split's preparation until its last task ends."""

    def __init__(self, job: Job, tasks: Sequence[Task]) -> None:
        self.job, self.lock = job, Lock()
        self.waiting = Counter(task.split.id for task in tasks)
        self.open: dict[int, Fold] = {}

    def run(self, task: Task, threads: int, stop: Array) -> list[Cell]:
        key = task.split.id
        with self.lock:
            if key not in self.open:
                self.open[key] = Fold.of(self.job.sample, task.split)
            fold = self.open[key]
            self.waiting[key] -= 1
            if not self.waiting[key]:
                del self.open[key]
        return run_task(self.job, task, fold, threads, stop)


def run_tasks(job: Job, tasks: Sequence[Task], workers: int, receive: Receiver) -> None:
    """Run the tasks, handing each one's cells to `receive` in this thread as it ends."""
    components = {id(c): c for task in tasks for c in task.recipes[0].components}
    with single_threaded_libraries(components.values()):
        brief = [task for task in tasks if task.releases_gil and _is_brief(job, task)]
        folds, stop = _Folds(job, brief), np.zeros(1, np.uint8)
        for task in brief:
            receive(task, folds.run(task, 1, stop))
        longer = [task for task in tasks if task.releases_gil and not _is_brief(job, task)]
        _on_threads(job, longer, workers, receive)
        _on_processes(job, [task for task in tasks if not task.releases_gil], workers, receive)


def _is_brief(job: Job, task: Task) -> bool:
    recipe = task.recipes[0]
    return not recipe.steps and job.cells < recipe.model.component.brief_below


def _on_threads(job: Job, tasks: Sequence[Task], workers: int, receive: Receiver) -> None:
    if not tasks:
        return
    folds, stop, threads = _Folds(job, tasks), np.zeros(1, np.uint8), max(1, workers // len(tasks))
    with thread_pool(workers) as pool:
        try:
            futures = {pool.submit(folds.run, task, threads, stop): task for task in tasks}
            for future in as_completed(futures):
                receive(futures[future], future.result())
        finally:
            stop[0] = 1
            pool.shutdown(cancel_futures=True)


def _on_processes(job: Job, tasks: Sequence[Task], workers: int, receive: Receiver) -> None:
    global _seconds_spent_alone
    folds, stop, done, spent = _Folds(job, tasks), np.zeros(1, np.uint8), 0, 0.0
    while done < len(tasks):
        due = spent / max(done, 1) * (len(tasks) - done)
        if (
            workers > 1
            and len(tasks) - done > 1
            and _seconds_spent_alone + due > _SECONDS_TO_START_PROCESSES
        ):
            _seconds_spent_alone += due
            return _in_parallel(job, tasks[done:], workers, receive)
        started = time.perf_counter()
        receive(tasks[done], folds.run(tasks[done], 1, stop))
        seconds = time.perf_counter() - started
        done, spent = done + 1, spent + seconds
        _seconds_spent_alone += seconds * (workers > 1)
    return None


def run_together(job: Job, tasks: Sequence[Task]) -> list[list[Cell]]:
    """Run tasks one after another, as a worker process does."""
    folds, stop = _Folds(job, tasks), np.zeros(1, np.uint8)
    with single_threaded_libraries(c for task in tasks for c in task.recipes[0].components):
        return [folds.run(task, 1, stop) for task in tasks]


def bundles(tasks: Sequence[Task], workers: int) -> list[list[Task]]:
    """A split's tasks travel together to share its preparation, if that leaves enough bundles."""
    size = max(1, len(tasks) // (8 * workers))
    by_split = [list(group) for _, group in groupby(tasks, lambda task: task.split.id)]
    return [group[i : i + size] for group in by_split for i in range(0, len(group), size)]


def _in_parallel(job: Job, tasks: Sequence[Task], workers: int, receive: Receiver) -> None:
    import joblib

    parts = bundles(tasks, workers)
    # joblib writes large arrays to shared memory once, so the workers share the table.
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = joblib.Parallel(workers, return_as="generator", mmap_mode="c")
        results = parallel(joblib.delayed(run_together)(job, part) for part in parts)
        for cells, part in zip(results, parts, strict=True):
            for task, task_cells in zip(part, cells, strict=True):
                receive(task, task_cells)
