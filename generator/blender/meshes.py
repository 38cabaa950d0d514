"""Primitives as the engines draw them, with texture coordinates in metres. Needs only NumPy."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.drawing.meshes import SQUARE, cube_quads, cylinder_profile, revolve
from ...geometry.shapes import Primitive

TOLERANCE = 0.15
"""How far an outline may stray from the true curve, in pixels."""

_FEWEST_SEGMENTS, _MOST_SEGMENTS = 24, 256
_SHARPEST_TAPER = 1e-3  # a true point would leave faces with no area


class Polygons(NamedTuple):
    """A mesh that fills the cube [-1, 1]^3, with outward faces and a value of `chart` at each corner."""

    vertices: Array
    """(v, 3) float32."""
    corners: Array
    """(c,) int32: the vertex at each corner, face after face."""
    sides: Array
    """(f,) int32: the number of corners of each face."""
    smooth: Array
    """(f,) bool."""
    chart: Array
    """(c, 2, 3): times the primitive's half sides, the corner's position on the texture in metres, v up."""


def segments_for(radius: float) -> int:
    """The sides, a multiple of 8, of a polygon within `TOLERANCE` of a circle of this radius in pixels."""
    needed = math.tau * math.sqrt(radius / (12 * TOLERANCE))
    return min(max(8 * math.ceil(needed / 8), _FEWEST_SEGMENTS), _MOST_SEGMENTS)


def tessellate(primitive: Primitive, segments: int) -> Polygons:
    """Curved surfaces straddle the true ones, so that silhouettes keep their area. Results are shared."""
    if primitive.shape == "cylinder":
        return _cylinder(segments, max(primitive.taper, _SHARPEST_TAPER), primitive.bore)
    return _box(segments // 4 if primitive.shape == "sphere" else 1)


def _mesh(vertices: Array, corners: Array, sides: Array, smooth: Array, chart: Array) -> Polygons:
    return Polygons(
        vertices.astype(np.float32), corners.astype(np.int32), sides.astype(np.int32), smooth, chart
    )


def flat_chart(points: Array, axis: int, outwards: Array) -> Array:
    """Points (c, 3) as seen along an axis from the side of `outwards`, so that print is not mirrored."""
    u, v, hand = ((1, 2, 1), (0, 2, -1), (0, 1, 1))[axis]
    chart = points[:, None] * np.eye(3)[[u, v]]
    chart[:, 0] *= hand * np.sign(outwards[:, axis, None])
    return chart


@lru_cache(maxsize=64)
def _box(cells: int) -> Polygons:
    """A cube or, with more than one cell along each edge, a cube blown up into a sphere."""
    vertices, quads = cube_quads(cells)
    if cells > 1:
        vertices *= _swelling(4 * cells)
    points = vertices[quads].reshape(3, -1, 3)
    chart = [flat_chart(points[axis], axis, points[axis]) for axis in range(3)]
    sides, smooth = np.full(len(quads), 4), np.full(len(quads), cells > 1)
    return _mesh(vertices, quads.ravel(), sides, smooth, np.concatenate(chart))


def _swelling(segments: int) -> float:
    """The radius of the regular polygon that has the unit circle's area."""
    step = math.tau / segments
    return math.sqrt(step / math.sin(step))


@lru_cache(maxsize=64)
def _cylinder(segments: int, taper: float, bore: float) -> Polygons:
    """Four bands: the wall, the top, the bore and the bottom. A solid has a disc at each end instead."""
    profile = cylinder_profile(taper, bore)[[1, 2, 3, 4, 1]] * (_swelling(segments), 1)
    vertices, quads = revolve(profile, segments, start=-np.pi)
    vertices, bands = vertices[: (4 if bore else 2) * segments], list(quads % (4 * segments))
    if not bore:
        ring = np.arange(segments)[None]
        bands = [bands[0], ring + segments, ring[:, ::-1]]
    angles = (np.arange(segments)[:, None] + SQUARE[:, 0]).ravel() * (math.tau / segments) - np.pi
    corners, sides, smooth, charts = [], [], [], []
    for index, faces in enumerate(bands):
        wall = index == 0 or (index == 2 and bore > 0)
        points = vertices[faces.ravel()]
        chart = flat_chart(points, 1 if wall else 2, points)
        if wall:  # unrolled at the mean radius
            chart[:, 0, :2] = (angles * (1 + taper) / 4)[:, None]
        corners.append(faces.ravel())
        sides.append(np.full(len(faces), faces.shape[1]))
        smooth.append(np.full(len(faces), wall))
        charts.append(chart)
    return _mesh(vertices, *map(np.concatenate, (corners, sides, smooth, charts)))
