"""Bringing a depth image to the size at which the networks work."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera

WIDTH, HEIGHT = 448, 256
"""The size of a training example. Other images are scaled to the same area."""

SAME_SURFACE = 0.015


def working_camera(camera: Camera) -> Camera:
    """The camera scaled to the working area, with square pixels."""
    stretch = camera.fx / camera.fy
    scale = math.sqrt(WIDTH * HEIGHT / (camera.width * camera.height * stretch))
    return camera.resized(max(round(camera.width * scale), 1), max(round(camera.height * scale * stretch), 1))


def resize_depth(depth: Array, width: int, height: int) -> Array:
    """Float32 z at another size: interpolated within a surface, and never across an edge or a hole."""
    if depth.shape == (height, width):
        return depth.astype(np.float32, copy=False)
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse = 1 / depth.astype(np.float32, copy=False)
        nearest = cv2.resize(inverse, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        linear = cv2.resize(inverse, (width, height), interpolation=cv2.INTER_LINEAR)
        return 1 / np.where(np.abs(linear - nearest) < SAME_SURFACE * nearest, linear, nearest)
