"""Disparity as something to look at: a coloured image or a point cloud."""

from __future__ import annotations

import cv2
import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera

_VERTEX = np.dtype([(axis, "<f4") for axis in "xyz"] + [(band, "u1") for band in ("red", "green", "blue")])


def colour_disparity(disparity: Array, low: float | None = None, high: float | None = None) -> Array:
    """RGB uint8, blue at `low` (far) to red at `high` (near), black for no value.

    The ends default to the map's own, without its outermost half percent.
    """
    known = np.isfinite(disparity)
    values = disparity[::4, ::4][known[::4, ::4]]
    ends = np.percentile(values, (0.5, 99.5)) if values.size else (0.0, 1.0)
    low, high = float(ends[0] if low is None else low), float(ends[1] if high is None else high)
    levels = (np.where(known, disparity, low) - low) * (255 / max(high - low, 1e-6))
    image = cv2.applyColorMap(levels.clip(0, 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    image[~known] = 0
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def encode_point_cloud(depth: Array, image: Array, camera: Camera) -> bytes:
    """A binary PLY file with one coloured point, in metres in the camera frame, for each known depth."""
    vertices = np.empty(depth.shape, _VERTEX)
    x, y = camera.pixel_rays()
    vertices["x"], vertices["y"] = depth * x, depth * y
    vertices["z"] = depth
    vertices["red"], vertices["green"], vertices["blue"] = np.moveaxis(image, 2, 0)
    points = vertices.view(f"V{_VERTEX.itemsize}")[np.isfinite(depth)]
    lines = ["ply", "format binary_little_endian 1.0", "comment metres; x right, y down, z forward"]
    lines += [f"element vertex {len(points)}", *(f"property float {axis}" for axis in "xyz")]
    lines += [*(f"property uchar {band}" for band in ("red", "green", "blue")), "end_header\n"]
    return "\n".join(lines).encode() + points.tobytes()
