"""Primitives as meshes, for Blender, the add-on and model files. Needs only NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..mesh_model import unit_vectors
from ..shapes import PosedObject, Primitive

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
"""The order of the corners of each quad."""

_CYLINDER_SIDES, _SPHERE_SIDES = 48, 32


class Mesh(NamedTuple):
    """`vertices` and `normals` (v, 3), and outward `faces` (f, 3). Sharp edges have their vertices twice."""

    vertices: Array
    normals: Array
    faces: Array


def cube_quads(cells: int) -> tuple[Array, Array]:
    """Vertices (v, 3) and quads (q, 4) of the cube [-1, 1]^3, side after side.

    With more than one cell along each edge, the cube is blown up into the unit sphere.
    """
    grid = (np.indices((cells, cells)).reshape(2, -1).T[:, None] + SQUARE).reshape(-1, 2)
    sides = []
    for axis in range(3):
        sides.append(np.roll(np.insert(grid[::-1], 0, 0, axis=1), axis, axis=1))
        sides.append(np.roll(np.insert(grid, 0, cells, axis=1), axis, axis=1))
    lattice, corners = np.unique(np.concatenate(sides), axis=0, return_inverse=True)
    vertices = np.tan((lattice / cells - 0.5) * np.pi / 2)
    if cells > 1:
        vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return vertices.round(12), corners.reshape(-1, 4)


def cylinder_profile(taper: float, bore: float) -> Array:
    """(5, 2) of radius and z, from the bore's bottom rim over the bottom, the wall and the top back to it."""
    return np.array([(bore, -1.0), (1, -1), (taper, 1), (bore * taper, 1), (bore, -1)])


def revolve(profile: Array, sides: int, start: float = 0.0) -> tuple[Array, Array]:
    """Vertices (n * sides, 3) and quads (n - 1, sides, 4) of a profile (n, 2) of radius and z, swept about z.

    The first vertex of each ring is at the angle `start`.
    """
    angles = np.arange(sides) * (2 * np.pi / sides) + start
    sweep = np.stack([np.cos(angles), np.sin(angles), np.ones(sides)], axis=1).round(12)
    ring, step = np.indices((len(profile) - 1, sides))[..., None]
    quads = (ring + SQUARE[:, 1]) * sides + (step + SQUARE[:, 0]) % sides
    return (profile[:, None, [0, 0, 1]] * sweep).reshape(-1, 3), quads


def own_parts(obj: PosedObject) -> tuple[Primitive, ...]:
    """What an object is made of, in its own frame."""
    return obj.parts or (Primitive(shape=obj.primitives()[0].shape, size=obj.size),)


def object_quads(obj: PosedObject, sides: int) -> tuple[Array, Array]:
    """Vertices (v, 3) in the object's frame and quads (q, 4) that share them, for editing by hand."""
    vertices, quads = np.zeros((0, 3)), np.zeros((0, 4), int)
    for part in own_parts(obj):
        if part.shape == "cylinder":
            points, more = revolve(cylinder_profile(part.taper, part.bore)[: 5 if part.bore else 4], sides)
        else:
            points, more = cube_quads(sides // 4 if part.shape == "sphere" else 1)
        quads = np.concatenate([quads, more.reshape(-1, 4) + len(vertices)])
        vertices = np.concatenate([vertices, _stretched(points, part)])
    return vertices, quads


def object_mesh(obj: PosedObject) -> Mesh:
    """In the object's frame, with vertices on the true surface. A composite's parts are not fused."""
    if obj.triangles is not None:
        corners = obj.triangles
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        faces = np.arange(3 * len(corners)).reshape(-1, 3)
        return Mesh(corners.reshape(-1, 3), unit_vectors(normals).repeat(3, axis=0), faces)
    return join_meshes([primitive_mesh(part) for part in own_parts(obj)])


def primitive_mesh(part: Primitive) -> Mesh:
    """In the primitive's parent frame."""
    vertices, normals, faces = _unit_mesh(part.shape, part.taper, part.bore)
    return Mesh(_stretched(vertices, part), unit_vectors(normals / part.size) @ part.rotation.T, faces)


def join_meshes(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    moved = [mesh._replace(faces=mesh.faces + start) for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(*map(np.concatenate, zip(*moved, strict=True)))


def _stretched(points: Array, part: Primitive) -> Array:
    return (points * part.size / 2) @ part.rotation.T + part.translation


@lru_cache(maxsize=16)
def _unit_mesh(shape: str, taper: float, bore: float) -> Mesh:
    """The primitive that fills the cube [-1, 1]^3."""
    if shape == "cuboid":
        side, halves = np.insert(2.0 * SQUARE - 1, 0, 1, axis=1), np.array([(0, 1, 2), (0, 2, 3)])
        frames = [np.roll(np.diag([sign, sign, 1.0]), axis, axis=1) for axis in range(3) for sign in (1, -1)]
        return join_meshes([Mesh(side @ axes, np.tile(axes[0], (4, 1)), halves) for axes in frames])
    if shape == "sphere":
        angles = np.linspace(0, np.pi, _SPHERE_SIDES // 2 + 1)
        profile = np.stack([np.sin(angles), -np.cos(angles)], axis=1).round(12)
        return _revolved_mesh(profile, profile, _SPHERE_SIDES)
    profile, bands = cylinder_profile(taper, bore), []
    for band in (profile[i : i + 2] for i in range(4) if profile[i : i + 2, 0].any()):
        outwards = (band[1] - band[0])[::-1] * (1, -1)
        bands.append(_revolved_mesh(band, np.tile(outwards, (2, 1)), _CYLINDER_SIDES))
    return join_meshes(bands)


def _revolved_mesh(profile: Array, normals: Array, sides: int) -> Mesh:
    """Triangles that would have two corners on the axis are left out."""
    vertices, quads = revolve(profile, sides)
    lower, upper = quads[profile[:-1, 0] > 0][..., [0, 1, 2]], quads[profile[1:, 0] > 0][..., [0, 2, 3]]
    return Mesh(vertices, revolve(normals, sides)[0], np.concatenate([lower, upper]).reshape(-1, 3))
