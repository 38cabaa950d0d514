"""What follows the networks, in shapes that do not depend on the values: suppression and naming shapes."""

from __future__ import annotations

import torch
from torch import Tensor

from ....geometry.shapes import PrimitiveShape
from ..tensors import Boxes

SHAPES: tuple[PrimitiveShape, ...] = ("cuboid", "cylinder", "sphere")

_SAME_MASK = 0.5
_MIN_PART = 0.05
"""A mask with less of another's area is a neighbour and no fragment."""

_HOPELESS = 0.5
"""Of the threshold. Hardly any box that a first fit scores lower is kept after the next."""

_SURE, _SAME_BOX = 0.5, 0.1  # A score, and a fraction of each side.

_ROUND_PROBABILITY = 0.6
_ROUNDS = 6  # Suppression takes one for each link in a chain of overlapping masks.


def non_maximum_suppression(masks: Tensor, good: Tensor) -> Tensor:
    """Which of the `good` (n,) masks (n, cells), best first, hardly overlap a better one.

    Boxes would not do: those of a heap overlap, and an object in a bowl lies inside the bowl's box.
    """
    shared = masks @ masks.T
    area = masks.square().sum(1)
    same = shared >= _SAME_MASK * torch.minimum(area, area[:, None]).maximum(
        _MIN_PART * area.maximum(area[:, None])
    )
    good = good & (area > 0)
    beats, kept = same.float().triu(1), good
    for _ in range(_ROUNDS):
        kept = good & ((beats * kept[:, None]).sum(0) == 0)
    return kept


def worth_fitting_again(boxes: Boxes, score: Tensor, threshold: float) -> Tensor:
    """Which of one image's boxes, with a `score` (n,), are neither hopeless nor a copy of a better one."""
    centre, rotation, size = (part[0] for part in boxes)
    near = ((centre - centre[:, None]) @ rotation / size[:, None]).norm(dim=2) < _SAME_BOX
    sides = size.log().sort(1).values
    alike = (sides - sides[:, None]).abs().amax(2) < 2 * _SAME_BOX
    copy = (near & near.T & alike & (score[:, None] > score)).any(0) & (score > _SURE)
    return (score >= _HOPELESS * threshold) & ~copy


def name_shapes(rotation: Tensor, size: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A cylinder's axis becomes its z, and round shapes get equal sides. The last is an index of `SHAPES`."""
    sphere = probabilities[:, 4] > _ROUND_PROBABILITY
    cylinder = probabilities[:, :3].amax(1) > _ROUND_PROBABILITY
    axis = torch.where(cylinder, probabilities[:, :3].argmax(1), 2)
    order = (axis[:, None] + torch.arange(1, 4, device=axis.device)) % 3
    rotation, size = rotation.gather(2, order[:, None].expand(-1, 3, -1)), size.gather(1, order)
    across = size[:, :2].mean(1, keepdim=True)
    size = torch.where(cylinder[:, None], torch.cat([across, across, size[:, 2:]], 1), size)
    size = torch.where(sphere[:, None], size.mean(1, keepdim=True), size)
    return rotation, size, cylinder.long() + 2 * sphere.long()
