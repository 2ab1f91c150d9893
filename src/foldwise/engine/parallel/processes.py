"""Worker processes, each in a pool of its own, so that one's death costs only its own task."""

import io
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import time
import warnings
import weakref
from concurrent.futures import wait
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock, Thread
from types import FunctionType

lazy import cloudpickle
lazy from joblib.externals.loky import ProcessPoolExecutor
lazy from joblib.externals.loky.backend import resource_tracker
lazy from joblib.externals.loky.process_executor import TerminatedWorkerError

from foldwise.arrays import Array
from foldwise.engine.fitting import Job
from foldwise.engine.parallel.deadline import POLL_SECONDS, Lost, overdue
from foldwise.engine.parallel.remote import run_remotely
from foldwise.engine.plan import Task
from foldwise.errors import FitError
from foldwise.pipeline.recipe import Recipe
from foldwise.results.candidate import Cell

_IDLE_SECONDS = 300
_ALIGNMENT = 64
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_idle: list[ProcessPoolExecutor] = []
_POOL_LOCK = Lock()

type Parcel = tuple[str, tuple[tuple[int, int], ...]]  # a file, and where each of its parts lies

# A forked child must not use its parent's workers.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def can_start() -> bool:
    """A worker of a `multiprocessing.Pool` may have no children."""
    return not multiprocessing.current_process().daemon


def are_started() -> bool:
    return bool(_idle)


class Processes:
    """Runs one job's tasks. The job is written to a file once, and the workers map that file."""

    def __init__(self, job: Job) -> None:
        self._job, self._lock = job, Lock()
        self._parcel: Parcel | None = None
        self._sendable: dict[int, bool] = {}

    def can_send(self, recipe: Recipe) -> bool:
        """An estimator or a metric may hold something, such as a lock, that cannot be pickled."""
        if (key := id(recipe.model.component)) not in self._sendable:
            try:
                self._sendable[key] = bool(_pickled((recipe, self._job.metrics)))
            except FitError:
                self._sendable[key] = False
        return self._sendable[key] and can_start()

    def run(self, task: Task, stop: Array) -> list[Cell]:
        """A crash gets a second try, since the system may have killed the worker for another."""
        limit = self._job.timeout
        for _ in range(2):
            started = time.monotonic()
            try:
                return self._attempt(task, stop)
            except TerminatedWorkerError as error:
                if limit and time.monotonic() - started > limit and "EXIT(1)" in str(error):
                    raise overdue(limit) from None
        raise Lost("The fit crashed its worker process, or ran out of memory.")

    def _attempt(self, task: Task, stop: Array) -> list[Cell]:
        with self._lock:
            self._parcel = self._parcel or self._write()
        with _POOL_LOCK:
            pool = _idle.pop() if _idle else _new_pool()
        try:
            future = pool.submit(_run, self._parcel, _pickled((task, warnings.filters)), sys.path)
            while not wait([future], POLL_SECONDS).done:
                if stop[0]:
                    raise KeyboardInterrupt
            cells: list[Cell] = future.result()
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
        _idle.append(pool)
        return cells

    def _write(self) -> Parcel:
        buffers: list[pickle.PickleBuffer] = []
        head, spans = _pickled(self._job, buffer_callback=buffers.append), []
        with tempfile.NamedTemporaryFile(prefix="foldwise-", delete=False) as file:
            # The tracker removes the file even if this process is killed.
            resource_tracker.register(file.name, "file")
            weakref.finalize(self, resource_tracker.maybe_unlink, file.name, "file")
            for part in (memoryview(head), *(buffer.raw() for buffer in buffers)):
                start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                spans.append((start, start + file.write(part)))
        return file.name, tuple(spans)


@cache
def _is_importable(package: str) -> bool:
    return any(
        finder.find_spec(package, None) for finder in sys.meta_path if hasattr(finder, "find_spec")
    )


def _pickled(value: object, **options: object) -> bytes:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> object:
            """Code that a worker could not import travels whole."""
            module = sys.modules.get(getattr(item, "__module__", None) or "")
            named = isinstance(item, type | FunctionType) and module is not None
            if named and not _is_importable(item.__module__.partition(".")[0]):
                cloudpickle.register_pickle_by_value(module)
            return super().reducer_override(item)

    try:
        Pickler(stream := io.BytesIO(), 5, **options).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise FitError(
            f"The work cannot be sent to a worker process ({error}). Use workers=1 and no timeout."
        ) from None
    return stream.getvalue()


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1, timeout=_IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
    )


def _serve(parent: int) -> None:
    """The parent handles Ctrl-C, and a worker does not outlive it."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        Thread(target=follow, daemon=True).start()


@lru_cache(1)
def _opened(parcel: Parcel) -> Job:
    path, spans = parcel
    with Path(path).open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    head, *buffers = (whole[start:end] for start, end in spans)
    job: Job = pickle.loads(head, buffers=buffers)
    return job


def _run(parcel: Parcel, message: bytes, search_path: list[str]) -> list[Cell]:
    # The parent may have learned where to find an estimator's module since this process began.
    sys.path[:] = search_path
    task, filters = pickle.loads(message)
    if filters != warnings.filters:
        warnings.resetwarnings()
        warnings.filters.extend(filters)  # type: ignore[attr-defined]
    return run_remotely(_opened(parcel), task, disposable=True)
