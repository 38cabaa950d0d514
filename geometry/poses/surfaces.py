"""The centroid, second moments and reach of objects' surfaces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import UserError
from ..shapes import SHAPE_SYMMETRY, PosedObject
from .groups import CUBE, box_symmetries

_ROUND_SHAPES = {"revolution": "cylinder", "sphere": "sphere"}


class Surfaces(NamedTuple):
    """For n objects, in their own frames: `centroid` (n, 3), `covariance` (n, 3, 3), `diameter` (n,) of the
    sphere about the centroid that holds each, and whether its ends along z are alike, `reversible` (n,)."""

    centroid: Array
    covariance: Array
    diameter: Array
    reversible: Array


def cuboid_moments(sizes: Array) -> Array:
    """The mean x², y² and z² (..., 3) over the faces of cuboids."""
    faces = np.roll(sizes, 1, axis=-1) * np.roll(sizes, 2, axis=-1)
    return sizes**2 * (1 + 2 * faces / faces.sum(axis=-1, keepdims=True)) / 12


def cylinder_moments(sizes: Array) -> Array:
    """The same for closed, round cylinders about z."""
    r, h = (sizes[..., 0] + sizes[..., 1]) / 4, sizes[..., 2]
    radial = r * r * (2 * h + r) / (4 * (h + r))
    return np.stack([radial, radial, h * h * (h + 3 * r) / (12 * (h + r))], axis=-1)


def mesh_moments(triangles: Array) -> tuple[Array, Array]:
    """The exact centroid (3,) and covariance (3, 3) of triangles (n, 3, 3)."""
    sides = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    if not areas.sum() > 0:
        raise UserError("the mesh has no surface; give triangles that have an area")
    fractions = areas / areas.sum()
    centroid = fractions @ triangles.mean(axis=1)
    corners = triangles - centroid
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    return centroid, (points * fractions[:, None, None]).reshape(-1, 3).T @ points.reshape(-1, 3) / 12


def enclosing_diameter(points: Array, centre: Array) -> float:
    return 2 * float(np.sqrt(((points - centre) ** 2).sum(axis=-1).max()))


def measure_surfaces(objects: Sequence[PosedObject], nodes: int) -> Surfaces:
    """The surfaces of objects, averaged over their `symmetry`.

    Primitives and meshes are exact. Composites and stretched cylinders and spheres are integrated with
    `nodes` squared points on each face. With no parts or triangles, `symmetry` chooses the primitive.
    """
    sizes = np.array([obj.size for obj in objects], dtype=float).reshape(-1, 3)
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise UserError("an object's `size` must be three numbers above zero")
    symmetry = np.array([obj.symmetry for obj in objects], dtype=str)
    shapes = np.array([_stand_in(obj) for obj in objects], dtype=str)
    is_round = np.abs(sizes - sizes[:, :1]) <= 1e-6 * sizes
    cylinder, sphere = (shapes == "cylinder") & is_round[:, 1], (shapes == "sphere") & is_round.all(axis=1)

    moments, diameter = cuboid_moments(sizes), np.linalg.norm(sizes, axis=1)
    moments[cylinder], diameter[cylinder] = (
        cylinder_moments(sizes[cylinder]),
        np.hypot(*sizes[cylinder, 1:].T),
    )
    moments[sphere], diameter[sphere] = sizes[sphere] ** 2 / 12, sizes[sphere, 0]
    centroid, covariance = np.zeros_like(sizes), moments[:, :, None] * np.eye(3)
    reversible = np.array([obj.shape in SHAPE_SYMMETRY for obj in objects], dtype=bool)

    # A symmetry leaves the centroid where it is, so it lies on the axis or at the box's centre.
    free = (symmetry == "none")[:, None] | ((symmetry == "revolution")[:, None] & [False, False, True])
    measured = centroid.copy()
    firsts: dict[tuple[int, str], int] = {}  # The instances of a model share one array.
    for i in np.flatnonzero(shapes == "triangles"):
        first = firsts.setdefault((id(objects[i].triangles), objects[i].symmetry), i)
        if first == i:
            triangles = np.asarray(objects[i].triangles, dtype=float)
            measured[i], covariance[i] = mesh_moments(triangles)
            diameter[i] = enclosing_diameter(triangles, measured[i] * free[i])
        measured[i], covariance[i], diameter[i] = measured[first], covariance[first], diameter[first]
    rest = np.flatnonzero(~(cylinder | sphere | (shapes == "cuboid") | (shapes == "triangles")))
    if len(rest):
        from .composites import integrate

        solids = [(objects[i], shapes[i]) for i in rest]
        measured[rest], covariance[rest], diameter[rest], alike = integrate(solids, free[rest], nodes)
        reversible[rest] |= alike & (shapes[rest] == "parts")
    centroid = measured * free
    covariance += (measured - centroid)[:, :, None] * (measured - centroid)[:, None, :]
    return Surfaces(centroid, _symmetrised(covariance, symmetry, sizes), diameter, reversible)


def _stand_in(obj: PosedObject) -> str:
    if obj.parts:
        return "parts"
    if obj.triangles is not None:
        return "triangles"
    return obj.shape if obj.shape in SHAPE_SYMMETRY else _ROUND_SHAPES.get(obj.symmetry, "cuboid")


def _symmetrised(covariance: Array, symmetry: Array, sizes: Array) -> Array:
    alike = np.ones((len(sizes), 3, 3))
    box = symmetry == "box"
    alike[box] = (box_symmetries(sizes[box]) @ np.abs(CUBE).reshape(24, 9)).reshape(-1, 3, 3)
    alike[symmetry == "revolution"] = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    moments = np.einsum("nij,njj->ni", alike, covariance) / alike.sum(axis=2)
    return np.where((symmetry == "none")[:, None, None], covariance, moments[:, :, None] * np.eye(3))
