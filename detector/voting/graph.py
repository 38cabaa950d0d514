"""The default detector as one graph of fixed shapes, from a sensor's depth image to finished boxes."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...geometry.camera import Camera
from ..resampling import resample, working_camera
from .model import VotingModel

INPUTS = ("depth", "intrinsics")
OUTPUTS = ("score", "translation", "rotation", "size", "shape")


class OnnxGraph(nn.Module):
    """`depth` (height, width) in metres and `intrinsics` (4,) to `OUTPUTS` for `count` boxes, best first."""

    def __init__(self, model: VotingModel, width: int, height: int, count: int, threshold: float) -> None:
        super().__init__()
        self.model, self.count, self.threshold = model, count, threshold
        self.small = working_camera(Camera(width, height, 1, 1, 0, 0))

    def forward(self, depth: Tensor, intrinsics: Tensor) -> tuple[Tensor, ...]:
        small = self.small
        intrinsics = intrinsics * torch.tensor([small.fx, small.fy] * 2) + torch.tensor(
            [0, 0, small.cx, small.cy]
        )
        depth = resample(depth[None, None], small.width, small.height)
        return self.model.forward(depth, intrinsics[None], self.threshold, self.count)[: len(OUTPUTS)]
