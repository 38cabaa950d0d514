"""Finding the plane that the objects stand on, for a batch of depth images at once."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from .tensors import cross, gradients, take, unit

_CELL = 8
_TOLERANCES = (3.0, 2.0, 1.5)
"""Distances from the plane, in footprints, at which a point counts half in each round of fitting."""


def find_support(
    inverse: Tensor, valid: Tensor, x: Tensor, y: Tensor, intrinsics: Tensor
) -> tuple[Tensor, Tensor]:
    """The plane's normal (batch, 3), which faces the camera, and its distance (batch,).

    `inverse` is 1 / z and `x` and `y` are those of the pixels' rays. Every seventh patch proposes its own
    plane. Large, near and central planes win, and more so if they face up in the image, unlike a wall.
    """
    w, weight = functional.avg_pool2d(torch.cat([inverse, valid], 1), _CELL).split(1, 1)
    x, y = functional.avg_pool2d(x, (1, _CELL)), functional.avg_pool2d(y, (_CELL, 1))
    fx, fy = intrinsics[:, :2, None, None, None].unbind(1)
    du, dv = gradients(w)
    a, b = du * (fx / _CELL), dv * (fy / _CELL)
    across, down = (torch.linspace(-1, 1, side, device=w.device) for side in (w.shape[3], w.shape[2]))
    weight = weight * (-across.square() - (down[:, None] - 0.2).square()).exp()
    # A plane p holds the points whose 1 / z is p . ray.
    planes, rays = _rows(a, b, w - a * x - b * y), _rows(x, y, torch.ones_like(w))
    w, weight, focal = w.flatten(1)[:, None], weight.flatten(1)[:, None], fx[:, 0]

    def closeness(planes: Tensor, tolerance: float) -> Tensor:
        predicted = sum(planes[..., i, None] * rays[:, None, :, i] for i in range(3))
        distance = (predicted - w) * (focal / tolerance) / (planes.norm(dim=2, keepdim=True) + 1e-9)
        return weight / (1 + distance.square().square())

    def fit(planes: Tensor, tolerance: float) -> Tensor:
        weights = closeness(planes, tolerance)[:, 0, :, None] * rays
        matrix = (weights[..., None] * rays[:, :, None]).sum(1) + 1e-4 * torch.eye(3, device=w.device)
        return _solve(matrix, (weights * w.mT).sum(1) + 1e-4 * planes[:, 0])[:, None]

    proposed = planes[:, ::7]
    normals = unit(proposed)
    agrees = (normals @ unit(planes).mT > 0.9) * w
    upward = 0.1 + (normals[..., 1] + 0.3 * normals[..., 2]).clamp(0, 1)
    best = take(proposed, ((closeness(proposed, 4.0) * agrees).sum(2) * upward).argmax(1, keepdim=True))
    for tolerance in _TOLERANCES:
        best = fit(best, tolerance)
    return -unit(best[:, 0]), 1 / (best[:, 0].norm(dim=1) + 1e-6)


def _rows(*maps: Tensor) -> Tensor:
    return torch.cat(torch.broadcast_tensors(*maps), 1).flatten(2).mT


def _solve(matrix: Tensor, target: Tensor) -> Tensor:
    """Cramer's rule for symmetric (batch, 3, 3), which unlike `linalg.solve` exports to ONNX."""
    cofactors = cross(matrix.roll(-1, 1), matrix.roll(1, 1))
    return (cofactors * target[:, None]).sum(2) / (cofactors[:, 0] * matrix[:, 0]).sum(1, keepdim=True)
