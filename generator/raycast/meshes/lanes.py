"""Eight float32 numbers that kernels compute with at once, in one vector register.

Numba vectorises only loops, and a walk through a tree has none that it could use. `Lanes` takes `+`, `-`,
`*` and `/` with other lanes or with a float32. Nothing here can be called from Python.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Lanes = Any

_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _placeholder() -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    return function


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(_FLOATS(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _define(function: Callable[..., Any], result: Any, build: Callable[[Any, Any, Any], Any]) -> Any:
    """Make it a function of lanes and of either lanes or a float32."""
    type_callable(function)(
        lambda context: lambda a, b: result if a == _lanes and b in (_lanes, types.float32) else None
    )
    for second in _LanesType, types.float32:
        lower_builtin(function, _LanesType, second)(
            lambda context, builder, signature, values: build(builder, values[0], _spread(builder, values[1]))
        )
    return function


def _bits(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES)), ir.IntType(64))


def _better(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


_define(operator.add, _lanes, ir.IRBuilder.fadd)
_define(operator.sub, _lanes, ir.IRBuilder.fsub)
_define(operator.mul, _lanes, ir.IRBuilder.fmul)
_define(operator.truediv, _lanes, ir.IRBuilder.fdiv)
lowest, highest = _define(_placeholder(), _lanes, _better("<")), _define(_placeholder(), _lanes, _better(">"))
at_most = _define(_placeholder(), types.int64, _bits)
"""A bit for each lane in which the first is at most the second."""


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Eight numbers of a flat float32 array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _lanes(array, types.intp), build


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def prefetch(typing_context: Any, array: Any, start: Any) -> Any:
    """Begin to fetch the cache line of a number that will soon be loaded."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, into all caches, data

    return types.void(array, types.intp), build


def _instruction(signature: Any, build: Callable[..., Any]) -> Any:
    """A function that is `build(builder, *arguments)`."""
    function = _placeholder()
    type_callable(function)(lambda context: lambda first, second=None: signature)
    lower_builtin(function, *signature.args)(lambda context, builder, _, values: build(builder, *values))
    return function


spread = _instruction(_lanes(types.float32), _spread)
"""The same number in each lane."""
lane = _instruction(types.float32(_lanes, types.intp), ir.IRBuilder.extract_element)
"""One of the eight, by its index."""
first_bit = _instruction(types.int64(types.int64), lambda builder, bits: builder.cttz(bits, cgutils.true_bit))
count_bits = _instruction(types.int64(types.int64), ir.IRBuilder.ctpop)
