"""Holes in inverse depth (batch, 1, H, W), where 0 is no value."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from .tensors import dilated, enlarged


def close_holes(inverse: Tensor) -> Tensor:
    """Holes up to two pixels wide, as in depth that is registered to colour, take their farther side."""
    return torch.where(inverse > 0, inverse, -dilated(-dilated(inverse)))


def fill_holes(inverse: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Holes filled from their surroundings, and the mean over 16 pixels. Sides are multiples of 32."""
    levels = [torch.cat([inverse, valid], 1)]
    for factor in (2, 2, 4, 2):
        levels.append(functional.avg_pool2d(levels[-1], factor))
    total, fraction = levels[-1].mean((2, 3), keepdim=True).split(1, 1)
    filled = [(total + 1e-6) / (fraction + 1e-6)]
    for level in reversed(levels):
        total, fraction = level.split(1, 1)
        filled.append(total + (1 - fraction) * enlarged(filled[-1], level))
    return filled[-1], enlarged(filled[2], inverse)
