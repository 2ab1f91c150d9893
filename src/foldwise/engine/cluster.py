"""Tasks on a Dask cluster."""

import sys
from concurrent.futures import CancelledError
from threading import Event, Lock
from typing import Any

from foldwise.arrays import Array
from foldwise.engine.deadline import POLL_SECONDS, Lost
from foldwise.engine.fitting import Cell, Job
from foldwise.engine.plan import Task
from foldwise.engine.remote import run_remotely

_MOST_IN_FLIGHT = 2000
_TRIES = 3


def is_client(workers: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(workers, distributed.Client)


class Cluster:
    """Runs one job's tasks. The job, with its table, goes to each worker once."""

    def __init__(self, client: Any, job: Job) -> None:
        self._client, self._job, self._lock = client, job, Lock()
        self._sent: Any = None

    @property
    def capacity(self) -> int:
        """How many tasks to keep in flight: one more than can run, for each worker."""
        threads = self._client.nthreads()
        return min(max(sum(threads.values()) + len(threads), 2), _MOST_IN_FLIGHT)

    def run(self, task: Task, stop: Array) -> list[Cell]:
        """Dask itself moves a task from a worker that dies. Here, the table is sent again."""
        from distributed import KilledWorker

        for _ in range(_TRIES):
            future = self._client.submit(run_remotely, self._sent_job(), task, pure=False)
            ended = Event()
            future.add_done_callback(lambda _, ended=ended: ended.set())
            while not ended.wait(POLL_SECONDS):
                if stop[0]:
                    future.cancel()
                    raise KeyboardInterrupt
            try:
                return list(future.result())
            except (CancelledError, KilledWorker):
                continue
        raise Lost("The fit crashed its Dask worker, or ran out of memory.")

    def _sent_job(self) -> Any:
        with self._lock:
            if self._sent is None or self._sent.status != "finished":
                self._client.wait_for_workers(1)
                self._sent = self._client.scatter(self._job, broadcast=True, hash=False)
            return self._sent
