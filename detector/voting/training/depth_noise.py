"""Depth augmentation: the noise and holes of real sensors, with other strengths for every image of a batch.

Errors are added to inverse depth, in which they are even for any sensor that triangulates.
"""

from __future__ import annotations

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

from ...resampling import FARTHEST
from ..tensors import dilated, enlarged, gradients, padded


class _Random:
    """Random numbers (batch, 1, 1, 1) and smooth random fields for images like this one."""

    def __init__(self, like: Tensor) -> None:
        self.like = like

    def uniform(self, low: float, high: float) -> Tensor:
        return self.like.new_empty(len(self.like), 1, 1, 1).uniform_(low, high)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, fraction: float) -> Tensor:
        return self.uniform(0, 1) < fraction

    def field(self, grain: int) -> Tensor:
        """Of about unit deviation, with features `grain` pixels across."""
        batch, _, height, width = self.like.shape
        coarse = torch.randn(batch, 1, height // grain + 2, width // grain + 2, device=self.like.device)
        return enlarged(1.5 * coarse, self.like)


def add_depth_noise(clean: Tensor, instances: Tensor, focal: Tensor, is_true: Tensor) -> Tensor:
    """Inverse depth (batch, 1, H, W), with 0 for no value. `focal` and `is_true` are (batch, 1, 1, 1).

    A matcher's depth is not true, has its own faults already, and is mostly left as it is.
    """
    random, known = _Random(clean), clean > 0
    inverse = clean.clamp(min=1 / FARTHEST)
    # A passive matcher smears edges and leaves no holes. An active sensor gives up where it is unsure.
    active = random.chance(0.75)
    inverse = _smear(_jitter_edges(inverse, random), random, focal, active)
    holes = _holes(inverse, instances, random, focal) & active
    noisy = torch.where(holes | ~known, 0, _add_noise(inverse, random, focal, active).clamp(min=1 / FARTHEST))
    return torch.where(torch.where(is_true, random.chance(0.94), random.chance(0.06)), noisy, clean)


def _jitter_edges(inverse: Tensor, random: _Random) -> Tensor:
    """Outlines wander, and near surfaces grow or shrink by a pixel."""
    _, _, height, width = inverse.shape
    x, y = (torch.linspace(-1, 1, side, device=inverse.device) for side in (width, height))
    amount = random.uniform(0, 0.8)
    shifted = [
        x + random.field(3) * amount * (2 / width),
        y[:, None] + random.field(3) * amount * (2 / height),
    ]
    grid = torch.stack(shifted, -1)[:, 0]
    moved = functional.grid_sample(inverse, grid, "nearest", "border", align_corners=True)
    nearer, farther = dilated(moved), -dilated(-moved)
    drift = random.field(8) + random.uniform(-2.0, 1.7)
    moved = torch.where(drift > 1.4, nearer, torch.where(drift < -1.4, farther, moved))
    return torch.where(nearer - farther > 0.025 * inverse, moved, inverse)


def _smear(inverse: Tensor, random: _Random, focal: Tensor, active: Tensor) -> Tensor:
    """Corners are rounded by the matching window, and steps below some height turn into slopes."""
    narrow = _blur(inverse, 1)
    wide = _blur(narrow, 2)
    blurred = torch.lerp(narrow, wide, (random.uniform(-0.5, 1.2) + 0.3 * random.field(16)).clamp(0, 1))
    footprints = torch.where(active, random.log_uniform(0.5, 6), random.log_uniform(2, 100))
    return torch.where((blurred - inverse).abs() < footprints * inverse / focal, blurred, inverse)


def _add_noise(inverse: Tensor, random: _Random, focal: Tensor, active: Tensor) -> Tensor:
    """Noise of several grains, dents where a matcher had no texture, a slight warp, and quantisation."""
    footprint = inverse.mean((2, 3), keepdim=True) / focal
    noise = random.field(2) * random.uniform(0, 1) + random.field(5) * random.uniform(0.2, 1)
    dents = random.field(10) * random.field(40).relu().square() * random.log_uniform(0.03, 0.8)
    warp = random.field(24) * random.uniform(0, 0.35) + random.field(128) * random.uniform(0, 1.2)
    inverse = inverse + footprint * (
        noise * random.log_uniform(0.06, 0.9) + dents * (1 - 0.75 * active) + warp
    )
    step = footprint * random.log_uniform(0.2, 2.5)
    return torch.where(active & random.chance(0.7), (inverse / step).round() * step, inverse)


def _holes(inverse: Tensor, instances: Tensor, random: _Random, focal: Tensor) -> Tensor:
    """At edges and borders, on steep slopes, in the projector's shadow, and on dark or shiny objects."""
    du, dv = gradients(inverse)
    slope, fine, coarse = (du * du + dv * dv).sqrt() * focal / inverse, random.field(3), random.field(14)
    large = random.field(48)
    edge = (slope > random.log_uniform(4, 25)).float()
    band = _blur(edge, 2) * (0.5 * coarse + 0.3 * fine).exp() > random.log_uniform(0.08, 1.5)
    # A slope is the tangent of the angle of incidence. Some sensors lose a surface at 60°, others at 86°.
    steep = _blur(slope.clamp(max=12), 1) * (0.25 * fine).exp() > random.log_uniform(1.7, 14)

    x = torch.arange(inverse.shape[3], device=inverse.device)
    shift = inverse * focal * random.uniform(0, 0.08)
    shadow = torch.where(random.chance(0.7), _shadow(shift), _shadow(shift.mT).mT) & random.chance(0.7)

    darkness = 4.5 * torch.rand(len(inverse), 256, device=inverse.device) ** 12
    dark = darkness.gather(1, instances.flatten(1).long()).view_as(inverse) * (instances > 0)
    patches = 0.7 * coarse + 0.5 * fine + 0.5 * large + 0.7 * dark > random.uniform(1.8, 4.5)
    border = (x < random.uniform(-30, 30)) | (x > inverse.shape[3] - random.uniform(-80, 70))
    # A black tote or table gives no depth where it slopes away, or over most of it.
    dull = (instances == 0) & (0.4 * slope.clamp(max=5) + 0.4 * fine + large > random.uniform(0, 3))
    speckles = torch.rand_like(inverse) < random.uniform(-2, 0.65) * (1 + 0.2 * coarse)
    far = inverse < 1 / random.log_uniform(2.5, 20)
    return band | steep | shadow | patches | border | (dull & random.chance(0.25)) | speckles | far


def _shadow(shift: Tensor) -> Tensor:
    """What a projector beside the camera cannot reach, given how far along its row it sees each pixel."""
    column = torch.arange(shift.shape[3], device=shift.device) + shift
    return column < column.cummax(3).values - 0.5


def _blur(image: Tensor, radius: int) -> Tensor:
    """The mean over a square. On one channel, a processor's `avg_pool2d` is several times slower."""
    wide, side, (height, width) = padded(image, radius), 2 * radius + 1, image.shape[2:]
    rows = functools.reduce(torch.add, (wide[..., i : i + width] for i in range(side)))
    return functools.reduce(torch.add, (rows[..., i : i + height, :] for i in range(side))) / side**2
