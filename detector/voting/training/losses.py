"""What the votes and the fitted boxes are trained towards. No term depends on how a box's axes are named."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....geometry.poses.groups import CUBE
from ..box_code import BOX, REVOLUTION, SPHERE, BoxCode
from ..fitting import SYMMETRIES, Fit
from ..tensors import Boxes, cross, gibbs_to_rotation, into, product, take
from ..votes import Proposals, Votes

_LATTICE = 5


class Truth(NamedTuple):
    """Boxes (batch, slots) in the level frame, their `symmetry`, and the slot (0 for none) of each cell."""

    boxes: Boxes
    symmetry: Tensor
    owner: Tensor


def vote_losses(votes: Votes, truth: Truth, code: BoxCode) -> dict[str, Tensor]:
    """Cells of small objects count for more, so that each object matters about as much as any other."""
    on_object = (truth.owner > 0) * votes.valid
    area = torch.zeros_like(truth.boxes.size[..., 0]).scatter_add_(1, truth.owner, on_object)
    weight = on_object * (area.gather(1, truth.owner) + 3) ** -0.75
    weight = weight / (weight.sum() + 1e-6)
    boxes = truth.boxes.take(truth.owner)
    sides, orientation = (take(x, truth.owner) for x in code.encode(*truth.boxes[1:], truth.symmetry))
    miss = _length(
        into(boxes.rotation, votes.centre - boxes.centre) / (boxes.size / 2 + 2 * votes.footprint[..., None])
    )
    wrong_sides = _length(votes.sides - sides)
    quality = on_object * (-1.5 * miss - 0.5 * wrong_sides).exp().detach()
    cell_weight = weight + votes.valid * (3 / votes.valid.numel())

    def labelled(logit: Tensor, target: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logit, target, cell_weight, reduction="sum")

    return {
        "object": labelled(votes.on_object, on_object),
        "quality": labelled(votes.quality, quality),
        "centre": 1.5 * (weight * (2 * miss).log1p()).sum(),
        "sides": (weight * (2 * wrong_sides).log1p()).sum(),
        "orientation": 0.7 * (weight * _length(votes.orientation - orientation)).sum(),
    }


class FitLosses(nn.Module):
    symmetries: Tensor
    lattice: Tensor

    def __init__(self) -> None:
        super().__init__()
        steps = (torch.arange(_LATTICE) + 0.5) / _LATTICE - 0.5
        self.register_buffer("symmetries", torch.tensor(CUBE, dtype=torch.float32), persistent=False)
        self.register_buffer("lattice", torch.cartesian_prod(steps, steps, steps), persistent=False)

    def forward(self, start: Boxes, fit: Fit, truth: Truth, slots: Tensor) -> dict[str, Tensor]:
        """For boxes (batch, n) fitted from `start`, each of which belongs to the object in its slot."""
        symmetry = take(truth.symmetry, slots)
        target, gibbs, label = self.nearest(start, truth.boxes.take(slots), symmetry)
        real = (slots > 0).float()
        weight = real * (0.2 + self.iou(start, target).clamp(max=0.4))
        weight = weight / (weight.sum() + 1e-6)
        iou = self.iou(fit.boxes, target) * real
        reach = target.size / 2 + 0.05 * target.size.mean(2, keepdim=True)
        miss = (into(target.rotation, fit.boxes.centre - target.centre) / reach).abs().sum(2)
        wrong_size = (fit.boxes.size / target.size).log().abs().sum(2)
        named = functional.cross_entropy(fit.symmetry.flatten(0, 1), label.flatten(), reduction="none")
        return {
            "overlap": (weight * (1 - iou)).sum(),
            "position": 0.5 * (weight * (miss + wrong_size).log1p()).sum(),
            "rotation": 2 * (weight * _length(fit.gibbs - gibbs)).sum(),
            "symmetry": 0.15 * (weight.flatten() * named).sum(),
            "score": functional.binary_cross_entropy_with_logits(fit.score, iou.detach()),
            "_iou": (iou.sum() / (real.sum() + 1e-6)).detach(),
        }

    def nearest(self, start: Boxes, truth: Boxes, symmetry: Tensor) -> tuple[Boxes, Tensor, Tensor]:
        """Of all the poses of each true box, that nearest `start`; the Gibbs vector to it; and its class."""
        relative = product(start.rotation.mT, truth.rotation)
        permutation = self.symmetries[(relative.flatten(2) @ self.symmetries.mT.flatten(1).T).argmax(2)]
        change = product(relative, permutation)
        skew = (change.mT - change).roll(-1, -2).roll(1, -1).diagonal(0, -2, -1)
        box_gibbs = skew / (1 + change.diagonal(0, -2, -1).sum(2, keepdim=True))
        box_size = into(permutation.abs(), truth.size)

        axis = relative[..., 2]
        side = axis.abs().argmax(2)
        along = (side[..., None] == torch.arange(3, device=side.device)).float()
        cosine = (axis * along).sum(2, keepdim=True)
        round_gibbs = cross(along, axis) * cosine.sign() / (1 + cosine.abs())
        round_size = along * truth.size[..., 2:] + (1 - along) * truth.size[..., :2].mean(2, keepdim=True)

        is_box = (symmetry == BOX)[..., None]
        gibbs = torch.where(is_box, box_gibbs, round_gibbs) * (symmetry != SPHERE)[..., None]
        rotation = product(start.rotation, gibbs_to_rotation(gibbs))
        label = torch.where(symmetry == REVOLUTION, side, SYMMETRIES - 2 + (symmetry == SPHERE).long())
        return Boxes(truth.centre, rotation, torch.where(is_box, box_size, round_size)), gibbs, label

    def iou(self, a: Boxes, b: Boxes) -> Tensor:
        """A differentiable estimate for boxes whose axes are named alike; exact where they are parallel."""
        sides = product(b.rotation.mT, a.rotation) * a.size[..., None, :]
        middle = product(self.lattice, sides.mT) + into(b.rotation, a.centre - b.centre)[..., None, :]
        half, limit = sides.norm(dim=-1)[..., None, :] / (2 * _LATTICE), b.size[..., None, :] / 2
        inside = (torch.minimum(middle + half, limit) - torch.maximum(middle - half, -limit)).relu() / (
            2 * half
        )
        first, second = _volume(a.size), _volume(b.size)
        shared = torch.minimum(_volume(inside).mean(-1) * first, second)
        return shared / (first + second - shared)


def mask_loss(logits: Tensor, target: Tensor, valid: Tensor, real: Tensor) -> Tensor:
    """Cross entropy and Dice loss of masks (boxes, S, S), of which only the `real` (boxes,) ones count."""
    weight, probability = 0.3 + 0.7 * valid, logits.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="none")
    shared, both = (weight * probability * target).sum((1, 2)), (weight * (probability + target)).sum((1, 2))
    return (real * (3 * entropy.mean((1, 2)) + 1 - (2 * shared + 1) / (both + 1))).sum() / (real.sum() + 1e-6)


def proposal_slots(proposals: Proposals, votes: Votes, truth: Truth) -> Tensor:
    """(batch, n): the object to which most of each proposal's cells belong, or 0 for the background."""
    weights, owner = proposals.members * votes.valid[:, None], truth.owner[:, None]
    totals = weights.new_zeros(*weights.shape[:2], truth.symmetry.shape[1])
    return totals.scatter_add_(
        2, owner.expand_as(weights), weights * torch.where(owner > 0, 1.0, 0.3)
    ).argmax(2)


def _volume(size: Tensor) -> Tensor:
    """Not `prod`, whose gradient waits for the GPU."""
    x, y, z = size.unbind(-1)
    return x * y * z


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-6).sqrt()
