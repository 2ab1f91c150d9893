"""Instructions that Numba has no function for: bits, prefetching and atomics.

Each function says in Python what it does. Kernels get one instruction in its place.
"""

from collections.abc import Callable
from threading import Lock
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from foldwise.arrays import Array

_COUNTING = Lock()


def compiled_as[F: Callable[..., Any]](definition: Callable[..., Any]) -> Callable[[F], F]:
    """Give kernels `definition`'s instructions in place of the plain function."""

    def decorate(plain: F) -> F:
        return plain if numba.config.DISABLE_JIT else cast(F, intrinsic(definition))

    return decorate


def element_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of an element, when the first arguments are an array and an index."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@compiled_as(_count_ones)
def count_ones(word: int) -> int:
    """How many bits of a 64-bit integer are set."""
    return (int(word) % 2**64).bit_count()


def _leading_zeros(_: Any, word: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return word(word), build


@compiled_as(_leading_zeros)
def leading_zeros(word: int) -> int:
    """How many bits of a 64-bit integer are above its highest set bit."""
    return 64 - int(word).bit_length()


def _interpreted_zeros(word: int) -> Any:
    return np.uint64((int(word) & -int(word)).bit_length() - 1)


# The place of the lowest set bit of an unsigned word. Numba's own runs only when compiled.
trailing_zeros = _interpreted_zeros if numba.config.DISABLE_JIT else numbers.trailing_zeros


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(element_at(context, builder, signature, arguments), pointer)
        # To be read, into the second level of the cache, as data.
        builder.call(function, [address, flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), build


@compiled_as(_prefetch)
def prefetch(array: Array, at: int) -> None:
    """Start to bring an element of the flattened array into the cache. Any `at` is harmless."""


def _atomic_read(_: Any, counters: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(element_at(context, builder, signature, arguments), "seq_cst", 8)

    return types.int64(counters, types.intp), build


@compiled_as(_atomic_read)
def atomic_read(counters: Array, at: int) -> int:
    """Whatever a thread wrote before it changed the counter can be read after this."""
    return int(counters[at])


def _atomic(operation: str) -> Callable[..., Any]:
    def definition(_: Any, counters: Any, at: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            counter = element_at(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, counter, arguments[2], "seq_cst")

        return types.int64(counters, types.intp, types.int64), build

    return definition


@compiled_as(_atomic("add"))
def atomic_add(counters: Array, at: int, value: int) -> int:
    """Returns what the counter held before."""
    with _COUNTING:
        counters[at] += value
        return int(counters[at]) - value


@compiled_as(_atomic("xchg"))
def atomic_write(counters: Array, at: int, value: int) -> None:
    with _COUNTING:
        counters[at] = value
