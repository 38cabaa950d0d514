"""What follows the networks, in shapes that do not depend on the values: suppression and naming shapes."""

from __future__ import annotations

import torch
from torch import Tensor

from ...geometry.shapes import PrimitiveShape
from .tensors import Boxes

SHAPES: tuple[PrimitiveShape, ...] = ("cuboid", "cylinder", "sphere")

_SAME_IOU, _SAME_INSIDE = 0.25, 0.6
_MIN_PART = 0.1
"""A box with less of another's volume is a neighbour, as in the corner of a ball's box, and no fragment."""

_ROUND_PROBABILITY = 0.6
_SAMPLES = 7  # Along each side of a box, to measure overlap.
_ROUNDS = 6  # Suppression takes one for each link in a chain of overlapping boxes.


def non_maximum_suppression(boxes: Boxes, good: Tensor) -> Tensor:
    """Which of the `good` (n,) boxes, best first, neither overlap a better one nor lie inside or round it."""
    centre, rotation, size = boxes
    ticks = (torch.arange(_SAMPLES, device=size.device) + 0.5) / _SAMPLES - 0.5
    points = (torch.cartesian_prod(ticks, ticks, ticks) * size[:, None]) @ rotation.mT + centre[:, None]
    local = (points.flatten(0, 1) - centre[:, None]) @ rotation
    inside = ((local.abs() / size[:, None]).amax(2) < 0.5).float().unflatten(1, (len(size), _SAMPLES**3))
    volume = size[:, 0] * size[:, 1] * size[:, 2]
    shared = inside.mean(2) * volume  # Of box j's points in box i. The smaller box's lie closer.
    shared = torch.where(volume < volume[:, None], shared, shared.T)
    part = torch.minimum(volume, volume[:, None]).maximum(_MIN_PART * torch.maximum(volume, volume[:, None]))
    same = shared > torch.minimum(_SAME_IOU * (volume + volume[:, None] - shared), _SAME_INSIDE * part)
    beats, kept = same.float().triu(1), good
    for _ in range(_ROUNDS):
        kept = good & ((beats * kept[:, None]).sum(0) == 0)
    return kept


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
