"""Convolution by Winograd's minimal filtering (Lavin and Gray, 2016).

A tile of 6 x 6 inputs gives 4 x 4 outputs of a 3 x 3 kernel for 36 products in place of 144. A stride splits
the image into phases, which count as channels of a smaller kernel; one of 2 x 2 gives 5 x 5 outputs. Along z
the convolution is direct. Each block of tiles is transformed, multiplied and transformed back in the cache.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .direct import ConvolutionCode, Geometry
from .machine_code import Value, store_all
from .multiplying import COLUMNS, accumulate, rows_at_once
from .running import rounded_up, task_length

_SIDE = 6
_BLOCK_ROWS = 24
"""More would leave the cache, and fewer would load the weights too often."""


def winograd_taps(kernel: Sequence[int], stride: Sequence[int]) -> int:
    """The side of each phase's kernel, 2 or 3, or 0 where the method does not apply."""
    return next((n for n in (2, 3) if (*kernel[:2], 1) == (n * stride[0], n * stride[1], stride[2])), 0)


def with_phases_joined(g: Geometry) -> Geometry:
    """The same convolution with a stride of 1 along x, where neighbours in memory can count as one pixel.

    The vectors of an image with few channels are then longer.
    """
    n, (image, y, x, z) = g.stride[1], g.input_steps
    if x != g.inputs or g.size[2] > 1 or g.size[1] % n or g.padding[1] % n:
        return g
    size, kernel, stride, padding = ((a, b // n, c) for a, b, c in (g.size, g.kernel, g.stride, g.padding))
    return g._replace(
        inputs=n * g.inputs,
        size=size,
        kernel=kernel,
        stride=stride,
        padding=padding,
        input_steps=(image, y, n * x, z),
    )


def transform_kernel(kernel: Tensor, taps: int) -> Tensor:
    """(y, x, z, inputs, outputs) to (36, terms, outputs): polynomials at 0, 1, -1, 2, -2 and infinity."""
    points, divisors = kernel.new_tensor([[0, 1, -1, 2, -2], [4, -6, -6, 24, 24]])[..., None]
    infinity = kernel.new_tensor([[0] * (taps - 1) + [1]])
    one_way = torch.cat([points ** kernel.new_tensor(range(taps)) / divisors, infinity])
    phases = kernel.unflatten(1, (taps, -1)).unflatten(0, (taps, -1)).permute(0, 2, 4, 1, 3, 5, 6)
    return (torch.kron(one_way, one_way) @ phases.reshape(taps**2, -1)).view(_SIDE**2, -1, kernel.shape[-1])


def _transform_inputs(d: Sequence[Value]) -> Sequence[Value]:
    even, odd, far_even, far_odd = d[4] + -4 * d[2], d[3] + -4 * d[1], d[4] - d[2], d[3] - d[1]
    first, last = 4 * (d[0] - d[2]) + far_even, d[5] - d[3] + -4 * far_odd
    return first, even + odd, even - odd, far_even + 2 * far_odd, far_even + -2 * far_odd, last


def _transform_products(m: Sequence[Value], count: int) -> Sequence[Value]:
    near, far = (m[1] + m[2], m[1] - m[2]), (m[3] + m[4], m[3] - m[4])
    values = [near[i % 2] + 2**i * far[i % 2] for i in range(count)]
    return values[0] + m[0], *values[1:-1], values[-1] + m[5]


class _Tile(NamedTuple):
    """Its first `row` in the block's matrices, and its first output."""

    row: Value
    image: Value
    top: Value
    left: Value


class Winograd(ConvolutionCode):
    """It reads `lanes` input channels at once.

    A block's inputs become one matrix for each place in a tile, with a row for each tile and z. Rows overlap
    in memory as the windows along z do, and the padding between two tiles stays zero.
    """

    @staticmethod
    def layout(geometry: Geometry, threads: int) -> dict[str, int]:
        step = _SIDE + 1 - winograd_taps(geometry.kernel, geometry.stride)
        down, across = (math.ceil(side / step) for side in geometry.out_size[:2])
        tiles, tile_rows = geometry.images * down * across, geometry.size[2] + geometry.padding[2]
        block = math.ceil(min(_BLOCK_ROWS / tile_rows, tiles / threads))
        rows = rounded_up(block * tile_rows, rows_at_once())
        pitch = math.prod(geometry.stride) * geometry.inputs
        # An odd number of cache lines from one matrix to the next spreads them over the cache.
        sizes = (rows + geometry.kernel[2]) * pitch, rows * geometry.outputs
        input_matrix, product_matrix = (rounded_up(size, 2 * COLUMNS) + COLUMNS for size in sizes)
        return {
            "tiles": tiles,
            "down": down,
            "across": across,
            "tile_rows": tile_rows,
            "block": block,
            "pitch": pitch,
            "input_matrix": input_matrix,
            "product_matrix": product_matrix,
            "task": task_length(tiles, threads, block),
            "scratch_size": _SIDE**2 * (COLUMNS + input_matrix + product_matrix),
        }

    def __init__(self, taps: int, lanes: int) -> None:
        super().__init__(
            ["tiles", "down", "across", "tile_rows", "block", "pitch", "input_matrix", "product_matrix"]
        )
        a, self._step, self._lanes = self.arguments, _SIDE + 1 - taps, lanes
        self._halfway, self._inputs = self.scratch, self.scratch + _SIDE**2 * COLUMNS
        self._products = self._inputs + _SIDE**2 * a.input_matrix
        with self.loop(_SIDE**2 * a.input_matrix, COLUMNS) as at:
            (self._inputs + at).store(self.zeros(COLUMNS))
        with self.shared_loop(a.tiles, a.task) as (start, length), self.loop(length, a.block) as done:
            count = a.block.at_most(length - done)
            with self.loop(count) as index:
                self._read(self._tile(start + done, index))
            self._multiply(count * a.tile_rows - a.padding_z)
            with self.loop(count) as index:
                self._write(self._tile(start + done, index))

    def _tile(self, first: Value, index: Value) -> _Tile:
        rest, column = divmod(first + index, self.arguments.across)
        image, row = divmod(rest, self.arguments.down)
        return _Tile(index * self.arguments.tile_rows, image, row * self._step, column * self._step)

    def _read(self, tile: _Tile) -> None:
        a, lanes = self.arguments, self._lanes
        image, ahead = (
            a.input + tile.image * a.input_steps_image,
            a.block * self._step * a.stride_x * a.input_steps_x,
        )
        with self.loop(a.stride_y) as phase_y:
            ys = [(tile.top + i) * a.stride_y + phase_y - a.padding_y for i in range(_SIDE)]
            lines = [y.below(a.size_y).choose(image + y * a.input_steps_y, a.zeros) for y in ys]
            with (
                self.loop(a.stride_x) as phase_x,
                self.loop(a.size_z) as z,
                self.loop(a.inputs, lanes) as channel,
            ):
                with self.loop(_SIDE) as j:
                    x = (tile.left + j) * a.stride_x + (phase_x - a.padding_x)
                    at, halfway = (
                        x * a.input_steps_x + (z * a.input_steps_z + channel),
                        self._halfway + j * lanes,
                    )
                    with self.either(x.below(a.size_x)) as (inside, outside):
                        with inside:
                            column = _transform_inputs([(line + at).load(lanes) for line in lines])
                            store_all(column, halfway, _SIDE * lanes)
                            for line in lines[_SIDE - self._step :]:
                                (line + (at + ahead)).prefetch()
                        with outside:
                            store_all([self.zeros(lanes)] * _SIDE, halfway, _SIDE * lanes)
                term = (phase_y * a.stride_x + phase_x) * a.inputs + channel
                target = self._inputs + ((tile.row + a.padding_z + z) * a.pitch + term)
                with self.loop(_SIDE**2, _SIDE) as place:
                    row = _transform_inputs(_load_six(self._halfway + place * lanes, lanes, lanes))
                    store_all(row, target + place * a.input_matrix, a.input_matrix)

    def _multiply(self, rows: Value) -> None:
        a, terms = self.arguments, self.arguments.kernel_z * self.arguments.pitch
        with (
            self.loop(_SIDE**2) as place,
            self.loop(a.outputs, COLUMNS) as column,
            self.loop(rows, rows_at_once()) as row,
        ):
            first = self._inputs + place * a.input_matrix + row * a.pitch
            inputs = [first + i * a.pitch for i in range(rows_at_once())]
            panel, sums = (
                a.weights + (place * a.outputs + column) * terms,
                [self.zeros(COLUMNS)] * len(inputs),
            )
            accumulate(
                self, sums, inputs, panel, terms, upcoming=lambda term: panel + (terms + term) * COLUMNS
            )
            store_all(sums, self._products + (place * a.product_matrix + column) + row * a.outputs, a.outputs)

    def _write(self, tile: _Tile) -> None:
        a, pixel = self.arguments, self.arguments.out_size_z * self.arguments.outputs
        with self.loop(a.out_size_z) as z, self.loop(a.outputs, COLUMNS) as channel:
            source = self._products + ((tile.row + z) * a.outputs + channel)
            with self.loop(_SIDE) as j:
                column = _load_six(source + j * a.product_matrix, _SIDE * a.product_matrix, COLUMNS)
                store_all(
                    _transform_products(column, self._step), self._halfway + j * COLUMNS, _SIDE * COLUMNS
                )
            bias = (a.bias + channel).load(COLUMNS)
            with self.loop((a.out_size_y - tile.top).at_most(self._step)) as i:
                y, row = tile.top + i, _load_six(self._halfway + i * _SIDE * COLUMNS, COLUMNS, COLUMNS)
                line = (
                    a.output
                    + (z * a.outputs + channel)
                    + (tile.image * a.out_size_y + y) * a.out_size_x * pixel
                )
                for k, value in enumerate(_transform_products(row, self._step)):
                    x = tile.left + k
                    with self.when(x.below(a.out_size_x)):
                        added = self.added_at(tile.image, y, x, z) + channel
                        (added + (a.block * self._step >> a.added_shift) * a.added_steps_x).prefetch()
                        (line + x * pixel).store(self.activated(value + bias + added.load(COLUMNS)))
                        (line + (x + a.block * self._step) * pixel).prefetch()


def _load_six(first: Value, apart: Value | int, lanes: int) -> list[Value]:
    return [(first + i * apart).load(lanes) for i in range(_SIDE)]
