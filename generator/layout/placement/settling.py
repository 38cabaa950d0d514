"""Compiled rigid-body settling of one object among fixed convex solids, with no Blender.

Each step pulls the object down, finds its contacts by GJK and solves them with Coulomb friction by projected
Gauss-Seidel. GJK gives one point for a pair of solids, so points are kept from step to step until they slip:
that is how a face comes to rest on a face. Time has no unit; a velocity is the motion of one step.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from ....geometry.arrays import Array
from ....geometry.vectors import Vector
from .. import convex
from ..convex import bounds, compiled, cross, dot, plus, separation, times, unit

_SKIN = 1.5e-4
"""The gap at which a contact holds, in metres."""
_FRICTION, _MOMENTUM = 0.5, 0.7
_STEPS, _SOLVER_ITERATIONS, _MAX_CONTACTS = 140, 10, 96
_ZERO = (0.0, 0.0, 0.0)
_kernel: Any = njit(error_model="numpy")

# The columns of a contact: the two solids, its point on each, its normal, its impulses and its idle steps.
_OWN, _OTHER, _BODY_POINT, _WORLD_POINT, _NORMAL, _IMPULSE, _IDLE, _COLUMNS = 0, 1, 2, 5, 8, 11, 14, 15


@_kernel
def _get(row: Array, column: int) -> Vector:
    return row[column], row[column + 1], row[column + 2]


@_kernel
def _put(row: Array, column: int, vector: Vector) -> None:
    row[column], row[column + 1], row[column + 2] = vector


@_kernel
def _to_world(rotation: Array, a: Vector) -> Vector:
    return dot(_get(rotation[0], 0), a), dot(_get(rotation[1], 0), a), dot(_get(rotation[2], 0), a)


@_kernel
def _to_body(rotation: Array, a: Vector) -> Vector:
    x, y, z = _get(rotation[0], 0), _get(rotation[1], 0), _get(rotation[2], 0)
    return plus(plus(times(a[0], x), a[1], y), a[2], z)


@_kernel
def _product(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@_kernel
def _norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@_kernel
def _aligned_boxes(solids: Array) -> Array:
    """(n, 6): the lowest and the highest corner of each solid's box along the axes."""
    boxes = np.empty((len(solids), 6))
    for i in range(len(solids)):
        low, high = bounds(solids[i : i + 1])
        _put(boxes[i], 0, low)
        _put(boxes[i], 3, high)
    return boxes


@_kernel
def _pose(body: Array, rotation: Array, position: Vector, posed: Array, boxes: Array) -> None:
    """Write the body's solids in the world, and a loose box for each; the last box holds them all."""
    boxes[-1, :3], boxes[-1, 3:] = math.inf, -math.inf
    for i in range(len(body)):
        for column in range(2, 6):
            axis = _to_world(rotation, (body[i, column], body[i, column + 4], body[i, column + 8]))
            posed[i, column], posed[i, column + 4], posed[i, column + 8] = axis
        for k in range(3):
            posed[i, 5 + 4 * k] += position[k]
            x, y, z = _get(posed[i], 2 + 4 * k)
            middle, half = posed[i, 5 + 4 * k], abs(x) + abs(y) + abs(z)
            boxes[i, k], boxes[i, k + 3] = middle - half, middle + half
            boxes[-1, k], boxes[-1, k + 3] = (
                min(boxes[-1, k], middle - half),
                max(boxes[-1, k + 3], middle + half),
            )


@_kernel
def _apart(a: Array, i: int, b: Array, j: int, margin: float) -> bool:
    ahead = max(a[i, 0] - b[j, 3], a[i, 1] - b[j, 4], a[i, 2] - b[j, 5])
    return bool(max(ahead, b[j, 0] - a[i, 3], b[j, 1] - a[i, 4], b[j, 2] - a[i, 5]) > margin)


@_kernel
def _contact(a: Array, b: Array, known: Array, i: int, j: int, margin: float) -> tuple[float, Vector, Vector]:
    """The signed gap between solids i and j, the normal towards i, and the point on j; NaN if unknown.

    GJK cannot measure an overlap, so `a` is lifted out of it along the pair's last normal.
    """
    gap, normal, point = separation(a, b, _ZERO, margin)
    if gap > 1e-5:
        return gap, normal, point
    for c in range(len(known) - 1, -1, -1):
        if known[c, _OWN] == i and known[c, _OTHER] == j:
            for lift in (0.25 * margin, margin, 3 * margin):
                shift = times(lift, _get(known[c], _NORMAL))
                gap, normal, point = separation(a, b, shift, math.inf)
                if gap > 1e-5:
                    depth = dot(shift, normal)
                    return gap - depth, normal, plus(plus(point, -1.0, shift), depth, normal)
            break
    return math.nan, normal, point


@_kernel
def _slot(contacts: Array, count: int, i: int, j: int, point: Vector, radius: float) -> int:
    """The contact of this pair within `radius` of the point, or else `count`."""
    for c in range(count):
        same_pair = contacts[c, _OWN] == i and contacts[c, _OTHER] == j
        if same_pair and _norm(plus(_get(contacts[c], _WORLD_POINT), -1.0, point)) < radius:
            return c
    return count


@_kernel
def _prune(contacts: Array, count: int, rotation: Array, position: Vector, margin: float) -> int:
    """Drop the contacts that have opened, slipped or long been idle, and return how many are left."""
    kept = 0
    for c in range(count):
        own = plus(position, 1.0, _to_world(rotation, _get(contacts[c], _BODY_POINT)))
        offset, normal = plus(own, -1.0, _get(contacts[c], _WORLD_POINT)), _get(contacts[c], _NORMAL)
        gap = dot(offset, normal)
        if gap <= margin and _norm(plus(offset, -gap, normal)) < 0.4 * margin and contacts[c, _IDLE] < 8:
            for column in range(_COLUMNS):
                contacts[kept, column] = contacts[c, column]
            kept += 1
    return kept


@_kernel
def _solve(
    contacts: Array, rotation: Array, position: Vector, mobility: Vector, v: Vector, w: Vector, rows: Array
) -> tuple[Vector, Vector]:
    """The linear and angular velocity that the contacts allow. Angular quantities are in the body's frame.

    The mass is 1, and `mobility` the inverse of the moments of inertia. `rows` is scratch space.
    """
    for c in range(len(contacts)):
        arm, normal = _get(contacts[c], _BODY_POINT), _get(contacts[c], _NORMAL)
        own = plus(position, 1.0, _to_world(rotation, arm))
        slack = dot(plus(own, -1.0, _get(contacts[c], _WORLD_POINT)), normal) - _SKIN
        tangent = unit(cross(normal, (0.8, 0.48, 0.36)))
        for k, direction in enumerate((normal, tangent, cross(normal, tangent))):
            row, torque = rows[c, k], cross(arm, _to_body(rotation, direction))
            spin = _product(mobility, torque)
            _put(row, 0, direction)
            _put(row, 3, torque)
            _put(row, 6, spin)
            row[9], row[10] = 1 / (1 + dot(torque, spin)), 0.0 if k else max(slack, 0.5 * slack)
            v, w = plus(v, contacts[c, _IMPULSE + k], direction), plus(w, contacts[c, _IMPULSE + k], spin)
    for _ in range(_SOLVER_ITERATIONS):
        for c in range(len(contacts)):
            for k in range(3):
                row, old = rows[c, k], contacts[c, _IMPULSE + k]
                new = old - row[9] * (dot(_get(row, 0), v) + dot(_get(row, 3), w) + row[10])
                if k:
                    grip, sideways = _FRICTION * contacts[c, _IMPULSE], contacts[c, _IMPULSE + 3 - k]
                    new *= min(1.0, grip / (math.sqrt(new * new + sideways * sideways) + 1e-300))
                else:
                    new = max(new, 0.0)
                    if new == 0 and old == 0:
                        break
                contacts[c, _IMPULSE + k] = new
                v, w = plus(v, new - old, _get(row, 0)), plus(w, new - old, _get(row, 6))
    for c in range(len(contacts)):
        contacts[c, _IDLE] = 0 if contacts[c, _IMPULSE] > 0 else contacts[c, _IDLE] + 1
    return v, w


@_kernel
def _rotate(rotation: Array, w: Vector) -> None:
    """Rotate in place by a rotation vector in the body's frame."""
    angle, axis = _norm(w), unit(w)
    for k in range(3):
        row = _get(rotation[k], 0)
        turned = plus(times(math.cos(angle), row), math.sin(angle), cross(row, axis))
        _put(rotation[k], 0, plus(turned, (1 - math.cos(angle)) * dot(axis, row), axis))


@_kernel
def _come_to_rest(
    body: Array, size: Vector, rotation: Array, position: Vector, others: Array, boxes: Array, lowest: float
) -> tuple[bool, Vector]:
    """Whether a body comes to rest on `others` with its centre of mass over `lowest`, and where that is.

    `body` holds solids about their centre of mass, in a box of `size`. It starts clear of `others`, whose
    `aligned_boxes` are `boxes`. `rotation` is changed in place.
    """
    x, y, z = _product(size, size)
    length = max(size)
    mobility = (12 / (y + z), 12 / (x + z), 12 / (x + y))
    radii = (math.sqrt(y + z) / 2, math.sqrt(x + z) / 2, math.sqrt(x + y) / 2)
    posed, own_boxes = body.copy(), np.empty((len(body) + 1, 6))
    contacts, rows = np.zeros((_MAX_CONTACTS, _COLUMNS)), np.empty((_MAX_CONTACTS, 3, 11))
    v, w, speed, count, still = _ZERO, _ZERO, 0.0, 0, 0
    for step in range(_STEPS):
        # Gravity starts gently, so that a body which is already at rest finds its contacts without rocking.
        pull = 0.008 * length * min(2.0 ** (step - 4), 1.0)
        limit = min(1.5 * speed + 1.5 * pull, 0.05 * length)
        margin, deepest = limit + 4 * _SKIN, math.inf
        _pose(body, rotation, position, posed, own_boxes)
        for j in range(len(others)):
            if _apart(own_boxes, len(body), boxes, j, margin):
                continue
            for i in range(len(body)):
                if _apart(own_boxes, i, boxes, j, margin):
                    continue
                gap, normal, point = _contact(posed[i], others[j], contacts[:count], i, j, margin)
                if math.isnan(gap):
                    return False, position
                deepest = min(deepest, gap)
                if gap > margin:
                    continue
                c = _slot(contacts, count, i, j, point, 0.02 * length)
                if c == _MAX_CONTACTS:
                    continue
                if c == count:
                    contacts[c, _OWN], contacts[c, _OTHER], count = i, j, count + 1
                    _put(contacts[c], _IMPULSE, _ZERO)
                own = plus(plus(point, gap, normal), -1.0, position)
                _put(contacts[c], _BODY_POINT, _to_body(rotation, own))
                _put(contacts[c], _WORLD_POINT, point)
                _put(contacts[c], _NORMAL, normal)
                contacts[c, _IDLE] = 0
        still = still + 1 if step > 4 and speed < 0.02 * pull else 0
        if still >= 2 and -2 * _SKIN < deepest < 3 * _SKIN:
            return True, position
        count = _prune(contacts, count, rotation, position, margin)
        v, w = plus(times(_MOMENTUM, v), pull, (0.0, 0.0, -1.0)), times(_MOMENTUM, w)
        v, w = _solve(contacts[:count], rotation, position, mobility, v, w, rows)
        speed = _norm(v) + _norm(_product(w, radii))
        scale = min(1.0, limit / (speed + 1e-300), 0.3 / (_norm(w) + 1e-300))
        v, w, speed = times(scale, v), times(scale, w), scale * speed
        position = plus(position, 1.0, v)
        _rotate(rotation, w)
        if position[2] < lowest:
            break
    return False, position


def _compile(stamp: int) -> tuple[Any, Any]:
    """The entry points. Numba's cache watches only this file and what they close over: `convex`'s `stamp`."""

    def boxes_entry(solids: Array) -> Array | None:
        return _aligned_boxes(solids) if stamp else None

    def rest_entry(*arguments: Any) -> Any:
        return _come_to_rest(*arguments) if stamp else None

    return compiled(boxes_entry), compiled(rest_entry)


aligned_boxes, come_to_rest = _compile(1 + Path(convex.__file__).stat().st_mtime_ns)
