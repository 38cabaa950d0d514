"""Convolution as it is defined, for the kernels that Winograd's method does not suit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .machine_code import Function, Value
from .multiplying import COLUMNS, accumulate, rows_at_once
from .running import task_length

_BLOCK = 48
"""The outputs that share each load of the weights."""

_POINTER = 2  # Floats.


class Geometry(NamedTuple):
    """A convolution over y, x and z, with channels last in memory. The output is contiguous.

    `input_steps` and `added_steps` are the floats from one image, y, x and z to the next. `added` is
    read at y and x shifted right by `added_shift` bits.
    """

    images: int
    inputs: int
    outputs: int
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    input_steps: tuple[int, ...]
    added_steps: tuple[int, ...]
    added_shift: int

    @property
    def out_size(self) -> tuple[int, ...]:
        axes = zip(self.size, self.padding, self.kernel, self.stride, strict=True)
        return tuple((size + 2 * padding - side) // stride + 1 for size, padding, side, stride in axes)

    def integers(self) -> dict[str, int]:
        """Each of the tuples gives a name for each axis, such as `stride_x`."""
        named = {name: getattr(self, name) for name in _COUNTS}
        for name in _BY_AXIS:
            named |= zip(_axes(name), getattr(self, name), strict=True)
        return named


_COUNTS = ("inputs", "outputs", "added_shift")
_BY_AXIS = ("size", "out_size", "kernel", "stride", "padding", "input_steps", "added_steps")


def _axes(name: str) -> list[str]:
    return [f"{name}_{axis}" for axis in ("image", "y", "x", "z")[0 if name.endswith("steps") else 1 :]]


class ConvolutionCode(Function):
    """What the methods share. Each thread has `scratch` of its own."""

    def __init__(self, integers: Sequence[str]) -> None:
        shared = [*_COUNTS, *(axis for name in _BY_AXIS for axis in _axes(name)), "scratch_size", "task"]
        pointers = ("input", "weights", "bias", "slope", "added", "output", "scratch", "zeros")
        super().__init__(pointers, [*shared, *integers])
        self.scratch = self.arguments.scratch + self.thread * self.arguments.scratch_size
        self._slope = self.arguments.slope.load(1).repeated(COLUMNS)

    def added_at(self, image: Value, y: Value, x: Value, z: Value) -> Value:
        a = self.arguments
        pixel = (x >> a.added_shift) * a.added_steps_x + (y >> a.added_shift) * a.added_steps_y
        return a.added + (image * a.added_steps_image + z * a.added_steps_z) + pixel

    def activated(self, value: Value) -> Value:
        return value.maximum(value * self._slope)


class Direct(ConvolutionCode):
    """For each output of a block it lists where the inputs are, so that none is copied."""

    @staticmethod
    def layout(geometry: Geometry, threads: int) -> dict[str, int]:
        positions, taps = geometry.images * math.prod(geometry.out_size), math.prod(geometry.kernel)
        return {
            "positions": positions,
            "taps": taps,
            "ahead": _BLOCK * geometry.inputs * geometry.stride[1] * geometry.stride[2],
            "task": task_length(positions, threads, _BLOCK),
            "scratch_size": (1 + taps) * _BLOCK * _POINTER,
        }

    def __init__(self) -> None:
        super().__init__(["positions", "taps", "ahead"])
        a = self.arguments
        with self.shared_loop(a.positions, a.task) as (start, length), self.loop(length, _BLOCK) as done:
            with self.loop(_BLOCK) as row:
                self._list((start + done + row).at_most(a.positions - 1), self.scratch + row * _POINTER)
            with (
                self.loop(a.outputs, COLUMNS) as column,
                self.loop((length - done).at_most(_BLOCK), rows_at_once()) as row,
            ):
                self._multiply(start + done + row, column, self.scratch + row * _POINTER)

    def _list(self, position: Value, entry: Value) -> None:
        a = self.arguments
        rest, z = divmod(position, a.out_size_z)
        rest, x = divmod(rest, a.out_size_x)
        image, y = divmod(rest, a.out_size_y)
        entry.store(self.added_at(image, y, x, z))
        with self.loop(a.kernel_y) as i, self.loop(a.kernel_x) as j, self.loop(a.kernel_z) as k:
            y, x = y * a.stride_y - a.padding_y + i, x * a.stride_x - a.padding_x + j
            z = z * a.stride_z - a.padding_z + k
            place = (
                image * a.input_steps_image + y * a.input_steps_y + x * a.input_steps_x + z * a.input_steps_z
            )
            inside = y.below(a.size_y) & x.below(a.size_x) & z.below(a.size_z)
            tap = (i * a.kernel_x + j) * a.kernel_z + k
            (entry + (1 + tap) * _BLOCK * _POINTER).store(inside.choose(a.input + place, a.zeros))
            with self.loop(a.inputs, COLUMNS) as channel:
                (a.input + place + (a.ahead + channel)).prefetch()

    def _multiply(self, position: Value, column: Value, entry: Value) -> None:
        a, rows = self.arguments, range(rows_at_once())
        bias = (a.bias + column).load(COLUMNS)
        added = [(entry + i * _POINTER).load_pointer() + column for i in rows]
        sums = [bias + place.load(COLUMNS) for place in added]
        with self.loop(a.taps, 1, sums) as tap:
            inputs = [(entry + (1 + tap) * _BLOCK * _POINTER + i * _POINTER).load_pointer() for i in rows]
            accumulate(self, sums, inputs, a.weights + (column * a.taps + tap * COLUMNS) * a.inputs, a.inputs)
        for i in rows:
            target = a.output + column + (position + i).at_most(a.positions - 1) * a.outputs
            target.store(self.activated(sums[i]))
            (target + _BLOCK * a.outputs).prefetch()
            (added[i] + _BLOCK * a.outputs).prefetch()
