"""A forked process has none of its parent's threads, and polars would wait for them for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from foldwise.errors import FoldwiseError

_THREADS = Path("/proc/self/task")
_POLARS_THREAD = re.compile(r"polars-\d|tokio|async-executor")
_parent_had_threads = False
_threads_are_lost = False


def refuse_if_forked() -> None:
    """Call this before giving polars any work."""
    if _threads_are_lost:
        raise FoldwiseError(
            "This process was forked from one that had already read a table, and polars would "
            'hang in it. Start processes with multiprocessing.get_context("spawn"), or fork '
            "before any table is read."
        )


def _polars_has_threads() -> bool:
    """It starts them at its first work. Only Linux shows whether it has."""
    if "polars" not in sys.modules:
        return False
    if not _THREADS.exists():
        return True
    for thread in _THREADS.iterdir():
        # A thread may end meanwhile.
        with suppress(OSError):
            if _POLARS_THREAD.match((thread / "comm").read_text(errors="replace")):
                return True
    return False


def _before_fork() -> None:
    global _parent_had_threads
    _parent_had_threads = _polars_has_threads()


def _in_child() -> None:
    global _threads_are_lost
    _threads_are_lost = _threads_are_lost or _parent_had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
