"""Tasks on a Dask cluster."""

import secrets
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError
from threading import Event, Lock
from weakref import WeakValueDictionary

lazy from distributed import Client, Future, KilledWorker, get_worker

from foldwise.arrays import Array
from foldwise.engine.fitting import Job
from foldwise.engine.parallel.deadline import POLL_SECONDS, Lost
from foldwise.engine.parallel.remote import run_remotely
from foldwise.engine.plan import Task
from foldwise.results.candidate import Cell

_MOST_IN_FLIGHT = 2000
_TRIES = 3
# On a worker: the jobs that it holds, by name.
_held: WeakValueDictionary[str, Job] = WeakValueDictionary()


def is_client(workers: object) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(workers, distributed.Client)


class Cluster:
    """Runs one job's tasks. The job, with its table, goes to each worker once.

    Dask's memory manager drops every spare copy of a result. So each worker holds the job as a
    result of its own, and tasks find it there by name.
    """

    def __init__(self, client: Client, job: Job) -> None:
        self._client, self._job, self._lock = client, job, Lock()
        self._name = secrets.token_hex(16)
        self._sent: Future | None = None
        self._copies: dict[str, Future] = {}  # by each worker's address

    @property
    def capacity(self) -> int:
        """How many tasks to keep in flight: one more than can run, for each worker."""
        threads = self._client.nthreads()
        return min(max(sum(threads.values()) + len(threads), 2), _MOST_IN_FLIGHT)

    def run(self, task: Task, stop: Array) -> list[Cell]:
        """Dask itself moves a task from a worker that dies. Here, the table is sent again."""
        for _ in range(_TRIES):
            try:
                answer = self._result(stop, _run_if_held, self._name, task)
                if isinstance(answer, str):
                    copy = self._copy_on(answer)
                    answer = self._result(stop, run_remotely, copy, task, **_preferring(answer))
            except CancelledError, KilledWorker:
                continue
            return list(answer)
        raise Lost("The fit crashed its Dask worker, or ran out of memory.")

    def _result[T](
        self, stop: Array, call: Callable[..., T], *arguments: object, **options: object
    ) -> T:
        future = self._client.submit(call, *arguments, pure=False, **options)
        ended = Event()
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(POLL_SECONDS):
            if stop[0]:
                future.cancel()
                raise KeyboardInterrupt
        try:
            return future.result()
        finally:
            # The client keeps a future's error, whose traceback would keep the future for ever,
            # and with it the workers' copies of the table.
            future.release()

    def _copy_on(self, address: str) -> Future:
        with self._lock:
            if self._sent is None or self._sent.status != "finished":
                self._client.wait_for_workers(1)
                self._sent = self._client.scatter(self._job, hash=False)
            copy = self._copies.get(address)
            if copy is None or copy.status not in ("pending", "finished"):
                self._copies[address] = self._client.submit(
                    _hold, self._name, self._sent, pure=False, **_preferring(address)
                )
            return self._copies[address]


def _preferring(address: str) -> dict[str, object]:
    """A task tied to one worker would wait for ever if that worker died."""
    return {"workers": [address], "allow_other_workers": True}


def _hold(name: str, job: Job) -> Job:
    return _held.setdefault(name, job)


def _run_if_held(name: str, task: Task) -> list[Cell] | str:
    """The task's cells, or else the address of this worker, which lacks the job."""
    job = _held.get(name)
    return str(get_worker().address) if job is None else run_remotely(job, task)
