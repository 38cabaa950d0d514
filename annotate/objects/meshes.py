"""Meshes for shapes, and the shape that a mesh has. Needs only NumPy."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.meshes import object_quads
from ...geometry.shapes import BOX_EDGES, PosedObject, Primitive, PrimitiveShape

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


def outline(obj: PosedObject, eye: Array) -> Array:
    """Segments (n, 2, 3) that show an object seen from `eye`: a round one's contour, or else its box."""
    if obj.shape not in ("cylinder", "sphere"):
        return obj.corners()[np.array(BOX_EDGES)]
    to_parent = obj.rotation * obj.size / 2
    own_eye = np.linalg.solve(to_parent, eye - obj.translation)
    angles = np.linspace(0, 2 * math.pi, 2 * _SIDES + 1)
    ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    ring = np.stack([ring[:-1], ring[1:]], axis=1)
    if obj.shape == "sphere":
        near = 1 / max(float(own_eye @ own_eye), 1)
        segments = math.sqrt(1 - near) * ring @ np.linalg.svd(own_eye[None])[2][::-1] + near * own_eye
    else:
        spread = math.acos(1 / max(math.hypot(*own_eye[:2]), 1))
        sides = math.atan2(own_eye[1], own_eye[0]) + np.array([spread, -spread])
        walls = [[(math.cos(angle), math.sin(angle), z) for z in (-1, 1)] for angle in sides]
        segments = np.concatenate([np.add(ring, (0, 0, 1)), np.add(ring, (0, 0, -1)), walls])
    return segments @ to_parent.T + obj.translation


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
