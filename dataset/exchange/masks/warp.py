"""The left eye's surfaces as the right eye sees them."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.compiling import cached

_WIDEST_STRETCH = 4.0  # Neighbours that land farther apart, in pixels, lie on different surfaces.


def depth_in_right_eye(camera: Camera, depth: Array) -> Array:
    """z in float32, with infinity where no surface lands. The left eye's `depth` has NaN for no value."""
    moved = np.full(depth.shape, np.inf, np.float32)
    _move_rows(
        np.ascontiguousarray(depth, np.float32),
        camera.fx * camera.stereo_baseline,
        float(camera.doffs),
        moved,
    )
    return moved


@cached(njit, error_model="numpy")
def _move_rows(depth: Array, product: float, doffs: float, moved: Array) -> None:
    """Disparity is linear between neighbours on one surface, and each pixel reaches half a pixel further."""
    height, width = depth.shape
    for y in range(height):
        for x in range(width - 1):
            here, beside = product / depth[y, x], product / depth[y, x + 1]
            start, end = x + doffs - here, x + 1 + doffs - beside
            if not (0 < end - start < _WIDEST_STRETCH and end > -1 and start < width):
                continue
            slope = (beside - here) / (end - start)
            for column in range(max(math.ceil(start - 0.5), 0), min(math.floor(end + 0.5), width - 1) + 1):
                z = product / (here + slope * (column - start))
                if 0 < z < moved[y, column]:
                    moved[y, column] = z
