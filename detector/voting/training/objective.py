"""One training step of the default detector, from a batch to the terms of its loss."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from ...model import Batch
from ..box_code import BoxCode
from ..examples import Augmented, augment
from ..fitting import sample
from ..support import Plane, fit_plane, support_labels, to_patches
from ..tensors import Boxes, gibbs_to_rotation, into, product
from ..votes import Proposals, Votes, at_cells, choose_seeds, propose, propose_from_masks
from .losses import Truth, mask_loss, proposal_slots, vote_losses

if TYPE_CHECKING:
    from ..model import VotingModel

_PROPOSALS, _PROMPTS = 11, 1
"""For each image, the boxes to fit that come from votes, and those that come from a true mask."""

_TRUE_PLANES = 0.6
"""The fraction of images whose plane is fitted to the labels, and not to the support network's output."""


def losses(model: VotingModel, batch: Batch) -> dict[str, Tensor]:
    images = augment(batch)
    plane, support_loss = _find_support(model, images)
    surface, votes = model.vote(images.inverse, images.intrinsics, plane)
    level, boxes = surface.level_to_camera[:, None], images.boxes
    boxes = Boxes(into(level, boxes.centre), product(level.mT, boxes.rotation), boxes.size)
    truth = Truth(boxes, images.symmetry, at_cells(images.instances)[..., 0].long())
    terms = {"support": support_loss, **vote_losses(votes, truth, model.code)}
    with torch.no_grad():
        (start, members), slots = _boxes_to_fit(votes, truth, model.code)
    for number in range(1, model.rounds + 1):
        fit, crops, features = model.fit(start, members, surface, votes)
        for name, value in model.fit_losses(start, fit, truth, slots).items():
            terms[f"{name}{number}"] = value / (1 if name[0] == "_" else model.rounds)
        start = fit.boxes.detach()
    logits, slots = model.mask_logits(features), slots.flatten()
    target = sample(images.instances.float(), crops.pixels).reshape(logits.shape) == slots[:, None, None]
    return terms | {"mask": mask_loss(logits, target.float(), (crops.depth > 0).float(), (slots > 0).float())}


def _find_support(model: VotingModel, images: Augmented) -> tuple[Plane, Tensor]:
    patches = to_patches(images.inverse, images.intrinsics)
    logits, labels = model.support_logits(patches), support_labels(patches, images.plane)
    known = images.plane.up.square().sum(1)[:, None, None, None]
    loss = functional.binary_cross_entropy_with_logits(logits, labels, known * patches.valid)
    use_labels = torch.rand_like(known) < _TRUE_PLANES * known
    return fit_plane(patches, torch.where(use_labels, labels, logits.detach().sigmoid())), loss


def _boxes_to_fit(votes: Votes, truth: Truth, code: BoxCode) -> tuple[Proposals, Tensor]:
    """Proposals and their objects' slots. Weak proposals are drawn too, as inference fits them."""
    seeds, strength = choose_seeds(votes, code, 160)
    drawn = (strength * 0.3 + torch.rand_like(strength) * (strength > 0.05)).topk(_PROPOSALS).indices
    voted = propose(votes, code, seeds.gather(1, drawn))
    visible = torch.zeros_like(truth.boxes.size[..., 0]).scatter_add_(1, truth.owner, votes.valid) > 3
    chosen = (torch.rand_like(truth.boxes.size[..., 0]) * visible)[:, 1:].topk(_PROMPTS)
    prompted_slots = (chosen.indices + 1) * (chosen.values > 0)
    prompted = propose_from_masks(
        votes, code, (truth.owner[:, None] == chosen.indices[..., None] + 1).float()
    )
    slots = torch.cat([proposal_slots(voted, votes, truth), prompted_slots], 1)
    return voted._replace(boxes=_jittered(voted.boxes)).joined(prompted), slots


def _jittered(boxes: Boxes) -> Boxes:
    """Some boxes moved a little, so that the fit learns from worse proposals than generated frames give."""
    amount = (2 * torch.rand_like(boxes.size[..., :1]) - 1).relu()
    shift, gibbs, growth = torch.randn(3, *boxes.size.shape, device=amount.device) * amount
    centre = boxes.centre + into(boxes.rotation.mT, 0.1 * shift * boxes.size)
    rotation = product(boxes.rotation, gibbs_to_rotation(0.06 * gibbs))
    return Boxes(centre, rotation, boxes.size * (0.2 * growth).exp())
