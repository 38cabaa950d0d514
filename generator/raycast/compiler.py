"""How the engine's Python becomes machine code."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from ...geometry import intersect
from ..surfaces.textures import TEXTURE_SIDE

_F = TypeVar("_F", bound=Callable[..., Any])

# Misses are infinite, so the flags that assume finite numbers stay off.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz"}, "_nrt": False}
_INLINED = {**OPTIONS, "forceinline": True}


def inlined(function: _F) -> _F:
    """Let kernels call a function. It is inlined, so that a loop around it can be vectorised."""
    return register_jitable(**_INLINED)(function)


def called(function: _F) -> _F:
    """Let kernels call a function that is compiled once."""
    return register_jitable(**OPTIONS)(function)


def cache_key() -> int:
    """Changes when a file that the kernels are compiled from is replaced, as by an upgrade.

    Numba's cache watches only the time stamp of a kernel's own file, and its closure. So each kernel
    closes over this, which stands for the time stamps of the other files.
    """
    files = [Path(intersect.__file__), *sorted(Path(__file__).parent.rglob("*.py"))]
    return hash((TEXTURE_SIDE, *(file.stat().st_mtime_ns for file in files)))


def stack_array(rows: int, columns: int) -> Any:
    """A function that gives a kernel a new float32 array on its stack, which nothing else can overlap."""
    kind = types.Array(types.float32, 2, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_data_type(types.float32), size=rows * columns)
        memory.align = 64
        array = context.make_array(kind)(context, builder)
        shape, strides = ([cgutils.intp_t(n) for n in pair] for pair in ((rows, columns), (4 * columns, 4)))
        context.populate_array(array, data=memory, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda typing_context: (kind(), build))


@intrinsic
def _select(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """LLVM's `select`. An `if` would let the optimiser move loads into its arms and vectorise worse."""
    kind = typing_context.unify_types(yes, no)
    return kind(types.boolean, kind, kind), lambda context, builder, signature, values: builder.select(
        *values
    )


def _for_scalars(function: Callable[..., Any], scalar: Callable[..., Any]) -> None:
    overload(function, jit_options=_INLINED, strict=False)(lambda *kinds: scalar)


_for_scalars(intersect.choose, lambda condition, yes, no: _select(condition, yes, no))
_for_scalars(intersect.smaller, lambda a, b: _select(a < b, a, b))
_for_scalars(intersect.larger, lambda a, b: _select(a > b, a, b))
_for_scalars(intersect.root, lambda a: math.sqrt(a))
for _name in ("reciprocal", "hit_cuboid", "hit_sphere", "hit_wall", "hit_cap", "hit_cylinder"):
    inlined(getattr(intersect, _name))
