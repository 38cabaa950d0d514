"""A triangle mesh with its colours, which many objects can share. Needs only NumPy."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array

_THINNEST = 1e-4  # metres: the box of a flat sheet
_SMOOTH = np.cos(np.radians(30))


@dataclass(frozen=True, eq=False)
class MeshPart:
    """Triangles that are coloured in one way: by an image, by their corners, or by the scene's material."""

    vertices: Array
    """(v, 3) float32, each position once."""
    faces: Array
    """(f, 3) int32, in either winding."""
    uv: Array | None = None
    """(f, 3, 2) float32: each corner's position in `image`, which repeats. v is up."""
    image: Array | None = None
    """RGB uint8 (height, width, 3)."""
    colours: Array | None = None
    """(f, 3, 3): each corner's RGB uint8."""

    def normals(self) -> tuple[Array, Array, Array]:
        """Unit normals of faces (f, 3) and vertices (v, 3), and which faces (f,) have no sharp corner."""
        a, b, c = self.vertices[self.faces.T]
        areas = np.cross(b - a, c - a)
        sums = [np.bincount(self.faces.ravel(), axis.repeat(3), len(self.vertices)) for axis in areas.T]
        flat, smooth = unit_vectors(areas), unit_vectors(np.stack(sums, axis=1).astype(np.float32))
        return flat, smooth, np.einsum("cfk,fk->cf", smooth[self.faces.T], flat).min(axis=0) > _SMOOTH


@dataclass(frozen=True, eq=False)
class MeshModel:
    """A mesh in metres, centred on its tight box. It may be open, non-manifold and in many pieces.

    Frames refer only to a model that is `stored`, which means that a data set keeps a copy of it.
    """

    name: str
    parts: tuple[MeshPart, ...]
    stored: bool = False

    @cached_property
    def size(self) -> Array:
        """The box's full sides (3,)."""
        half = np.max([np.abs(part.vertices).max(axis=0) for part in self.parts], axis=0)
        return np.maximum(2.0 * half.astype(float), _THINNEST)

    @cached_property
    def key(self) -> str:
        """Its name and a digest of its contents, such as "bunny-1a2b3c4d"."""
        digest = hashlib.sha256()
        for array in (array for part in self.parts for array in vars(part).values() if array is not None):
            digest.update(np.ascontiguousarray(array).data)
        return f"{self.name}-{digest.hexdigest()[:8]}"

    @property
    def face_count(self) -> int:
        return sum(len(part.faces) for part in self.parts)

    @property
    def triangles(self) -> Array:
        """(n, 3, 3) float32."""
        return np.concatenate([part.vertices[part.faces] for part in self.parts])


def make_model(name: str, vertices: Array, faces: Array) -> MeshModel:
    """A model with no colours of its own, from vertices (v, 3) in metres and triangles (f, 3) of indices."""
    corners = np.asarray(vertices)[faces]
    middle = (corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2
    return MeshModel(name, (MeshPart(*weld(vertices - middle, faces)),))


def weld(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """The same triangles, with each position that they use once, in float32 and in a fixed order."""
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    points = np.asarray(vertices[used], np.float32) + np.float32(0)  # so that -0 is 0
    first, inverse = distinct_rows(points.view(np.uint32))
    return points[first], inverse.astype(np.int32)[np.cumsum(used) - 1][faces]


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Of uint32 (n, k): one index of each distinct row, and each row's number among those.

    This is several times faster than `np.unique(axis=0)`.
    """
    ranks = rows[:, 0]
    for column in rows.T[1:]:
        ranks = np.unique(ranks.astype(np.uint64) << np.uint64(32) | column, return_inverse=True)[1]
    first = np.empty(ranks.max() + 1, int)
    first[ranks] = np.arange(len(rows))
    return first, ranks


def unit_vectors(vectors: Array) -> Array:
    """Of vectors (..., 3); a zero stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30))
