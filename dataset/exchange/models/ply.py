"""Models as PLY files, and their diameters."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.drawing.meshes import Mesh, object_mesh
from ....geometry.mesh_model import MeshPart, distinct_rows, unit_vectors
from ....geometry.shapes import PosedObject
from ...images import encode_image
from ..jobs.writing import put

_HULL_FROM = 2000  # Vertices.
_TEXTURE = ("float texture_u", "float texture_v")
_COLOURS = ("uchar red", "uchar green", "uchar blue")


class ModelMesh(NamedTuple):
    """A mesh, each vertex's `paint` (v, 2) in `texture`, or else its RGB (v, 3), or nothing (v, 0)."""

    mesh: Mesh
    paint: Array
    texture: Array | None = None

    def placed(self, scale: float, offset: Array | float = 0) -> ModelMesh:
        return self._replace(mesh=self.mesh._replace(vertices=self.mesh.vertices * scale + offset))


def model_mesh(obj: PosedObject) -> ModelMesh:
    """In the object's frame. PLY has one texture, so a model of several parts gets vertex colours."""
    if obj.model is None:
        mesh = object_mesh(obj)
        return ModelMesh(mesh, mesh.vertices[:, :0])
    parts, stretch = obj.model.parts, obj.size / obj.model.size
    texture = parts[0].image if len(parts) == 1 else None
    is_coloured = any(part.image is not None or part.colours is not None for part in parts)
    tables = []
    for part in parts:
        flat, smooth, is_smooth = part.normals()
        normals = np.where(is_smooth[:, None, None], smooth[part.faces], flat[:, None])
        paint = part.uv if texture is not None else _colours(part) if is_coloured else None
        columns = [part.vertices[part.faces], normals.round(3), *([] if paint is None else [paint])]
        tables.append(np.concatenate(columns, axis=2, dtype=np.float32).reshape(part.faces.size, -1))
    corners = np.concatenate(tables) + np.float32(0)  # so that -0 is 0
    first, faces = distinct_rows(corners.view(np.uint32))
    vertices, normals, paint = np.split(corners[first].astype(float), [3, 6], axis=1)
    return ModelMesh(
        Mesh(vertices * stretch, unit_vectors(normals / stretch), faces.reshape(-1, 3)), paint, texture
    )


def _colours(part: MeshPart) -> Array:
    """(f, 3, 3) RGB, grey where the part has none."""
    if part.image is None or part.uv is None:
        return np.full((len(part.faces), 3, 3), 180) if part.colours is None else part.colours
    height, width = part.image.shape[:2]
    return part.image[
        ((1 - part.uv[..., 1]) * height).astype(int) % height, (part.uv[..., 0] * width).astype(int) % width
    ]


def widest_span(vertices: Array) -> float:
    """The largest distance between two vertices."""
    radii = np.linalg.norm(vertices, axis=1)
    span = float(np.linalg.norm(vertices - vertices[radii.argmax()], axis=1).max())
    outer = vertices[radii + radii.max() > span * (1 + 1e-7)]  # Only these can lie farther apart.
    outer = outer[np.unique(outer @ (1, np.e, np.pi), return_index=True)[1]]
    if len(outer) > _HULL_FROM:
        from scipy.spatial import ConvexHull

        outer = outer[ConvexHull(outer, qhull_options="QJ").vertices]
    squares = (outer**2).sum(axis=1)
    for at in range(0, len(outer), 256):
        apart = squares[at : at + 256, None] + squares[at:] - 2 * outer[at : at + 256] @ outer[at:].T
        span = max(span, float(np.sqrt(max(apart.max(), 0))))
    return span


def write_ply(path: Path, model: ModelMesh) -> None:
    """A text PLY file as BOP has them, with a texture as a PNG of the same name."""
    mesh, header = model.mesh, ["ply", "format ascii 1.0"]
    if model.texture is not None:
        put(path.with_suffix(".png"), encode_image(model.texture))
        header.append(f"comment TextureFile {path.stem}.png")
    properties = [f"float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")]
    properties += {0: (), 2: _TEXTURE, 3: _COLOURS}[model.paint.shape[1]]
    header += [f"element vertex {len(mesh.vertices)}", *(f"property {one}" for one in properties)]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices", "end_header\n"]
    # A mesh of primitives has few distinct numbers, so each is formatted only once.
    table = np.hstack([mesh.vertices.round(8), mesh.normals.round(3), model.paint]) + 0.0
    values, indices = np.unique(table, return_inverse=True)
    words = np.array([f"{value:.7g}" for value in values.tolist()], dtype=object)[indices.ravel()]
    vertices = ((" ".join(["%s"] * len(properties)) + "\n") * len(table)) % tuple(words)
    faces = ("3 %d %d %d\n" * len(mesh.faces)) % tuple(mesh.faces.ravel().tolist())
    put(path, "\n".join(header) + vertices + faces)


def read_triangles(path: Path) -> Array:
    """(n, 3, 3) in the file's unit, from a text or binary PLY file."""
    from ...formats.mesh_files import read_mesh

    return np.concatenate([part.vertices[part.faces] for part in read_mesh(path)])
