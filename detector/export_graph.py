"""The default detector as one graph of fixed shapes, from a sensor's depth image to finished boxes.

What `VotingModel.detect` does in NumPy before and after the network is done here in torch.
"""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.camera import Camera
from .resampling import SAME_SURFACE, working_camera
from .voting.model import VotingModel
from .voting.results import MIN_PART, ROUND_PROBABILITY, SAME_INSIDE, SAME_IOU
from .voting.surface import FARTHEST, NEAREST
from .voting.tensors import take

INPUTS = ("depth", "intrinsics")
OUTPUTS = ("score", "translation", "rotation", "size", "shape")
SHAPES = ("cuboid", "cylinder", "sphere")

_SAMPLES = 7  # Along each side of a box, to measure overlap.
_ROUNDS = 6  # Of dropping duplicates; it takes one for each link in a chain of overlapping boxes.


class WholeDetector(nn.Module):
    """`depth` (height, width) in metres and `intrinsics` (4,) to `OUTPUTS` for `count` boxes, best first.

    Places that hold no box have a score of zero.
    """

    rows: Tensor
    columns: Tensor
    zoom: Tensor
    shift: Tensor
    samples: Tensor

    def __init__(self, model: VotingModel, width: int, height: int, count: int, threshold: float) -> None:
        super().__init__()
        self.model, self.count, self.threshold = model, count, threshold
        small = working_camera(Camera(width, height, 1, 1, 0, 0))
        ticks = (torch.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5
        self.register_buffer("rows", _nearest(height, small.height))
        self.register_buffer("columns", _nearest(width, small.width))
        self.register_buffer("zoom", torch.tensor([small.fx, small.fy] * 2))
        self.register_buffer("shift", torch.tensor([0, 0, small.cx, small.cy]))
        self.register_buffer("samples", torch.cartesian_prod(ticks, ticks, ticks))

    def forward(self, depth: Tensor, intrinsics: Tensor) -> tuple[Tensor, ...]:
        outputs = self.model(self._resized(depth), (intrinsics * self.zoom + self.shift)[None], self.count)
        score, order = outputs[3].topk(self.count)
        centre, rotation, size, chances = (take(outputs[i], order)[0] for i in (0, 1, 2, 4))
        kept = self._distinct(centre, rotation, size, score[0] > self.threshold)
        score, order = torch.where(kept, score[0], 0).topk(self.count)
        return score, *(part[order] for part in (centre, *_shaped(rotation, size, chances)))

    def _resized(self, depth: Tensor) -> Tensor:
        known = (depth > NEAREST) & (depth < FARTHEST)
        inverse = torch.where(known, depth, 1).reciprocal() * known
        nearest = inverse.index_select(0, self.rows).index_select(1, self.columns)
        both = torch.stack([inverse, (~known).float()])[None]
        linear, holes = functional.interpolate(both, nearest.shape, mode="bilinear")[0]
        smooth = ((linear - nearest).abs() < SAME_SURFACE * nearest) & (holes == 0)
        return torch.where(smooth, linear, nearest).clamp(min=0.5 / FARTHEST).reciprocal()[None, None]

    def _distinct(self, centre: Tensor, rotation: Tensor, size: Tensor, good: Tensor) -> Tensor:
        points = (self.samples * size[:, None]) @ rotation.mT + centre[:, None]
        local = (points.flatten(0, 1) - centre[:, None]) @ rotation
        inside = ((local.abs() / size[:, None]).amax(2) < 0.5).float().unflatten(1, (self.count, -1))
        volume = size[:, 0] * size[:, 1] * size[:, 2]
        shared = inside.mean(2) * volume  # Of box j's points in box i. The smaller box's lie closer.
        shared = torch.where(volume < volume[:, None], shared, shared.T)
        same = shared > torch.minimum(
            SAME_IOU * (volume + volume[:, None] - shared),
            SAME_INSIDE
            * torch.minimum(volume, volume[:, None]).maximum(
                MIN_PART * torch.maximum(volume, volume[:, None])
            ),
        )
        beats, kept = same.float().triu(1), good
        for _ in range(_ROUNDS):
            kept = good & ((beats * kept[:, None]).sum(0) == 0)
        return kept


def _nearest(side: int, wanted: int) -> Tensor:
    places = np.arange(side, dtype=np.float32)[None]
    return torch.from_numpy(cv2.resize(places, (wanted, 1), interpolation=cv2.INTER_NEAREST_EXACT)[0]).long()


def _shaped(rotation: Tensor, size: Tensor, chances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A cylinder's axis becomes its z, and round shapes get equal sides. The last is an index of `SHAPES`."""
    sphere, cylinder = chances[:, 4] > ROUND_PROBABILITY, chances[:, :3].amax(1) > ROUND_PROBABILITY
    axis = torch.where(cylinder, chances[:, :3].argmax(1), 2)
    order = (axis[:, None] + torch.arange(1, 4)) % 3
    rotation, size = rotation.gather(2, order[:, None].expand(-1, 3, -1)), size.gather(1, order)
    across = size[:, :2].mean(1, keepdim=True)
    size = torch.where(cylinder[:, None], torch.cat([across, across, size[:, 2:]], 1), size)
    size = torch.where(sphere[:, None], size.mean(1, keepdim=True), size)
    return rotation, size, cylinder.long() + 2 * sphere.long()
