"""The compact AANet, from a pair of images to candidate disparities."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .aggregation import Aggregation
from .features import Encoder, Guides
from .refinement import Choices, Refinement
from .volume import BIN, build_volumes

STRIDE = 32
"""Both sides of an image must be multiples of this."""


class CompactAANet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.guides = Guides()
        self.aggregation = Aggregation()
        self.refinement = Refinement()

    def forward(
        self, left: Tensor, right: Tensor, max_disparity: int, dtype: torch.dtype
    ) -> tuple[Tensor, Choices]:
        """Quarter-size scores (batch, H/4, W/4, bins) and full-size choices, for uint8 (batch, H, W, 3)."""
        level = left[:, ::8, ::8].float().mean((1, 2, 3), keepdim=True)
        a, b = (self.encoder(view, level, dtype) for view in (left, right))
        bins = 4 * (-(-max_disparity // BIN) // 4 + 1)
        scores, context = self.aggregation(*build_volumes(a, b, bins), self.guides(a.pyramid))
        return scores, self.refinement(scores, context, a, b)
