"""Eight float32 numbers that kernels compute with at once, in one vector register.

Numba vectorises only loops, and a walk through a tree has none that it could use. `Lanes` takes `+`, `-`,
`*` and `/` with other lanes or with a float32. Nothing here can be called from Python.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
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


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(_FLOATS(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _binary(function: Callable[..., Any], result: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """Define a function of lanes and of either lanes or a float32."""
    type_callable(function)(
        lambda context: lambda a, b: result if a == _lanes and b in (_lanes, types.float32) else None
    )
    for second in _LanesType, types.float32:
        lower_builtin(function, _LanesType, second)(
            lambda context, builder, signature, values: build(builder, values[0], _spread(builder, values[1]))
        )


def lowest(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane."""
    raise NotImplementedError


def highest(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane."""
    raise NotImplementedError


def at_most(a: Lanes, b: Lanes) -> int:
    """A bit for each lane in which a <= b."""
    raise NotImplementedError


def _bits(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES)), ir.IntType(64))


_binary(operator.add, _lanes, ir.IRBuilder.fadd)
_binary(operator.sub, _lanes, ir.IRBuilder.fsub)
_binary(operator.mul, _lanes, ir.IRBuilder.fmul)
_binary(operator.truediv, _lanes, ir.IRBuilder.fdiv)
_binary(lowest, _lanes, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_binary(highest, _lanes, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary(at_most, types.int64, _bits)


@intrinsic
def _load(typing_context: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer()), align=4)

    return _lanes(array, types.intp), build


@intrinsic
def _lane(typing_context: Any, lanes: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(_lanes, types.intp), build


@intrinsic
def _first_bit(typing_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), build


load: Any = _load
"""`load(array, start)`: eight numbers of a flat float32 array."""
lane: Any = _lane
"""`lane(lanes, index)`: one of the eight."""
first_bit: Any = _first_bit
"""`first_bit(bits)`: the first lane among `at_most`'s, which must not be 0."""
