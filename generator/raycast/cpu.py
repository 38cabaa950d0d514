"""The CPU kernels: an image tile by tile, on one thread, without the GIL, cached on disk."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numba import njit

from ...geometry.arrays import Array
from ...geometry.compiling import cached
from ...geometry.intersect import MISS, choose
from ...geometry.mesh_model import MeshModel
from ...geometry.raycast import Window
from . import packets, rays
from .atlas import TEXELS
from .compiler import OPTIONS, cache_key, inlined
from .meshes import traversal
from .meshes.trees import BLOCK_STEP, load_models
from .packets import COLOUR, DEPTH, OWNER, RAYS, SIDE, X, Y, new_packet
from .tables import read_eye
from .vectors import HALF, ZERO

_SUBPIXELS = np.array(rays.SUBPIXELS)
_EXTRA = len(_SUBPIXELS)
_SKIP_NONE = np.zeros((0, 0), bool)
_PIXELS, _OUTLINES, _SHADOWS = range(3)  # what `paint` is asked for


@inlined
def _aim_at_tile(packet: Array, x0: int, y0: int) -> None:
    for i in range(RAYS):
        packet[X, i], packet[Y, i] = np.int32(x0 + (i & SIDE - 1)), np.int32(y0 + i // SIDE)


@inlined
def _cancel_rays(packet: Array, x0: int, y0: int, skip: Array) -> None:
    for row in range(min(SIDE, skip.shape[0] - y0)):
        for column in range(min(SIDE, skip.shape[1] - x0)):
            if skip[y0 + row, x0 + column]:
                packet[X, row * SIDE + column] = np.nan


@inlined
def _store(packet: Array, quantity: int, x0: int, y0: int, image: Array) -> None:
    for row in range(min(SIDE, image.shape[0] - y0)):
        pixels = image[y0 + row, x0:]
        if len(pixels) >= SIDE:  # a fixed count compiles to a few vector moves
            for column in range(SIDE):
                pixels[column] = packet[quantity, row * SIDE + column]
        else:
            for column in range(len(pixels)):
                pixels[column] = packet[quantity, row * SIDE + column]


@inlined
def _write_ids(packet: Array, ids: Array) -> None:
    """Write each ray's object id into X."""
    for i in range(RAYS):
        packet[X, i] = ZERO
    k = packets.next_owner(packet, len(ids))
    while k >= 0:
        id_ = np.float32(ids[k])
        for i in range(RAYS):
            packet[X, i] = choose(packet[OWNER, i] == np.float32(k), id_, packet[X, i])
        k = packets.next_owner(packet, k)


@inlined
def _store_colour(packet: Array, x0: int, y0: int, image: Array) -> None:
    for row in range(min(SIDE, image.shape[0] - y0)):
        pixels = image[y0 + row, x0:]
        for column in range(min(SIDE, len(pixels))):
            i = np.uint64(row * SIDE + column)
            for channel in range(3):
                pixels[column, channel] = np.int32(packet[COLOUR + channel, i] + HALF)


@inlined
def _aim_at_outlines(packet: Array, x0: int, y0: int, owners: Array, pixel: int) -> tuple[int, int]:
    """Fill the packet from pixel number `pixel` of a tile on; returns the rays and the next pixel."""
    count = 0
    while pixel < RAYS and count < RAYS:
        x, y = x0 + pixel % SIDE, y0 + pixel // SIDE
        pixel += 1
        if y < owners.shape[0] and x < owners.shape[1] and rays.on_outline(owners, y, x):
            for extra in range(_EXTRA):
                packet[X, count], packet[Y, count] = x + _SUBPIXELS[extra, 0], y + _SUBPIXELS[extra, 1]
                count += 1
    if count:
        for i in range(count, RAYS):
            packet[X, i], packet[Y, i] = packet[X, 0], packet[Y, 0]
    return count, pixel


@inlined
def _store_outlines(packet: Array, count: int, image: Array) -> None:
    for first in range(0, count, _EXTRA):
        x, y = int(packet[X, first] + HALF), int(packet[Y, first] + HALF)
        for channel in range(3):
            total = ZERO
            for extra in range(_EXTRA):
                total += packet[COLOUR + channel, first + extra]
            image[y, x, channel] = np.int32(total / np.float32(_EXTRA) + HALF)


def _compile(key: int) -> tuple[Callable[..., int], ...]:
    kernel = cached(njit, nogil=True, **OPTIONS)

    def trace(
        table: Array,
        meshes: Array,
        ids: Array,
        left: int,
        top: int,
        skip: Array,
        depth: Array,
        instances: Array,
    ) -> int:
        packet = new_packet()
        for y0 in range(0, depth.shape[0], SIDE):
            for x0 in range(0, depth.shape[1], SIDE):
                _aim_at_tile(packet, left + x0, top + y0)
                _cancel_rays(packet, x0, y0, skip)
                packets.trace(table, meshes, left + x0, top + y0, packet)
                _write_ids(packet, ids)
                _store(packet, DEPTH, x0, y0, depth)
                _store(packet, X, x0, y0, instances)
        return key

    def paint(
        table: Array,
        meshes: Array,
        column: Array,
        texels: Array,
        task: int,
        image: Array,
        depth: Array,
        owners: Array,
    ) -> int:
        packet, eye = new_packet(), read_eye(column)
        height, width = depth.shape if task == _SHADOWS else image.shape[:2]
        for y0 in range(0, height, SIDE):
            for x0 in range(0, width, SIDE):
                pixel = 0
                while pixel < RAYS:
                    if task == _OUTLINES:
                        count, pixel = _aim_at_outlines(packet, x0, y0, owners, pixel)
                        if not count:
                            break
                    else:
                        _aim_at_tile(packet, x0, y0)
                        count, pixel = RAYS, RAYS
                    packets.trace(table, meshes, x0, y0, packet)
                    packets.light(table, meshes, eye, packet)
                    if task == _SHADOWS:
                        packets.measure_shadows(eye, packet)
                        _store(packet, COLOUR, x0, y0, depth)
                        break
                    packets.paint(table, meshes, eye, texels, packet)
                    if task == _OUTLINES:
                        _store_outlines(packet, count, image)
                    else:
                        _store(packet, DEPTH, x0, y0, depth)
                        _store(packet, OWNER, x0, y0, owners)
                        _store_colour(packet, x0, y0, image)
        return key

    def probe(block: Array, origins: Array, directions: Array, free: Array) -> int:
        batch = traversal.new_batch()
        for i in range(len(origins)):
            origin = origins[i, 0], origins[i, 1], origins[i, 2]
            for j in range(len(directions)):
                traversal.put_ray(
                    batch, j, origin, (directions[j, 0], directions[j, 1], directions[j, 2]), MISS, j
                )
            traversal.hit_mesh(block, batch, len(directions))
            for j in range(len(directions)):
                free[i, j] = batch[j, traversal.TRIANGLE] < ZERO
        return key

    return kernel(trace), kernel(paint), kernel(probe)


_trace, _paint, _probe = _compile(cache_key())


def trace_window(
    table: Array, meshes: Array, ids: Array, window: Window, skip: Array = _SKIP_NONE
) -> tuple[Array, Array]:
    """z (float32, infinity for nothing) and, of `ids` (n,) uint16, the nearest primitive's, or 0.

    Pixels where the mask `skip` is true meet nothing.
    """
    depth, instances = np.empty(window.shape, np.float32), np.empty(window.shape, np.uint16)
    _trace(table, meshes, ids, window.x0, window.y0, skip, depth, instances)
    return depth, instances


def render_view(
    table: Array, meshes: Array, eye: Array, shape: tuple[int, int], antialias: bool, with_depth: bool
) -> tuple[Array, Array]:
    """One eye's RGB uint8 image, and z with infinity for nothing, which is empty unless asked for."""
    image = np.empty((*shape, 3), np.uint8)
    depth = np.empty(shape if with_depth else (0, 0), np.float32)
    owners = np.empty(shape if antialias else (0, 0), np.int32)
    _paint(table, meshes, eye, TEXELS.ravel(), _PIXELS, image, depth, owners)
    if antialias:
        _paint(table, meshes, eye, TEXELS.ravel(), _OUTLINES, image, depth, owners)
    return image, depth


def trace_shadows(table: Array, meshes: Array, eye: Array, shape: tuple[int, int]) -> Array:
    """At each pixel in a cast shadow, the cosine of the light that is missing; elsewhere 0."""
    cosines, no_image, no_owners = (
        np.empty(shape, np.float32),
        np.empty((0, 0, 3), np.uint8),
        np.empty((0, 0), np.int32),
    )
    _paint(table, meshes, eye, TEXELS.ravel(), _SHADOWS, no_image, cosines, no_owners)
    return cosines


def free_rays(model: MeshModel, origins: Array, directions: Array) -> Array:
    """(n, m): whether the ray from each of `origins` (n, 3) along each of `directions` (m, 3) misses it.

    There are at most `traversal.BATCH` directions.
    """
    meshes, blocks = load_models([model])
    origins, directions = (
        np.ascontiguousarray(a / model.size * 2, np.float32) for a in (origins, directions)
    )
    free = np.empty((len(blocks), len(origins), len(directions)), bool)
    for number, result in zip(blocks, free, strict=True):
        _probe(meshes[number * BLOCK_STEP :], origins, directions, result)
    return free.all(axis=0)
