"""The level box round an object's points, including the side that the camera cannot see."""

from __future__ import annotations

import math

import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import Box
from ...geometry.transforms import axis_rotation, transform_points
from ..objects.placing import MIN_SIDE
from .segmenting import Patch

_POINTS = 1000
_YAWS = np.radians(np.arange(0, 90, 2))
_ASYMMETRIC = 0.25  # the fraction of an object's rotated points that may lie in empty space


def level_box(points: Array, spacing: float) -> Box:
    """The box of least footprint round points (n, 3) that are `spacing` apart, less the few that stray."""
    points = points[:: 1 + len(points) // (2 * _POINTS)]
    cos, sin = np.cos(_YAWS), np.sin(_YAWS)
    axes = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2)
    lows, highs = np.percentile(axes @ points[:, :2].T, (0.5, 99.5), axis=1).reshape(2, -1, 2)
    best = int(np.argmin((highs - lows + spacing).prod(axis=1)))
    bottom, top = np.percentile(points[:, 2], (1, 99.5))
    low, high = np.append(lows[best] - spacing, bottom), np.append(highs[best] + spacing, top)
    rotation = axis_rotation(2, _YAWS[best])
    return Box(
        size=np.maximum(high - low, MIN_SIDE), rotation=rotation, translation=rotation @ (low + high) / 2
    )


def completed_box(patch: Patch, mask: Array) -> Box:
    """The level box round the pixels of a mask and their hidden side."""
    points = patch.points[mask]
    points = points[:: 1 + len(points) // _POINTS].astype(float)
    return level_box(np.concatenate([points, _hidden_side(patch, points)]), patch.spacing)


def _hidden_side(patch: Patch, points: Array) -> Array:
    """The visible points after half a turn about an upright axis; none if the object is not symmetric.

    The axis stands as far back as it can without putting points where the camera sees empty space.
    """
    camera, away = patch.cloud.camera, points.mean(axis=0) - patch.eye
    axes = axis_rotation(2, math.atan2(away[1], away[0]))
    low, high = np.percentile(points @ axes, (1, 99), axis=0)
    setbacks = np.linspace(0, 0.4 * (high - low)[:2].max(), 12)
    centres = ((low + high) / 2 + setbacks[:, None] * (1, 0, 0)) @ axes.T
    rotated = points * (-1, -1, 1) + 2 * centres[:, None] * (1, 1, 0)
    in_camera = transform_points(patch.world_to_camera, rotated)
    pixels = np.clip(np.rint(camera.project(in_camera)), 0, (camera.width - 1, camera.height - 1)).astype(int)
    gaps = patch.cloud.depth[pixels[..., 1], pixels[..., 0]] - in_camera[..., 2]
    exposed = gaps > 0.005 + 2 * (patch.spacing + patch.noise)
    fractions = exposed.mean(axis=1)
    if fractions.min() > _ASYMMETRIC:
        return points[:0]
    best = np.flatnonzero(fractions <= fractions.min() + 0.01)[-1]
    return rotated[best][~exposed[best]]
