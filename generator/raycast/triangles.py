"""One ray against a mesh, on the CPU: eight boxes or triangles at a time. `trees` lays out the `block`."""

from __future__ import annotations

import math

import numpy as np
from numba.extending import register_jitable

from ...geometry.arrays import Array
from ...geometry.intersect import MISS, Real, choose, larger, reciprocal, root, smaller
from . import atlas, rays
from .compiler import OPTIONS, inlined, stack_array
from .lanes import LANES, Lanes, at_most, first_bit, highest, lane, load, lowest
from .tables import Solid
from .trees import (
    BLOCK_STEP,
    COLOUR_ROW,
    HEADER,
    IMAGE_SIDE,
    LEAF_ROWS,
    LEAVES,
    NODE_SIZE,
    NODES,
    NORMAL_ROW,
)
from .vectors import HALF, ONE, ZERO, Vector, along, cross, dot, either, mix, scaled

_called = register_jitable(**OPTIONS)
_new_stack = stack_array(2, 64)  # seven waiting children on each level
_TINY, _BYTE = np.float32(1e-30), np.float32(2 / 255)


@inlined
def block_start(solid: Solid) -> int:
    return int(solid.block) * BLOCK_STEP


@inlined
def _leaf_start(block: Array, leaf: int) -> int:
    return HEADER + int(block[NODES]) * NODE_SIZE + leaf * int(block[LEAF_ROWS]) * LANES


@inlined
def _slab(block: Array, at: int, o: Real, inverse: Real) -> tuple[Lanes, Lanes]:
    """Where a ray enters and leaves eight slabs along one axis."""
    backwards = LANES * (inverse < ZERO)
    return (load(block, at + backwards) - o) * inverse, (load(block, at + LANES - backwards) - o) * inverse


@inlined
def _sheared(block: Array, at: int, rows: tuple[int, int, int], o: Vector, shear: Vector) -> Lanes:
    """Eight corners in the frame where the ray runs from the origin along z, and z is its t."""
    x, y, z = load(block, at + rows[0]), load(block, at + rows[1]), load(block, at + rows[2]) - o[2]
    return x - o[0] - z * shear[0], y - o[1] - z * shear[1], z * shear[2]


@_called
def hit_mesh(block: Array, o: Vector, d: Vector, limit: Real, any_hit: bool) -> tuple[Real, int]:
    """The t below `limit` at which o + t * d first meets a triangle, and its number; or `limit` and -1.

    With `any_hit` it need not be the first. The test of Woop, Benthin and Wald (2013) lets no ray through
    an edge, and takes triangles from both sides.
    """
    ix, iy, iz = reciprocal(d[0]), reciprocal(d[1]), reciprocal(d[2])
    kz = choose(abs(d[0]) > larger(abs(d[1]), abs(d[2])), 0, choose(abs(d[1]) > abs(d[2]), 1, 2))
    kx, ky = choose(kz == 2, 0, kz + 1), choose(kz == 0, 2, kz - 1)
    rows, origin = (kx * LANES, ky * LANES, kz * LANES), (o[kx], o[ky], o[kz])
    shear = d[kx] / d[kz], d[ky] / d[kz], ONE / d[kz]
    stack, waiting, nodes = _new_stack(), np.uint64(0), int(block[NODES])
    node, found = 0, -1
    while True:
        if node < nodes:
            at = HEADER + node * NODE_SIZE
            x0, x1 = _slab(block, at, o[0], ix)
            y0, y1 = _slab(block, at + 2 * LANES, o[1], iy)
            z0, z1 = _slab(block, at + 4 * LANES, o[2], iz)
            near = highest(highest(x0, y0), highest(z0, ZERO))
            met = at_most(near, lowest(lowest(x1, y1), lowest(z1, limit)))
            if met:  # go on with the nearest child
                first, best = LANES * node + 1, first_bit(met)
                met &= met - 1
                while met:
                    other = first_bit(met)
                    met &= met - 1
                    swap = lane(near, other) < lane(near, best)
                    best, other = choose(swap, other, best), choose(swap, best, other)
                    stack[0, waiting], stack[1, waiting] = first + other, lane(near, other)
                    waiting += np.uint64(1)
                node = first + best
                continue
        else:
            at = _leaf_start(block, node - nodes)
            ax, ay, az = _sheared(block, at, rows, origin, shear)
            bx, by, bz = _sheared(block, at + 3 * LANES, rows, origin, shear)
            cx, cy, cz = _sheared(block, at + 6 * LANES, rows, origin, shear)
            u, v, w = cx * by - cy * bx, ax * cy - ay * cx, bx * ay - by * ax
            low, high = lowest(lowest(u, v), w), highest(highest(u, v), w)
            met = at_most(low * -ONE, ZERO) | at_most(high, ZERO)
            t = (u * az + v * bz + w * cz) / (u + v + w)
            while met:
                index = first_bit(met)
                met &= met - 1
                if ZERO < lane(t, index) < limit:
                    limit, found = lane(t, index), (node - nodes) * LANES + index
            if any_hit and found >= 0:
                return limit, found
        while True:
            if not waiting:
                return limit, found
            waiting -= np.uint64(1)
            if stack[1, waiting] <= limit:
                break
        node = int(stack[0, waiting])


@inlined
def blocks_ray(block: Array, o: Vector, d: Vector) -> bool:
    return hit_mesh(block, o, d, MISS, True)[1] >= 0


@inlined
def _triangle_start(block: Array, triangle: int) -> int:
    """From here on, every eighth number is the triangle's: its `column`."""
    return _leaf_start(block, triangle // LANES) + triangle % LANES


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


@_called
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


@_called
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
    texels, u, v = block[_leaf_start(block, int(block[LEAVES])) :], dot(us, weights), -dot(vs, weights)
    fine, coarse = (
        atlas.bilinear(texels, side, 0, level, u, v),
        atlas.bilinear(texels, side, 0, level + ONE, u, v),
    )
    return mix(fine, coarse, level - np.float32(np.int32(level)))
