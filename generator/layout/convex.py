"""Compiled gaps and sweeps between convex solids, by the Gilbert-Johnson-Keerthi algorithm.

A solid is a row of 14 numbers: its kind, its taper, and the 3 x 4 affine map, row by row, from the cube
[-1, 1]^3 into the world. A hollow cylinder counts as filled. Gaps are never overestimated: each is
measured across a plane that separates the two solids.

A hull has the number of its vertices in place of a taper, and after the 14 numbers the vertices themselves,
within the cube and with their mean first. So arrays differ in width; `join` puts them together.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numba import njit

from ...geometry import vectors
from ...geometry.arrays import Array
from ...geometry.compiling import cached
from ...geometry.shapes import Primitive
from ...geometry.vectors import Vector

SHAPES = {"cuboid": 0.0, "cylinder": 1.0, "sphere": 2.0}
_HULL = 3.0
TOUCH = 1e-4
"""Solids that are this close, in metres, touch."""

compiled = cached(njit, error_model="numpy")
dot, cross, plus = compiled(vectors.dot), compiled(vectors.cross), compiled(vectors.plus)


def to_solids(primitives: Iterable[Primitive]) -> Array:
    """(n, 14)."""
    rows = []
    for part in primitives:
        (a, b, c), (d, e, f), (g, h, i) = (part.rotation * (part.size / 2)).tolist()
        x, y, z = part.translation.tolist()
        rows.append((SHAPES[part.shape], part.taper, a, b, c, x, d, e, f, y, g, h, i, z))
    return np.array(rows, dtype=float).reshape(-1, 14)


def pyramid(apex: Array, base: Array, across: Array, down: Array) -> Array:
    """The solid (14,) from a point to the rectangle `base` +- `across` +- `down`."""
    affine = np.array([across, down, (apex - base) / 2, (apex + base) / 2]).T
    return np.concatenate([(SHAPES["cuboid"], 0.0), affine.ravel()])


def ellipsoid(centre: Vector, radii: Vector) -> Array:
    """(1, 14), along the axes."""
    (x, y, z), (a, b, c) = centre, radii
    return np.array([[SHAPES["sphere"], 1, a, 0, 0, x, 0, b, 0, y, 0, 0, c, z]])


def hull(vertices: Array) -> Array:
    """The convex hull of points (n, 3), as one row, in a box along their principal axes."""
    centred = vertices - vertices.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    own = np.vstack([vertices.mean(axis=0), vertices]) @ axes
    middle, half = (own.max(axis=0) + own.min(axis=0)) / 2, np.ptp(own, axis=0) / 2 + 1e-9
    affine = np.column_stack([axes * half, axes @ middle])
    return np.concatenate([(_HULL, len(own)), affine.ravel(), ((own - middle) / half).ravel()])[None]


def join(*arrays: Array) -> Array:
    """The solids of several arrays in one, as wide as the widest."""
    joined, row = np.zeros((sum(map(len, arrays)), max(solids.shape[1] for solids in arrays))), 0
    for solids in arrays:
        joined[row : row + len(solids), : solids.shape[1]] = solids
        row += len(solids)
    return joined


def moved(solids: Array, rotation: Array, translation: Array) -> Array:
    """The solids after x -> rotation @ x + translation."""
    affine = rotation @ solids[:, 2:14].reshape(-1, 3, 4)
    affine[:, :, 3] += translation
    return np.concatenate([solids[:, :2], affine.reshape(-1, 12), solids[:, 14:]], axis=1)


@compiled
def times(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@compiled
def _support(s: Array, d: Vector) -> Vector:
    """The point of a solid that lies farthest along `d`."""
    ex, ey, ez = (s[2], s[6], s[10]), (s[3], s[7], s[11]), (s[4], s[8], s[12])
    x, y, z = dot(ex, d), dot(ey, d), dot(ez, d)
    if s[0] == _HULL:
        best, highest = 14, -math.inf
        for at in range(14, 14 + 3 * int(s[1]), 3):
            height = s[np.uint64(at)] * x + s[np.uint64(at + 1)] * y + s[np.uint64(at + 2)] * z
            best, highest = at if height > highest else best, max(height, highest)
        u, v, w = s[best], s[best + 1], s[best + 2]
    elif s[0] == 2:
        u, v, w = times(1 / (math.sqrt(x * x + y * y + z * z) + 1e-300), (x, y, z))
    else:
        length = math.sqrt(x * x + y * y) + 1e-300
        u, v = (x / length, y / length) if s[0] == 1 else (math.copysign(1.0, x), math.copysign(1.0, y))
        top = 2 * z > (1 - s[1]) * (u * x + v * y)
        u, v, w = (u * s[1], v * s[1], 1.0) if top else (u, v, -1.0)
    return plus(plus(plus((s[5], s[9], s[13]), u, ex), v, ey), w, ez)


@compiled
def farthest(solids: Array, direction: Vector) -> Vector:
    """The point of any of the solids that lies farthest along `direction`."""
    best = _support(solids[0], direction)
    for i in range(1, len(solids)):
        point = _support(solids[i], direction)
        if dot(point, direction) > dot(best, direction):
            best = point
    return best


@compiled
def _corner(solids: Array, sign: float) -> Vector:
    x, y, z = times(sign, (1.0, 0.0, 0.0)), times(sign, (0.0, 1.0, 0.0)), times(sign, (0.0, 0.0, 1.0))
    return farthest(solids, x)[0], farthest(solids, y)[1], farthest(solids, z)[2]


@compiled
def bounds(solids: Array) -> tuple[Vector, Vector]:
    """The lowest and the highest corner of the tight box along the axes."""
    return _corner(solids, -1.0), _corner(solids, 1.0)


@compiled
def _nearest_on_face(p: Vector, q: Vector, r: Vector) -> tuple[float, float, float]:
    """The squared distance from the origin to a triangle, its side qr aside, and the weights of q and r."""
    a, b = plus(q, -1.0, p), plus(r, -1.0, p)
    normal = cross(a, b)
    area = dot(normal, normal)
    if area > 1e-16 * dot(a, a) * dot(b, b):
        u, v = dot(cross(b, p), normal) / area, dot(cross(p, a), normal) / area
        if u >= 0 and v >= 0 and u + v <= 1:
            return dot(p, normal) ** 2 / area, u, v
    u = min(max(-dot(p, a) / (dot(a, a) + 1e-300), 0.0), 1.0)
    v = min(max(-dot(p, b) / (dot(b, b) + 1e-300), 0.0), 1.0)
    on_a, on_b = plus(p, u, a), plus(p, v, b)
    if dot(on_a, on_a) <= dot(on_b, on_b):
        return dot(on_a, on_a), u, 0.0
    return dot(on_b, on_b), 0.0, v


@compiled
def _inner_point(s: Array) -> Vector:
    if s[0] != _HULL:
        return s[5], s[9], s[13]
    own = (s[14], s[15], s[16])
    return (
        s[5] + dot((s[2], s[3], s[4]), own),
        s[9] + dot((s[6], s[7], s[8]), own),
        s[13] + dot((s[10], s[11], s[12]), own),
    )


@compiled
def _box_gap(a: Array, b: Array, shift: Vector, normal: Vector) -> float:
    """The gap along a unit normal between the boxes of `b` and of `a` moved by `shift`."""
    gap = dot((a[5] - b[5], a[9] - b[9], a[13] - b[13]), normal) + dot(shift, normal)
    for k in range(2, 5):
        gap -= abs(dot((a[k], a[k + 4], a[k + 8]), normal)) + abs(dot((b[k], b[k + 4], b[k + 8]), normal))
    return gap


@compiled
def separation(a: Array, b: Array, shift: Vector, enough: float) -> tuple[float, Vector, Vector]:
    """The gap between `a` moved by `shift` and `b`, the unit normal from b to a, and b's nearest point.

    The gap is 0 where they overlap. The search ends early once it is known to be over `enough`.
    """
    on_b = _inner_point(b)
    v = plus(plus(_inner_point(a), 1.0, shift), -1.0, on_b)
    if a[0] == _HULL or b[0] == _HULL:  # a box is far cheaper than its vertices
        roughly = _box_gap(a, b, shift, unit(v))
        if roughly > enough:
            return roughly, unit(v), on_b
    # The simplex: three corners of a - b, some of them equal, each with its point of b.
    p, q, r = (v, on_b), (v, on_b), (v, on_b)
    gap, normal = 0.0, (0.0, 0.0, 1.0)
    for _ in range(64):
        length = math.sqrt(dot(v, v))
        if length < 1e-7:
            break
        from_b = _support(b, v)
        w = plus(plus(_support(a, times(-1.0, v)), 1.0, shift), -1.0, from_b)
        if dot(v, w) > gap * length:
            gap, normal = dot(v, w) / length, times(1 / length, v)
        if gap > enough or length - gap < 1e-6 + 1e-4 * gap:
            break
        least, u, t, first, second = math.inf, 0.0, 0.0, p, q
        for one, other in ((p, q), (q, r), (r, p)):
            square, weight_one, weight_other = _nearest_on_face(w, one[0], other[0])
            if square < least:
                least, u, t, first, second = square, weight_one, weight_other, one, other
        if least >= length * length:
            break
        v = plus(plus(times(1 - u - t, w), u, first[0]), t, second[0])
        on_b = plus(plus(times(1 - u - t, from_b), u, first[1]), t, second[1])
        p = (w, from_b)
        q, r = first if u > 0 else p, second if t > 0 else p
    return gap, normal, on_b


@compiled
def is_clear(solids: Array, others: Array, margin: float) -> bool:
    """Whether every one of `solids` is more than `margin` from every one of `others`."""
    for j in range(len(others)):
        for i in range(len(solids)):
            if separation(solids[i], others[j], (0.0, 0.0, 0.0), margin)[0] <= margin:
                return False
    return True


@compiled
def _passes(a: Array, b: Array, direction: Vector) -> bool:
    """Whether their boxes show that `a` goes by `b`."""
    apart = (a[5] - b[5], a[9] - b[9], a[13] - b[13])
    return _box_gap(a, b, (0.0, 0.0, 0.0), unit(plus(apart, -dot(apart, direction), direction))) > TOUCH


@compiled
def sweep(solids: Array, others: Array, direction: Vector, limit: float) -> tuple[float, Vector, Vector]:
    """How far `solids` travel along a unit `direction` until they touch `others`, `limit` at most.

    Also the point of contact, and the normal there, which points at the moving solids.
    """
    contact = facing = (0.0, 0.0, 0.0)
    for j in range(len(others)):
        for i in range(len(solids)):
            if solids[i, 0] == _HULL and _passes(solids[i], others[j], direction):
                continue
            travelled = 0.0
            while travelled < limit:
                shift = times(travelled, direction)
                gap, normal, point = separation(solids[i], others[j], shift, limit - travelled + TOUCH)
                closing = -dot(normal, direction)
                if gap > 0 and closing < 1e-9:
                    break
                if gap <= TOUCH:
                    limit, contact, facing = travelled, point, normal
                    break
                travelled += (gap - TOUCH / 2) / closing
    return limit, contact, facing


@compiled
def unit(a: Vector) -> Vector:
    return times(1 / math.sqrt(dot(a, a) + 1e-300), a)


@compiled
def _lever(solids: Array, centre: Vector, down: Vector, across: Vector, angle: float, tilt: float) -> Vector:
    """From the centre of mass, level, to the point that is lowest after a small tilt towards `angle`."""
    nudged = plus(plus(down, tilt * math.cos(angle), across), tilt * math.sin(angle), cross(down, across))
    arm = plus(farthest(solids, nudged), -1.0, centre)
    return plus(arm, -dot(arm, down), down)


@compiled
def settle(solids: Array, centre: Vector, down: Vector) -> Vector:
    """Which way is down once solids with this centre of mass have toppled to rest on a level surface."""
    step, height = 0.02, dot(plus(farthest(solids, down), -1.0, centre), down)
    for iteration in range(400):
        # It tips over the nearest point of the triangle on which it stands when it is rocked.
        across = unit(cross(down, (0.36, 0.48, 0.8)))
        p = _lever(solids, centre, down, across, 2.4 * iteration, 2 * step)
        q = _lever(solids, centre, down, across, 2.4 * iteration + 2.1, 2 * step)
        r = _lever(solids, centre, down, across, 2.4 * iteration + 4.2, 2 * step)
        if _nearest_on_face(q, r, p)[0] < _nearest_on_face(p, q, r)[0]:
            p, q, r = q, r, p
        _, u, v = _nearest_on_face(p, q, r)
        tipped = unit(plus(down, -step, unit(plus(plus(times(1 - u - v, p), u, q), v, r))))
        lower = dot(plus(farthest(solids, tipped), -1.0, centre), tipped)
        if lower < height - 1e-12:
            down, height, step = tipped, lower, min(1.5 * step, 0.1)
        elif step > 1e-5:
            step *= 0.7
        else:
            break
    return down
