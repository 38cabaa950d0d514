"""The compact AANet behind the `Matcher` interface, for images of any size."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from ...geometry.arrays import Array
from ...learning.devices import fastest_dtype
from ..match import Match, check_pair
from .network import STRIDE, CompactAANet
from .peaks import enlarge
from .refinement import from_cells

MAX_VOLUME = 300_000_000
"""Width x height x range above which a pair is matched at a smaller size, to bound time and memory."""


class CompactMatcher:
    """Confidence is the network's estimate of the chance that a disparity is within 2 px."""

    def __init__(self, network: CompactAANet, device: torch.device, fingerprint: str) -> None:
        self.network, self.device, self.fingerprint = network.to(device).eval(), device, fingerprint
        self.dtype, self.max_volume = fastest_dtype(device), MAX_VOLUME

    @torch.inference_mode()
    def __call__(self, left: Array, right: Array, max_disparity: int) -> Match:
        max_disparity = check_pair(left, right, max_disparity)
        height, width = left.shape[:2]
        scale = min(1.0, (self.max_volume / (width * height * max(max_disparity, 128))) ** (1 / 3))
        rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
        views = [self._prepare(view, rows, columns) for view in (left, right)]
        _, choices = self.network(
            views[0], views[1], int(max_disparity * columns / width + 0.999), self.dtype
        )
        disparity = from_cells(choices.best())[..., :rows, :columns].clamp_min(0)
        confidence = from_cells(choices.sureness.float().sigmoid())[..., :rows, :columns]
        if scale < 1:
            disparity = enlarge(disparity, (height, width), 0.5) * (width / columns)
            confidence = torch.nn.functional.interpolate(confidence, (height, width), mode="nearest-exact")
        return Match(*(np.ascontiguousarray(x[0, 0].cpu().numpy()) for x in (disparity, confidence)))

    def _prepare(self, view: Array, rows: int, columns: int) -> torch.Tensor:
        if view.shape[:2] != (rows, columns):
            view = cv2.resize(view, (columns, rows), interpolation=cv2.INTER_AREA)
        below, beside = (max(-side % STRIDE, 2 * STRIDE - side) for side in (rows, columns))
        return torch.from_numpy(cv2.copyMakeBorder(view, 0, below, 0, beside, cv2.BORDER_REPLICATE))[None].to(
            self.device
        )
