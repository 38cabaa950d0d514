"""Each object's visible pixels: learned in its box's crop, and pasted into the image along depth edges."""

from __future__ import annotations

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ...geometry.arrays import Array
from ..backbone import STRIDE, Layer, doubled
from .fitting import SIDE, FitFeatures

_SAME_SURFACE = 3.0
"""The slope, in depth for each step across the image, up to which two points lie on one surface."""


class MaskHead(nn.Module):
    """It corrects a first guess: the pixels that lie in the box and voted for it."""

    def __init__(self) -> None:
        super().__init__()
        self.from_far, self.middle = Layer(128, 64, 1), Layer(64, 32)
        self.from_fine, self.joined = Layer(48, 32, 1), Layer(32, 16)
        self.out = nn.Conv2d(16, 1, 3, padding=1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)  # type: ignore[arg-type]

    def forward(self, features: FitFeatures) -> Tensor:
        """Logits (boxes, `SIDE`, `SIDE`)."""
        x = self.middle(features.near + doubled(self.from_far(features.far)))
        x = self.joined(self.from_fine(features.fine, doubled(x)))
        return features.first_guess + 3 * self.out(x)[:, 0].float()


def masks_at_cells(logits: Tensor, windows: Tensor, rows: int, columns: int) -> Tensor:
    """(n, cells): how far each cell of the voting network lies in each mask. `windows` are as in `Crops`."""

    def weights(axis: int, count: int) -> Tensor:
        low, high = windows[:, axis, None, None], windows[:, 2 + axis, None, None]
        step = ((high - low) / (SIDE - 1)).clamp(min=1e-3)
        samples = low + step * torch.arange(SIDE, device=low.device)
        cells = STRIDE * torch.arange(count, device=low.device)[:, None]
        reach = step.clamp(min=STRIDE)
        return (1 - (cells - samples).abs() / reach).relu() * (step / reach)

    return (weights(1, rows) @ (logits > 0).float() @ weights(0, columns).mT).flatten(1)


def paste_masks(
    logits: Array, crop_depth: Array, windows: Array, depth: Array, focal: float, zoom: float
) -> Array:
    """The instance map (uint16, like `depth`) of masks numbered from 1. Each pixel goes to the surest one.

    `logits` and `crop_depth` (n, `SIDE`, `SIDE`) were sampled evenly over `windows` (n, 4) of `depth`, from
    an image `zoom` times coarser. Beside a depth edge, a pixel follows the samples at its own depth.
    """
    instances, best = np.zeros(depth.shape, np.uint16), np.zeros(depth.shape, np.float32)
    for id, (logit, sampled, (x0, y0, x1, y1)) in enumerate(zip(logits, crop_depth, windows, strict=True), 1):
        x, y, width, height = cv2.boundingRect((logit > 0).astype(np.uint8))
        columns, across, reach_x = _along(x0, x1, x, width, depth.shape[1], zoom)
        rows, down, reach_y = _along(y0, y1, y, height, depth.shape[0], zoom)
        if not (width and len(across) and len(down)):
            continue
        own = depth[rows, columns]
        smooth = _linear(down) @ logit @ _linear(across).T
        limit = own * np.float32(_SAME_SURFACE * max((x1 - x0) / SIDE, (y1 - y0) / SIDE, zoom) / focal)
        total, count = np.zeros_like(smooth), np.zeros(smooth.shape, np.uint8)
        for row in _neighbours(down, reach_y):
            for column in _neighbours(across, reach_x):
                alike = np.abs(sampled[:, column][row] - own) < limit
                total += logit[:, column][row] * alike
                count += alike
        value = np.where((count > 0) & (count < 4), total / np.maximum(count, 1), smooth)
        np.putmask(instances[rows, columns], value > best[rows, columns], id)
        np.maximum(best[rows, columns], value, out=best[rows, columns])
    return instances


def _along(
    low: float, high: float, first: int, count: int, side: int, zoom: float
) -> tuple[slice, Array, float]:
    """The pixels round `count` samples from `first`, their positions in samples, and a sample's reach."""
    step = max((high - low) / (SIDE - 1), 1e-3)
    reach = max(0.5, 0.5 * zoom / step)
    start = max(math.ceil(low + (first - 2 * reach) * step), 0)
    stop = min(math.floor(low + (first + count - 1 + 2 * reach) * step) + 1, side)
    return slice(start, stop), ((np.arange(start, stop) - low) / step).clip(0, SIDE - 1), reach


def _linear(positions: Array) -> Array:
    return np.maximum(1 - np.abs(positions[:, None] - np.arange(SIDE)), 0).astype(np.float32)


def _neighbours(positions: Array, reach: float) -> list[Array]:
    return [np.rint(positions + shift).clip(0, SIDE - 1).astype(int) for shift in (-reach, reach)]
