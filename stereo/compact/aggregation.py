"""Intra-scale and cross-scale adaptive aggregation, with weights shared across disparities.

Volumes are (batch, channels, height, width, disparities), so that one pixel's costs lie side by side.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...learning.kernels.products import matmul
from .features import WIDTHS
from .layers import Conv, SkipBlock, activate, add_doubled, first, last, mix_channels, mix_planes
from .peaks import describe, moments
from .volume import CHANNELS

_SPACE, _DEPTH = (3, 3, 1), (1, 1, 3)


class DeformableSampling(nn.Module):
    """Replaces each pixel's costs by a weighted mean of those at nine places that a guide chooses."""

    taps: Tensor

    def __init__(self, guide: int, dilation: float) -> None:
        super().__init__()
        self.head = Conv(guide, 27, 1, gain=0.1)
        steps = torch.tensor([-dilation, 0.0, dilation])
        self.register_buffer("taps", torch.cartesian_prod(steps, steps).T[..., None, None], persistent=False)
        with torch.no_grad():
            self.head.bias[18 + 4] = 1.5

    def forward(self, costs: Tensor, guide: Tensor) -> Tensor:
        """`costs` is (batch, h, w, n)."""
        batch, height, width, count = costs.shape
        dy, dx, logits = self.head(guide).to(torch.float32, memory_format=torch.contiguous_format).chunk(3, 1)
        rows, columns, images = (torch.arange(n, device=costs.device) for n in (height, width, batch))
        y = (dy + self.taps[0] + rows[:, None]).clamp(0.0, height - 1.001)
        x = (dx + self.taps[1] + columns).clamp(0.0, width - 1.001)
        top, side = y.detach().floor(), x.detach().floor()
        corner = (top * width + side).int() + (images * height * width).int()[:, None, None, None]
        weight = logits.softmax(1)
        lower, fx = weight * (y - top), x - side
        upper = weight - lower
        upper_right, lower_right = upper * fx, lower * fx
        weights = torch.cat([upper - upper_right, upper_right, lower - lower_right, lower_right], 1)
        places = torch.cat([corner, corner + 1, corner + width, corner + width + 1], 1)
        sampled = functional.embedding_bag(
            last(places).reshape(-1, 36),
            costs.reshape(-1, count).float(),
            per_sample_weights=last(weights).reshape(-1, 36),
            mode="sum",
        )
        return sampled.view(costs.shape)


class LineAttention(nn.Module):
    """Adds to each pixel's costs those of the pixels in its row, then column, that a guide likens to it."""

    def __init__(self, guide: int, width: int) -> None:
        super().__init__()
        self.head = Conv(guide, 64, 1, gain=0.5)
        self.mix = nn.ModuleList(Conv(width, width, (1, 1, 1), gain=0.3) for _ in range(2))
        self.falloff = nn.Parameter(torch.ones(2))

    def forward(self, volume: Tensor, guide: Tensor) -> Tensor:
        heads = last(self.head(guide)).chunk(4, -1)
        for axis, mix in enumerate(self.mix):
            query, key, costs = (
                x.transpose(2 - axis, 2) for x in (*heads[2 * axis : 2 * axis + 2], last(volume))
            )
            places = torch.arange(costs.shape[2], device=costs.device)
            distance = (places - places[:, None]).abs().float().log1p()
            weights = ((query @ key.transpose(2, 3)).float() * 0.5 - self.falloff[axis] * distance).softmax(
                -1
            )
            gathered = (
                matmul(weights.to(costs.dtype), costs.flatten(3)).view(costs.shape).transpose(2 - axis, 2)
            )
            volume = mix(first(gathered.contiguous()), volume, active=True)
        return volume


class Rise(nn.Module):
    """Adds a volume to the one of twice its size and twice as many disparities."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.project = Conv(coarse, 2 * fine, _DEPTH, gain=0.7)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        projected = last(self.project(coarse)).flatten(3).unflatten(3, (-1, fine.shape[1]))
        return first(add_doubled(last(fine), projected[:, :, :, : fine.shape[4]]))


class Gate(nn.Module):
    """Scales each channel of a volume, at all disparities alike, by what the image shows there."""

    def __init__(self, guide: int, width: int) -> None:
        super().__init__()
        self.head = Conv(guide, width, 1, gain=0.3)

    def forward(self, volume: Tensor, guide: Tensor) -> Tensor:
        """In place."""
        return volume.mul_((self.head(guide).sigmoid() * 2)[..., None])


class Aggregation(nn.Module):
    """From costs to a score for each disparity, through 1/8, 1/16 and 1/32 size and back to 1/4."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(CHANNELS, 16, bias=False)
        self.gate8, self.gate16 = Gate(WIDTHS[2], 16), Gate(WIDTHS[3], 32)
        self.within8 = Conv(16, 16, _SPACE)
        self.down16 = Conv(16, 32, (2, 2, 3), 2)
        self.within16 = SkipBlock(32, _SPACE, 3, dims=3)
        self.down32 = Conv(32, 48, (2, 2, 3), 2)
        self.within32 = nn.Sequential(SkipBlock(48, dims=3), SkipBlock(48, dims=3))
        self.rise16, self.rise8 = Rise(48, 32), Rise(32, 16)
        self.lines16 = LineAttention(WIDTHS[3], 32)
        self.after16 = SkipBlock(32, 3, _SPACE, dims=3)
        self.after8 = SkipBlock(16, _SPACE, _SPACE, dims=3)
        # At 1/4 size an entry holds four bins, which quarters the work.
        self.rise4 = Conv(32, 16, _DEPTH, gain=0.7)
        self.enter4 = Conv(8, 16, _SPACE)
        self.leave = nn.Linear(16, 4, bias=False)
        self.prior = nn.Linear(32, 4, bias=False)
        self.trust = nn.Parameter(torch.tensor(1.0))
        self.sampling_guide = Conv(WIDTHS[1], 32, 1)
        self.sampling_hints = nn.Linear(16, 32, bias=False)
        self.sampling_body = Conv(32, 32)
        self.sampling = DeformableSampling(32, 1.0)

    def forward(
        self, costs: Tensor, parts: list[Tensor], guess: Tensor, guides: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Float32 scores (batch, h, w, bins) by rising disparity, and features (batch, 32, h, w) of them."""
        guide4, guide8, guide16 = guides
        scores = self._scores(costs, self._coarse(parts, guide8, guide16), guess)
        hints = mix_planes(describe(*moments(scores.detach()), costs.dtype), self.sampling_hints.weight)
        context = self.sampling_body(self.sampling_guide(guide4, first(hints), active=True), active=True)
        return self.sampling(scores, context), context

    def _coarse(self, parts: list[Tensor], guide8: Tensor, guide16: Tensor) -> Tensor:
        v8 = mix_planes(torch.cat([part.movedim(4, 1) for part in parts], 1), self.enter.weight)
        v8 = self.within8(first(activate(v8)), active=True)
        v16 = self.lines16(self.within16(self.down16(v8, active=True)), guide16)
        v32 = self.within32(self.down32(v16, active=True))
        v16 = self.after16(self.gate16(self.rise16(v16, v32), guide16))
        v8 = self.gate8(self.rise8(v8, v16), guide8)
        return self.after8.forward(v8)

    def _scores(self, costs: Tensor, v8: Tensor, guess: Tensor) -> Tensor:
        folded = last(v8).flatten(3).unflatten(3, (-1, 32))
        prior = mix_channels(folded, self.prior.weight).flatten(3) + guess * self.trust
        v4 = self.enter4(first(costs.unflatten(3, (-1, 8))), self.rise4(first(folded)), active=True)
        v4 = mix_channels(last(v4), self.leave.weight).flatten(3)
        return add_doubled(v4, prior).flip(3).float()
