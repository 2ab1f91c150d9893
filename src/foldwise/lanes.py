"""Short vectors for kernels. Without Numba they are arrays, whose operators do the same.

An operator takes two vectors of one type, or a vector and then a number.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from foldwise.arrays import LANES, Array
from foldwise.intrinsics import compiled_as, element_at

# The builder's method for integers, which are signed, and for floats.
_ARITHMETIC = {
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: ("", "fdiv"),
    operator.and_: ("and_", ""),
    operator.or_: ("or_", ""),
    operator.lshift: ("shl", ""),
    operator.rshift: ("ashr", ""),
}
_COMPARISONS = {operator.gt: ">", operator.ge: ">="}
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _vector(builder: Any, elements: list[Any]) -> Any:
    vector = ir.VectorType(elements[0].type, LANES)(ir.Undefined)
    for lane, element in enumerate(elements):
        vector = builder.insert_element(vector, element, _INDEX(lane))
    return vector


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, wanted: _Lanes) -> Any:
    if kind == wanted:
        return value
    return _vector(builder, [context.cast(builder, value, kind, wanted.dtype)] * LANES)


def _define(function: Any) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: tuple[Any, ...], _: Any) -> Any:
            if isinstance(kinds[0], _Lanes):
                compares = function in _COMPARISONS
                return signature(_Lanes(types.boolean) if compares else kinds[0], *kinds)
            return None

    def build(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        lanes, other = called.args
        operands = arguments[0], _as_lanes(context, builder, arguments[1], other, lanes)
        floats = isinstance(lanes.dtype, types.Float)
        if function in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[function][floats])(*operands)
        compare = builder.fcmp_ordered if floats else builder.icmp_signed
        return compare(_COMPARISONS[function], *operands)

    lower_builtin(function, _Lanes, types.Any)(build)


for _function in *_ARITHMETIC, *_COMPARISONS:
    _define(_function)


def _address(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
    vector = context.get_value_type(_Lanes(called.args[0].dtype))
    return builder.bitcast(element_at(context, builder, called, arguments), vector.as_pointer())


def _load(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, called, arguments), align=1)

    return _Lanes(array.dtype)(array, types.intp), build


@compiled_as(_load)
def load(array: Array, at: int) -> Array:
    """The array must be contiguous."""
    return array[at : at + LANES].copy()


def _store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, called, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), build


@compiled_as(_store)
def store(array: Array, at: int, lanes: Array) -> None:
    array[at : at + LANES] = lanes


def _pick(_: Any, array: Any, at: Any, offsets: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        start, (*_, offsets, count), picked = (
            element_at(context, builder, called, arguments),
            arguments,
            [],
        )
        for lane in range(LANES):
            step = builder.extract_element(offsets, _INDEX(lane))
            value = builder.load(builder.gep(start, [step]))
            wanted = builder.icmp_signed(">", count, count.type(lane))
            picked.append(builder.select(wanted, value, value.type(0)))
        return _vector(builder, picked)

    return _Lanes(array.dtype)(array, types.intp, offsets, types.intp), build


@compiled_as(_pick)
def pick(array: Array, at: int, offsets: Array, count: int) -> Array:
    """Lanes past `count` are zero. If it is a constant, they cost nothing."""
    return np.where(np.arange(LANES) < count, array[int(at) + offsets], 0)


def _broadcast(_: Any, value: Any) -> Any:
    return _Lanes(value)(value), lambda _, builder, __, given: _vector(builder, [*given] * LANES)


@compiled_as(_broadcast)
def broadcast(value: float | np.number) -> Array:
    return np.full(LANES, value)


def _convert(_: Any, lanes: Any, dtype: Any) -> Any:
    own, wanted = lanes.dtype, dtype.dtype

    def build(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        if isinstance(wanted, types.Float):
            cast = builder.sitofp
        elif wanted.bitwidth < own.bitwidth:
            cast = builder.trunc
        else:
            cast = builder.sext if own.signed else builder.zext
        return cast(arguments[0], context.get_value_type(called.return_type))

    return _Lanes(wanted)(lanes, dtype), build


@compiled_as(_convert)
def convert(lanes: Array, dtype: type[np.number]) -> Array:
    """From integers."""
    return lanes.astype(dtype)


def _where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(mask, chosen, other), lambda _, builder, __, arguments: builder.select(*arguments)


@compiled_as(_where)
def where(mask: Array, chosen: Array, other: Array) -> Array:
    return np.where(mask, chosen, other)


def _maximum(_: Any, first: Any, second: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *arguments), *arguments)

    return first(first, second), build


@compiled_as(_maximum)
def maximum(first: Array, second: Array) -> Array:
    """Of integers."""
    return np.asarray(np.maximum(first, second))


def _reduction(operation: str) -> Callable[..., Any]:
    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        name = f"llvm.vector.reduce.{operation}.v{LANES}{vector.element}"
        kind = ir.FunctionType(vector.element, [vector])
        return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments)

    return lambda _, lanes: (lanes.dtype(lanes), build)


@compiled_as(_reduction("or"))
def any_bits(lanes: Array) -> int:
    """The bits that are set in any lane."""
    return int(np.bitwise_or.reduce(lanes))


@compiled_as(_reduction("smax"))
def greatest(lanes: Array) -> int:
    return int(lanes.max())


@compiled_as(_reduction("add"))
def total_of(lanes: Array) -> int:
    return int(lanes.sum())
