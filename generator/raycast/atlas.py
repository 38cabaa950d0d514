"""The texture bank with its mip maps, as one array, and how kernels look a colour up in it."""

from __future__ import annotations

import threading
from collections.abc import Iterable

import cv2
import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.intersect import Real, choose, larger, smaller
from ..scene import Texture
from ..surfaces.textures import BANK_SIZE, TEXTURE_SIDE, texture
from .compiler import inlined
from .vectors import HALF, ONE, ZERO, Vector, mix

SIDE = np.int32(TEXTURE_SIDE)
PAGE = (4 * TEXTURE_SIDE**2 - 1) // 3
"""Texels in all levels of one texture. Level l starts at PAGE - (PAGE >> 2 * l)."""
_SPARE_PAGES = 256  # after the bank's, for other textures

TEXELS = np.zeros((BANK_SIZE + _SPARE_PAGES, PAGE), np.uint32)  # takes memory only where it is written
"""A page for each texture, with red in the lowest byte."""
CONTENTS: dict[int, int | Texture] = {}
"""What each page holds."""

_spare: dict[Texture, int] = {}  # the page of each, the least recently used first
_lock = threading.Lock()


def load_textures(textures: Iterable[int | Texture]) -> list[int]:
    """The page of each texture, which is put there if need be."""
    with _lock:
        return list(map(_load, textures))


def _load(wanted: int | Texture) -> int:
    if isinstance(wanted, Texture):
        if wanted not in _spare:
            full = len(_spare) == _SPARE_PAGES
            _spare[wanted] = _spare.pop(next(iter(_spare))) if full else BANK_SIZE + len(_spare)
        page = _spare[wanted] = _spare.pop(wanted)
    elif not 0 <= (page := wanted) < BANK_SIZE:
        raise UserError(f"there is no texture {wanted}; use 0 to {BANK_SIZE - 1}")
    if CONTENTS.get(page) != wanted:
        TEXELS[page] = mip_maps(wanted.image if isinstance(wanted, Texture) else texture(page), TEXTURE_SIDE)
        CONTENTS[page] = wanted
    return page


def mip_maps(image: Array, side: int) -> Array:
    """The texels of an RGB image at `side` x `side`, a power of two, and then at each half of that."""
    levels = [cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), (side, side))]
    while len(levels[-1]) > 1:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.concatenate([level.view("<u4").ravel() for level in levels])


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
def unpack(packed: Real) -> Vector:
    """The three lowest bytes of an integer, or of a float that holds one."""
    texel = np.int32(packed)
    red, green, blue = np.int32(texel & 255), np.int32(texel >> 8 & 255), np.int32(texel >> 16 & 255)
    return np.float32(red), np.float32(green), np.float32(blue)


@inlined
def _texel(texels: Array, at: Real) -> Vector:
    return unpack(texels[np.int32(at) & 0x7FFFFFFF])  # an index known not to be negative needs no test


@inlined
def bilinear(texels: Array, full: Real, index: Real, level: Real, u: Real, v: Real) -> Vector:
    """The colour, from 0 to 255, at (u, v) tiles in one level of page `index`, whose side is `full`."""
    # Numba widens integers to 64 bits; narrowing them again doubles the rays in a vector register.
    down, page = np.int32(level) & 15, np.int32((4 * full * full - 1) // 3)
    side, rest = np.int32(full >> down), np.int32(page >> 2 * down)
    start, last = np.int32(np.int32(index) * page + page - rest), np.int32(side - 1)
    x, y = u * np.float32(side) - HALF, v * np.float32(side) - HALF
    left, top = _floor(x), _floor(y)
    x0, y0 = np.int32(np.int32(left) & last), np.int32(np.int32(top) & last)
    x1, y1 = np.int32(np.int32(x0 + 1) & last), np.int32(np.int32(y0 + 1) & last)
    upper, lower = np.int32(start + y0 * side), np.int32(start + y1 * side)
    above = mix(_texel(texels, upper + x0), _texel(texels, upper + x1), x - left)
    below = mix(_texel(texels, lower + x0), _texel(texels, lower + x1), x - left)
    return mix(above, below, y - top)
