"""The texture bank with its mip maps, as one array, and how kernels look a colour up in it."""

from __future__ import annotations

import cv2
import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.intersect import Real, choose, larger, smaller
from ..textures import BANK_SIZE, TEXTURE_SIDE, texture
from .compiler import inlined
from .vectors import HALF, ONE, ZERO, Vector, mix

LEVELS = TEXTURE_SIDE.bit_length()
PAGE = (4**LEVELS - 1) // 3
"""Texels in all levels of one texture. Level l starts at PAGE - (PAGE >> 2 * l)."""

_texels = np.zeros((BANK_SIZE, PAGE), np.uint32)  # takes memory only where it is written
_filled: set[int] = set()


def load_textures(indices: Array) -> Array:
    """The atlas (BANK_SIZE, PAGE), red in the lowest byte, with at least these textures in it."""
    for index in set(indices.astype(int).tolist()) - _filled:
        if not 0 <= index < BANK_SIZE:
            raise UserError(f"there is no texture {index}; use 0 to {BANK_SIZE - 1}")
        levels = [cv2.cvtColor(texture(index), cv2.COLOR_RGB2RGBA)]
        while len(levels) < LEVELS:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        _texels[index] = np.concatenate([level.view("<u4").ravel() for level in levels])
        _filled.add(index)
    return _texels


@inlined
def mip_level(tiles: Real) -> tuple[Real, Real]:
    """The finer of the two levels for a footprint in tiles, and the weight of the coarser one."""
    texels = smaller(larger(tiles * np.float32(TEXTURE_SIDE), ONE), np.float32(TEXTURE_SIDE - 1))
    level = ZERO
    for step in (4, 2, 1):  # a binary search for the logarithm, good for sides up to 256
        over = texels >= np.float32(1 << step)
        level += choose(over, np.float32(step), ZERO)
        texels *= choose(over, np.float32(1 / (1 << step)), ONE)
    return level, texels - ONE


@inlined
def _floor(a: Real) -> Real:
    """Numba has no floor that returns a float on both the CPU and CUDA."""
    integer = np.float32(np.int32(a))
    return choose(integer > a, integer - ONE, integer)


@inlined
def _texel(texels: Array, at: Real) -> Vector:
    texel = texels[np.int32(at) & 0x7FFFFFFF]  # an index known not to be negative needs no test
    red, green, blue = np.int32(texel & 255), np.int32(texel >> 8 & 255), np.int32(texel >> 16 & 255)
    return np.float32(red), np.float32(green), np.float32(blue)


@inlined
def bilinear(texels: Array, index: Real, level: Real, u: Real, v: Real) -> Vector:
    """The colour, from 0 to 255, at (u, v) tiles in one level of a texture of the flattened atlas."""
    # Numba widens integers to 64 bits; narrowing them again doubles the rays in a vector register.
    down = np.int32(level) & 15
    side, rest = np.int32(TEXTURE_SIDE >> down), np.int32(PAGE >> 2 * down)
    start, last = np.int32(np.int32(index) * PAGE + PAGE - rest), np.int32(side - 1)
    x, y = u * np.float32(side) - HALF, v * np.float32(side) - HALF
    left, top = _floor(x), _floor(y)
    x0, y0 = np.int32(np.int32(left) & last), np.int32(np.int32(top) & last)
    x1, y1 = np.int32(np.int32(x0 + 1) & last), np.int32(np.int32(y0 + 1) & last)
    upper, lower = np.int32(start + y0 * side), np.int32(start + y1 * side)
    above = mix(_texel(texels, upper + x0), _texel(texels, upper + x1), x - left)
    below = mix(_texel(texels, lower + x0), _texel(texels, lower + x1), x - left)
    return mix(above, below, y - top)
