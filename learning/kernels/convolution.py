"""A convolution, a sum and a leaky ReLU as one compiled operation.

It needs no calibration and no preparation, and differs from torch's only by rounding.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.weak import WeakTensorKeyDictionary

from .direct import Direct, Geometry
from .multiplying import COLUMNS, UNROLLED
from .running import Integers, Kernel, can_run, new_output, rounded_up, scratch
from .winograd import Winograd, transform_kernel, winograd_taps, with_phases_joined


class _Plan(NamedTuple):
    kernel: Kernel
    integers: Integers
    out_size: tuple[int, ...]
    scratch_size: int
    zeros: Tensor


_panels = WeakTensorKeyDictionary()


def can_convolve(x: Tensor) -> bool:
    """Whether `convolve` takes this input (batch, channels, ...)."""
    return can_run(x) and x.shape[1] % UNROLLED == 0


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    added: Tensor | None = None,
    slope: float = 1.0,
) -> Tensor:
    """`leaky_relu(conv(x) + added, slope)` over two or three axes, with channels last in memory.

    `added` has the output's height and width, or half of both, or it broadcasts. `slope` is from 0 to 1.
    """
    count, threads, stride = len(bias), torch.get_num_threads(), (*stride, 1)[:3]
    x, bias = _channels_last(x), _widened(bias, 0).contiguous()
    added = None if added is None else _channels_last(_widened(added, 1))
    layouts = (x.shape, x.stride()), None if added is None else (added.shape, added.stride())
    plan = _plan(*layouts, weight.shape, stride, (*padding, 0)[:3], threads)
    if count != weight.shape[0] or x.dtype != torch.float32:
        raise ValueError(f"the input is {x.dtype}, and the kernel {tuple(weight.shape)} has {count} biases")
    output = new_output(x.shape[0], *plan.out_size, rounded_up(count, COLUMNS))
    plan.kernel(
        threads,
        plan.integers,
        input=x,
        weights=_panels_of(weight, stride),
        bias=bias,
        slope=_filled(1, slope),
        added=plan.zeros if added is None else added,
        output=output,
        scratch=scratch(threads * plan.scratch_size),
        zeros=plan.zeros,
    )
    return (output[..., :count] if count % COLUMNS else output).movedim(-1, 1)


_Layout = tuple[Sequence[int], Sequence[int]]
"""A tensor's shape and strides."""


@functools.lru_cache(1024)
def _plan(
    x: _Layout,
    added: _Layout | None,
    weight: torch.Size,
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    threads: int,
) -> _Plan:
    (images, inputs, *size), outputs, kernel = x[0], rounded_up(weight[0], COLUMNS), (*weight[2:], 1)[:3]
    geometry = Geometry(
        images, inputs, outputs, (*size, 1)[:3], kernel, stride, padding, _steps(x), (0,) * 4, 0
    )
    out_size = geometry.out_size[: len(size)]
    if (
        inputs % UNROLLED
        or inputs != weight[1]
        or len(weight) != len(x[0])
        or min(out_size) < 1
        or 2 * padding[2] >= kernel[2]
    ):
        raise ValueError(f"the kernel {tuple(weight)} does not fit the input {tuple(x[0])}")
    if added is not None:
        shift = int((2 * added[0][2], 2 * added[0][3]) == out_size[:2])
        wanted = images, outputs, out_size[0] >> shift, out_size[1] >> shift, *out_size[2:]
        if added[0][1] != outputs or any(n not in (1, m) for n, m in zip(added[0], wanted, strict=True)):
            raise ValueError(f"{tuple(added[0])} cannot be added to an output of size {out_size}")
        geometry = geometry._replace(added_steps=_steps(added), added_shift=shift)
    if taps := winograd_taps(kernel, stride):
        geometry = with_phases_joined(geometry)
        compiled, layout = (
            _winograd(taps, math.gcd(geometry.inputs, COLUMNS)),
            Winograd.layout(geometry, threads),
        )
    else:
        compiled, layout = _direct(), Direct.layout(geometry, threads)
    line = sum(n * step for n, step in zip(geometry.size[1:], geometry.input_steps[2:], strict=True))
    zeros = _filled(1 << (line + geometry.inputs + outputs).bit_length(), 0.0)
    return _Plan(
        compiled, compiled.pack(**geometry.integers(), **layout), out_size, layout["scratch_size"], zeros
    )


@functools.cache
def _winograd(taps: int, lanes: int) -> Kernel:
    return Kernel(Winograd(taps, lanes))


@functools.cache
def _direct() -> Kernel:
    return Kernel(Direct())


@functools.cache
def _filled(count: int, value: float) -> Tensor:
    return torch.full([count], value, dtype=torch.float32, device="cpu")


def _panels_of(weight: Tensor, stride: Sequence[int]) -> Tensor:
    """(places, outputs / `COLUMNS`, terms, `COLUMNS`), made once, and again when the weights have changed."""
    source = weight.data_ptr(), 0 if weight.is_inference() else weight._version, stride
    known: tuple[object, Tensor] | None = _panels.get(weight)
    if known is None or known[0] != source:
        kernel = _widened(weight if weight.ndim == 5 else weight[..., None], 0).permute(2, 3, 4, 1, 0)
        taps = winograd_taps(kernel.shape, stride)
        matrices = transform_kernel(kernel, taps) if taps else kernel.flatten(0, 3)[None]
        _panels[weight] = known = source, matrices.unflatten(2, (-1, COLUMNS)).transpose(1, 2).contiguous()
    return known[1]


def _steps(layout: _Layout) -> tuple[int, ...]:
    image, _, *others = (step if size > 1 else 0 for size, step in zip(*layout, strict=True))
    return (image, *others, 0)[:4]


def _channels_last(x: Tensor) -> Tensor:
    return x if x.stride(1) == 1 else x.movedim(1, -1).contiguous().movedim(-1, 1)


def _widened(x: Tensor, axis: int) -> Tensor:
    """In float32, with zeros up to a multiple of `COLUMNS` along the axis."""
    lacking = -x.shape[axis] % COLUMNS
    return (functional.pad(x, (0, 0) * (x.ndim - 1 - axis) + (0, lacking)) if lacking else x).float()
