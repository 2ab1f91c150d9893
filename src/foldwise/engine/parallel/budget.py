"""One budget of threads, which covers BLAS and OpenMP too."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock
from typing import Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from foldwise.components import Component, Run
from foldwise.engine.parallel.deadline import POLL_SECONDS, in_background
from foldwise.errors import whole_number
from foldwise.limits import limit_accelerate, single_threaded_accelerate, usable_cores


class Client(Protocol):
    """A Dask client."""

    def nthreads(self) -> object: ...


# A number of cores, None for all of them, or a cluster.
type WorkersLike = int | Client | None


def worker_count(workers: WorkersLike) -> int:
    return (
        usable_cores()
        if workers is None or workers == -1
        else whole_number("workers", workers, 1, 4096)
    )


@lru_cache(1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so look again only after an import."""
    return ThreadpoolController()


class _BlasLimit:
    """BLAS's limit belongs to the process, so overlapping studies must share one."""

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0
        self.limits = ExitStack()

    def enter(self, pools: ThreadpoolController) -> None:
        with self.lock:
            self.users += 1
            self.limits.enter_context(pools.select(user_api="blas").limit(limits=1))

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limits.close()


_BLAS = _BlasLimit()


@contextmanager
def single_threaded_libraries(components: Iterable[Component] = ()) -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread.

    The cores are spent on tasks, and sums are taken in one order whatever the number of workers.
    """
    for library in {name for component in components for name in component.libraries}:
        importlib.import_module(library)
    # Freeing one large block makes glibc keep its heap, rather than return and refault it each fit.
    np.empty(1 << 24, np.uint8)
    pools = _thread_pools(len(sys.modules))
    _BLAS.enter(pools)
    try:
        with pools.select(user_api="openmp").limit(limits=1), single_threaded_accelerate():
            yield
    finally:
        _BLAS.leave()


def limit_this_thread() -> None:
    """OpenMP's and Accelerate's limits belong to a thread, so each new thread sets its own."""
    _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1)
    limit_accelerate()


def run_alone[T](
    work: Callable[[Run], T], seed: int, workers: WorkersLike, components: Iterable[Component] = ()
) -> T:
    """Do one fit or prediction with all the threads, leaving this thread free for Ctrl-C.

    Give `components` for a fit. Predicting needs none of the libraries that fitting does.
    """
    run = Run(seed, worker_count(workers), stop=np.zeros(1, np.uint8))

    def limited() -> T:
        limit_this_thread()
        return work(run)

    with single_threaded_libraries(components):
        try:
            future = in_background(limited)
            while not wait([future], POLL_SECONDS).done:
                pass
            return future.result()
        except BaseException:
            run.stop[0] = 1
            raise
