"""Bringing a depth image to the size at which the networks work."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.arrays import Array
from ..geometry.camera import Camera

WIDTH, HEIGHT = 448, 256
"""Images are scaled to the area of this size."""

NEAREST, FARTHEST = 0.02, 50.0
"""Depths beyond these, in metres, count as no value."""

_SAME_SURFACE = 0.015


def working_camera(camera: Camera) -> Camera:
    """The camera scaled to the working area, with square pixels."""
    stretch = camera.fx / camera.fy
    scale = math.sqrt(WIDTH * HEIGHT / (camera.width * camera.height * stretch))
    return camera.resized(max(round(camera.width * scale), 1), max(round(camera.height * scale * stretch), 1))


def intrinsics_of(camera: Camera) -> Tensor:
    """fx, fy, cx and cy as (1, 4)."""
    return torch.tensor([[camera.fx, camera.fy, camera.cx, camera.cy]], dtype=torch.float32)


def resize_depth(depth: Array, width: int, height: int) -> Array:
    """Float32 z (H, W) at another size, with NaN for no value."""
    inverse = small_inverse(torch.from_numpy(np.array(depth, np.float32))[None, None], width, height)[0, 0]
    return torch.where(inverse > 0, inverse.reciprocal(), torch.nan).numpy()


def small_inverse(depth: Tensor, width: int, height: int) -> Tensor:
    """1 / z at another size, for z (batch, 1, H, W). 0 is no value. Edges and holes are not smeared."""
    inverse = torch.where((depth > NEAREST) & (depth < FARTHEST), depth.reciprocal(), torch.nan)
    nearest = functional.interpolate(inverse, (height, width), mode="nearest-exact")
    linear = functional.interpolate(inverse, (height, width), mode="bilinear")
    inverse = torch.where((linear - nearest).abs() < _SAME_SURFACE * nearest, linear, nearest)
    return torch.where(inverse > 0, inverse, 0)
