"""The depth of a mesh with Numba, which `geometry.raycast` cannot use, as it also runs inside Blender."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.compiling import cached
from ....geometry.raycast import NEAR, Window, cast_object
from ....geometry.shapes import PosedObject


def rasterise(camera: Camera, obj: PosedObject, window: Window) -> Array:
    """As `cast_object`: z in float32, with infinity for a miss."""
    if obj.triangles is None or obj.corners()[:, 2].min() <= NEAR:
        return cast_object(camera, obj, window)
    intrinsics = camera.cropped(window.x0, window.y0, 1, 1).matrix
    projection = intrinsics @ np.column_stack([obj.rotation, obj.translation])
    depth = np.full(window.shape, np.inf, np.float32)
    _fill(np.ascontiguousarray(obj.triangles, float), projection, depth)
    return depth


@cached(njit, error_model="numpy")
def _fill(triangles: Array, projection: Array, depth: Array) -> None:
    """1 / z is linear in the image."""
    height, width = depth.shape
    for index in range(len(triangles)):
        ax, ay, aw = _project(projection, triangles[index, 0])
        bx, by, bw = _project(projection, triangles[index, 1])
        cx, cy, cw = _project(projection, triangles[index, 2])
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        for y in range(max(math.ceil(min(ay, by, cy)), 0), min(math.floor(max(ay, by, cy)) + 1, height)):
            for x in range(max(math.ceil(min(ax, bx, cx)), 0), min(math.floor(max(ax, bx, cx)) + 1, width)):
                a = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                b = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                if a >= -1e-9 and b >= -1e-9 and a + b <= 1 + 1e-9:
                    depth[y, x] = min(depth[y, x], 1 / (a * aw + b * bw + (1 - a - b) * cw))


@njit(inline="always", error_model="numpy")
def _project(projection: Array, point: Array) -> tuple[float, float, float]:
    """The pixel, and 1 / z."""
    p, x, y, z = projection, point[0], point[1], point[2]
    w = 1 / (p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3])
    u = p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]
    v = p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]
    return u * w, v * w, w
