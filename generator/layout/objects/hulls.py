"""A mesh model as convex solids: one hull round it all, and pieces that follow its hollows.

Both come from points on the surface, so that open, non-manifold and overlapping meshes need no repair.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import ConvexHull

from ....geometry.arrays import Array
from ....geometry.mesh_model import MeshModel, unit_vectors
from ...raycast.cpu import free_rays
from ..convex import hull, join

MAX_PIECES = 96
TOLERANCE = 8e-4
"""A piece is split, while there are fewer than `MAX_PIECES`, if it bridges a hollow this deep, in metres."""

_HULL_VERTICES, _PIECE_VERTICES, _VERTEX_ERROR = 400, 40, 2.5e-4
_PROBES, _PROBES_PER_TRIAL, _MOST_POINTS = 20_000, 300, 20_000
_TINY_FACE = 0.005  # of the longest side


class _Probes(NamedTuple):
    """Points (n, 3) on the surface, each with the unit normal (n, 3) of a side that is open to the air."""

    points: Array
    normals: Array

    def take(self, index: Array | slice) -> _Probes:
        return _Probes(self.points[index], self.normals[index])


class _Patch(NamedTuple):
    """Some of the surface: its probes, its vertices (n, 3), and its triangles (m, 3, 3) unless tiny."""

    probes: _Probes
    points: Array
    triangles: Array

    def cut(self, normal: Array, offset: float) -> list[_Patch]:
        """Both halves get the points at which edges cross the plane, so that no slit is left."""
        corners_above = (self.triangles.reshape(-1, 3) @ normal > offset).reshape(-1, 3)
        count = corners_above @ np.ones(3)
        crossing, tip_above = count % 3 > 0, count[count % 3 > 0] == 1
        tip = (corners_above[crossing] == tip_above[:, None]).argmax(axis=1)
        a, b, c = (self.triangles[np.flatnonzero(crossing), (tip + k) % 3] for k in range(3))
        ab, ac = (a + (end - a) * ((offset - a @ normal) / ((end - a) @ normal))[:, None] for end in (b, c))
        tips, stumps = np.stack([a, ab, ac], axis=1), np.stack([ab, b, c, ab, c, ac], axis=1)
        halves = []
        for above in False, True:
            uncut, own = self.triangles[count == 3 * above], tip_above == above
            halves.append(
                _Patch(
                    self.probes.take((self.probes.points @ normal > offset) == above),
                    np.concatenate([self.points[(self.points @ normal > offset) == above], ab, ac]),
                    np.concatenate([uncut, tips[own], stumps[~own].reshape(-1, 3, 3)]),
                )
            )
        return halves


class ConvexModel:
    """The solids of one model, its `volume` and its `centre` of mass. Get it from `convex_model`."""

    def __init__(self, model: MeshModel) -> None:
        self._model = MeshModel(model.name, model.parts)  # a copy, so that the cache lets go of the original
        self._vertices = np.concatenate([part.vertices for part in model.parts])
        corners = _hull_vertices(self._vertices, _HULL_VERTICES, _VERTEX_ERROR / 20)
        self.hull = hull(corners)
        self.volume, self.centre = _mass(model.triangles, corners)

    @cached_property
    def pieces(self) -> Array:
        """The piece that bridges the deepest hollow is cut in two, again and again."""
        triangles, length = self._model.triangles, float(self._model.size.max())
        probes = _exposed(self._model, *_sample_faces(triangles))
        large = np.abs(triangles - np.roll(triangles, 1, axis=1)).max(axis=(1, 2)) > _TINY_FACE * length
        whole = _Patch(probes, self._vertices.astype(float), triangles[large].astype(float))
        patches = [(*_hollow(whole.probes), whole)]
        while len(patches) < MAX_PIECES:
            patches.sort(key=lambda entry: entry[0])
            if patches[-1][0] <= TOLERANCE:
                break
            _, deepest, patch = patches.pop()
            patches += [
                (*_hollow(half.probes), half) for half in patch.cut(*_best_cut(patch.probes, deepest))
            ]
        error = _VERTEX_ERROR * max(length / 0.3, 1)
        return join(*(solid for *_, patch in patches for solid in _cover(patch, error)))


_known: WeakKeyDictionary[MeshModel, ConvexModel] = WeakKeyDictionary()


def convex_model(model: MeshModel) -> ConvexModel:
    """Made once for each model."""
    if model not in _known:
        _known[model] = ConvexModel(model)
    return _known[model]


def _directions(count: int) -> Array:
    """Unit vectors (count, 3), evenly spread on a Fibonacci spiral."""
    z, angles = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack([np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z], axis=1)


def _cover(patch: _Patch, error: float) -> list[Array]:
    """One hull or, for a wide curved patch that would need too many vertices, those of its halves."""
    corners = _hull_vertices(patch.points, _PIECE_VERTICES, error)
    if len(corners) < _PIECE_VERTICES:
        return [hull(corners)]
    return [solid for half in patch.cut(*_across(corners)) for solid in _cover(half, error)]


def _across(points: Array) -> tuple[Array, float]:
    """The normal and offset of the plane that halves points (n, 3) across their length."""
    normal = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    return normal, float(normal @ points.mean(axis=0))


def _hull_vertices(points: Array, most: int, error: float) -> Array:
    """Up to so many of the points (n, 3), added where their hull falls shortest, until within `error`."""
    if len(points) > _MOST_POINTS:
        extremes = [(points @ direction).argmax() for direction in _directions(64).astype(points.dtype)]
        points = np.concatenate([points[extremes], points[:: len(points) // _MOST_POINTS + 1]])
    points = points.astype(float)
    if len(points) <= 4:
        return points
    points = points[ConvexHull(points, qhull_options="QJ").vertices]
    chosen = np.unique((points @ _directions(12).T).argmax(axis=0))
    chosen = np.union1d(chosen, range(4)) if len(chosen) < 4 else chosen
    while len(chosen) < most:
        planes = ConvexHull(points[chosen], qhull_options="QJ").equations
        outside = planes[:, :3] @ points.T + planes[:, 3:]
        farthest = np.setdiff1d(outside.argmax(axis=1), chosen)
        distances = outside[:, farthest].max(axis=0)
        if not (distances > error).any():
            break
        worst = np.argsort(-distances, kind="stable")[: min(len(chosen) // 3, (distances > error).sum())]
        chosen = np.append(chosen, farthest[worst])[:most]
    return points[chosen]


def _mass(triangles: Array, corners: Array) -> tuple[float, Array]:
    """The volume and centre of the solid if the surface nearly encloses one, and else those of a shell."""
    a, b, c = triangles.transpose(1, 0, 2)
    normals, centres = np.cross(b - a, c - a).astype(float), (a + b + c).astype(float) / 3
    areas, cones = np.linalg.norm(normals, axis=1), np.einsum("ij,ij->i", normals, centres) / 6
    filled = ConvexHull(np.resize(corners, (len(corners) + 4, 3)), qhull_options="QJ")
    if np.linalg.norm(normals.sum(axis=0)) < 0.05 * areas.sum() and abs(cones.sum()) > 0.02 * filled.volume:
        centre = 0.75 * cones @ centres / cones.sum()
        if (filled.equations @ (*centre, 1)).max() < 0:
            return abs(float(cones.sum())), centre
    return 0.1 * float(filled.volume), areas @ centres / areas.sum()


def _sample_faces(triangles: Array) -> tuple[Array, Array]:
    """Points evenly over the surface, in random order, and their faces' normals."""
    rng = np.random.default_rng(0)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]).astype(float)
    areas = np.linalg.norm(normals, axis=1)
    faces = rng.choice(len(areas), _PROBES, p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), _PROBES)
    return np.einsum("nc,nck->nk", weights, triangles[faces]), unit_vectors(normals[faces])


def _exposed(model: MeshModel, points: Array, normals: Array) -> _Probes:
    """Each side of each point from which several rays escape. A file's own winding cannot be trusted."""
    directions = _directions(24)
    points, normals = np.repeat(points, 2, axis=0), np.stack([normals, -normals], axis=1).reshape(-1, 3)
    free = free_rays(model, points + 1e-4 * model.size.max() * normals, directions)
    return _Probes(points, normals).take((free & (normals @ directions.T > 0)).sum(axis=1) >= 3)


def _hollow(probes: _Probes) -> tuple[float, Array]:
    """How far below their hull the probes lie at most, each along its normal, and the deepest one."""
    points, normals = probes.take(slice(_PROBES_PER_TRIAL))
    if len(points) < 12:
        return 0.0, np.zeros(3)
    planes = ConvexHull(points, qhull_options="QJ").equations
    below = np.maximum(-(points @ planes[:, :3].T + planes[:, 3]), 0) + 1e-6
    depths = 1 / np.maximum((normals @ planes[:, :3].T / below).max(axis=1), 1e-9)
    return float(depths.max()), points[depths.argmax()]


def _best_cut(probes: _Probes, deepest: Array) -> tuple[Array, float]:
    """The normal and offset of a plane: through the deepest point along an axis, or across the middle."""
    probes = probes.take(slice(_PROBES_PER_TRIAL))
    normal, middle = _across(probes.points)
    cuts: list[tuple[Array, float]] = [
        (normal, middle),
        *((axis, float(axis @ deepest)) for axis in (normal, *np.eye(3))),
    ]

    def volume(cut: tuple[Array, float]) -> float:
        above = probes.points @ cut[0] > cut[1]
        if min(above.sum(), (~above).sum()) < max(len(above) // 10, 4):
            return np.inf
        return sum(ConvexHull(probes.points[side], qhull_options="QJ").volume for side in (above, ~above))

    return min(cuts, key=volume)
