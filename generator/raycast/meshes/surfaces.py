"""The normal and the colour of a mesh where a ray has met it. `trees` lays out the `block`."""

from __future__ import annotations

import math

import numpy as np

from ....geometry.arrays import Array
from ....geometry.intersect import Real, larger, reciprocal, root, smaller
from .. import atlas, rays
from ..compiler import called, inlined
from ..tables import Solid
from ..vectors import HALF, ONE, ZERO, Vector, along, cross, dot, either, mix, scaled
from .lanes import LANES
from .traversal import leaf_start
from .trees import (
    BLOCK_STEP,
    COLOUR_ROW,
    IMAGE_SIDE,
    LEAF_ROWS,
    LEAVES,
    NORMAL_ROW,
)

_TINY, _BYTE = np.float32(1e-30), np.float32(2 / 255)


@inlined
def block_start(solid: Solid) -> int:
    return int(solid.block) * BLOCK_STEP


@inlined
def _triangle_start(block: Array, triangle: int) -> int:
    """From here on, every eighth number is the triangle's: its `column`."""
    return leaf_start(block, triangle // LANES) + triangle % LANES


@inlined
def _locate(column: Array, half: Vector, p: Vector) -> tuple[Vector, Vector]:
    """A triangle's normal, twice as long as its area in square metres, and its corners' weights at p."""
    a = (column[0] - p[0]) * half[0], (column[1] - p[1]) * half[1], (column[2] - p[2]) * half[2]
    b = (column[3] - p[0]) * half[0], (column[4] - p[1]) * half[1], (column[5] - p[2]) * half[2]
    c = (column[6] - p[0]) * half[0], (column[7] - p[1]) * half[1], (column[8] - p[2]) * half[2]
    normal = cross(along(b, -ONE, a), along(c, -ONE, a))
    u, v, w = abs(dot(cross(b, c), normal)), abs(dot(cross(c, a), normal)), abs(dot(cross(a, b), normal))
    total = u + v + w
    return normal, either(total > _TINY, scaled((u, v, w), ONE / total), (ONE, ZERO, ZERO))


@inlined
def _blend(column: Array, row: int, weights: Vector) -> Vector:
    """Of three packed values, from 0 to 255."""
    a, b, c = atlas.unpack(column[row]), atlas.unpack(column[row + 1]), atlas.unpack(column[row + 2])
    return along(along(scaled(a, weights[0]), weights[1], b), weights[2], c)


@called
def surface(
    block: Array, solid: Solid, triangle: int, x: Real, y: Real, t: Real
) -> tuple[Vector, Real, Real]:
    """As `rays.surface`. The material's texture is laid on along the axis that a triangle faces most."""
    p, half = rays.unit_point(solid, x, y, t), solid.half
    column = block[_triangle_start(block, triangle) :: LANES]
    flat, weights = _locate(column, half, p)
    flat = scaled(flat, reciprocal(root(dot(flat, flat))))
    normal = flat
    if column[NORMAL_ROW] >= ZERO:
        smooth = along((-ONE, -ONE, -ONE), _BYTE, _blend(column, NORMAL_ROW, weights))
        sight = along(p, -ONE, solid.origin)
        sight = sight[0] * half[0], sight[1] * half[1], sight[2] * half[2]
        # At an outline the smooth normal may point away from the eye, and would be turned inwards.
        normal = either(dot(smooth, sight) * dot(flat, sight) > ZERO, smooth, flat)
    on_z = abs(flat[2]) >= larger(abs(flat[0]), abs(flat[1]))
    u, v = rays.box_chart(half, p, flat, (abs(flat[0]) >= abs(flat[1])) & ~on_z, on_z)
    return rays.placed(solid, (normal[0] * half[0], normal[1] * half[1], normal[2] * half[2]), u, v)


@inlined
def has_colours(block: Array) -> bool:
    return block[LEAF_ROWS] > COLOUR_ROW


@called
def albedo(block: Array, half: Vector, triangle: int, p: Vector, footprint: Real) -> Vector:
    """A mesh's own colour, from 0 to 255, at a point of the unit frame, over `footprint` metres."""
    column, side = block[_triangle_start(block, triangle) :: LANES], np.int32(block[IMAGE_SIDE])
    normal, weights = _locate(column, half, p)
    if not side:
        return _blend(column, COLOUR_ROW, weights)
    us = column[COLOUR_ROW], column[COLOUR_ROW + 2], column[COLOUR_ROW + 4]
    vs = column[COLOUR_ROW + 1], column[COLOUR_ROW + 3], column[COLOUR_ROW + 5]
    tiles = abs((us[1] - us[0]) * (vs[2] - vs[0]) - (us[2] - us[0]) * (vs[1] - vs[0]))
    width = footprint * root(tiles * reciprocal(root(dot(normal, normal)))) * np.float32(side)
    level = np.float32(math.log2(smaller(larger(width, ONE), np.float32(side) - HALF)))
    texels, u, v = block[leaf_start(block, int(block[LEAVES])) :], dot(us, weights), -dot(vs, weights)
    fine, coarse = (
        atlas.bilinear(texels, side, 0, level, u, v),
        atlas.bilinear(texels, side, 0, level + ONE, u, v),
    )
    return mix(fine, coarse, level - np.float32(np.int32(level)))
