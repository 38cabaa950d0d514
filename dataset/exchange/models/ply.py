"""Models as PLY files, and their diameters."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.meshes import Mesh
from ...images import read_bytes

_PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex {}\n"
    + "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    + "element face {}\nproperty list uchar int vertex_indices\nend_header\n"
)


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
    """A text PLY file. A mesh of primitives has few distinct numbers, so each is formatted only once."""
    values, indices = np.unique(
        np.hstack([mesh.vertices.round(8), mesh.normals.round(3)]) + 0.0, return_inverse=True
    )
    words = np.array([f"{value:.7g}" for value in values.tolist()], dtype=object)[indices.ravel()]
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
