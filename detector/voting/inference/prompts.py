"""The box of the one object that a user points at with a mask, a 2D box or a pixel."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....dataset.sample import Sample
from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.shapes import PosedObject
from ...backbone import STRIDE
from ...detections import points_of
from ...hints import Prompt
from ...resampling import working_camera
from ..masks import masks_at_cells
from ..votes import Proposals, choose_seeds, propose, propose_from_masks
from .detecting import Voted, fit_boxes, to_sample, vote_upright
from .results import with_image_boxes

if TYPE_CHECKING:
    from ..model import VotingModel

_CANDIDATES = 8
_HELD = 0.93
"""The fraction of a mask's points that its box must hold. The rest may have spilled onto the background."""


def locate(model: VotingModel, depth: Array, camera: Camera, prompt: Prompt, up: Array | None) -> Sample:
    voted = vote_upright(model, depth, camera, up)
    surface, votes, region = voted.surface, voted.votes, _at_cells(prompt.region, voted, camera)
    if prompt.kind == "mask":
        found = fit_boxes(model, propose_from_masks(votes, model.code, region[:, None]), surface, votes)
        frame = to_sample(found, voted, depth, camera).frame
        held = with_image_boxes([_holding(frame.objects[0], points_of(depth, camera, prompt.region))], camera)
        return Sample(replace(frame, objects=held), depth=depth, instances=prompt.region.astype(np.uint16))
    found = fit_boxes(model, _proposals_in(model, voted, region), surface, votes)
    masks = masks_at_cells(found.logits, found.windows, *votes.context.shape[2:])
    if prompt.kind == "box":
        merit = _box_iou(masks, region, votes.context.shape[3]) * found.score**0.25
    else:
        merit = ((masks * region).sum(1) / region.sum() + 0.01) * found.score
    return to_sample(found.rows(merit.argmax()[None]), voted, depth, camera)


def _at_cells(region: Array, voted: Voted, camera: Camera) -> Tensor:
    """(1, cells): how much of each cell lies in the region, scaled so that even one pixel gives a 1."""
    small, (height, width) = working_camera(camera), voted.surface.valid.shape[2:]
    covered = cv2.resize(region.astype(np.float32), (small.width, small.height), interpolation=cv2.INTER_AREA)
    image = voted.votes.valid.new_tensor(np.rot90(covered, voted.turns).copy())[None, None]
    image = functional.pad(image, (0, width - image.shape[3], 0, height - image.shape[2]))
    cells = functional.avg_pool2d(image, STRIDE + 1, STRIDE, STRIDE // 2).flatten(1)
    return cells / (cells.max() + 1e-12)


def _proposals_in(model: VotingModel, voted: Voted, region: Tensor) -> Proposals:
    """Those of the region's best cells, however weak, and one of all its cells that lie on objects."""
    votes = voted.votes
    inside = votes._replace(valid=(votes.valid + 1e-3) * region)
    seeds, strength = choose_seeds(inside, model.code, 8 * _CANDIDATES)
    count = int((strength > 0).sum().clamp(1, _CANDIDATES))
    parts = propose(votes, model.code, seeds[:, :count])
    if region.sum() < 8:
        return parts
    whole = propose_from_masks(votes, model.code, (region * votes.on_object.sigmoid())[:, None])
    return parts.joined(whole)


def _box_iou(masks: Tensor, region: Tensor, columns: int) -> Tensor:
    """(n,): the IoU of the rectangle round each mask with that round the region."""
    inside = (torch.cat([region, masks]) > 0.5).unflatten(1, (-1, columns))
    spans = [_span(inside.any(axis)) for axis in (1, 2)]
    shared = (spans[0][1:] & spans[0][0]).sum(1) * (spans[1][1:] & spans[1][0]).sum(1)
    area = spans[0].sum(1) * spans[1].sum(1)
    return (shared + 1e-3) / (area[1:] + area[0] - shared + 1)


def _span(marked: Tensor) -> Tensor:
    """Each row, filled from its first mark to its last."""
    return (marked.cumsum(1) > 0) & (marked.flip(1).cumsum(1) > 0).flip(1)


def _holding(obj: PosedObject, points: Array) -> PosedObject:
    """The box grown as little as it takes to hold the points (n, 3). A round shape stays round."""
    local, half = (points - obj.translation) @ obj.rotation, obj.size / 2
    outside = (np.abs(local) - half).max(1)
    held = local[outside <= np.quantile(outside, _HELD, method="higher")]
    low, high = np.minimum(held.min(0), -half), np.maximum(held.max(0), half)
    size = high - low + 1e-6
    equal = {"sphere": 3, "cylinder": 2}.get(obj.shape, 1)
    size[:equal] = size[:equal].max()
    return replace(obj, size=size, translation=obj.translation + obj.rotation @ (low + high) / 2)
