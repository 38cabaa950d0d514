"""Objects as triangle meshes with normals, and PLY files."""

from __future__ import annotations

import io
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.shapes import PosedObject, Primitive
from ...images import read_bytes

_CYLINDER_SIDES, _SPHERE_SIDES = 48, 32
_PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex {}\n"
    + "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    + "element face {}\nproperty list uchar int vertex_indices\nend_header\n"
)


class Mesh(NamedTuple):
    """`vertices` and `normals` (v, 3), and outward `faces` (f, 3). Sharp edges have their vertices twice."""

    vertices: Array
    normals: Array
    faces: Array


def object_mesh(obj: PosedObject) -> Mesh:
    """In the object's frame, with vertices on the true surface. A composite's parts are not fused."""
    if obj.triangles is not None:
        corners = obj.triangles
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        faces = np.arange(3 * len(corners)).reshape(-1, 3)
        return Mesh(corners.reshape(-1, 3), _unit(normals).repeat(3, axis=0), faces)
    return _joined([_placed(part) for part in own_parts(obj)])


def own_parts(obj: PosedObject) -> tuple[Primitive, ...]:
    """What it is made of, in its own frame."""
    return obj.parts or (Primitive(shape=obj.primitives()[0].shape, size=obj.size),)


def widest_span(vertices: Array) -> float:
    """The largest distance between two vertices."""
    radii = np.linalg.norm(vertices, axis=1)
    span = float(np.linalg.norm(vertices - vertices[radii.argmax()], axis=1).max())
    outer = vertices[radii + radii.max() > span * (1 + 1e-7)]  # Only these can lie farther apart.
    outer = outer[np.unique(outer @ (1, np.e, np.pi), return_index=True)[1]]
    squares = (outer**2).sum(axis=1)
    for at in range(0, len(outer), 256):
        apart = squares[at : at + 256, None] + squares[at:] - 2 * outer[at : at + 256] @ outer[at:].T
        span = max(span, float(np.sqrt(max(apart.max(), 0))))
    return span


def ply_text(mesh: Mesh) -> str:
    """Few distinct numbers occur in a mesh of primitives, so each is spelt once."""
    values, places = np.unique(
        np.hstack([mesh.vertices.round(8), mesh.normals.round(3)]) + 0.0, return_inverse=True
    )
    words = np.array([f"{value:.7g}" for value in values.tolist()], dtype=object)[places.ravel()]
    vertices = ("%s %s %s %s %s %s\n" * len(mesh.vertices)) % tuple(words)
    faces = ("3 %d %d %d\n" * len(mesh.faces)) % tuple(mesh.faces.ravel().tolist())
    return _PLY_HEADER.format(len(mesh.vertices), len(mesh.faces)) + vertices + faces


def read_triangles(path: Path) -> Array:
    """(n, 3, 3) in the file's unit, from a text or binary PLY file."""
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    data = io.BytesIO(read_bytes(path))
    try:
        mesh = load_ply(data, fix_texture=False, skip_materials=True)
        triangles = np.asarray(mesh["vertices"], dtype=float)[triangulate_quads(mesh["faces"])]
        declared = mesh["metadata"]["_ply_raw"]["face"]["length"]
    except (ValueError, KeyError, IndexError, TypeError):
        triangles, declared = np.zeros(0), 1
    if triangles.ndim != 3 or len(triangles) < max(declared, 1) or not np.isfinite(triangles).all():
        raise UserError(f"{path} is damaged or has no faces; give a PLY file of a triangle mesh")
    return triangles


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30))


def _joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    moved = [mesh._replace(faces=mesh.faces + start) for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(*map(np.concatenate, zip(*moved, strict=True)))


def _placed(part: Primitive) -> Mesh:
    vertices, normals, faces = _unit_mesh(part.shape, part.taper, part.bore)
    vertices = (vertices * part.size / 2) @ part.rotation.T + part.translation
    return Mesh(vertices, _unit(normals / part.size) @ part.rotation.T, faces)


@lru_cache(maxsize=16)
def _unit_mesh(shape: str, taper: float, bore: float) -> Mesh:
    """The primitive that fills the cube [-1, 1]^3."""
    if shape == "cuboid":
        square = np.array([(1.0, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)])
        turns = [np.roll(np.diag([sign, sign, 1.0]), axis, axis=1) for axis in range(3) for sign in (1, -1)]
        halves = np.array([(0, 1, 2), (0, 2, 3)])
        return _joined([Mesh(square @ turn, np.tile(turn[0], (4, 1)), halves) for turn in turns])
    if shape == "sphere":
        angles = np.linspace(0, np.pi, _SPHERE_SIDES // 2 + 1)
        profile = np.stack([np.sin(angles), -np.cos(angles)], axis=1).round(12)
        return _turned(profile, profile, _SPHERE_SIDES)
    outline = np.array([(bore, -1.0), (1, -1), (taper, 1), (bore * taper, 1), (bore, -1)])
    sides = [outline[at : at + 2] for at in range(4) if outline[at : at + 2, 0].any()]
    return _joined(
        [_turned(s, np.tile((s[1] - s[0])[::-1] * (1, -1), (2, 1)), _CYLINDER_SIDES) for s in sides]
    )


def _turned(profile: Array, normals: Array, sides: int) -> Mesh:
    """Points and normals (n, 2) of (radius, z), swept about z."""
    angles = np.arange(sides) * (2 * np.pi / sides)
    sweep = np.stack([np.cos(angles), np.sin(angles), np.ones(sides)], axis=1).round(12)
    a = np.arange((len(profile) - 1) * sides).reshape(-1, sides)
    b = np.roll(a, -1, axis=1)
    lower = np.stack([a, b, b + sides], axis=-1)[profile[:-1, 0] > 0]
    upper = np.stack([a, b + sides, a + sides], axis=-1)[profile[1:, 0] > 0]
    vertices, normals = ((values[:, None, [0, 0, 1]] * sweep).reshape(-1, 3) for values in (profile, normals))
    return Mesh(vertices, normals, np.concatenate([lower, upper]).reshape(-1, 3))
