"""Finding the plane that the objects stand on, at any roll of the camera.

A small network says which patches of the image lie on it, and the plane is fitted to those.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..backbone import STRIDE, Backbone
from .holes import fill_holes
from .roll import turn_vectors, upright_turns
from .tensors import chosen, cross, gradients, rays_of, take, unit

_SIDE = 96
"""Any image is divided into this many patches each way. They form a square, which a turn leaves a square."""

_CANDIDATES = 48
_TOLERANCES = (3.0, 2.0, 1.5)
"""Distances from the plane, in footprints, at which a point counts half in each round of fitting."""

_PARALLEL = 0.9
_KNOWN_UP = 0.985
"""The cosine of the angle by which the plane may differ from a known direction of up."""


class Plane(NamedTuple):
    """The normal `up` (batch, 3) in the camera frame, and the camera's `elevation` (batch,) over it."""

    up: Tensor
    elevation: Tensor


class Patches(NamedTuple):
    """Maps (batch, 1 or 3, `_SIDE`, `_SIDE`), with holes filled in. A ray's z is 1. `focal` is (batch,)."""

    inverse: Tensor
    relief: Tensor
    valid: Tensor
    rays: Tensor
    normals: Tensor
    focal: Tensor


def to_patches(inverse: Tensor, intrinsics: Tensor) -> Patches:
    """For inverse depth (batch, 1, H, W), with 0 for no value, and its fx, fy, cx and cy (batch, 4)."""
    rows, columns = (_pooling(side, inverse.device) for side in inverse.shape[2:])
    total, valid = (rows @ torch.cat([inverse, (inverse > 0).float()], 1) @ columns.T).split(1, 1)
    filled, around = fill_holes(total, valid)
    filled = torch.where(valid > 0.5, total / valid.clamp(min=0.5), filled)
    x, y = rays_of(inverse, intrinsics)
    x, y = x @ columns.T, rows @ y
    du, dv = gradients(filled)
    # A plane's inverse depth is linear in the ray's x and y, and its coefficients are the normal.
    a, b = du / gradients(x)[0], dv / gradients(y)[1]
    normals = -unit(torch.cat([a, b, filled - a * x - b * y], 1), 1)
    rays = torch.cat(torch.broadcast_tensors(x, y, torch.ones_like(filled)), 1)
    return Patches(filled, 1 - around / filled, valid, rays, normals, intrinsics[:, 0])


class SupportNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone, self.head = Backbone(12, (16, 32, 32, 48, 48)), nn.Conv2d(32, 1, 1)

    def forward(self, patches: Patches) -> Tensor:
        """For each patch, the logit (batch, 1, `_SIDE`, `_SIDE`) that it lies on the support."""
        inverse, relief, valid, rays, normals, _ = patches
        rays, log_depth = unit(rays, 1), -inverse.log()
        facing, relative = (rays * normals).sum(1, keepdim=True), log_depth - log_depth.mean((2, 3), True)
        scalars = [valid, log_depth, 2 * relative, facing * valid, functional.softsign(20 * relief)]
        others = torch.cat([*scalars, torch.ones_like(valid)], 1)
        # The network sees the image at the turn that puts its far side at the top.
        turns = upright_turns((rays * relative).mean((2, 3)))
        inputs = [
            _turned(torch.cat([turn_vectors(normals * valid, k, 1), turn_vectors(rays, k, 1), others], 1), k)
            for k in range(4)
        ]
        logits = self.head(self.backbone(chosen(inputs, turns).contiguous(memory_format=torch.channels_last)))
        logits = functional.interpolate(logits.float(), scale_factor=STRIDE, mode="bilinear")
        return chosen([_turned(logits, -k) for k in range(4)], turns)


def support_labels(patches: Patches, plane: Plane) -> Tensor:
    """What the network should say: 1 on the plane, and a little on other level surfaces."""
    up, elevation = plane.up[..., None, None], plane.elevation[:, None, None, None]
    height = (patches.rays * up).sum(1, keepdim=True) + elevation * patches.inverse
    near = (height * patches.focal[:, None, None, None]).abs() < 4
    return ((patches.normals * up).sum(1, keepdim=True) > _PARALLEL) * (0.1 + 0.9 * near)


def fit_plane(patches: Patches, weight: Tensor, up: Tensor | None = None) -> Plane:
    """The plane with the most `weight` (a map), of those that are about level if `up` (batch, 3) is known."""
    maps = patches.inverse, patches.rays, patches.normals, (weight.square() + 1e-5) * patches.valid.square()
    inverse, rays, normals, weight = (_rows(image) for image in maps)
    if up is not None:
        weight = weight * (1e-6 + ((normals * up[:, None]).sum(2, keepdim=True) > _PARALLEL))
    weight = weight / (weight.mean(1, keepdim=True) + 1e-20)
    focal = patches.focal[:, None, None]

    # A plane p holds the points whose 1 / z is p . ray.
    def closeness(planes: Tensor, rays: Tensor, inverse: Tensor, tolerance: float) -> Tensor:
        distance = (planes @ rays.mT - inverse.mT) * (focal / tolerance) / planes.norm(dim=2, keepdim=True)
        return 1 / (1 + distance.square().square())

    coarse = _rows(
        functional.avg_pool2d(
            torch.cat([inverse, rays, normals, weight], 2).mT.unflatten(2, (_SIDE, _SIDE)), 3
        )
    )
    coarse_inverse, coarse_rays, coarse_normals, coarse_weight = coarse.split([1, 3, 3, 1], 2)
    seeds = take(coarse, coarse_weight[..., 0].topk(_CANDIDATES).indices)
    seed_normals = unit(seeds[..., 4:7]) if up is None else up[:, None].expand(-1, _CANDIDATES, -1)
    along = (seed_normals * seeds[..., 1:4]).sum(2, keepdim=True).clamp(max=-1e-3)
    planes = seed_normals * seeds[..., :1] / along
    agree = (seed_normals @ coarse_normals.mT > 0.8) * coarse_weight.mT
    votes = (closeness(planes, coarse_rays, coarse_inverse, 4.0) * agree).sum(2)
    first = best = take(planes, votes.argmax(1, keepdim=True))
    for tolerance in _TOLERANCES:
        weighted = closeness(best, rays, inverse, tolerance).mT * weight.sqrt() * rays
        matrix = weighted.mT @ rays + 1e-3 * torch.eye(3, device=rays.device)
        best = _solve(matrix, (weighted * inverse).sum(1) + 1e-3 * best[:, 0])[:, None]
    if up is not None:
        best = torch.where((unit(best) * unit(first)).sum(2, keepdim=True) > _KNOWN_UP, best, first)
    return Plane(-unit(best[:, 0]), 1 / (best[:, 0].norm(dim=1) + 1e-6))


def _pooling(side: int, device: torch.device) -> Tensor:
    """(`_SIDE`, `side`): the fraction of each patch that each pixel covers."""
    edges = torch.arange(_SIDE + 1, device=device)[:, None] * (side / _SIDE)
    covered = (edges - torch.arange(side, device=device)).clamp(0, 1)
    return (covered[1:] - covered[:-1]) * (_SIDE / side)


def _turned(image: Tensor, turns: int) -> Tensor:
    for _ in range(turns % 4):
        image = image.mT.flip(2)
    return image


def _rows(image: Tensor) -> Tensor:
    return image.flatten(2).mT


def _solve(matrix: Tensor, target: Tensor) -> Tensor:
    """Cramer's rule for symmetric (batch, 3, 3), which unlike `linalg.solve` exports to ONNX."""
    matrix, target = matrix.double(), target.double()
    cofactors = cross(matrix.roll(-1, 1), matrix.roll(1, 1))
    determinant = (cofactors[:, 0] * matrix[:, 0]).sum(1, keepdim=True)
    return ((cofactors * target[:, None]).sum(2) / determinant).float()
