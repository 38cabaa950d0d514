"""What is matched, and the features of the left image that guide aggregation."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Conv, SkipBlock, add_doubled, first, last, unit_length

WIDTHS = (16, 32, 48, 64)
"""Channels at 1/2, 1/4, 1/8 and 1/16 of the image's size."""


class Features(NamedTuple):
    """One view. `contrast` is (batch, 1, H, W) and `colour` (batch, 3, H, W), both of order 1.

    The unit vectors `fine` are (batch, H/2, W/2, 16) and `coarse` (batch, H/8, W/8, 32).
    `pyramid` has features at 1/2, 1/4 and 1/8 size.
    """

    contrast: Tensor
    colour: Tensor
    fine: Tensor
    coarse: Tensor
    pyramid: list[Tensor]


def _box_blur(x: Tensor) -> Tensor:
    """The mean over 5 x 5 pixels of (batch, c, h, w)."""
    x = functional.pad(x, (2, 2, 2, 2), mode="replicate")
    for axis in (2, 3):
        size = x.shape[axis] - 4
        pairs = x.narrow(axis, 0, size + 2) + x.narrow(axis, 1, size + 2)
        x = (pairs.narrow(axis, 0, size) + pairs.narrow(axis, 2, size)).add_(x.narrow(axis, 4, size))
    return x.mul_(1 / 25)


def _ring_filters() -> Tensor:
    """(8, 6, 6): each of the eight 2 x 2 blocks around the middle one, less their mean."""
    blocks = torch.eye(9)[[0, 1, 2, 3, 5, 6, 7, 8]]
    blocks -= blocks.mean(0)
    return blocks.view(8, 3, 3).repeat_interleave(2, 1).repeat_interleave(2, 2) / 4


class Encoder(nn.Module):
    """Descriptors of one view. They start as normalised patch correlation, which needs no training."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv(4, WIDTHS[0], 6, 2, gain=0.3)
        with torch.no_grad():
            self.stem.weight[:8] *= 0.1
            self.stem.weight[:8, 0] += _ring_filters()
        self.body = Conv(WIDTHS[0], WIDTHS[0])
        self.fine = Conv(WIDTHS[0], 16, gain=0.1)
        self.down4, self.down8 = Conv(WIDTHS[0], WIDTHS[1], 4, 2), Conv(WIDTHS[1], WIDTHS[2], 4, 2)
        self.block8 = SkipBlock(WIDTHS[2])
        self.coarse = Conv(WIDTHS[2], 32, 1)

    def forward(self, image: Tensor, level: Tensor, dtype: torch.dtype) -> Features:
        """`image` is uint8 (batch, H, W, 3), and `level` the mean brightness of its pair."""
        colour = first(image).to(torch.float32, memory_format=torch.contiguous_format)
        grey = (colour[:, :1] + colour[:, 1:2]).add_(colour[:, 2:]).mul_(1 / 3)
        detail = grey.sub_(_box_blur(grey))
        contrast = detail.mul_(_box_blur(detail * detail).add_(1.0).rsqrt_())
        colour.sub_(level).mul_(3 / (level + 20))
        planes = torch.cat([contrast.to(dtype), colour.to(dtype)], 1)
        patches = self.stem(planes.contiguous(memory_format=torch.channels_last))
        x2 = self.body(patches, active=True)
        x4 = self.down4(x2, active=True)
        x8 = self.block8(self.down8(x4, active=True))
        fine = unit_length(last(self.fine(x2, patches)))
        return Features(contrast, colour, fine, unit_length(last(self.coarse(x8))), [x2, x4, x8])


class Guides(nn.Module):
    """Features of the left view at 1/4, 1/8 and 1/16 size, each informed by the coarser ones."""

    def __init__(self) -> None:
        super().__init__()
        self.down16 = nn.Sequential(Conv(WIDTHS[2], WIDTHS[3], 4, 2), SkipBlock(WIDTHS[3]))
        self.lateral = nn.ModuleList(Conv(b, a, 1, gain=0.5) for a, b in pairwise(WIDTHS[1:]))
        self.merge = nn.ModuleList(Conv(width, width) for width in WIDTHS[1:3])

    def forward(self, pyramid: list[Tensor]) -> list[Tensor]:
        guides = [self.down16(pyramid[2])]
        for i in (1, 0):
            merged = first(add_doubled(last(pyramid[i + 1]), last(self.lateral[i](guides[0]))))
            guides.insert(0, self.merge[i](merged, active=True))
        return guides
