"""The plane that objects stand on. A plane is given by its `world_to_camera` (4, 4): z is up, and z = 0."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.support import Support
from ...geometry.transforms import invert, transform_points
from ..objects.resting import lowest
from .cloud import Cloud

_POINTS, _HYPOTHESES = 5000, 300
_USUAL_UP = np.array([0.0, -0.8, -0.6])  # in a camera that looks down at a table
_LEAST_FRACTION = 0.05  # of the points, for a plane to count as a table


def find_table(cloud: Cloud) -> Array | None:
    """By RANSAC. Large, near and central planes win, and more so if they face up in the image."""
    points = _some_points(cloud)
    if len(points) < 100:
        return None
    camera, rng = cloud.camera, np.random.default_rng(0)
    centred = 2 * camera.project(points) / (camera.width, camera.height) - (1, 1.2)
    weights = np.exp(-(centred**2).sum(axis=1)) / points[:, 2]
    # Each hypothesis is spanned by a point and two others from the tenth of the image round it.
    first = rng.choice(len(points), _HYPOTHESES, p=weights / weights.sum())
    others = rng.integers(len(points), size=(_HYPOTHESES, 30))
    nearest = np.argsort(np.linalg.norm(centred[others] - centred[first, None], axis=2), axis=1)[:, 1:3]
    sides = points[np.take_along_axis(others, nearest, axis=1)] - points[first, None]
    normals = np.cross(sides[:, 0], sides[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    distances = -(normals * points[first]).sum(axis=1)
    normals *= np.sign(distances)[:, None]
    inliers = np.abs(normals @ points.T + np.abs(distances)[:, None]) < _tolerance(points)
    upward = 0.1 + np.clip(-normals[:, 1] - 0.3 * normals[:, 2], 0, 1)
    best = np.argmax((inliers @ weights) * upward * (np.abs(distances) > 0.01))
    if inliers[best].mean() < _LEAST_FRACTION:
        return None
    return _refined(points, normals[best], abs(distances[best]))


def table_through(cloud: Cloud, clicks: Array) -> Array:
    """The plane through three clicked points (3, 3), refined on the points near it."""
    normal = np.cross(clicks[1] - clicks[0], clicks[2] - clicks[0])
    longest = np.linalg.norm(clicks - np.roll(clicks, 1, axis=0), axis=1).max()
    if not np.linalg.norm(normal) > 0.1 * longest**2:
        raise UserError("these points lie almost in line; click three that are far apart on the table")
    normal *= -np.sign(normal @ clicks[0]) / np.linalg.norm(normal)
    points = _some_points(cloud)
    near = points[np.linalg.norm(points - clicks.mean(axis=0), axis=1) < longest]
    return _refined(np.concatenate([near, clicks]), normal, float(-normal @ clicks[0]))


def shows_table(cloud: Cloud, world_to_camera: Array) -> bool:
    """Whether the depth has a surface at the world's z = 0, which a robot's base frame need not have."""
    points = _some_points(cloud)
    heights = transform_points(invert(world_to_camera), points)[:, 2]
    return bool((np.abs(heights) < _tolerance(points)).sum() >= _LEAST_FRACTION * len(points))


def same_plane(a: Array, b: Array) -> bool:
    """Whether two tables agree within 2 degrees, and within 2 % of the camera's height."""
    heights = [float(invert(pose)[2, 3]) for pose in (a, b)]
    return bool(a[:3, 2] @ b[:3, 2] > math.cos(math.radians(2))) and math.isclose(*heights, rel_tol=0.02)


def up_from_boxes(objects: Sequence[PosedObject]) -> Array:
    """With nothing else to go by, the box axis (3,) along which most boxes stand on one plane.

    The objects are in the camera frame.
    """
    axes = [axis for obj in objects if obj.shape != "sphere" for axis in obj.rotation.T]

    def agreement(up: Array) -> float:
        to_world = invert(Support(up, 0).world_to_camera())
        bottoms = np.array([lowest(obj.transformed(to_world)) for obj in objects])
        together = np.exp(-np.abs(bottoms - np.median(bottoms)) / 0.01).sum()
        return float(together + (np.abs(np.array(axes) @ up) > 0.99).sum() + up @ _USUAL_UP)

    return max((axis * np.sign(axis @ _USUAL_UP or 1) for axis in axes), key=agreement, default=_USUAL_UP)


def _some_points(cloud: Cloud) -> Array:
    points = cloud.sampled(max(1, round(math.sqrt(cloud.depth.size / _POINTS)))).points().reshape(-1, 3)
    return points[np.isfinite(points[:, 2])].astype(float)


def _tolerance(points: Array) -> Array:
    """How far from its surface a sensor may put each point, in metres."""
    return 0.008 * points[:, 2]


def _refined(points: Array, normal: Array, distance: float) -> Array:
    for _ in range(4):
        weights = np.clip(1 - ((points @ normal + distance) / _tolerance(points)) ** 2, 0, 1) ** 2
        centre = weights @ points / weights.sum()
        normal = np.linalg.eigh((points - centre).T * weights @ (points - centre))[1][:, 0]
        normal = normal * -np.sign(normal @ centre)
        distance = float(-normal @ centre)
    return Support(normal, distance).world_to_camera()
