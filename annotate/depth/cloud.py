"""A depth image as points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.raycast import Window


@dataclass(frozen=True, eq=False)
class Cloud:
    """`depth` (height, width) is z in metres for `camera`, and NaN where there is none."""

    camera: Camera
    depth: Array

    def sampled(self, step: int, window: Window | None = None) -> Cloud:
        """Every `step`th row and column, of the whole image or of a window inside it."""
        x0, y0, x1, y1 = window or (0, 0, self.camera.width, self.camera.height)
        part = self.depth[y0:y1, x0:x1]
        return Cloud(self.camera.cropped(x0, y0, *part.shape[::-1]).strided(step), part[::step, ::step])

    def points(self) -> Array:
        """(height, width, 3) in the camera frame, as float32."""
        return self.camera.points(self.depth.astype(np.float32))

    def point_at(self, pixel: Array) -> Array | None:
        """The point (3,) at a pixel or, in a small hole, beside it; None if there is no depth nearby."""
        x, y = np.rint(pixel).astype(int).tolist()
        for reach in (1, max(2, round(self.camera.fx / 100))):
            near = self.depth[
                max(y - reach, 0) : max(y + reach + 1, 0), max(x - reach, 0) : max(x + reach + 1, 0)
            ]
            if np.isfinite(near).any():
                return self.camera.rays(pixel) * np.nanmedian(near)
        return None

    def filled(self) -> Cloud:
        """With holes up to two pixels wide closed, as depth that was registered to a colour image has."""
        depth = self.depth.copy()
        for rows in (depth, depth.T):
            rows[...] = np.where(np.isnan(rows), np.fmax(shifted(rows, 0, 1), shifted(rows, 0, -1)), rows)
        return Cloud(self.camera, depth)


def shifted(image: Array, down: int, right: int, empty: float = np.nan) -> Array:
    """At each pixel the value `down` rows below and `right` columns to the right; `empty` past the edge."""
    (height, width), result = image.shape[:2], np.full_like(image, empty)
    if abs(down) < height and abs(right) < width:
        source = image[max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)]
        result[max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)] = source
    return result
