"""Where boxes lie in the image, and whether the matcher is sure of anything there."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..geometry.shapes import CORNER_SIGNS
from .resampling import NEAREST

_CONFIDENT, _CONFIDENT_FRACTION = 0.8, 0.02  # A confidence, and how much of a box's image must have it.

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)], 1)
_CYLINDER = np.concatenate([_CIRCLE + np.array([0, 0, end]) for end in (-1, 1)])
_SPHERE = np.concatenate([_CIRCLE * np.cos(a) + np.array([0, 0, np.sin(a)]) for a in _ANGLES[::2]])
_OUTLINES = np.stack([np.resize(points, _SPHERE.shape).T for points in (CORNER_SIGNS, _CYLINDER, _SPHERE)])
"""(shapes, 3, points): points with half sides of one that span each shape's silhouette."""


def image_boxes(
    centre: Tensor, rotation: Tensor, size: Tensor, shape: Tensor, intrinsics: Tensor, image: tuple[int, int]
) -> Tensor:
    """x0, y0, x1, y1 (n, 4) in an `image` of (width, height), for n cuboids (0), cylinders and spheres."""
    points = rotation @ (centre.new_tensor(_OUTLINES)[shape] * size[..., None] / 2) + centre[..., None]
    pixels = points[:, :2] / points[:, 2:].clamp(min=NEAREST) * intrinsics[:2, None] + intrinsics[2:, None]
    return torch.cat([pixels.amin(2), pixels.amax(2)], 1).relu().minimum(centre.new_tensor(image * 2) - 1)


def are_matched(boxes: Tensor, confidence: Tensor) -> Tensor:
    """A matcher invents surfaces where it sees no texture, and is not confident of them."""

    def spans(axis: int) -> Tensor:
        pixels, ends = torch.arange(confidence.shape[1 - axis]), boxes[:, axis::2].long()
        return ((pixels >= ends[:, :1]) & (pixels <= ends[:, 1:])).float()

    columns, rows = spans(0), spans(1)
    confident = (rows @ (confidence > _CONFIDENT).float() * columns).sum(1)
    return confident >= _CONFIDENT_FRACTION * rows.sum(1) * columns.sum(1)
