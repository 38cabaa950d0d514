"""Measuring a fused box against the views themselves: its edges in their images, its faces in their depth.

A matcher blurs an object's edges by a few pixels, and a detector guesses its hidden sides, in much the same
way from view to view, so averaging boxes cannot remove those errors. The images hold each edge to a fraction
of a pixel, and every view measures the sides that it shows.

A change of a box is nine numbers in its own frame: of its centre, its half sides and its rotation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import SHAPE_SYMMETRY, PosedObject, PrimitiveShape
from ..sightings import Crop, Sighting
from ..snapshot import interpolate
from .fusion import aligned_to
from .outlines import RUN, nearest_surface, outline

_MIN_VIEWS, _MAX_VIEWS = 3, 10
_OFFSETS = np.arange(-5, 6)  # Where an edge is sought, in pixels across it.
_WINDOWS = ((2.0, 1.5, 1.0, 0.7, 0.5), (1.0, 0.7, 0.5))  # The search narrows to these widths, in two rounds.
_STRONG_EDGE, _IMAGE_NOISE = 30, 3  # grey levels
_EDGE_WEIGHT, _POINT_WEIGHT = 60, 8  # How many independent measurements all the edges, or points, are worth.
_MIN_SUPPORT = 0.42
_OTHER_SHAPE_MARGIN = 0.05
_ROUND_RATIO = 1.5

_UNIT = np.eye(9)
_FREEDOMS = {
    "cuboid": _UNIT,
    "cylinder": np.column_stack([*_UNIT[:3], _UNIT[3] + _UNIT[4], *_UNIT[5:8]]),
    "sphere": np.column_stack([*_UNIT[:3], _UNIT[3:6].sum(axis=0)]),
}


class _Fit(NamedTuple):
    """`support`, from 0 to 1, says how much of the outline lies on edges of the images."""

    obj: PosedObject
    support: float


class _Views:
    """The crops of some sightings, and the width in metres of each one's pixels at the object."""

    def __init__(self, crops: Sequence[Crop], centre: Array) -> None:
        self.images = [crop.image for crop in crops]
        self.projections = np.array([crop.projection for crop in crops])
        matrices, offsets = self.projections[..., :3], self.projections[..., 3:]
        self.eyes = -np.linalg.solve(matrices, offsets)[..., 0]
        focal = np.linalg.norm(np.cross(matrices[:, 0], matrices[:, 2]), axis=1)
        self.pixel = (matrices[:, 2] @ centre + offsets[:, 2, 0]) / focal

    def project(self, points: Array) -> Array:
        """Points (views, n, 3) to pixels (views, n, 2)."""
        scaled = points @ self.projections[..., :3].swapaxes(1, 2) + self.projections[:, None, :, 3]
        return scaled[..., :2] / scaled[..., 2:]


def refine(obj: PosedObject, sightings: Sequence[Sighting]) -> PosedObject:
    """The fused box `obj`, fitted to its sightings. It is unchanged if the images do not show its outline.

    That is so for an irregular object, whose box has no edges to see, and for poses that are pixels off.
    """
    crops = [one.crop for one in sightings if one.crop is not None]
    if len(crops) < _MIN_VIEWS or obj.shape not in _FREEDOMS:
        return obj
    chosen = np.linspace(0, len(crops) - 1, min(len(crops), _MAX_VIEWS)).astype(int)
    views = _Views([crops[at] for at in chosen], obj.translation)
    own = _fit(obj, sightings, views)
    others = [_fit(other, sightings, views) for other in _round_shapes(obj)]
    clearly_better = [fit for fit in others if fit.support > own.support + _OTHER_SHAPE_MARGIN]
    best = max([own, *clearly_better], key=lambda fit: fit.support)
    return best.obj if best.support > _MIN_SUPPORT else obj


def _round_shapes(obj: PosedObject) -> Iterator[PosedObject]:
    """What else a cuboid may be: depth alone hardly tells a small ball or can from a cube."""

    def as_shape(shape: PrimitiveShape, rotation: Array, size: Array) -> PosedObject:
        return replace(
            obj, name=shape, shape=shape, symmetry=SHAPE_SYMMETRY[shape], rotation=rotation, size=size
        )

    if obj.shape != "cuboid":
        return
    for shift in range(3):
        x, y, z = np.roll(obj.size, shift)
        if max(x, y) < _ROUND_RATIO * min(x, y):
            yield as_shape("cylinder", np.roll(obj.rotation, shift, 1), np.array([max(x, y), max(x, y), z]))
    if obj.size.max() < _ROUND_RATIO * obj.size.min():
        yield as_shape("sphere", obj.rotation, np.full(3, obj.size.max()))


def _fit(obj: PosedObject, sightings: Sequence[Sighting], views: _Views) -> _Fit:
    """Iteratively reweighted least squares over the edges, the points and the box's own uncertainty."""
    pixel, freedom = float(np.median(views.pixel)), _FREEDOMS[obj.shape]
    prior, total, support = _prior(obj, sightings, pixel), np.zeros(9), 0.0
    points = np.concatenate([one.points for one in sightings])[::3]
    for windows in _WINDOWS:
        edge_jacobian, likelihood = _edge_profiles(obj, views)
        if not len(likelihood):
            return _Fit(obj, 0.0)
        half, local = obj.size / 2, (points - obj.translation) @ obj.rotation
        normals, distances = nearest_surface(obj.shape, half, local)
        on_surface = np.where(normals == 0, (local / half).clip(-1, 1), normals)
        jacobian, change = np.concatenate([edge_jacobian, _jacobian(normals, on_surface, half)]), np.zeros(9)
        for window in windows:
            predicted, residuals = np.split(jacobian @ change, [len(likelihood)])
            offsets, edge_weights, support = _nearest_edges(likelihood, predicted, window)
            weights = np.concatenate([edge_weights, _point_weights(distances - residuals, pixel)])
            weighted = jacobian.T * weights
            matrix, target = (
                prior + weighted @ jacobian,
                weighted @ np.append(offsets, distances) - prior @ total,
            )
            change = freedom @ np.linalg.solve(freedom.T @ matrix @ freedom, freedom.T @ target)
        total += change
        obj = replace(
            obj,
            translation=obj.translation + obj.rotation @ change[:3],
            size=np.maximum(obj.size + 2 * change[3:6], obj.size / 2),
            rotation=obj.rotation @ cv2.Rodrigues(change[6:])[0],
        )
    return _Fit(obj, support)


def _prior(obj: PosedObject, sightings: Sequence[Sighting], pixel: float) -> Array:
    """The information (9, 9) about a change. A face that the detections disagree on is free to move."""
    rotations, centres, sizes = aligned_to(obj.rotation, np.array([one.packed for one in sightings]))
    shifts, growths = (centres - obj.translation) @ obj.rotation, (sizes - obj.size) / 2
    angles = (obj.rotation.T @ rotations)[:, [2, 0, 1], [1, 2, 0]]
    spread = 1.5 * np.median(np.abs(np.column_stack([growths + shifts, growths - shifts, angles])), axis=0)
    spread += 0.3 * pixel * np.repeat([1, 1, 0.5 / obj.size.max()], 3)
    to_faces = np.kron([[1, 1, 0], [-1, 1, 0], [0, 0, 1]], np.eye(3)) / spread[:, None]
    return to_faces.T @ to_faces


def _jacobian(normals: Array, unit_points: Array, half: Array) -> Array:
    """(..., 9): how far a change moves points of the shape along their normals."""
    return np.concatenate([normals, normals * unit_points, np.cross(unit_points * half, normals)], axis=-1)


def _edge_profiles(obj: PosedObject, views: _Views) -> tuple[Array, Array]:
    """For each visible run of the outline, its Jacobian in pixels and how edge-like each of `_OFFSETS` is."""
    half, eyes = obj.size / 2, (views.eyes - obj.translation) @ obj.rotation
    unit_points, tangents, visible = outline(obj.shape, eyes / half)
    normals = np.cross(unit_points * half - eyes[:, None], tangents * half)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    points, pixel = (unit_points * half) @ obj.rotation.T + obj.translation, views.pixel[:, None, None]
    centres = views.project(points)
    across = views.project(points + pixel * normals @ obj.rotation.T) - centres
    steps = np.append(_OFFSETS, _OFFSETS[-1] + 1)[:, None] - 0.5
    lookups = centres[:, :, None] + steps * across[:, :, None]
    colours = [interpolate(image, lookup) for image, lookup in zip(views.images, lookups, strict=True)]
    sizes = np.array([image.shape[1::-1] for image in views.images])
    usable = (
        (visible & ((centres > 2) & (centres < sizes[:, None] - 3)).all(axis=2)).reshape(-1, RUN).all(axis=1)
    )
    differences = np.diff(np.reshape(colours, (-1, RUN, len(steps), 3))[usable].astype(np.float32), axis=2)
    contrast = np.sqrt(np.einsum("...c,...c", differences, differences))
    profiles = (contrast / (1 + contrast / _STRONG_EDGE)).mean(axis=1)
    jacobian = (_jacobian(normals, unit_points, half) / pixel).reshape(-1, RUN, 9)[usable].mean(axis=1)
    return jacobian, (profiles / (profiles.mean(axis=1, keepdims=True) + _IMAGE_NOISE)) ** 3


def _nearest_edges(likelihood: Array, predicted: Array, window: float) -> tuple[Array, Array, float]:
    """The offset of the edge near each `predicted` one, its weight, and the mean chance that there is one."""
    nearness = np.exp(-0.5 * ((_OFFSETS - predicted[:, None]) / window) ** 2)
    posterior = likelihood * nearness / (nearness.sum(axis=1, keepdims=True) + 1e-9)
    mass = posterior.sum(axis=1) + 1e-9
    offsets, chance = posterior @ _OFFSETS / mass, mass / (mass + 1)
    variance = posterior @ _OFFSETS**2 / mass - offsets**2 + 0.1
    return offsets, _EDGE_WEIGHT / len(mass) * chance / variance, float(chance.mean())


def _point_weights(residuals: Array, pixel: float) -> Array:
    if not len(residuals):
        return residuals
    noise = max(1.5 * float(np.median(np.abs(residuals))), 0.3 * pixel)
    return _POINT_WEIGHT / len(residuals) / (noise**2 + residuals**2)
