"""From depth to points, normals and the network's input, none of which depend on the camera.

All are in the *level frame*: x right, y ahead and z up from the supporting plane, with the camera at the
origin. Lengths given to a network are counted in *footprints*, the width of a pixel at that depth.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..resampling import FARTHEST, NEAREST
from .support import find_support
from .tensors import cross, enlarged, gradients, unit

CHANNELS = 16


class Surface(NamedTuple):
    """Maps are (batch, 1 or 3, H, W), with holes filled in. The plane is at z = -`elevation` (batch,)."""

    points: Tensor
    normals: Tensor
    valid: Tensor
    footprint: Tensor
    level_to_camera: Tensor
    elevation: Tensor
    intrinsics: Tensor


def measure(depth: Tensor, intrinsics: Tensor, augment: bool = False) -> tuple[Surface, Tensor]:
    """The surface and the input (batch, `CHANNELS`, H, W) for z (batch, 1, H, W) and (fx, fy, cx, cy).

    With `augment`, the plane of a few images is sought in the distance, as happens where
    a floor or a wall fills most of the view.
    """
    known = (depth > NEAREST) & (depth < FARTHEST)
    valid = known.float()
    inverse, around = _fill(torch.where(known, depth, FARTHEST).reciprocal() * valid, valid)
    fx, fy, cx, cy = intrinsics[..., None, None, None].unbind(1)
    x = (torch.arange(depth.shape[3], device=depth.device) - cx) / fx
    y = (torch.arange(depth.shape[2], device=depth.device)[:, None] - cy) / fy
    searched = valid
    if augment:
        mean = inverse.mean((2, 3), keepdim=True)
        searched = valid * ((torch.rand_like(mean) > 0.1) | (inverse < 0.7 * mean))
    up, elevation = find_support(inverse, searched, x, y, intrinsics)
    ahead = unit(cross(up, functional.pad(torch.ones_like(up[:, :1]), (0, 2), value=1e-4)))
    level_to_camera = torch.stack([cross(ahead, up), ahead, up], dim=2)
    right, down, forward = level_to_camera[..., None, None].unbind(1)

    z = inverse.reciprocal()
    footprint, rays = z / fx, (right * x + forward) + down * y
    points = rays * z
    du, dv = gradients(inverse)
    # A plane's inverse depth is linear in the ray's x and y, and its coefficients are the normal.
    a, b = du * (z * fx), dv * (z * fy)
    normals = -unit(right * a + down * b + forward * (1 - a * x - b * y), 1)
    height = points[:, 2:] + elevation[:, None, None, None]
    rise = height / footprint
    relief = torch.cat([a / 4, b / 4, rise / 3, rise / 48, height * 5, (1 - around * z) * (fx / 8)], 1)
    features = [
        normals * valid,
        rays * (x * x + y * y + 1).rsqrt(),
        2 * functional.softsign(relief),
        valid,
        z.log(),
        (footprint / 0.003).log(),
        torch.ones_like(valid),
    ]
    surface = Surface(points, features[0], valid, footprint, level_to_camera, elevation, intrinsics)
    return surface, torch.cat(features, 1)


def _fill(inverse: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Inverse depth with each hole filled from its surroundings, and its mean over about 16 pixels."""
    levels = [torch.cat([inverse, valid], 1)]
    for factor in (2, 2, 4, 2):
        levels.append(functional.avg_pool2d(levels[-1], factor))
    total, fraction = levels[-1].mean((2, 3), keepdim=True).split(1, 1)
    filled = [(total + 1e-6) / (fraction + 1e-6)]
    for level in reversed(levels):
        total, fraction = level.split(1, 1)
        filled.append(total + (1 - fraction) * enlarged(filled[-1], level))
    return filled[-1], enlarged(filled[2], inverse)
