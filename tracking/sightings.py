"""What one frame says about objects: where it detects them, and where it shows that there is none."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.iou import pack
from ..geometry.shapes import PosedObject
from ..geometry.symmetry import canonical
from ..geometry.transforms import invert, transform_points
from .snapshot import Snapshot

_POINTS = 100
_MIN_POINTS = 4
_MOST = 0.6
_CROP_SIDE, _CROP_MARGIN = 160, 12  # pixels
_SAME_VIEW = 0.25  # How far the camera may be from an earlier place, over its distance to the object.


def depth_tolerance(depth: Array) -> Array:
    """How far two measurements of one surface may differ, in metres."""
    return 0.003 + 0.012 * depth


class Crop(NamedTuple):
    """The RGB `image` round an object, and the `projection` (3, 4) from the map to its pixels."""

    image: Array
    projection: Array


@dataclass(frozen=True, eq=False)
class Sighting:
    """A detection, `points` (n, 3) on its visible surface and the camera's place, in the map's frame."""

    obj: PosedObject
    points: Array
    eye: Array
    crop: Crop | None = None

    @cached_property
    def packed(self) -> Array:
        return pack(self.obj)

    @property
    def score(self) -> float:
        return 1.0 if self.obj.score is None else self.obj.score

    def view_change(self, eye: Array) -> float:
        """How far a camera at `eye` is from this one, over its distance to the object."""
        return math.dist(eye, self.eye) / max(math.dist(self.obj.translation, self.eye), 1e-9)


class Evidence(NamedTuple):
    """What has become of an earlier sighting's points, as fractions of those that the frame has depth for.

    The frame sees through the `vanished` ones. The `covered` ones lie behind the object that is now in their
    place. The rest are still `there`, or hidden by something else.
    """

    there: float = 0.0
    vanished: float = 0.0
    covered: float = 0.0
    same_view: bool = False

    @property
    def is_gone(self) -> bool:
        """Noise makes some points vanish, but hardly covers any."""
        return self.vanished + 2 * self.covered > _MOST

    @property
    def is_there(self) -> bool:
        return self.there > _MOST


class PosedSnapshot:
    """A frame's measurements, with its `pose` from the map to the camera."""

    def __init__(self, sample: Sample, snapshot: Snapshot, pose: Array) -> None:
        self._snapshot, self._pose, self._to_map = snapshot, pose, invert(pose)
        self.eye = self._to_map[:3, 3]
        self._camera, self._image, self._instances = sample.frame.camera, sample.left, sample.instances

    def sighting(self, obj: PosedObject) -> Sighting:
        """Of a detection in the camera frame. Without a mask, its points are those inside its box."""
        points, owners = self._cloud
        points = points[obj.contains(points) if owners is None else owners == obj.id]
        points = points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).astype(int)]
        placed = canonical(obj.transformed(self._to_map), np.eye(4))
        return Sighting(placed, transform_points(self._to_map, points), self.eye, self._crop(obj))

    def check(self, earlier: Sighting, now: Sighting | None = None) -> Evidence:
        """Look for the surface of an `earlier` sighting. `now` is this frame's detection in its place."""
        points = transform_points(self._pose, earlier.points)
        nearest, farthest = self._snapshot.depth_around(points)
        measured = np.count_nonzero(np.isfinite(nearest))
        if measured < max(_MIN_POINTS, len(points) / 4):
            return Evidence()
        depth, tolerance = points[:, 2], depth_tolerance(points[:, 2])
        vanished, hidden = nearest > depth + tolerance, farthest < depth - tolerance
        same_view, covered = earlier.view_change(self.eye) < _SAME_VIEW, 0
        if now is not None and same_view and hidden.any():
            in_front = self.eye + (earlier.points[hidden] - self.eye) * (farthest / depth)[hidden, None]
            covered = np.count_nonzero(now.obj.contains(in_front, tolerance[hidden, None]))
        there = measured - np.count_nonzero(vanished | hidden)
        return Evidence(
            there / measured, np.count_nonzero(vanished) / measured, covered / measured, same_view
        )

    def _crop(self, obj: PosedObject) -> Crop | None:
        corners, camera = obj.corners(), self._camera
        if self._image is None or corners[:, 2].min() < 0.01:
            return None
        pixels = camera.project(corners)
        step = math.ceil(np.ptp(pixels, axis=0).max() / _CROP_SIDE)
        ends = np.array([pixels.min(axis=0) - _CROP_MARGIN * step, pixels.max(axis=0) + _CROP_MARGIN * step])
        (x, y), (right, bottom) = ends.clip(0, (camera.width, camera.height)).astype(int).tolist()
        width, height = (right - x) // step, (bottom - y) // step
        if min(width, height) < _CROP_MARGIN:
            return None
        part = self._image[y : y + step * height, x : x + step * width]
        camera = camera.cropped(x, y, step * width, step * height).resized(width, height)
        return Crop(
            cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), camera.matrix @ self._pose[:3]
        )

    @cached_property
    def _cloud(self) -> tuple[Array, Array | None]:
        """The points in the camera frame, and with masks only those on objects, with their ids."""
        points = self._snapshot.points
        known = np.isfinite(points[..., 2])
        if self._instances is None:
            return points[known], None
        cell, (rows, columns) = self._snapshot.cell, known.shape
        owners = self._instances[cell // 2 :: cell, cell // 2 :: cell][:rows, :columns]
        known &= owners > 0
        return points[known], owners[known]
