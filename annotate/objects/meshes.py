"""Meshes for shapes, and the shape that a mesh has. Needs only NumPy."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.drawing.meshes import object_quads
from ...geometry.shapes import PosedObject, Primitive, PrimitiveShape

_SIDES = 32
_ROUND = 0.012  # how far from the unit circle a vertex may lie; the box of a 17-sided prism is this lopsided


def unit_mesh(obj: PosedObject) -> tuple[Array, list[list[int]]]:
    """Vertices (n, 3) and faces of the object in its own frame, with its box scaled to sides of 1."""
    vertices, quads = object_quads(obj, _SIDES)
    return vertices / obj.size, quads.tolist()


def recognise(vertices: Array, triangles: Array) -> PrimitiveShape | None:
    """The primitive that a mesh (vertices (n, 3) that span -1 to 1, indices (m, 3)) stands for, if any."""
    flat = np.abs(np.abs(vertices) - 1) < 1e-4
    radii = np.linalg.norm(vertices[:, :2], axis=1)
    rim = np.abs(radii - 1) < _ROUND
    shape: PrimitiveShape
    if flat.any(axis=1).all() and flat.all(axis=1).sum() >= 8:
        shape, area = "cuboid", 24.0
    elif flat[:, 2].all() and rim.sum() >= 24 and (rim | (radii < _ROUND)).all():
        shape, area = "cylinder", 6 * math.pi
    elif len(vertices) >= 100 and (np.abs(np.linalg.norm(vertices, axis=1) - 1) < _ROUND).all():
        shape, area = "sphere", 4 * math.pi
    else:
        return None
    a, b, c = vertices[triangles].transpose(1, 0, 2)
    closed = abs(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 / area - 1) < 0.05
    return shape if closed else None


def stretch_parts(parts: tuple[Primitive, ...], stretch: Array) -> tuple[Primitive, ...] | None:
    """A composite's parts after scaling its axes by `stretch` (3,); None where that would shear one."""
    stretched = []
    for part in parts:
        axes = stretch[:, None] * part.rotation
        lengths = np.linalg.norm(axes, axis=0)
        axes = axes / lengths
        if np.abs(axes.T @ axes - part.rotation.T @ part.rotation).max() > 1e-4:
            return None
        stretched.append(
            replace(part, rotation=axes, size=part.size * lengths, translation=part.translation * stretch)
        )
    return tuple(stretched)


def euler_angles(rotation: Array) -> tuple[float, float, float]:
    """Blender's XYZ angles. Its own conversion, in float32, loses 0.02 degrees near a gimbal lock."""
    z = math.atan2(rotation[1, 0], rotation[0, 0]) if math.hypot(*rotation[:2, 0]) > 1e-7 else 0.0
    first = math.cos(z) * rotation[0] + math.sin(z) * rotation[1]
    second = math.cos(z) * rotation[1] - math.sin(z) * rotation[0]
    return math.atan2(-second[2], second[1]), math.atan2(-rotation[2, 0], first[0]), z
