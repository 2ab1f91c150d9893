"""On a first default run, compile the neural net on a spare core while boosting is compiled.

Numba compiles one function at a time in a process, so this takes a second one, which fits a tiny
net and leaves its kernels in the disk cache. Nothing waits for it or depends on it: if it is late
or fails, the run compiles the net itself.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

lazy from foldwise.compiling import on_cache_miss

# It finds foldwise where this process did, and imports none of the user's own program.
_PROGRAM = """
import sys
sys.path[:] = sys.argv[1:]
import foldwise as fw
data = fw.Dataset({"x": [i % 7 / 2 for i in range(40)], "y": [i / 3 for i in range(40)]}, "y")
fw.fit(fw.models.neural_net(epochs=1), data, workers=1)
"""


@contextmanager
def compiling_the_net(spare_core: bool) -> Iterator[None]:
    """Start the second process if a kernel is missing from the cache. It ends with the context."""
    with ExitStack() as stack:
        # In a frozen application, `sys.executable` would start the application again.
        if spare_core and sys.executable and not hasattr(sys, "frozen"):
            stack.enter_context(on_cache_miss(cache(lambda: _start(stack))))
        yield


def _start(stack: ExitStack) -> None:
    command, nowhere = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)], subprocess.DEVNULL
    with suppress(OSError):
        process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        stack.callback(process.wait)
        stack.callback(process.kill)
