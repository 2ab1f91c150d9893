"""Give up on a fit that takes too long."""

import atexit
import ctypes
import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context

import numpy as np

from foldwise.arrays import Array

POLL_SECONDS = 0.05
_NAME = "foldwise work"


class Lost(Exception):
    """A task gave no result: it ran out of time, or its worker died."""


def overdue(seconds: float) -> Lost:
    return Lost(f"The fit took longer than the time limit of {seconds:g} s.")


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """Run it on a thread that can be left behind, since a thread cannot be killed."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(settle,), name=_NAME, daemon=True).start()
    return future


@atexit.register
def _spare_libraries_in_use() -> None:
    """Exiting unloads BLAS, which would crash a fit that was left behind, and the exit with it."""
    if sys.platform == "linux" and any(thread.name == _NAME for thread in threading.enumerate()):
        libc = ctypes.CDLL(None)
        if hasattr(libc, "on_exit"):
            libc.on_exit(libc._exit, None)


def _is_compiling() -> bool:
    module = sys.modules.get("foldwise.compiling")
    return bool(getattr(module, "under_way", False))


def time_limited[T](
    work: Callable[[Array], T], seconds: float | None, stop: Array, disposable: bool = False
) -> T:
    """Do `work(stop)`, and raise `Lost` after this long. Compiling a kernel is not counted.

    A `disposable` process exits if the work holds the GIL so long that this cannot look.
    """
    if seconds is None:
        return work(stop)
    own_stop, spent = np.zeros(1, np.uint8), 0.0
    with open(os.devnull, "w") as nowhere:
        try:
            if disposable:
                faulthandler.dump_traceback_later(seconds + 1, exit=True, file=nowhere)
            future = in_background(lambda: work(own_stop))
            while spent < seconds and not stop[0]:
                started, excused = time.monotonic(), _is_compiling()
                if wait([future], min(POLL_SECONDS, seconds)).done:
                    return future.result()
                if not (excused or _is_compiling()):
                    spent += time.monotonic() - started
                if disposable:
                    faulthandler.dump_traceback_later(seconds + 1, exit=True, file=nowhere)
        finally:
            own_stop[0] = 1
            if disposable:
                faulthandler.cancel_dump_traceback_later()
    raise overdue(seconds)
