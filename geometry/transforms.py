"""Rigid transforms as 4 x 4 matrices that act on column vectors."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array

CV_TO_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])
"""Between the OpenCV camera frame and Blender's (y up, looking along -z); its own inverse."""


def rigid(rotation: ArrayLike, translation: ArrayLike) -> Array:
    """A rotation (3, 3) and a translation (3,) as one (4, 4)."""
    matrix = np.eye(4)
    matrix[:3, :3] = rotation
    matrix[:3, 3] = translation
    return matrix


def invert(a_to_b: Array) -> Array:
    """The inverse of a rigid (4, 4)."""
    rotation = a_to_b[:3, :3].T
    return rigid(rotation, -rotation @ a_to_b[:3, 3])


def transform_points(a_to_b: Array, points: Array) -> Array:
    """Points (..., 3) from frame a to frame b."""
    return points @ a_to_b[:3, :3].T + a_to_b[:3, 3]


def nearest_rotation(matrices: Array) -> Array:
    """The rotations (..., 3, 3) nearest to any matrices, by the Frobenius norm."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def axis_rotation(axis: int, angle: float) -> Array:
    """The right-handed rotation (3, 3) by `angle` radians about x, y or z (0, 1, 2)."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    rotation = np.eye(3)
    rotation[i, i] = rotation[j, j] = math.cos(angle)
    rotation[j, i] = math.sin(angle)
    rotation[i, j] = -rotation[j, i]
    return rotation


def orbit(target: ArrayLike, distance: float, azimuth: float, elevation: float, roll: float = 0.0) -> Array:
    """world_to_camera (4, 4) of a camera that looks at `target` in a z-up world. Angles are radians.

    At zero azimuth it looks along +y; a positive elevation looks down.
    """
    rotation = axis_rotation(2, azimuth) @ axis_rotation(0, -math.pi / 2 - elevation) @ axis_rotation(2, roll)
    return invert(rigid(rotation, np.asarray(target) - distance * rotation[:, 2]))
