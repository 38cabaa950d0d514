"""From a depth image to boxes, masks and the support, with the default detector."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....dataset.frame import Frame
from ....dataset.sample import Sample
from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.support import Support
from ...resampling import intrinsics_of, small_inverse, working_camera
from ..holes import close_holes
from ..masks import masks_at_cells, paste_masks
from ..roll import turn_image, turn_vectors, upright_turns
from ..support import Plane, fit_plane, to_patches
from ..surface import Surface
from ..votes import Proposals, Votes, choose_seeds, propose
from .postprocessing import name_shapes, non_maximum_suppression, worth_fitting_again
from .results import to_objects

if TYPE_CHECKING:
    from ..model import VotingModel

logger = logging.getLogger(__name__)

MAX_BOXES = 256
"""The most that `detect` gives for one image."""

_WEAKEST_SEED = 0.06


class Found(NamedTuple):
    """One row for each box, in the camera frame. `logits`, `depth` and `windows` describe its mask."""

    score: Tensor
    centre: Tensor
    rotation: Tensor
    size: Tensor
    shape: Tensor
    logits: Tensor
    depth: Tensor
    windows: Tensor

    def rows(self, index: Tensor) -> Found:
        return Found(*(part[index] for part in self))

    def turned_back(self, turns: int, small: Camera) -> Found:
        """What was found after quarter `turns`, for the `small` camera as it is mounted."""
        windows, sides = self.windows, (small.height, small.width)
        for turn in range(turns, 0, -1):
            (x0, y0, x1, y1), last = windows.unbind(1), sides[turn % 2] - 1
            windows = torch.stack([last - y1, x0, last - y0, x1], 1)
        centre, rotation = (turn_vectors(part, -turns, 1) for part in (self.centre, self.rotation))
        logits, depth = (crop.rot90(-turns, (1, 2)) for crop in (self.logits, self.depth))
        return self._replace(centre=centre, rotation=rotation, logits=logits, depth=depth, windows=windows)

    def pasted(self, depth: Tensor, small: Camera, focal: Tensor | float) -> Tensor:
        """The instance map of `depth` (height, width), which was seen at the size of `small` with `focal`."""
        zoom = depth.shape[1] / small.width, depth.shape[0] / small.height
        windows = (self.windows + 0.5) * self.windows.new_tensor(zoom * 2) - 0.5
        return paste_masks(self.logits, self.depth, windows, depth, focal * max(zoom), max(zoom))


class Voted(NamedTuple):
    """An image after the voting network, which saw it after quarter `turns`. `plane` is not turned."""

    surface: Surface
    votes: Votes
    plane: Plane
    turns: int


def detect(model: VotingModel, depth: Array, camera: Camera, threshold: float, up: Array | None) -> Sample:
    if not np.isfinite(depth).any():
        return Sample(Frame(camera), depth=depth, instances=np.zeros(depth.shape, np.uint16))
    voted = vote_upright(model, depth, camera, up)
    found = find_boxes(model, voted.surface, voted.votes, threshold)
    return to_sample(found.rows(found.score > 0), voted, depth, camera)


def vote_upright(model: VotingModel, depth: Array, camera: Camera, up: Array | None) -> Voted:
    small = working_camera(camera)
    image = torch.from_numpy(np.array(depth, np.float32))[None, None]
    intrinsics = intrinsics_of(small).to(model.device)
    inverse = close_holes(small_inverse(image, small.width, small.height).to(model.device))
    plane = find_support(model, inverse, intrinsics, None if up is None else intrinsics.new_tensor(up)[None])
    turns = int(upright_turns(plane.up))
    upright = plane._replace(up=turn_vectors(plane.up, turns))
    return Voted(*model.vote(*turn_image(inverse, intrinsics, turns), upright), plane, turns)


def find_support(model: VotingModel, inverse: Tensor, intrinsics: Tensor, up: Tensor | None = None) -> Plane:
    patches = to_patches(inverse, intrinsics)
    return fit_plane(patches, model.support_logits(patches).sigmoid(), up)


def find_boxes(model: VotingModel, surface: Surface, votes: Votes, threshold: float) -> Found:
    """Best first; a score of zero is no box."""
    seeds, strength = choose_seeds(votes, model.code, 3 * MAX_BOXES, _WEAKEST_SEED)
    count = _count(strength > _WEAKEST_SEED, min(MAX_BOXES, seeds.shape[1]))
    if not torch.compiler.is_exporting() and count == MAX_BOXES:
        logger.warning("There are more than %d objects in view; only the surest are given.", MAX_BOXES)
    proposals = propose(votes, model.code, seeds[:, :count])
    found = fit_boxes(model, proposals, surface, votes, threshold)
    count = found.score.shape[0]
    score, order = (found.score * (strength[0, 0] > _WEAKEST_SEED)).topk(count)
    found = found.rows(order)
    masks = masks_at_cells(found.logits, found.windows, *votes.context.shape[2:]) * votes.valid
    score, order = (score * non_maximum_suppression(masks, score > threshold)).topk(count)
    return found.rows(order)._replace(score=score)


def fit_boxes(
    model: VotingModel, proposals: Proposals, surface: Surface, votes: Votes, threshold: float | None = None
) -> Found:
    """With a `threshold`, boxes that would not be kept at it are dropped between rounds."""
    boxes, members = proposals
    for remaining in reversed(range(model.rounds)):
        (boxes, _, score, symmetry), crops, features = model.fit(boxes, members, surface, votes)
        if remaining and threshold is not None:
            wanted = worth_fitting_again(boxes, score[0].sigmoid(), threshold)
            kept = (score.sigmoid() + wanted).topk(_count(wanted, score.shape[1])).indices
            boxes, members = boxes.take(kept), members.index_select(1, kept[0])
    level = surface.level_to_camera[0]
    shaped = name_shapes(level @ boxes.rotation[0], boxes.size[0], symmetry[0].softmax(1))
    masks = model.mask_logits(features), crops.depth, crops.windows()
    return Found(score[0].sigmoid(), boxes.centre[0] @ level.T, *shaped, *masks)


def _count(chosen: Tensor, most: int) -> Any:
    """How many are chosen, from 1 to `most`. In an export it is a symbol."""
    count = chosen.sum().clamp(1, most).item()
    if torch.compiler.is_exporting():  # Checking loads SymPy, which is slow.
        torch._check(count >= 1)
        torch._check(count <= most)
    return count


def to_sample(found: Found, voted: Voted, depth: Array, camera: Camera) -> Sample:
    """The frame with its objects and support, and the masks at the size of `depth`."""
    small = working_camera(camera)
    found = found.turned_back(voted.turns, small)
    instances = found.pasted(torch.from_numpy(np.array(depth, np.float32)).to(found.depth), small, small.fx)
    support = Support(voted.plane.up[0].double().cpu().numpy(), float(voted.plane.elevation))
    objects = to_objects([part.cpu().numpy() for part in found[:5]], camera, support.normal)
    frame = Frame(camera, objects, support=support)
    return Sample(frame, depth=depth, instances=instances.cpu().numpy().astype(np.uint16))
