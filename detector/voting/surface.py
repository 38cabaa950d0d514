"""From depth to points, normals and the network's input, none of which depend on the camera.

All are in the *level frame*: x right, y ahead and z up from the supporting plane, with the camera at the
origin. Lengths given to a network are counted in *footprints*, the width of a pixel at that depth.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .holes import fill_holes
from .support import Plane
from .tensors import cross, gradients, rays_of, unit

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


def measure(inverse: Tensor, intrinsics: Tensor, plane: Plane) -> tuple[Surface, Tensor]:
    """The surface and the input (batch, `CHANNELS`, H, W) for inverse depth (batch, 1, H, W)."""
    valid, (up, elevation) = (inverse > 0).float(), plane
    inverse, around = fill_holes(inverse, valid)
    fx, fy = intrinsics[:, :2, None, None, None].unbind(1)
    x, y = rays_of(inverse, intrinsics)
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
