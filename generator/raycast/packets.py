"""A packet of rays on the CPU, taken through each step of `rays` by one vectorised loop.

A packet is an array with a row for each quantity and a column for each ray. Before its rays meet a
primitive, the beam that holds them all is tried against the primitive's box. Rays that meet a
mesh's box go through its tree as one batch.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...geometry.arrays import Array
from ...geometry.intersect import MISS, Real, choose, larger, smaller
from . import atlas, rays
from .compiler import inlined, stack_array
from .meshes import surfaces, traversal
from .tables import CUBOID, CYLINDER, MESH, SPHERE, Eye, Solid, read_solid
from .vectors import HALF, ONE, ZERO, Matrix, Vector, apply, dot, either, mix, vector_at

SIDE = 16
RAYS = SIDE * SIDE

X, Y, DEPTH, OWNER = 0, 1, 2, 3
COLOUR, _NORMAL, _POINT = 4, 7, 10
_U, _V, _DENSITY, _TEXTURE, _GLOSS, _LEVEL, _BLEND, _SUNLIT = range(13, 21)
_TRIANGLE, _BOX = 21, 22
_NEAR = 23  # not of rays: 1 for each primitive of a batch that the beam may meet
_ROWS = 24
_FAR = np.float32(1 << 13)  # metres; shadows farther away may be missed
_SLACK = np.float32(1.0001)


new_packet = stack_array(_ROWS, RAYS)


@inlined
def _put(packet: Array, row: int, i: int, vector: Vector) -> None:
    packet[row, i], packet[row + 1, i], packet[row + 2, i] = vector


@inlined
def _put_if(condition: Real, packet: Array, row: int, i: int, vector: Vector) -> None:
    _put(packet, row, i, either(condition, vector, vector_at(packet, row, i)))


@inlined
def _passes_square(o: Vector, wide: Vector, d: Vector, spread: Vector, i: int, j: int) -> bool:
    """Seen along the third axis, does the whole beam pass the square or, along axis i, leave it?"""
    reach_i, reach_j = abs(d[i]) + spread[i], abs(d[j]) + spread[j]
    slack = abs(o[i]) * spread[j] + abs(o[j]) * spread[i] + wide[i] * reach_j + wide[j] * reach_i
    beside = abs(o[i] * d[j] - o[j] * d[i]) > (reach_i + reach_j + slack) * _SLACK
    return beside | ((abs(o[i]) - wide[i] > ONE) & (choose(o[i] > ZERO, d[i], -d[i]) >= spread[i]))


@inlined
def _may_meet(o: Vector, wide: Vector, d: Vector, spread: Vector) -> Real:
    """0 if no ray from within o +- wide, along a direction within d +- spread, meets the unit cube."""
    first, second = _passes_square(o, wide, d, spread, 0, 1), _passes_square(o, wide, d, spread, 1, 2)
    return choose(first | second | _passes_square(o, wide, d, spread, 2, 0), ZERO, ONE)


@inlined
def _extent(matrix: Matrix, half: Vector) -> Vector:
    """The half sides of the box that holds a box after a matrix."""
    a, b, c = matrix
    return (
        dot((abs(a[0]), abs(a[1]), abs(a[2])), half),
        dot((abs(b[0]), abs(b[1]), abs(b[2])), half),
        dot((abs(c[0]), abs(c[1]), abs(c[2])), half),
    )


@inlined
def _for_shape(
    loop: Callable[[int, Solid, Real, Array], None],
    mesh_loop: Callable[[Array, Solid, Real, Array], None],
    table: Array,
    meshes: Array,
    k: int,
    packet: Array,
) -> None:
    """With its shape a constant, each of the three calls of `loop` compiles to a loop that has no branch."""
    solid, owner = read_solid(table, k), np.float32(k)
    if solid.shape == CUBOID:
        loop(CUBOID, solid, owner, packet)
    elif solid.shape == SPHERE:
        loop(SPHERE, solid, owner, packet)
    elif solid.shape == CYLINDER:
        loop(CYLINDER, solid, owner, packet)
    else:
        mesh_loop(meshes[surfaces.block_start(solid) :], solid, owner, packet)


@inlined
def _meet(shape: int, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        t = rays.depth_of(shape, solid, packet[X, i], packet[Y, i])
        nearer = rays.hides(t, packet[DEPTH, i])
        packet[OWNER, i] = choose(nearer, owner, packet[OWNER, i])
        packet[DEPTH, i] = choose(nearer, t, packet[DEPTH, i])


@inlined
def _meet_mesh(block: Array, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        packet[_BOX, i] = rays.depth_of(CUBOID, solid, packet[X, i], packet[Y, i])
    batch, count = traversal.new_batch(), 0
    for i in range(RAYS):
        if packet[_BOX, i] < MISS:
            ray = apply(solid.pixel_to_unit, (packet[X, i], packet[Y, i], ONE))
            traversal.put_ray(batch, count, solid.origin, ray, packet[DEPTH, i], i)
            count += 1
    traversal.hit_mesh(block, batch, count)
    for row in range(count):
        i, t = int(batch[row, traversal.NUMBER]), batch[row, traversal.LIMIT]
        if rays.hides(t, packet[DEPTH, i]):
            packet[DEPTH, i], packet[OWNER, i], packet[_TRIANGLE, i] = (
                t,
                owner,
                batch[row, traversal.TRIANGLE],
            )


@inlined
def trace(table: Array, meshes: Array, x0: int, y0: int, packet: Array) -> None:
    """From X and Y, in the tile that starts at (x0, y0), to DEPTH and OWNER: a column of the table, or -1."""
    for i in range(RAYS):
        packet[DEPTH, i], packet[OWNER, i] = MISS, -ONE
    middle, half = np.float32((SIDE - 1) / 2), np.float32(SIDE / 2)
    centre = np.float32(x0) + middle, np.float32(y0) + middle, ONE
    for first in range(0, table.shape[1], RAYS):
        batch = min(RAYS, table.shape[1] - first)
        for i in range(batch):
            solid = read_solid(table, np.uint64(first + i))
            ray = apply(solid.pixel_to_unit, centre)
            spread = _extent(solid.pixel_to_unit, (half, half, ZERO))
            packet[_NEAR, i] = _may_meet(solid.origin, (ZERO, ZERO, ZERO), ray, spread)
        for i in range(batch):
            if packet[_NEAR, i]:
                _for_shape(_meet, _meet_mesh, table, meshes, first + i, packet)


@inlined
def next_owner(packet: Array, before: Real) -> Real:
    """The largest OWNER below `before`, or -1."""
    found = np.int32(-1)
    for i in range(RAYS):
        owner = np.int32(packet[OWNER, i])
        found = larger(found, choose(owner < np.int32(before), owner, np.int32(-1)))
    return found


@inlined
def _read_surface(shape: int, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        normal, u, v = rays.surface(shape, solid, packet[X, i], packet[Y, i], packet[DEPTH, i])
        own = packet[OWNER, i] == owner
        _put_if(own, packet, _NORMAL, i, normal)
        _put_if(own, packet, _U, i, (u, v, solid.density))
        packet[_TEXTURE, i] = choose(own, solid.texture, packet[_TEXTURE, i])
        packet[_GLOSS, i] = choose(own, solid.gloss, packet[_GLOSS, i])


@inlined
def _read_mesh_surface(block: Array, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        if packet[OWNER, i] == owner:
            x, y, t, triangle = packet[X, i], packet[Y, i], packet[DEPTH, i], int(packet[_TRIANGLE, i])
            normal, u, v = surfaces.surface(block, solid, triangle, x, y, t)
            _put(packet, _NORMAL, i, normal)
            _put(packet, _U, i, (u, v, solid.density))
            packet[_TEXTURE, i], packet[_GLOSS, i] = solid.texture, solid.gloss


@inlined
def _find_surfaces(table: Array, meshes: Array, eye: Eye, packet: Array) -> None:
    for i in range(RAYS):  # what rays into the sky keep
        _put(packet, _NORMAL, i, (ZERO, ZERO, ONE))
        packet[_U, i] = packet[_V, i] = packet[_TEXTURE, i] = packet[_GLOSS, i] = ZERO
        packet[_DENSITY, i] = ONE
    k = next_owner(packet, table.shape[1])
    while k >= 0:
        _for_shape(_read_surface, _read_mesh_surface, table, meshes, k, packet)
        k = next_owner(packet, k)
    for i in range(RAYS):
        ray, met = rays.direction(eye, packet[X, i], packet[Y, i]), packet[OWNER, i] >= ZERO
        t, normal = choose(met, packet[DEPTH, i], ZERO), rays.facing(vector_at(packet, _NORMAL, i), ray)
        _put(packet, _NORMAL, i, normal)
        _put(packet, _POINT, i, rays.lifted(ray, t, normal))
        tiles = rays.footprint(eye, ray, t, normal) * packet[_DENSITY, i]
        packet[_LEVEL, i], packet[_BLEND, i] = atlas.mip_level(tiles)
        packet[_SUNLIT, i] = choose(met & (dot(normal, eye.lights[0][0]) > ZERO), ONE, ZERO)


@inlined
def _sunlit_span(packet: Array, row: int) -> tuple[Real, Real]:
    """The middle and half the length of the range that the sunlit rays cover in one row."""
    # Integers, because the compiler will not vectorise the minimum of floats that might be NaN.
    low, high, step = np.int32(1 << 30), np.int32(-1 << 30), np.float32(2**-16)
    for i in range(RAYS):
        value = np.int32(larger(smaller(packet[row, i], _FAR), -_FAR) / step)
        low = smaller(low, choose(packet[_SUNLIT, i] > ZERO, value, np.int32(1 << 30)))
        high = larger(high, choose(packet[_SUNLIT, i] > ZERO, value, np.int32(-1 << 30)))
    return np.float32(high + low) * HALF * step, np.float32(high - low + 2) * HALF * step


@inlined
def _darken(shape: int, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        blocked = rays.shadow_of(shape, solid, vector_at(packet, _POINT, i)) < MISS
        packet[_SUNLIT, i] = choose(blocked, ZERO, packet[_SUNLIT, i])


@inlined
def _darken_by_mesh(block: Array, solid: Solid, owner: Real, packet: Array) -> None:
    for i in range(RAYS):
        t = rays.shadow_of(CUBOID, solid, vector_at(packet, _POINT, i))
        packet[_BOX, i] = choose(packet[_SUNLIT, i] > ZERO, t, MISS)
    batch, count = traversal.new_batch(), 0
    for i in range(RAYS):
        if packet[_BOX, i] < MISS:
            start = rays.to_unit(solid, vector_at(packet, _POINT, i))
            traversal.put_ray(batch, count, start, solid.sun, MISS, i)
            count += 1
    traversal.hit_mesh(block, batch, count)
    for row in range(count):
        packet[_SUNLIT, int(batch[row, traversal.NUMBER])] = batch[row, traversal.TRIANGLE] < ZERO


@inlined
def _cast_shadows(table: Array, meshes: Array, packet: Array) -> None:
    x, y, z = _sunlit_span(packet, _POINT), _sunlit_span(packet, _POINT + 1), _sunlit_span(packet, _POINT + 2)
    if x[1] < ZERO:
        return
    for first in range(0, table.shape[1], RAYS):
        batch = min(RAYS, table.shape[1] - first)
        for i in range(batch):
            solid = read_solid(table, np.uint64(first + i))
            start = rays.to_unit(solid, (x[0], y[0], z[0]))
            wide = _extent(solid.to_unit, (x[1], y[1], z[1]))
            packet[_NEAR, i] = _may_meet(start, wide, solid.sun, (ZERO, ZERO, ZERO))
        for i in range(batch):
            if packet[_NEAR, i]:
                _for_shape(_darken, _darken_by_mesh, table, meshes, first + i, packet)


@inlined
def _look_up_textures(texels: Array, packet: Array) -> None:
    blended = False
    for i in range(RAYS):
        page, level = packet[_TEXTURE, i], packet[_LEVEL, i]
        fine = atlas.bilinear(texels, atlas.SIDE, page, level, packet[_U, i], packet[_V, i])
        _put(packet, COLOUR, i, fine)
        blended |= packet[_BLEND, i] > ZERO
    if blended:
        for i in range(RAYS):
            page, level = packet[_TEXTURE, i], packet[_LEVEL, i] + ONE
            coarse = atlas.bilinear(texels, atlas.SIDE, page, level, packet[_U, i], packet[_V, i])
            _put(packet, COLOUR, i, mix(vector_at(packet, COLOUR, i), coarse, packet[_BLEND, i]))


@inlined
def _look_up_mesh_colours(table: Array, meshes: Array, eye: Eye, packet: Array) -> None:
    """Where a mesh has colours of its own, they replace its material's."""
    k = next_owner(packet, table.shape[1])
    while k >= 0:
        solid = read_solid(table, k)
        block = meshes[surfaces.block_start(solid) :]
        for i in range(RAYS if solid.shape == MESH and surfaces.has_colours(block) else 0):
            if packet[OWNER, i] == np.float32(k):
                x, y, t, triangle = (
                    packet[X, i],
                    packet[Y, i],
                    packet[DEPTH, i],
                    int(packet[_TRIANGLE, i]),
                )
                width = rays.footprint(eye, rays.direction(eye, x, y), t, vector_at(packet, _NORMAL, i))
                point = rays.unit_point(solid, x, y, t)
                _put(packet, COLOUR, i, surfaces.albedo(block, solid.half, triangle, point, width))
        k = next_owner(packet, k)


@inlined
def light(table: Array, meshes: Array, eye: Eye, packet: Array) -> None:
    """Find the surfaces of a traced packet, and which of them the first light reaches."""
    _find_surfaces(table, meshes, eye, packet)
    _cast_shadows(table, meshes, packet)


@inlined
def measure_shadows(eye: Eye, packet: Array) -> None:
    """From a lit packet to COLOUR's first row: the cosine of the first light where it is blocked, else 0."""
    for i in range(RAYS):
        cosine = larger(dot(vector_at(packet, _NORMAL, i), eye.lights[0][0]), ZERO)
        packet[COLOUR, i] = choose((packet[OWNER, i] >= ZERO) & (packet[_SUNLIT, i] == ZERO), cosine, ZERO)


@inlined
def paint(table: Array, meshes: Array, eye: Eye, texels: Array, packet: Array) -> None:
    """From a lit packet to COLOUR."""
    _look_up_textures(texels, packet)
    if len(meshes):
        _look_up_mesh_colours(table, meshes, eye, packet)
    for i in range(RAYS):
        ray, normal = rays.direction(eye, packet[X, i], packet[Y, i]), vector_at(packet, _NORMAL, i)
        colour = rays.shade(
            eye, ray, normal, vector_at(packet, COLOUR, i), packet[_GLOSS, i], packet[_SUNLIT, i]
        )
        _put(packet, COLOUR, i, rays.displayed(eye, colour, packet[OWNER, i] >= ZERO))
