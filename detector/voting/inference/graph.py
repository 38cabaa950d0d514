"""The default detector as one graph of fixed shapes, from a sensor's depth image to finished boxes."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....geometry.camera import Camera
from ...resampling import small_inverse, working_camera
from ..holes import close_holes
from ..model import VotingModel
from ..roll import turn_image, turn_vectors, upright_turns
from ..tensors import chosen
from .detecting import find_boxes, find_support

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
        zoom, shift = torch.tensor([[small.fx, small.fy] * 2, [0, 0, small.cx, small.cy]])
        inverse = close_holes(small_inverse(depth[None, None], small.width, small.height))
        intrinsics = (intrinsics * zoom + shift)[None]
        plane = find_support(self.model, inverse, intrinsics)
        # A graph's shapes are fixed, so each quarter turn is padded to one square, and one of them is chosen.
        side, turns = max(small.width, small.height), upright_turns(plane.up)
        images, cameras = zip(*(turn_image(inverse, intrinsics, k) for k in range(4)), strict=True)
        squares = [
            functional.pad(image, (0, side - image.shape[3], 0, side - image.shape[2])) for image in images
        ]
        to_upright = chosen([turn_vectors(torch.eye(3)[None], k, 1) for k in range(4)], turns)[0]
        upright = plane._replace(up=plane.up @ to_upright.T)
        surface, votes = self.model.vote(chosen(squares, turns), chosen(cameras, turns), upright)
        found = find_boxes(self.model, surface, votes, self.threshold, self.count)
        return found.score, found.centre @ to_upright, to_upright.T @ found.rotation, found.size, found.shape
