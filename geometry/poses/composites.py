"""Integrals over the outer surface of a union of primitives, by Gauss quadrature on each face."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import njit

from ..arrays import Array
from ..compiling import cached
from ..shapes import PosedObject, Primitive
from ..vectors import Vector

_CUBOID, _CYLINDER, _SPHERE = range(3)
_CODES = {"cuboid": _CUBOID, "cylinder": _CYLINDER, "sphere": _SPHERE}
_FACES = (6, 4, 1)
_gauss_nodes: Callable[[int], tuple[Array, Array]] = np.polynomial.legendre.leggauss
_compiled = cached(njit, error_model="numpy")
_inlined = njit(inline="always", error_model="numpy")


def integrate(
    solids: Sequence[tuple[PosedObject, Any]], free: Array, nodes: int
) -> tuple[Array, Array, Array, Array]:
    """The centroids, covariances, diameters and reversibility of objects, in their own frames.

    Each object comes with the shape that fills its box if it has no parts. The diameter is taken about the
    centroid, with the coordinates where `free` (n, 3) is false set to zero.
    """
    unions = [obj.parts or (Primitive(shape=shape, size=obj.size),) for obj, shape in solids]
    parts = [part for union in unions for part in union]
    table = np.hstack(
        [
            np.array([part.rotation for part in parts], dtype=float).reshape(-1, 9),
            np.array([part.translation for part in parts], dtype=float),
            np.array([part.size for part in parts], dtype=float) / 2,
            np.array([(_CODES[part.shape], part.taper, part.bore) for part in parts], dtype=float),
        ]
    )
    starts = np.cumsum([0, *map(len, unions)])
    sums = np.zeros((len(unions), 11))
    _sum_moments(table, starts, *_gauss_nodes(nodes), _circle(2 * nodes, 0.5), sums)
    means = sums[:, 1:] / sums[:, :1]
    centroid = means[:, :3]
    covariance = means[:, [3, 4, 5, 4, 6, 7, 5, 7, 8]].reshape(-1, 3, 3)
    covariance = covariance - centroid[:, :, None] * centroid[:, None, :]
    reach = np.zeros(len(unions))
    _find_reach(table, starts, centroid * free, _circle(4 * nodes, 0.0), reach)
    alike = (np.abs(centroid[:, 2]) < 1e-5 * reach) & (np.abs(means[:, 9]) < 1e-6 * reach**3)
    return centroid, covariance, 2 * reach, alike


def _circle(count: int, offset: float) -> Array:
    angles = (np.arange(count) + offset) * (2 * math.pi / count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


@_inlined
def _rotated(table: Array, i: int, x: float, y: float, z: float) -> Vector:
    return (
        table[i, 0] * x + table[i, 1] * y + table[i, 2] * z,
        table[i, 3] * x + table[i, 4] * y + table[i, 5] * z,
        table[i, 6] * x + table[i, 7] * y + table[i, 8] * z,
    )


@_inlined
def _to_object(table: Array, i: int, x: float, y: float, z: float) -> Vector:
    """From the cube [-1, 1]³ that part `i` fills to the object's frame."""
    x, y, z = _rotated(table, i, x * table[i, 12], y * table[i, 13], z * table[i, 14])
    return x + table[i, 9], y + table[i, 10], z + table[i, 11]


@_inlined
def _contains(table: Array, i: int, x: float, y: float, z: float) -> bool:
    x, y, z = x - table[i, 9], y - table[i, 10], z - table[i, 11]
    w = (table[i, 2] * x + table[i, 5] * y + table[i, 8] * z) / table[i, 14]
    if abs(w) > 1:
        return False
    u = (table[i, 0] * x + table[i, 3] * y + table[i, 6] * z) / table[i, 12]
    v = (table[i, 1] * x + table[i, 4] * y + table[i, 7] * z) / table[i, 13]
    if table[i, 15] == _CUBOID:
        return max(abs(u), abs(v)) <= 1
    if table[i, 15] == _SPHERE:
        return u * u + v * v + w * w <= 1
    radius = 1 + (table[i, 16] - 1) * (w + 1) / 2
    return (radius * table[i, 17]) ** 2 <= u * u + v * v <= radius * radius


@_inlined
def _node(table: Array, i: int, face: int, a: float, b: float, v: float) -> tuple[Vector, Vector]:
    """A point on a face in the cube [-1, 1]³, and the outward normal times the area that it stands for.

    `v` runs from -1 to 1. So does `a` on a cuboid; on the other shapes (`a`, `b`) goes round the circle.
    """
    side = 1.0 if face % 2 else -1.0
    if table[i, 15] == _CUBOID:
        if face < 2:
            return (side, a, v), (side, 0.0, 0.0)
        return ((a, side, v), (0.0, side, 0.0)) if face < 4 else ((a, v, side), (0.0, 0.0, side))
    if table[i, 15] == _SPHERE:
        r = math.sqrt(1 - v * v)
        return (r * a, r * b, v), (r * a, r * b, v)
    taper, bore = table[i, 16], table[i, 17]
    if face < 2:
        outer = taper if side > 0 else 1.0
        r = outer * (bore + (1 - bore) * (v + 1) / 2)
        return (r * a, r * b, side), (0.0, 0.0, side * r * outer * (1 - bore) / 2)
    scale = 1.0 if side > 0 else bore
    slope = scale * (taper - 1) / 2
    r = scale + slope * (v + 1)
    return (r * a, r * b, v), (side * r * a, side * r * b, -side * r * slope)


@_compiled
def _sum_moments(
    table: Array, starts: Array, nodes: Array, weights: Array, circle: Array, sums: Array
) -> None:
    """The integrals of 1, x, y, z, xx, xy, xz, yy, yz, zz and zzz for each union."""
    for union in range(len(sums)):
        first, last = starts[union], starts[union + 1]
        for i in range(first, last):
            hx, hy, hz = table[i, 12], table[i, 13], table[i, 14]
            flat, nudge = table[i, 15] == _CUBOID, 1e-4 * min(hx, hy, hz)
            for face in range(_FACES[int(table[i, 15])]):
                for j in range(len(nodes) if flat else len(circle)):
                    a, b = (nodes[j], 0.0) if flat else (circle[j, 0], circle[j, 1])
                    width = weights[j] if flat else 2 * math.pi / len(circle)
                    for k in range(len(nodes)):
                        (x, y, z), (nx, ny, nz) = _node(table, i, face, a, b, nodes[k])
                        nx, ny, nz = nx * hy * hz, ny * hx * hz, nz * hx * hy
                        area = math.sqrt(nx * nx + ny * ny + nz * nz)
                        if area == 0:
                            break
                        x, y, z = _to_object(table, i, x, y, z)
                        step = nudge / area
                        nx, ny, nz = _rotated(table, i, nx * step, ny * step, nz * step)
                        hidden = False
                        for other in range(first, last):
                            # Where two faces are flush, the earlier part's counts.
                            if (other != i and _contains(table, other, x + nx, y + ny, z + nz)) or (
                                other < i and _contains(table, other, x - nx, y - ny, z - nz)
                            ):
                                hidden = True
                                break
                        if not hidden:
                            area *= width * weights[k]
                            terms = (1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z, z * z * z)
                            for term in range(11):
                                sums[union, term] += area * terms[term]


@_compiled
def _find_reach(table: Array, starts: Array, centres: Array, circle: Array, reach: Array) -> None:
    """How far each union reaches from its centre: at a corner, on a rim, or anywhere on a sphere."""
    for union in range(len(reach)):
        farthest = 0.0
        for i in range(starts[union], starts[union + 1]):
            flat, ball = table[i, 15] == _CUBOID, table[i, 15] == _SPHERE
            for j in range(4 if flat else len(circle)):
                for k in range(len(circle) // 2 + 1 if ball else 2):
                    v = circle[k, 0] if ball else 2.0 * k - 1
                    a, b = (2.0 * (j // 2) - 1, 0.0) if flat else (circle[j, 0], circle[j, 1])
                    (x, y, z), _ = _node(table, i, j % 2 if flat else 3, a, b, v)
                    x, y, z = _to_object(table, i, x, y, z)
                    x, y, z = x - centres[union, 0], y - centres[union, 1], z - centres[union, 2]
                    farthest = max(farthest, x * x + y * y + z * z)
        reach[union] = math.sqrt(farthest)
