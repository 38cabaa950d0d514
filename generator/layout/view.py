"""Choosing the rig and where it stands, so that the table is no nearer than the disparity range allows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...geometry.arrays import Array
from ...geometry.camera import NAMED_CAMERAS, Camera
from ...geometry.transforms import invert, orbit, rigid
from ...geometry.vectors import Vector
from ...stereo.match import disparity_range
from ..preset import HEADROOM, CameraSection, ViewSection
from .convex import ellipsoid, pyramid, sweep
from .parts import Span
from .random_numbers import clamped, log_uniform, one_of, uniform

FARTHEST = 13.0
"""No visible surface is deeper, in metres."""
_UPRIGHT_ROLL = (-8.0, 8.0)


class Subject(NamedTuple):
    """What already stands at the origin, to be kept in view and at a distance.

    `fields` is the range of the image's shorter side there, in multiples of the radius.
    """

    radius: float = 0.0
    height: float = 0.0
    fields: Span = (1.5, 2.6)


class Orbit(NamedTuple):
    """Angles in degrees, and the depth and the position of the target at the centre of the image."""

    azimuth: float
    elevation: float
    roll: float
    distance: float
    x: float
    y: float
    z: float


@dataclass(frozen=True, eq=False)
class RigView:
    """A rig centred on a target at or near the subject's middle."""

    camera: Camera
    camera_to_world: Array
    orbit: Orbit
    nearest: float
    max_disparity: int
    subject: Subject

    @property
    def distance(self) -> float:
        return self.orbit.distance

    @cached_property
    def eyes(self) -> Array:
        """(2, 3): the left and the right eye in the world."""
        left = self.camera_to_world[:3, 3]
        return np.array([left, left + self.camera_to_world[:3, 0] * self.camera.stereo_baseline])

    @cached_property
    def corner_rays(self) -> Array:
        """(2, 4, 3): for each eye, the world's directions, one metre deep, to the corners of the image."""
        return _corner_rays(self.camera) @ self.camera_to_world[:3, :3].T

    @property
    def field(self) -> float:
        """The shorter side of the image at the target, in metres."""
        return self.distance * _shorter_side(self.camera)

    def frustums(self, depth: float) -> Array:
        """The two solids that the eyes see up to `depth`."""
        corners = zip(self.eyes, self.corner_rays * depth, strict=True)
        return np.array(
            [pyramid(eye, eye + (a + d) / 2, (b - a) / 2, (c - a) / 2) for eye, (a, b, c, d) in corners]
        )

    def keep_out(self) -> Array:
        """The solids that nothing may enter: what is too near to match, and the rig itself."""
        radius = _rig_radius(self.camera)
        return np.vstack(
            [self.frustums(self.nearest), ellipsoid(self.eyes.mean(axis=0).tolist(), (radius,) * 3)]
        )

    def middle(self) -> Array:
        """A flat solid over the target, which structure must neither hide nor shade."""
        radius = self.subject.radius / 8 or min(self.field / 4, 0.15)
        return ellipsoid((0, 0, 0.7 * self.subject.height + 0.02), (radius, radius, 0.001))

    def sees_past(self, solids: Array, point: Vector | None = None) -> bool:
        """Whether the solids leave open the left eye's line of sight to a point, or else to the `middle`."""
        middle = self.middle() if point is None else ellipsoid(point, (1e-4,) * 3)
        to_eye = self.eyes[0] - middle[0, 5::4]
        span = float(np.linalg.norm(to_eye))
        return bool(sweep(middle, solids, tuple((to_eye / span).tolist()), span)[0] == span)

    @cached_property
    def _projection(self) -> list[list[float]]:
        to_fraction = np.array([[1 / self.camera.width], [1 / self.camera.height], [1]])
        return (to_fraction * self.camera.matrix @ invert(self.camera_to_world)[:3]).tolist()

    def sees(self, x: float, y: float, z: float, margin: float = 0.01) -> bool:
        """Whether a point of the world lies in the left image, less a `margin` (a fraction of its sides)."""
        u, v, w = [a * x + b * y + c * z + d for a, b, c, d in self._projection]
        return margin * w < u < (1 - margin) * w and margin * w < v < (1 - margin) * w


def rig_camera(rig: CameraSection, field_of_view: float | None, baseline: float | None) -> Camera:
    """The rig's named camera, with another horizontal field of view (degrees) or baseline if given."""
    camera = NAMED_CAMERAS[rig.name]
    focal = camera.width / 2 / math.tan(math.radians(field_of_view) / 2) if field_of_view else camera.fx
    return replace(camera, fx=focal, fy=focal, baseline=baseline or camera.baseline)


def rig_range(views: ViewSection, camera: Camera) -> int:
    """A rig's disparity range: the preset's fixed one, or its nearest depth's, under a third of the width."""
    return views.max_disparity or min(disparity_range(camera, views.nearest), (camera.width - 1) // 3)


def depth_limits(views: ViewSection, camera: Camera) -> tuple[float, float]:
    """The depths between which disparity lies from 0 to the rig's range; the first may be infinite."""
    product, limit = camera.fx * camera.stereo_baseline, rig_range(views, camera)
    nearest = product / (limit + camera.doffs) if min(limit, limit + camera.doffs) > 0 else math.inf
    return 1.0001 * max(views.nearest, nearest), min(FARTHEST, product / max(camera.doffs, 1e-9))


def try_view(
    rng: Generator, rig: CameraSection, views: ViewSection, camera: Camera | None, subject: Subject
) -> RigView | None:
    """A random view, or None if no distance of the preset suits the rig and the angles that were drawn."""
    camera, angles = camera or _draw_camera(rng, rig), draw_angles(rng, views)
    rotation = _rotation(*angles)
    rays, baseline, nearest = _corner_rays(camera), camera.stereo_baseline, depth_limits(views, camera)[0]
    middle = rays[0].mean(axis=0)
    rises, fall = rays @ rotation[2], -float(middle @ rotation[2])
    if fall < 0.05 or rises.max() > 1:
        return None
    clearance = abs(rotation[2, 0]) * baseline / 2 - nearest * float(rises.min())
    height = max(clearance, _rig_radius(camera)) + subject.height / 2 + 0.005
    low, high = max(views.distance[0], HEADROOM * nearest, height / fall), views.distance[1]
    if low > high:
        return None
    distance = _draw_distance(rng, camera, views, (low, high), subject)
    return aim(camera, views, Orbit(*angles, distance, 0, 0, subject.height / 2), subject)


def try_free_view(
    rng: Generator, rig: CameraSection, views: ViewSection, camera: Camera | None, subject: Subject
) -> RigView | None:
    """As `try_view`, from any elevation and loosely aimed. The caller checks what is too near."""
    camera = camera or _draw_camera(rng, rig)
    limits = max(views.distance[0], HEADROOM * depth_limits(views, camera)[0]), views.distance[1]
    if limits[0] > limits[1]:
        return None
    distance = _draw_distance(rng, camera, views, limits, subject)
    azimuth, elevation, roll = draw_angles(rng, views)
    x, y, z = draw_target(rng, subject, distance * _shorter_side(camera))
    # A camera that is nearly level aims higher, so that it is above the support.
    z = max(z, uniform(rng, 0.03, 0.12) - distance * math.sin(math.radians(elevation)))
    return aim(camera, views, Orbit(azimuth, elevation, roll, distance, x, y, z), subject)


def aim(camera: Camera, views: ViewSection, pose: Orbit, subject: Subject) -> RigView:
    rotation, middle = _rotation(*pose[:3]), _corner_rays(camera)[0].mean(axis=0)
    eye = pose[4:] - rotation @ (middle * pose.distance + (camera.stereo_baseline / 2, 0, 0))
    nearest = depth_limits(views, camera)[0]
    return RigView(camera, rigid(rotation, eye), pose, nearest, rig_range(views, camera), subject)


def draw_angles(rng: Generator, views: ViewSection) -> Vector:
    """Azimuth, elevation and roll, in degrees."""
    upright = views.upright > 0 and rng.random() < views.upright
    roll = clamped(_UPRIGHT_ROLL, views.roll) if upright else views.roll
    return uniform(rng, *views.azimuth), uniform(rng, *views.elevation), uniform(rng, *roll)


def draw_target(rng: Generator, subject: Subject, field: float) -> Vector:
    """A point near the subject's middle, for an image whose shorter side is `field` metres there."""
    x, y, z = (uniform(rng, -0.12, 0.12) * field for _ in range(3))
    return x, y, subject.height / 2 + z / 2


def _draw_camera(rng: Generator, rig: CameraSection) -> Camera:
    field_of_view = uniform(rng, *rig.field_of_view) if rig.field_of_view else None
    return rig_camera(rig, field_of_view, one_of(rng, rig.baselines) if rig.baselines else None)


def _draw_distance(
    rng: Generator, camera: Camera, views: ViewSection, limits: Span, subject: Subject
) -> float:
    """Within `limits`; then as the preset's width asks; then as the subject's `fields` ask."""
    near, far = (width * camera.fx / camera.width for width in views.width)
    distances = clamped((near, far), limits)
    if subject.radius:
        near, far = (k * subject.radius / _shorter_side(camera) + subject.height / 2 for k in subject.fields)
        distances = clamped((near, far), distances)
    return log_uniform(rng, *distances)


def _rotation(azimuth: float, elevation: float, roll: float) -> Array:
    return orbit((0, 0, 0), 1, *map(math.radians, (azimuth, elevation, roll)))[:3, :3].T


def _rig_radius(camera: Camera) -> float:
    return camera.stereo_baseline / 2 + 0.02


def _shorter_side(camera: Camera) -> float:
    return min(camera.width / camera.fx, camera.height / camera.fy)


def _corner_rays(camera: Camera) -> Array:
    ys = (-0.5 - camera.cy) / camera.fy, (camera.height - 0.5 - camera.cy) / camera.fy
    return np.array(
        [
            [((x - cx) / camera.fx, y, 1.0) for y in ys for x in (-0.5, camera.width - 0.5)]
            for cx in (camera.cx, camera.cx + camera.doffs)
        ]
    )
