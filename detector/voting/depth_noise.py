"""True depth spoiled as sensors spoil it, with other strengths for every image of a batch.

Errors are added to inverse depth, in which they are even for any sensor that triangulates.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from .surface import FARTHEST, NEAREST
from .tensors import enlarged, gradients, padded


class _Dice:
    """Random numbers (batch, 1, 1, 1) and smooth random fields for images like this one."""

    def __init__(self, like: Tensor) -> None:
        self.like = like

    def uniform(self, low: float, high: float) -> Tensor:
        return self.like.new_empty(len(self.like), 1, 1, 1).uniform_(low, high)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def field(self, grain: int) -> Tensor:
        """Of about unit deviation, with features `grain` pixels across."""
        batch, _, height, width = self.like.shape
        coarse = torch.randn(batch, 1, height // grain + 2, width // grain + 2, device=self.like.device)
        return enlarged(1.5 * coarse, self.like)


def spoil(depth: Tensor, instances: Tensor, focal: Tensor, is_true: Tensor) -> Tensor:
    """z (batch, 1, H, W), with 0 for no value. `focal` and `is_true` are (batch, 1, 1, 1).

    A matcher's depth is not true, has its own faults already, and is mostly left as it is.
    """
    dice, known = _Dice(depth), depth > NEAREST
    inverse = 1 / torch.where(known, depth, FARTHEST)
    # A passive matcher smears edges and leaves no holes. An active sensor gives up where it is unsure.
    active = dice.chance(0.75)
    inverse = _smear(_fray(inverse, dice), dice, focal, active)
    holes = _holes(inverse, instances, dice, focal) & active
    spoiled = torch.where(
        holes | ~known, 0, 1 / _roughen(inverse, dice, focal, active).clamp(min=1 / FARTHEST)
    )
    return torch.where(torch.where(is_true, dice.chance(0.94), dice.chance(0.06)), spoiled, depth)


def _fray(inverse: Tensor, dice: _Dice) -> Tensor:
    """Outlines wander, and near surfaces grow or shrink by a pixel."""
    _, _, height, width = inverse.shape
    x, y = (torch.linspace(-1, 1, side, device=inverse.device) for side in (width, height))
    amount = dice.uniform(0, 0.8)
    shifted = [x + dice.field(3) * amount * (2 / width), y[:, None] + dice.field(3) * amount * (2 / height)]
    grid = torch.stack(shifted, -1)[:, 0]
    moved = functional.grid_sample(inverse, grid, "nearest", "border", align_corners=True)
    nearer, farther = _dilate(moved, 1), -_dilate(-moved, 1)
    drift = dice.field(8) + dice.uniform(-1.5, 2.0)
    moved = torch.where(drift > 1.2, nearer, torch.where(drift < -1.8, farther, moved))
    return torch.where(nearer - farther > 0.025 * inverse, moved, inverse)


def _smear(inverse: Tensor, dice: _Dice, focal: Tensor, active: Tensor) -> Tensor:
    """Corners are rounded by the matching window, and steps below some height turn into slopes."""
    narrow = _blur(inverse, 1)
    wide = _blur(narrow, 2)
    blurred = torch.lerp(narrow, wide, (dice.uniform(-0.5, 1.2) + 0.3 * dice.field(16)).clamp(0, 1))
    footprints = torch.where(active, dice.log_uniform(0.5, 6), dice.log_uniform(2, 100))
    return torch.where((blurred - inverse).abs() < footprints * inverse / focal, blurred, inverse)


def _roughen(inverse: Tensor, dice: _Dice, focal: Tensor, active: Tensor) -> Tensor:
    """Noise of several grains, dents where a matcher had no texture, a slight warp, and quantisation."""
    footprint = inverse.mean((2, 3), keepdim=True) / focal
    noise = dice.field(2) * dice.uniform(0, 1) + dice.field(5) * dice.uniform(0.2, 1)
    dents = dice.field(10) * dice.field(40).relu().square() * dice.log_uniform(0.03, 0.8)
    warp = dice.field(24) * dice.uniform(0, 0.35) + dice.field(128) * dice.uniform(0, 1.2)
    inverse = inverse + footprint * (noise * dice.log_uniform(0.06, 0.9) + dents * (1 - 0.75 * active) + warp)
    step = footprint * dice.log_uniform(0.2, 2.5)
    return torch.where(active & dice.chance(0.7), (inverse / step).round() * step, inverse)


def _holes(inverse: Tensor, instances: Tensor, dice: _Dice, focal: Tensor) -> Tensor:
    """At edges and borders, on steep slopes, in the projector's shadow, and on dark or shiny objects."""
    du, dv = gradients(inverse)
    slope, fine, coarse = (du * du + dv * dv).sqrt() * focal / inverse, dice.field(3), dice.field(14)
    edge = (slope > dice.log_uniform(4, 25)).float()
    band = _blur(edge, 2) * (0.5 * coarse + 0.3 * fine).exp() > dice.log_uniform(0.08, 1.5)
    steep = _blur(slope.clamp(max=12), 1) * (0.25 * fine).exp() > dice.log_uniform(2.5, 14)

    x = torch.arange(inverse.shape[3], device=inverse.device)
    seen_at = x + inverse * focal * dice.uniform(0, 0.08)
    shadow = (seen_at < seen_at.cummax(3).values - 0.5) & dice.chance(0.7)

    darkness = 4.5 * torch.rand(len(inverse), 256, device=inverse.device) ** 12
    dark = darkness.gather(1, instances.flatten(1).long()).view_as(inverse) * (instances > 0)
    patches = 0.7 * coarse + 0.5 * fine + 0.5 * dice.field(48) + 0.7 * dark > dice.uniform(1.8, 4.5)
    border = (x < dice.uniform(-30, 30)) | (x > inverse.shape[3] - dice.uniform(-80, 70))
    return band | steep | shadow | patches | border | (inverse < 1 / dice.log_uniform(2.5, 20))


def _dilate(image: Tensor, radius: int) -> Tensor:
    return functional.max_pool2d(image, 2 * radius + 1, 1, radius)


def _blur(image: Tensor, radius: int) -> Tensor:
    return functional.avg_pool2d(padded(image, radius), 2 * radius + 1, 1)
