"""Vectors of `LANES` numbers, for the running sums and maxima that Numba would take one by one.

Each function says in NumPy what it does. Kernels get one vector instruction in its place.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from foldwise.arrays import Array
from foldwise.models.boosting.layout import LANES

F = TypeVar("F", bound=Callable[..., Any])


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _compiled_as(definition: Callable[..., Any]) -> Callable[[F], F]:
    return lambda plain: plain if numba.config.DISABLE_JIT else cast(F, intrinsic(definition))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = context.get_value_type(_Lanes(array.dtype))
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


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


def _maximum(_: Any, lanes: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return lanes(lanes, other), build


@_compiled_as(_maximum)
def maximum(lanes: Array, other: Array) -> Array:
    return np.where(lanes > other, lanes, other)
