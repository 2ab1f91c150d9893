"""Decorators for Numba kernels: cached on disk, free of the GIL, and announced when compiled.

Kernels allocate nothing. Their callers pass in every array, which lets Numba drop reference
counting from the inner loops and shortens compilation.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
# Lets sums and minima use vector instructions. Only for loops whose order does not matter.
_ANY_ORDER = {"reassoc", "nsz", "nnan", "contract"}

_subjects: dict[Any, str] = {}
# Has an entry while a kernel is being compiled or loaded. A fit's time limit waits for that.
under_way: list[None] = []


def kernel(subject: str) -> Callable[[F], F]:
    """Compile a function that Python calls. `subject` names it in the notice to the user."""

    def decorate(function: F) -> F:
        compiled: Any = numba.njit(**_OPTIONS)(function)
        # With no writable folder anywhere, Numba refuses to cache: compile in each process then.
        with suppress(RuntimeError):
            compiled.enable_caching()
            # Numba watches the kernel's own file only, and would miss an edit to its callees.
            folder = Path(function.__code__.co_filename).parent
            compiled._cache._cache_file._source_stamp = _checksum(folder)
        _subjects[compiled] = subject
        return cast(F, compiled)

    return decorate


def inline(function: F) -> F:
    """Compile a small function into the kernels that call it."""
    return _for_kernels(function, forceinline=True)


def vectorised(function: F) -> F:
    """Like `inline`, for a loop without NaN whose terms may be taken in any order."""
    return _for_kernels(function, forceinline=True, fastmath=_ANY_ORDER)


def callee(function: F) -> F:
    """Compile a function that only kernels call, and keep it out of line."""
    return _for_kernels(function)


def _for_kernels(function: F, **options: Any) -> F:
    compiled: Any = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    # Numba would compile it again for each constant that it is passed.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, compiled)


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(context: Any, word: Any) -> Any:
    """How many bits of an integer are set: one instruction, for which Numba has no function."""
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@cache
def _checksum(folder: Path) -> int:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


@cache
def _announce(subject: str) -> None:
    print(f"foldwise: compiling {subject}. This takes a few seconds, once.", file=sys.stderr)


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if subject := _subjects.get(started.data["dispatcher"]):
            _announce(subject)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; the end needs no notice."""


class _Clock(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        under_way.append(None)

    def on_end(self, ended: Any) -> None:
        under_way.pop()


event.register("numba:compile", _Notice())
event.register("numba:compiler_lock", _Clock())
