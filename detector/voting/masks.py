"""Each object's visible pixels: learned in its box's crop, and pasted into the image along depth edges."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..backbone import STRIDE, Layer, doubled
from .fitting import SIDE, FitFeatures

_SAME_SURFACE = 3.0
"""The slope, in depth for each step across the image, up to which two points lie on one surface."""

_TILE = 32
_IDS = 512
"""More than the masks of one image."""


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
    logits: Tensor, crop_depth: Tensor, windows: Tensor, depth: Tensor, focal: Tensor | float, zoom: float
) -> Tensor:
    """The instance map (int32, like `depth`) of masks numbered from 1. Each pixel goes to the surest one.

    `logits` and `crop_depth` (n, `SIDE`, `SIDE`) were sampled evenly over `windows` (n, 4) of `depth`, from
    an image `zoom` times coarser. Beside a depth edge, a pixel follows the samples at its own depth.
    All masks are pasted at once, each into just the square tiles of the image that it touches.
    """
    height, width = depth.shape
    padded = functional.pad(depth, (0, -width % _TILE, 0, -height % _TILE))
    across, down = (_Axis.of(windows[:, i::2], padded.shape[1 - i], zoom) for i in range(2))
    touched = across.touched() @ (logits > 0).float().mT @ down.touched().mT
    # A column is one mask's tiles that lie above each other. They share the work along x.
    owner, x = touched.sum(2).nonzero().unbind(1)
    column, y = touched[owner, x].nonzero().unbind(1)
    mask, rows = owner[column], y[:, None] * _TILE + torch.arange(_TILE, device=depth.device)
    lines = (rows * (padded.shape[1] // _TILE) + x[column][:, None]).flatten()
    own = padded.reshape(-1, _TILE).index_select(0, lines)

    spacing = ((windows[:, 2:] - windows[:, :2]).amax(1) / SIDE).clamp(min=zoom)
    slope = (_SAME_SURFACE * spacing / focal)[mask][:, None].expand(-1, _TILE).reshape(-1, 1)
    crops = logits.index_select(0, owner), crop_depth.index_select(0, owner)
    value = _along_edges(*crops, own, own * slope, across.pick(owner, x), down.pick(mask, y), column)

    # With the id in its lowest digits, one maximum finds a pixel's surest mask.
    ranked = value.clamp_(0, 100).mul_(256).ceil_().mul_(_IDS).view(-1, _TILE * _TILE)
    ranked = ranked.addcmul_(ranked.sign(), mask[:, None] + 1.0).view(-1, _TILE)
    best = torch.zeros_like(padded).reshape(-1, _TILE)
    best.scatter_reduce_(0, lines[:, None].expand(-1, _TILE), ranked, "amax")
    return best.view(padded.shape)[:height, :width].int() & (_IDS - 1)


class _Axis(NamedTuple):
    """The `positions` (..., `_TILE`) of tiles' pixels along one axis, and a sample's `reach`, in samples."""

    positions: Tensor
    reach: Tensor

    @staticmethod
    def of(ends: Tensor, side: int, zoom: float) -> _Axis:
        """(masks, tiles, ...), for the pixels (masks, 2) of the first sample and the last."""
        low, high = ends[:, :1, None], ends[:, 1:, None]
        step = ((high - low) / (SIDE - 1)).clamp(min=1e-3)
        pixels = torch.arange(side, device=ends.device).view(-1, _TILE)
        return _Axis((pixels - low) / step, (0.5 * zoom / step).clamp(min=0.5))

    def touched(self) -> Tensor:
        """(masks, tiles, `SIDE`): 1 for the samples that bear on a tile."""
        samples = torch.arange(SIDE, device=self.reach.device)
        first, last = self.positions[..., :1] - 2 * self.reach, self.positions[..., -1:] + 2 * self.reach
        return ((samples >= first) & (samples <= last)).float()

    def pick(self, mask: Tensor, tile: Tensor) -> _Axis:
        return _Axis(self.positions[mask, tile], self.reach[mask, 0])

    def is_near(self) -> Tensor:
        """1 for the pixels within reach of the window."""
        return ((self.positions - (SIDE - 1) / 2).abs() <= (SIDE - 1) / 2 + 2 * self.reach).float()

    def between(self) -> tuple[Tensor, Tensor]:
        """The sample before each pixel, and how far it is towards the next."""
        inside = self.positions.clamp(0, SIDE - 1)
        before = inside.floor().clamp(max=SIDE - 2)
        return before.long(), inside - before

    def neighbours(self) -> list[Tensor]:
        """The samples nearest to a pixel's reach, on either side of it."""
        inside = self.positions.clamp(0, SIDE - 1)
        return [(inside + by).round().clamp(0, SIDE - 1).long() for by in (-self.reach, self.reach)]


def _along_edges(
    logits: Tensor, sampled: Tensor, own: Tensor, limit: Tensor, across: _Axis, down: _Axis, column: Tensor
) -> Tensor:
    """Logits like `own`: interpolated, or where only some samples are within `limit` of it, their mean.

    `logits`, `sampled` and `across` have a row for each column of tiles, and `down` for each tile.
    """

    def along_x(crops: Tensor, samples: Tensor) -> Tensor:
        return crops.gather(2, samples[:, None].expand(-1, SIDE, -1))

    def along_y(strips: Tensor, samples: Tensor) -> Tensor:
        return strips.view(-1, _TILE).index_select(0, (column[:, None] * SIDE + samples).flatten())

    total, count, near = torch.zeros_like(own), torch.zeros_like(own), across.is_near()[:, None]
    rows = down.neighbours()
    for x in across.neighbours():
        logit, depth = along_x(logits, x) * near, along_x(sampled, x)
        for y in rows:
            alike = along_y(depth, y).sub_(own).abs_().lt_(limit)
            total.addcmul_(along_y(logit, y), alike)
            count += alike
    (x, right), (y, lower) = across.between(), down.between()
    wide = along_x(logits, x).lerp_(along_x(logits, x + 1), right[:, None]) * near
    smooth = along_y(wide, y).lerp_(along_y(wide, y + 1), lower.view(-1, 1))
    mean, on_edge = total.div_(count.clamp(min=1)), count.sub_(2).abs_().lt_(2)
    return smooth.lerp_(mean, on_edge).mul_(down.is_near().view(-1, 1))
