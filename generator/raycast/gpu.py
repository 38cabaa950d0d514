"""The CUDA kernels: one thread takes one pixel through the same `rays` as the CPU does."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numba import cuda

from ...geometry.arrays import Array
from ...geometry.compiling import cached
from ...geometry.errors import UserError
from ...geometry.intersect import MISS, Real
from ...system.extras import install_advice
from . import atlas, rays
from .compiler import cache_key, inlined
from .tables import CUBOID, TEXTURE, Eye, read_eye, read_solid
from .vectors import HALF, ONE, ZERO, Vector, along, dot, mix

_BLOCK = (16, 8)
_WEIGHT = np.float32(1 / len(rays.SUBPIXELS))


@inlined
def _nearest(table: Array, x: Real, y: Real) -> tuple[Real, int]:
    depth, owner = MISS, -1
    for k in range(table.shape[1]):
        solid = read_solid(table, k)
        t = rays.depth_of(CUBOID, solid, x, y)  # every solid lies in its box, which is cheaper to meet
        if t < MISS and solid.shape != CUBOID:
            t = rays.depth_of(solid.shape, solid, x, y)
        if rays.hides(t, depth):
            depth, owner = t, k
    return depth, owner


@inlined
def _sunlit(table: Array, point: Vector) -> Real:
    for k in range(table.shape[1]):
        solid = read_solid(table, k)
        if rays.shadow_of(CUBOID, solid, point) < MISS and rays.shadow_of(solid.shape, solid, point) < MISS:
            return ZERO
    return ONE


@inlined
def _sample(table: Array, eye: Eye, texels: Array, x: Real, y: Real) -> tuple[Vector, Real, int]:
    """The colour, depth and owner of one ray."""
    t, owner = _nearest(table, x, y)
    colour = ZERO, ZERO, ZERO
    if owner >= 0:
        solid, ray = read_solid(table, owner), rays.direction(eye, x, y)
        normal, u, v = rays.surface(solid.shape, solid, x, y, t)
        normal = rays.facing(normal, ray)
        level, blend = atlas.mip_level(rays.footprint(eye, ray, t, normal) * solid.density)
        fine = atlas.bilinear(texels, atlas.SIDE, solid.texture, level, u, v)
        albedo = mix(fine, atlas.bilinear(texels, atlas.SIDE, solid.texture, level + ONE, u, v), blend)
        sunlit = ZERO
        if dot(normal, eye.lights[0][0]) > ZERO:
            sunlit = _sunlit(table, rays.lifted(ray, t, normal))
        colour = rays.shade(eye, ray, normal, albedo, solid.gloss, sunlit)
    return rays.displayed(eye, colour, owner >= 0), t, owner


def make_kernel(key: int) -> Any:
    """The uncompiled kernel. `key` is there only for Numba's cache, and is never -1."""

    def paint(
        table: Array, column: Array, texels: Array, outlines: bool, image: Array, depth: Array, owners: Array
    ) -> None:
        x, y = cuda.grid(2)
        if key == -1 or y >= image.shape[0] or x >= image.shape[1]:
            return
        eye = read_eye(column)
        if not outlines:
            colour, depth[y, x], owners[y, x] = _sample(table, eye, texels, np.float32(x), np.float32(y))
        elif rays.on_outline(owners, y, x):
            colour = ZERO, ZERO, ZERO
            for dx, dy in rays.SUBPIXELS:
                extra = _sample(table, eye, texels, np.float32(x) + dx, np.float32(y) + dy)[0]
                colour = along(colour, _WEIGHT, extra)
        else:
            return
        for channel in range(3):
            image[y, x, channel] = np.int32(colour[channel] + HALF)

    return paint


@functools.cache
def _open_device(number: int) -> tuple[Any, Any, dict[int, object]]:
    """The kernel, the atlas on the device, and what its pages hold."""
    kernel = cached(cuda.jit)(make_kernel(cache_key()))
    return kernel, cuda.device_array(atlas.TEXELS.size, np.uint32), {}


def render_view(
    table: Array,
    meshes: Array,
    eye: Array,
    shape: tuple[int, int],
    antialias: bool,
    with_depth: bool,
    number: int = 0,
) -> tuple[Array, Array]:
    """As `cpu.render_view`, on CUDA device `number`."""
    if len(meshes):
        raise UserError('the CUDA ray caster draws only primitives; render meshes with `device="cpu"`')
    if not cuda.is_available():
        raise UserError(f"Numba finds no usable CUDA; {install_advice('cuda')}, or use the device cpu")
    if number >= len(cuda.gpus):
        raise UserError(f"there is no device cuda:{number}; the last is cuda:{len(cuda.gpus) - 1}")
    with cuda.gpus[number]:
        kernel, texels, uploaded = _open_device(number)
        for page in set(table[TEXTURE].astype(int).tolist()):
            if uploaded.get(page) != atlas.CONTENTS[page]:
                texels[page * atlas.PAGE : (page + 1) * atlas.PAGE].copy_to_device(atlas.TEXELS[page])
                uploaded[page] = atlas.CONTENTS[page]
        image = cuda.device_array((*shape, 3), np.uint8)
        depth, owners = cuda.device_array(shape, np.float32), cuda.device_array(shape, np.int32)
        scene = cuda.to_device(table), cuda.to_device(eye), texels
        launch = kernel[(-(-shape[1] // _BLOCK[0]), -(-shape[0] // _BLOCK[1])), _BLOCK]
        launch(*scene, False, image, depth, owners)
        if antialias:
            launch(*scene, True, image, depth, owners)
        return image.copy_to_host(), depth.copy_to_host() if with_depth else np.empty((0, 0), np.float32)
