"""The compact AANet behind the `Matcher` interface, for images of any size."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ...geometry.arrays import Array
from ...learning.devices import choose_device, describe_fault, fall_back, fastest_dtype
from ...learning.workspace import reserve_workspace
from ..match import Match, check_pair
from .network import STRIDE, CompactAANet
from .peaks import enlarge
from .refinement import from_cells
from .volume import BIN

MAX_VOLUME = 300_000_000
"""Width x height x range above which a pair is matched at a smaller size, to bound time and memory."""


def full_range(max_disparity: int) -> int:
    """The largest range for which the network does the same work as for this one."""
    return (max_disparity + BIN - 1) // (4 * BIN) * 4 * BIN + 3 * BIN


class CompactMatcher:
    """Confidence is the network's estimate of the chance that a disparity is within 2 px.

    With no `device` named, it moves to the CPU for good if the GPU runs out of memory.
    """

    def __init__(self, network: CompactAANet, device: str | None, fingerprint: str) -> None:
        self.network, self.fingerprint, self.max_volume = network.eval(), fingerprint, MAX_VOLUME
        self._named = device
        self._move(choose_device(device))

    def __call__(self, left: Array, right: Array, max_disparity: int) -> Match:
        return self.match_batch([(left, right)], max_disparity)[0]

    def match_batch(self, pairs: Sequence[tuple[Array, Array]], max_disparity: int) -> list[Match]:
        """Match (left, right) pairs of one size in one pass of the network."""
        max_disparity = min(check_pair(left, right, max_disparity) for left, right in pairs)
        try:
            return self._match(pairs, max_disparity)
        except torch.OutOfMemoryError as error:
            self._move(fall_back(self._named, describe_fault(error)))
        return self._match(pairs, max_disparity)

    def _move(self, device: torch.device) -> None:
        if device.type == "cpu":
            reserve_workspace()
        self.network.to(device)
        self.device, self.dtype = device, fastest_dtype(device)

    def working_size(self, size: tuple[int, int], max_disparity: int) -> tuple[int, int]:
        """The (height, width) at which views of this one are matched."""
        height, width = size
        scale = min(1.0, (self.max_volume / (width * height * max(max_disparity, 128))) ** (1 / 3))
        return max(1, round(height * scale)), max(1, round(width * scale))

    def match_tensors(
        self, left: Tensor, right: Tensor, size: tuple[int, int], max_disparity: int
    ) -> tuple[Tensor, Tensor]:
        """Disparity and confidence (batch, 1, *size), for uint8 (batch, *working size, 3)."""
        (rows, columns), width = left.shape[1:3], size[1]
        bounded = int(max_disparity * columns / width + 0.999)
        _, choices = self.network(_padded(left), _padded(right), bounded, self.dtype)
        disparity = from_cells(choices.best())[..., :rows, :columns].clamp_min(0)
        confidence = from_cells(choices.confidence.float().sigmoid())[..., :rows, :columns]
        if (rows, columns) != size:
            disparity = enlarge(disparity, size, 0.5) * (width / columns)
            confidence = torch.nn.functional.interpolate(confidence, size, mode="nearest-exact")
        return disparity, confidence

    @torch.inference_mode()
    def _match(self, pairs: Sequence[tuple[Array, Array]], max_disparity: int) -> list[Match]:
        size = pairs[0][0].shape[0], pairs[0][0].shape[1]
        working = self.working_size(size, max_disparity)
        left, right = (self._prepare(views, *working) for views in zip(*pairs, strict=True))
        both = self.match_tensors(left, right, size, max_disparity)
        maps = (np.ascontiguousarray(x[:, 0].cpu().numpy()) for x in both)
        return [Match(*both) for both in zip(*maps, strict=True)]

    def _prepare(self, views: Sequence[Array], rows: int, columns: int) -> Tensor:
        if views[0].shape[:2] != (rows, columns):
            views = [cv2.resize(view, (columns, rows), interpolation=cv2.INTER_AREA) for view in views]
        return torch.from_numpy(np.stack(views)).to(self.device)


def _padded(views: Tensor) -> Tensor:
    """(batch, H, W, 3) with the last row and column repeated to a size that the network takes."""
    for axis in (1, 2):
        side = views.shape[axis]
        if more := max(-side % STRIDE, 2 * STRIDE - side):
            views = torch.cat([views, views.narrow(axis, side - 1, 1).repeat_interleave(more, axis)], axis)
    return views
