"""Depth augmentation: a shiny support, in which a sensor measures the reflection of what stands on it."""

from __future__ import annotations

import cv2
import numpy as np

from ....geometry.arrays import Array

_THICKNESS = 0.0005
"""Metres from the plane within which a pixel shows the support."""


def reflect_in_support(inverse: Array, intrinsics: Array, plane: Array, reach: float) -> Array:
    """Inverse depth whose support shows the mirror image of what is up to `reach` metres over it, or a hole.

    `intrinsics` are fx, fy, cx and cy, and `plane` is the support's normal and the camera's height over it.
    """
    focal, principal, up = intrinsics[:2], intrinsics[2:], plane[:3]
    rows, columns = np.nonzero(inverse > 0)
    rays = np.c_[(np.c_[columns, rows] - principal) / focal, np.ones(len(rows))]
    points = rays / inverse[rows, columns, None]
    height = points @ up + plane[3]
    mirrored = (points - 2 * height[:, None] * up)[(height > _THICKNESS) & (height < reach)]
    pixels = np.rint(mirrored[:, :2] / mirrored[:, 2:] * focal + principal).astype(int)
    seen = ((pixels >= 0) & (pixels < inverse.shape[::-1])).all(1)
    reflection = np.zeros_like(inverse)
    np.maximum.at(reflection, tuple(pixels[seen].T[::-1]), (1 / mirrored[seen, 2]).astype(inverse.dtype))
    reflection = np.where(reflection > 0, reflection, cv2.dilate(reflection, np.ones((3, 3), np.uint8)))
    is_support = np.zeros(inverse.shape, bool)
    is_support[rows, columns] = np.abs(height) <= _THICKNESS
    return np.where(is_support, reflection, inverse)
