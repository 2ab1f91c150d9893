"""Decorators for Numba kernels: cached on disk, free of the GIL, and announced when compiled.

Kernels allocate nothing. Their callers pass in every array, which lets Numba drop reference
counting from the inner loops and shortens compilation.
"""

import gc
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral
from numba.extending import is_jitted

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
# Lets sums and minima use vector instructions. Only for loops whose order does not matter.
_ANY_ORDER = {"reassoc", "nsz", "nnan", "contract"}
# NUMBA_DISABLE_JIT=1, for a debugger or a coverage tool.
_INTERPRETED = bool(numba.config.DISABLE_JIT)
_INTRINSICS = [Path(__file__).with_name(name) for name in ("intrinsics.py", "lanes.py")]

_subjects: dict[Any, str] = {}
# Has an entry while a kernel is being compiled or loaded. A fit's time limit waits for that.
under_way: list[None] = []

_jit = partial(numba.njit, **_OPTIONS)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but it loads machine code without importing the rest of the compiler.

    Those imports, SciPy's among them, would be a quarter of a short command.
    """

    def load_overload(self, signature: object, context: object) -> object:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None


def kernel[F: Callable[..., Any]](subject: str) -> Callable[[F], F]:
    """Compile a function that Python calls. `subject` names it in the notice to the user."""

    def decorate(function: F) -> F:
        if _INTERPRETED:
            return _interpreted(function)
        # Numba watches the kernel's own file only, and would miss an edit to its callees.
        # It files the machine code under this name, so other sources mean another file.
        function.__qualname__ += f"_{_checksum(function.__globals__):08x}"
        compiled: Any = _jit(function)
        # With no writable folder anywhere, Numba refuses to cache: compile in each process.
        with suppress(RuntimeError):
            compiled._cache = _Cache(function)
        _subjects[compiled] = subject
        return cast(F, compiled)

    return decorate


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function into the kernels that call it."""
    return _for_kernels(function, forceinline=True)


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Like `inline`, for a loop without NaN whose terms may be taken in any order."""
    return _for_kernels(function, forceinline=True, fastmath=_ANY_ORDER)


def spliced[F: Callable[..., Any]](function: F) -> F:
    """Paste a function into its callers before they are compiled.

    Each level of calls compiles all that is below it again, and this saves a level. It is also the
    only way for a function to hand a kernel a view of an array.
    """
    return _for_kernels(function, inline="always")


def callee[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, and keep it out of line."""
    return _for_kernels(function)


def _for_kernels[F: Callable[..., Any]](function: F, **options: Any) -> F:
    if _INTERPRETED:
        return function
    compiled: Any = _jit(no_cpython_wrapper=True, **options)(function)
    # Numba would compile it again for each constant that it is passed.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, compiled)


def _interpreted[F: Callable[..., Any]](function: F) -> F:
    @wraps(function)
    def run(*arguments: Any) -> Any:
        # Compiled code overflows and divides by zero in silence.
        with np.errstate(all="ignore"):
            return function(*map(_with_attributes, arguments))

    return cast(F, run)


def _with_attributes(value: Any) -> Any:
    """Compiled code reads a record's fields as attributes, which NumPy allows in a `recarray`."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(np.recarray)
    if isinstance(value, tuple):
        make = getattr(value, "_make", tuple)
        return make(map(_with_attributes, value))
    return value


def _checksum(module: dict[str, Any]) -> int:
    """Of all that is compiled into a module's kernels: options, sources and constants."""
    reached = _reached(module)
    files = {*Path(module["__file__"]).parent.glob("*.py"), *reached, *_INTRINSICS}
    sources = sorted(_file_checksum(path) for path in files)
    constants = sorted(
        (name, repr(value))
        for names in reached.values()
        for name, value in names.items()
        if isinstance(value, int | float | np.number)
    )
    return zlib.crc32(repr((_OPTIONS, sorted(_ANY_ORDER), sources, constants)).encode())


def _reached(module: dict[str, Any]) -> dict[Path, dict[str, Any]]:
    """A module's names, and those of each module whose compiled functions it can call."""
    reached: dict[Path, dict[str, Any]] = {}
    waiting = [module]
    while waiting:
        names = waiting.pop()
        path = Path(names["__file__"])
        if path in reached:
            continue
        reached[path] = names
        for value in names.values():
            if is_jitted(value):
                waiting.append(value.py_func.__globals__)
            elif isinstance(value, ModuleType) and any(map(is_jitted, vars(value).values())):
                waiting.append(vars(value))
    return reached


@cache
def _file_checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


@cache
def _announce(subject: str) -> None:
    print(f"foldwise: compiling {subject}. This takes a few seconds, once.", file=sys.stderr)


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if subject := _subjects.get(started.data["dispatcher"]):
            _announce(subject)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; the end needs no notice."""


class _UnderWay(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        under_way.append(None)

    def on_end(self, ended: Any) -> None:
        under_way.pop()


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Adds up the time spent compiling. One kernel's callees are compiled within it."""

    def __init__(self) -> None:
        self._before, self._started, self._depth = 0.0, 0.0, 0

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._started if self._depth else 0.0)

    def on_start(self, started: event.Event) -> None:
        if not self._depth:
            self._started = time.monotonic()
        self._depth += 1

    def on_end(self, ended: event.Event) -> None:
        if self._depth == 1:
            self._before = self.seconds
        self._depth -= 1


class _NoCollection(event.Listener):  # type: ignore[misc]
    """The compiler makes millions of objects, which the garbage collector would keep walking."""

    def __init__(self) -> None:
        self._was_enabled: list[bool] = []

    def on_start(self, started: event.Event) -> None:
        self._was_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if self._was_enabled.pop():
            gc.enable()


class _Watcher(event.Listener):  # type: ignore[misc]
    def __init__(self, act: Callable[[], object]) -> None:
        self._act = act

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if dispatcher in _subjects and dispatcher.stats.cache_path:
            self._act()

    def on_end(self, ended: event.Event) -> None:
        """Numba requires this method."""


def on_cache_miss(act: Callable[[], object]) -> AbstractContextManager[object]:
    """Within this context, `act` precedes the compiling of each kernel that the disk will keep."""
    watching: AbstractContextManager[object] = event.install_listener(
        "numba:compile", _Watcher(act)
    )
    return watching


STOPWATCH = _Stopwatch()
event.register("numba:compile", _NoCollection())
event.register("numba:compile", STOPWATCH)
event.register("numba:compile", _Notice())
event.register("numba:compiler_lock", _UnderWay())
