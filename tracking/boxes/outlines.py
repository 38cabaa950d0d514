"""The edges that a primitive shows to a camera, and its surface. Shapes have half sides of 1 here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import BOX_EDGES, CORNER_SIGNS, Shape

RUN = 4
"""An outline comes in runs of this many neighbouring points on one edge."""

_Z = np.array([0.0, 0.0, 1.0])
_ALONG = np.linspace(-0.8, 0.8, 2 * RUN)
_ENDS = CORNER_SIGNS[np.array(BOX_EDGES)]
_FACES = _ENDS.mean(axis=1).repeat(len(_ALONG), axis=0)  # the signs of an edge's two faces; 0 along it
_DIRECTIONS = (_ENDS[:, 1] - _ENDS[:, 0]).repeat(len(_ALONG), axis=0) / 2
_EDGE_POINTS = _FACES + np.tile(_ALONG, len(_ENDS))[:, None] * _DIRECTIONS
_ANGLES = np.linspace(0, 2 * np.pi, 8 * RUN, endpoint=False)
_RING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)], axis=1)
_RING_TANGENTS = np.cross(_Z, _RING)


class Outline(NamedTuple):
    """`points` (views, n, 3), their `tangents`, and whether each is `visible` (views, n)."""

    points: Array
    tangents: Array
    visible: Array


def outline(shape: Shape, eyes: Array) -> Outline:
    """The silhouette and the creases, for cameras at `eyes` (views, 3)."""
    if shape == "sphere":
        return _sphere_outline(eyes)
    if shape == "cylinder":
        return _cylinder_outline(eyes)
    visible = (_FACES * eyes[:, None] > 1).any(axis=2)
    return Outline(np.broadcast_to(_EDGE_POINTS, (*visible.shape, 3)), _DIRECTIONS, visible)


def _sphere_outline(eyes: Array) -> Outline:
    distance = np.linalg.norm(eyes, axis=1)[:, None, None]
    axes = np.linalg.svd(eyes[:, None])[2][:, ::-1]  # The last row lies along the line of sight.
    radius = np.sqrt(np.maximum(1 - distance**-2, 0))
    points = eyes[:, None] / distance**2 + radius * (_RING @ axes)
    return Outline(points, _RING_TANGENTS @ axes, np.ones(points.shape[:2], bool))


def _cylinder_outline(eyes: Array) -> Outline:
    x, y, z = eyes.T[..., None]
    radius = np.hypot(x, y)
    angles = np.arctan2(y, x) + np.repeat([-1, 1], len(_ALONG)) * np.arccos(1 / np.maximum(radius, 1))
    sides = np.stack(np.broadcast_arrays(np.cos(angles), np.sin(angles), np.tile(_ALONG, 2)), axis=2)
    rims = np.broadcast_to(np.concatenate([_RING + _Z, _RING - _Z]), (len(eyes), 2 * len(_RING), 3))
    tangents = np.concatenate([_RING_TANGENTS, _RING_TANGENTS, np.tile(_Z, (sides.shape[1], 1))])
    in_front = eyes @ _RING.T > 1
    visible = [in_front | (z > 1), in_front | (z < -1), np.broadcast_to(radius > 1, angles.shape)]
    return Outline(np.concatenate([rims, sides], axis=1), tangents, np.concatenate(visible, axis=1))


def nearest_surface(shape: Shape, half: Array, points: Array) -> tuple[Array, Array]:
    """The outward normals (n, 3) and signed distances (n,) for points round a shape with `half` sides."""
    if shape == "sphere":
        radius = np.linalg.norm(points, axis=1)
        return points / (radius[:, None] + 1e-12), radius - half[0]
    beyond = np.abs(points) - half
    if shape == "cylinder":
        radius = np.hypot(points[:, 0], points[:, 1])
        radial, on_side = points * (1, 1, 0) / (radius[:, None] + 1e-12), radius - half[0] > beyond[:, 2]
        return np.where(on_side[:, None], radial, np.sign(points) * _Z), np.maximum(
            radius - half[0], beyond[:, 2]
        )
    return np.eye(3)[beyond.argmax(axis=1)] * np.sign(points), beyond.max(axis=1)
