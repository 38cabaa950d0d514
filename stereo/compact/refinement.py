"""From quarter-size scores to a disparity at every pixel.

Each pixel picks one of four candidates and corrects it, so edges stay sharp and no depth is invented
between an object and its background. Full-size images are handled as cells, (batch, 4, H/2, W/2).
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...learning.kernels.products import dots_at, matmul
from .features import WIDTHS, Features
from .layers import Conv, activate, first, last, mix_planes, select
from .peaks import describe, enlarge, neighbours, squash, two_peaks

CANDIDATES = 4


class Choices(NamedTuple):
    """`disparities` and `logits` are (candidates, batch, 4, H/2, W/2); `confidence`, a logit, is cells."""

    disparities: Tensor
    logits: Tensor
    confidence: Tensor

    def best(self) -> Tensor:
        """The likeliest candidate, as cells."""
        disparity, top = self.disparities[0], self.logits[0]
        for candidate, logit in zip(self.disparities[1:], self.logits[1:], strict=True):
            disparity, top = select(logit - top, candidate, disparity), torch.maximum(top, logit)
        return disparity


def to_cells(image: Tensor) -> Tensor:
    """(batch, 1, H, W) to (batch, 4, H/2, W/2)."""
    return torch.cat([image[..., y::2, x::2] for y in range(2) for x in range(2)], 1)


def from_cells(cells: Tensor) -> Tensor:
    """The inverse of `to_cells`."""
    return functional.pixel_shuffle(cells, 2)


def _candidate_evidence(left: Features, right: Features, disparities: Tensor) -> list[Tensor]:
    """How well descriptors and colours agree at half-size disparities (batch, k, h, w)."""
    batch, height, width, channels = left.fine.shape
    device = disparities.device
    columns = (torch.arange(width, device=device) + 0.5 - disparities).clamp_(0, width - 1).long()
    places = columns + torch.arange(batch * height, device=device).view(batch, 1, height, 1) * width
    vectors, table = (x.fine.reshape(-1, channels) for x in (left, right))
    products = dots_at(vectors, table, places.transpose(0, 1).flatten(1))
    agreement = products.mul_(2).view(-1, batch, height, width).transpose(0, 1)
    rows = [x.colour[..., ::2, :] + x.colour[..., 1::2, :] for x in (left, right)]
    ours, theirs = ((x[..., ::2] + x[..., 1::2])[:, :, None] for x in rows)
    shape = (batch, 3, *columns.shape[1:])
    gaps = theirs.expand(shape).gather(4, columns[:, None].expand(shape)).sub_(ours).abs_().sum(1)
    return [agreement, gaps.mul_(0.25).sqrt_()]


def _pixel_evidence(left: Features, right: Features, disparity: Tensor) -> list[Tensor]:
    """How each pixel differs from the right view's at x - disparity, and which way it would fit better."""
    width = disparity.shape[-1]
    x = (torch.arange(width, device=disparity.device) - disparity).clamp_(0.0, width - 1.001)
    column = x.long()
    weight, following = x - column, column + 1

    def error(ours: Tensor, theirs: Tensor) -> Tensor:
        return theirs.gather(3, column).lerp_(theirs.gather(3, following), weight).sub_(ours)

    contrast, green = error(left.contrast, right.contrast), error(left.colour[:, 1:2], right.colour[:, 1:2])
    padded = functional.pad(left.contrast, (1, 1, 0, 0))
    slope = (padded[..., 2:] - padded[..., :-2]).mul_(contrast).mul_(0.5)
    return [to_cells(x) for x in (contrast.abs_(), slope, green.abs_().mul_(3).sqrt_())]


class Refinement(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hints = nn.Linear(16, 32, bias=False)
        self.coarse = Conv(32, 32)
        self.coarse_out = Conv(32, 32, 1, gain=0.5)
        self.evidence = nn.Linear(28, WIDTHS[0], bias=False)
        self.enter = Conv(WIDTHS[0], 32)
        self.body = Conv(32, 16, gain=0.7)
        self.leave = nn.Linear(16, 4 * (2 * CANDIDATES + 1), bias=False)
        with torch.no_grad():
            self.leave.weight *= 0.1

    def forward(self, scores: Tensor, context: Tensor, left: Features, right: Features) -> Choices:
        dtype, size = context.dtype, (left.contrast.shape[2], left.contrast.shape[3])
        with torch.no_grad():
            peaks, masses = two_peaks(scores)
            best, hints = peaks[:, :1], describe(peaks, masses, dtype)
            around = neighbours(best)
            coarse = torch.cat([peaks, around.amin(1, keepdim=True), around.amax(1, keepdim=True)], 1)
            halves = functional.interpolate(coarse, scale_factor=2.0)
            main = enlarge(best, size, 1.5)
            cells = to_cells(main)
            middle = (cells[:, :1] + cells[:, 3:]) / 2
            offsets = squash(torch.cat([cells, halves], 1) - middle)
            halves[:, :1] = middle
            parts = [
                offsets,
                *_candidate_evidence(left, right, halves / 2),
                *_pixel_evidence(left, right, main),
            ]
            planes = torch.cat([part.to(dtype) for part in parts], 1)
            candidates = torch.stack([cells, *(x.expand_as(cells) for x in halves[:, 1:].split(1, 1))])
        batch, _, height, width = planes.shape
        wide = self.coarse(activate(first(mix_planes(hints, self.hints.weight)) + context), active=True)
        x = first(mix_planes(planes, self.evidence.weight)).add_(left.pyramid[0])
        x = last(self.body(self.enter(x, self.coarse_out(wide), active=True))).flatten(1, 2)
        out = matmul(self.leave.weight.to(dtype).expand(batch, -1, -1), x.transpose(1, 2))
        out = out.view(batch, -1, 4, height, width).transpose(0, 1)
        corrections, logits, confidence = out.split([CANDIDATES, CANDIDATES, 1])
        return Choices(candidates + corrections, logits, confidence[0])
