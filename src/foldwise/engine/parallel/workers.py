"""Where each task runs: in this thread, on threads, on processes, or on a cluster."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.engine.clock import Clock, OutOfTime
from foldwise.engine.fitting import Fold, Job, run_task
from foldwise.engine.parallel import processes
from foldwise.engine.parallel.budget import (
    WorkersLike,
    limit_this_thread,
    single_threaded_libraries,
    worker_count,
)
from foldwise.engine.parallel.cluster import Cluster, is_client
from foldwise.engine.parallel.deadline import POLL_SECONDS, Lost, in_background, time_limited
from foldwise.engine.plan import Task
from foldwise.process_state import PROCESS
from foldwise.results.candidate import Cell

type Receiver = Callable[[Task, list[Cell]], None]
type Runner = Callable[[Task, Array], list[Cell]]
# A thread that has ended, or None for a task that has.
_News = Future[None] | None
type Place = Literal["here", "threads", "alone", "processes"]

# Starting processes takes about this long, so they start once this much work has come or is due.
_SECONDS_TO_START_PROCESSES = 2.0
_SECONDS_TO_STOP = 0.5
_SECONDS_TO_STOP_IN_TIME = 0.1
_MANY_CELLS = 200_000


class _Local:
    """Runs tasks in this process, and keeps each split's preparation until its last task ends.

    A job that keeps its fits leaves its folds in `kept` instead.
    """

    def __init__(
        self, job: Job, tasks: Sequence[Task], kept: dict[int, Fold], threads: int = 1
    ) -> None:
        self.job, self.threads, self.lock = job, threads, Lock()
        self.waiting = Counter(task.split.id for task in tasks)
        self.open = kept if job.keeps_fits else {}

    def run(self, task: Task, stop: Array) -> list[Cell]:
        job, key = self.job, task.split.id
        with self.lock:
            fold = self.open.pop(key, None) or Fold.of(job.sample, task.split, job.keeps_fits)
            self.waiting[key] -= 1
            if self.waiting[key] > 0 or job.keeps_fits:
                self.open[key] = fold

        def work(own_stop: Array) -> list[Cell]:
            if job.timeout:
                limit_this_thread()
            return run_task(job, task, fold, self.threads, own_stop)

        return time_limited(work, job.timeout, stop)


class Workers:
    """The cores or the cluster that one job may use.

    Attributes:
        folds: By split, those with fits that were kept in this process.
    """

    def __init__(self, job: Job, workers: WorkersLike, clock: Clock | None = None) -> None:
        self.folds: dict[int, Fold] = {}
        self._job, self._clock = job, clock
        self._cluster = Cluster(workers, job) if is_client(workers) else None
        self._count = worker_count(None if self._cluster else workers)
        self._processes = processes.Processes(job)
        self._lost: dict[str, str] = {}  # why a recipe hung or crashed; it is not tried again

    @property
    def capacity(self) -> int:
        """How many tasks can run at once."""
        return self._cluster.capacity if self._cluster else self._count

    def run(self, tasks: Sequence[Task], receive: Receiver) -> None:
        """Run the tasks, handing each one's cells to `receive` in this thread as it ends.

        If the clock runs out, the rest are stopped and `OutOfTime` is raised.
        """
        if self._cluster:
            return self._spread(tasks, self._cluster.run, self._cluster.capacity, receive)
        job, count = self._job, self._count
        placed: dict[Place, list[Task]] = {"here": [], "threads": [], "alone": [], "processes": []}
        for task in tasks:
            placed[self._place(task)].append(task)
        here, threaded, alone, apart = placed.values()
        components = {id(c): c for task in tasks for c in task.recipes[0].components}
        unlimited = job.unmanaged and count == 1
        with nullcontext() if unlimited else single_threaded_libraries(components.values()):
            local, stop = _Local(job, here, self.folds), np.zeros(1, np.uint8)
            for task in here:
                self._check_clock()
                receive(task, local.run(task, stop))
            if threaded:
                local = _Local(job, threaded, self.folds, max(1, count // len(threaded)))
                self._spread(threaded, local.run, min(count, len(threaded)), receive)
            waiting = deque(alone)
            if waiting:
                local = _Local(job, alone, self.folds)
                self._spread(self._while_quicker(waiting), local.run, 1, receive)
            if apart := [*waiting, *apart]:
                self._spread(apart, self._processes.run, min(count, len(apart)), receive)
        return None

    def _place(self, task: Task) -> Place:
        job, recipe = self._job, task.recipes[0]
        family = recipe.model.component
        if family.delegates or (job.unmanaged and self._count == 1):
            return "here"
        interruptible = all(component.interruptible for component in recipe.components)
        large = job.cells > _MANY_CELLS
        if job.timeout:
            stoppable = task.releases_gil and interruptible
            return "threads" if stoppable or not processes.can_start() else "processes"
        if task.releases_gil and (interruptible or len(task.recipes) > 1 or not large):
            return "here" if not recipe.steps and job.cells < family.brief_below else "threads"
        # Only in a process can a fit crash harmlessly, or be stopped in another library's loop.
        risky = large or any(c.may_crash for c in recipe.components)
        at_once = self._count > 1 and (risky or processes.are_started())
        return "processes" if at_once and self._processes.can_send(recipe) else "alone"

    def _while_quicker(self, waiting: deque[Task]) -> Iterator[Task]:
        """Tasks to run one at a time, until starting processes would pay."""
        done, spent = 0, 0.0
        while waiting:
            due = spent / max(done, 1) * len(waiting)
            worthwhile = PROCESS.serial_seconds + due > _SECONDS_TO_START_PROCESSES
            if (
                self._count > 1
                and len(waiting) > 1
                and worthwhile
                and self._processes.can_send(waiting[0].recipes[0])
            ):
                return
            started = time.perf_counter()
            yield waiting.popleft()
            seconds = time.perf_counter() - started
            done, spent = done + 1, spent + seconds
            PROCESS.serial_seconds += seconds * (self._count > 1)

    def _spread(self, tasks: Iterable[Task], run: Runner, threads: int, receive: Receiver) -> None:
        """Threads take tasks in turn, which leaves this one free for results and for Ctrl-C."""
        source, lock, stop = iter(tasks), Lock(), np.zeros(1, np.uint8)
        finished: deque[tuple[Task, list[Cell]]] = deque()
        news: SimpleQueue[_News] = SimpleQueue()

        def serve() -> None:
            limit_this_thread()
            while not stop[0]:
                with lock:
                    task = next(source, None)
                if task is None:
                    return
                finished.append((task, self._surviving(run, task, stop)))
                news.put(None)

        def deliver() -> None:
            # A result leaves only once it is received, so Ctrl-C cannot fall between the two.
            receive(*finished[0])
            finished.popleft()

        servers = []
        try:
            for _ in range(threads):
                servers.append(in_background(serve))
                servers[-1].add_done_callback(news.put)
            while threads:
                if (ended := self._next(news)) is None:
                    deliver()
                else:
                    ended.result()
                    threads -= 1
        except KeyboardInterrupt, OutOfTime:
            stop[0] = 1
            while finished:
                deliver()
            raise
        finally:
            stop[0] = 1
            wait(servers, _SECONDS_TO_STOP_IN_TIME if self._clock else _SECONDS_TO_STOP)

    def _surviving(self, run: Runner, task: Task, stop: Array) -> list[Cell]:
        """A shared fit that hangs or crashes is tried one setting at a time."""
        recipes = task.recipes
        if not any(recipe.key in self._lost for recipe in recipes):
            try:
                return run(task, stop)
            except Lost as lost:
                if len(recipes) == 1:
                    self._lost[recipes[0].key] = str(lost)
        if len(recipes) == 1:
            return [Cell(self._lost[recipes[0].key])]
        singles = (replace(task, recipes=(recipe,)) for recipe in recipes)
        return [cell for single in singles for cell in self._surviving(run, single, stop)]

    def _next(self, news: SimpleQueue[_News]) -> _News:
        """On some systems Ctrl-C cannot end a wait, so it waits in short spells."""
        while True:
            self._check_clock()
            try:
                return news.get(timeout=POLL_SECONDS)
            except Empty:
                continue

    def _check_clock(self) -> None:
        if self._clock:
            self._clock.check()
