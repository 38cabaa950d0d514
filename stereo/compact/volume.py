"""Cost volumes. Higher is a better match, and disparity falls along the last axis, to 0 at its end."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ...learning.kernels.products import band_products
from ...learning.kernels.running import can_run
from .features import Features
from .layers import block_sums
from .sweeping import sweep

BIN = 4
"""Pixels of disparity between two scores."""
CHANNELS = 11
_BLOCK = 56


class _Band(torch.autograd.Function):
    """Of (..., rows, n), the `count` columns that start at `step` times the row's number."""

    @staticmethod
    def view(x: Tensor, count: int, step: int) -> Tensor:
        return x.flatten(-2).unfold(-1, count, x.shape[-1] + step)

    @staticmethod
    def forward(ctx: Any, x: Tensor, count: int, step: int) -> Tensor:
        ctx.shape, ctx.step = x.shape, step
        return _Band.view(x, count, step)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        whole = gradients[0].new_zeros(ctx.shape)
        _Band.view(whole, gradients[0].shape[-1], ctx.step).copy_(gradients[0])
        return whole, None, None


def correlate(left: Tensor, right: Tensor, count: int) -> Tensor:
    """(batch, h, w, count): left[x] . right[step * x - d] for d = count - 1 to 0; 0 outside the image.

    `left` is (batch, h, w, n * c) and `right` is (batch, h, step * w, c); each of the left's vectors
    meets n of the right's side by side.
    """
    width, channels = left.shape[2:]
    padded = functional.pad(right, (0, 0, count - 1, channels // right.shape[3] - 1))
    padded = padded.flatten(2).unfold(2, channels, right.shape[3])
    step = right.shape[2] // width
    if can_run(left):
        return band_products(left.flatten(0, 1), padded.flatten(0, 1).mT, count, step).unflatten(
            0, left.shape[:2]
        )
    # Only a band of each row's products is wanted, so long rows are taken in blocks.
    block = width if width <= 2 * _BLOCK else _BLOCK
    bands = []
    for x in range(0, width, block):
        ours, theirs = left[:, :, x : x + block], padded[:, :, step * x : step * (x + block) + count - 1]
        bands.append(_Band.apply(ours @ theirs.contiguous().transpose(2, 3), count, step))  # type: ignore[no-untyped-call]
    return torch.cat(bands, 2)


def cell_costs(left: Tensor, right: Tensor, count: int) -> Tensor:
    """Correlation of half-size features, averaged over 2 x 2 cells, at every half-size disparity."""
    left, right = (torch.cat([x[:, ::2], x[:, 1::2]], -1) for x in (left, right))
    return correlate(left.unflatten(2, (-1, 2)).flatten(3) * 0.25, right, count)


def best_in_right_view(score: Tensor) -> Tensor:
    """For each entry of (batch, h, w, n), one pixel apart in disparity, the best at its right-view pixel."""
    width, count = score.shape[2:]
    diagonals = _Band.view(functional.pad(score.flip(3).mT, (0, count - 1), value=-1e3), width, 1)
    return functional.pad(diagonals.amax(2), (count - 1, 0)).unfold(2, count, 1)


def build_volumes(left: Features, right: Features, bins: int) -> tuple[Tensor, list[Tensor], Tensor]:
    """Costs (batch, H/4, W/4, 2 * bins), the parts of a coarser volume, and a first guess.

    Each part is (batch, H/8, W/8, bins / 2, n); together they have `CHANNELS` in their last axes.
    The guess is a score for each bin, (batch, H/8, W/8, bins).
    """
    costs = cell_costs(left.fine, right.fine, 2 * bins)
    coarse = correlate(left.coarse, right.coarse, bins // 2)
    mean = block_sums(costs) * 0.5
    with torch.no_grad():
        columns = torch.arange(coarse.shape[2], device=coarse.device)
        outside = (columns[:, None] < torch.arange(bins // 2 - 1, -1, -1, device=coarse.device)).float()
        score = torch.maximum(*mean.unflatten(3, (-1, 2)).movedim(4, 0).contiguous()).float()
        score = score.mul_(0.5).add_(outside.repeat_interleave(2, 1), alpha=0.3)
        across = sweep(score.movedim(2, 0)).movedim(0, 2)
        down = sweep(score.movedim(1, 0)).movedim(0, 1)
        total = across + down + score
        pairs = torch.maximum(total[..., ::2], total[..., 1::2])
        rivals = (pairs - best_in_right_view(pairs)) * (1 - outside)
        across, down, rivals = ((x + 1).to(costs.dtype) for x in (across, down, rivals))
        outside = outside.to(costs.dtype).expand_as(rivals)
    parts = [x.unflatten(3, (bins // 2, -1)) for x in (mean, across, down, outside, rivals, coarse)]
    return costs, parts, across + down
