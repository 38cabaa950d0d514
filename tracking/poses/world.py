"""Turning the map, which is the first camera's frame, into a world whose support is z = 0."""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array
from ...geometry.support import Support
from ...geometry.transforms import invert

_MAX_PLANES = 16
_SAME_COSINE, _SAME_HEIGHT = 0.996, 0.03  # 5 degrees, and metres


class Planes:
    """The supports that the frames report, in the map's frame. Those of one surface are averaged."""

    def __init__(self) -> None:
        self._sums: list[Array] = []  # weighted sums of normal and offset; a normal's length is the weight

    def __len__(self) -> int:
        return len(self._sums)

    def add(self, support: Support, map_to_camera: Array, weight: float) -> None:
        plane = np.append(support.normal, support.distance) @ map_to_camera
        for total in self._sums:
            mean = _normalised(total)
            height = (mean @ np.linalg.inv(map_to_camera))[3]
            if mean[:3] @ plane[:3] > _SAME_COSINE and abs(height - support.distance) < _SAME_HEIGHT:
                total += weight * plane
                break
        else:
            self._sums = [*self._sums[: _MAX_PLANES - 1], weight * plane]
        self._sums.sort(key=lambda total: -np.linalg.norm(total[:3]))

    def map_to_world(self) -> Array:
        """The origin is under the first camera, and x is to its right. With no plane, up is the image's."""
        plane = _normalised(self._sums[0]) if self._sums else np.array([0.0, -1.0, 0.0, 0.0])
        return invert(Support(plane[:3], float(plane[3])).world_to_camera())


def _normalised(plane: Array) -> Array:
    return plane / np.linalg.norm(plane[:3])
