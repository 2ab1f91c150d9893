"""Instructions that Numba has no function for: bits, prefetching, atomics and short vectors.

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
from numba.extending import intrinsic, models, register_model

from foldwise.arrays import LANES, Array

_COUNTING = Lock()


def _compiled_as[F: Callable[..., Any]](definition: Callable[..., Any]) -> Callable[[F], F]:
    def decorate(plain: F) -> F:
        return plain if numba.config.DISABLE_JIT else cast(F, intrinsic(definition))

    return decorate


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of an element, when the first arguments are an array and an index."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@_compiled_as(_count_ones)
def count_ones(word: int) -> int:
    """How many bits of a 64-bit integer are set."""
    return (int(word) % 2**64).bit_count()


def _interpreted_zeros(word: int) -> Any:
    return np.uint64((int(word) & -int(word)).bit_length() - 1)


# The place of the lowest set bit of an unsigned word. Numba's own runs only when compiled.
trailing_zeros = _interpreted_zeros if numba.config.DISABLE_JIT else numbers.trailing_zeros


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(_element(context, builder, signature, arguments), pointer)
        # To be read, into the second level of the cache, as data.
        builder.call(function, [address, flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), build


@_compiled_as(_prefetch)
def prefetch(array: Array, at: int) -> None:
    """Start to bring an element of the flattened array into the cache. Any `at` is harmless."""


def _atomic_read(_: Any, counters: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_element(context, builder, signature, arguments), "seq_cst", 8)

    return types.int64(counters, types.intp), build


@_compiled_as(_atomic_read)
def atomic_read(counters: Array, at: int) -> int:
    """Whatever a thread wrote before it changed the counter can be read after this."""
    return int(counters[at])


def _atomic(operation: str) -> Callable[..., Any]:
    def definition(_: Any, counters: Any, at: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            counter = _element(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, counter, arguments[2], "seq_cst")

        return types.int64(counters, types.intp, types.int64), build

    return definition


@_compiled_as(_atomic("add"))
def atomic_add(counters: Array, at: int, value: int) -> int:
    """Returns what the counter held before."""
    with _COUNTING:
        counters[at] += value
        return int(counters[at]) - value


@_compiled_as(_atomic("xchg"))
def atomic_write(counters: Array, at: int, value: int) -> None:
    with _COUNTING:
        counters[at] = value


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(_element(context, builder, signature, arguments), vector.as_pointer())


def _load(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return _Lanes(array.dtype)(array, types.intp), build


@_compiled_as(_load)
def load(array: Array, at: int) -> Array:
    """The array must be contiguous."""
    return array[at : at + LANES].copy()


def _store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), build


@_compiled_as(_store)
def store(array: Array, at: int, lanes: Array) -> None:
    array[at : at + LANES] = lanes


def _add_masked(_: Any, lanes: Any, other: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.and_(arguments[1], arguments[2]))

    return lanes(lanes, other, mask), build


@_compiled_as(_add_masked)
def add_masked(lanes: Array, other: Array, mask: Array) -> Array:
    return np.asarray(lanes + (other & mask))
