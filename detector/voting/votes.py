"""Each cell's vote for the box that it lies on, and the merging of votes into proposals."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone import STRIDE
from .box_code import ROTATION, SIDES, BoxCode
from .surface import Surface
from .tensors import Boxes, take

CONTEXT = 14
"""Free channels that the voting network hands to the fitting network."""

OUTPUTS = 2 + 3 + SIDES + ROTATION + CONTEXT

_UNIT = 16.0
"""A vote's unit of length, in footprints."""


class Votes(NamedTuple):
    """(batch, cells, ...) in the level frame, except the map `context` (batch, 1 + `CONTEXT`, rows, columns).

    `on_object` and `quality` are logits: that the cell lies on an object, and that its vote is good.
    """

    on_object: Tensor
    quality: Tensor
    centre: Tensor
    sides: Tensor
    orientation: Tensor
    valid: Tensor
    footprint: Tensor
    context: Tensor

    def strength(self) -> Tensor:
        return self.quality.sigmoid() * self.valid


class Proposals(NamedTuple):
    """Boxes (batch, n), with how far each cell agrees with each (batch, n, cells)."""

    boxes: Boxes
    members: Tensor

    def joined(self, other: Proposals) -> Proposals:
        boxes = Boxes(*(torch.cat(parts, 1) for parts in zip(self.boxes, other.boxes, strict=True)))
        return Proposals(boxes, torch.cat([self.members, other.members], 1))


def at_cells(image: Tensor) -> Tensor:
    """(batch, channels, H, W) to (batch, cells, channels)."""
    return image[..., ::STRIDE, ::STRIDE].flatten(2).mT


def read_votes(output: Tensor, surface: Surface) -> Votes:
    """A centre is voted as an offset from the cell's own measured point, and sides relative to its pixel."""
    on_object, quality, offset, sides, orientation = (
        output[:, :-CONTEXT].flatten(2).mT.split([1, 1, 3, SIDES, ROTATION], 2)
    )
    footprint = at_cells(surface.footprint)
    length = _UNIT * footprint
    sides = sides + functional.pad((2 * length).log().expand(-1, -1, 3), (0, 3))
    centre = at_cells(surface.points) + offset * length
    context = torch.cat([output[:, :1].detach().sigmoid(), output[:, -CONTEXT:]], 1)
    valid = at_cells(surface.valid)[..., 0]
    return Votes(
        on_object[..., 0], quality[..., 0], centre, sides, orientation, valid, footprint[..., 0], context
    )


def choose_seeds(
    votes: Votes, code: BoxCode, candidates: int, weakest: float | None = None
) -> tuple[Tensor, Tensor]:
    """Cells (batch, `candidates`) that each speak for one object, strongest first, and their strengths.

    A cell yields to a stronger one that votes for the same box, and then comes after all that do not.
    Cells that are no stronger than `weakest` may be left out.
    """
    strength = votes.strength() * _peaks(votes)
    if weakest is not None and not torch.compiler.is_exporting():
        candidates = int((strength > weakest).sum(1).max().clamp(1, candidates))
    strength, seeds = strength.topk(min(candidates, votes.valid.shape[1]))
    boxes = _decode(code, *(take(x, seeds) for x in (votes.centre, votes.sides, votes.orientation)))
    distance = _distances(boxes, take(votes.footprint, seeds), boxes.centre)
    yields = (distance < 0.55**2).float().triu(1).amax(1)
    strength, order = (strength * (1 - 0.98 * yields)).topk(seeds.shape[1])
    return seeds.gather(1, order), strength


def propose(votes: Votes, code: BoxCode, seeds: Tensor) -> Proposals:
    """Mean shift from each seed, in a window with the shape of its box."""
    values = torch.cat([votes.centre, votes.sides, votes.orientation], 2)
    weight, footprint = votes.strength().square()[:, None] + 1e-12, take(votes.footprint, seeds)
    own = take(values, seeds)
    boxes = _decode(code, *own.split([3, SIDES, ROTATION], 2))
    weights = weight * (-4 * _distances(boxes, footprint, votes.centre)).exp()
    mean = (weights @ values + 1e-12 * own) / (weights.sum(2, keepdim=True) + 1e-12)
    boxes = _decode(code, *mean.split([3, SIDES, ROTATION], 2))
    members = (-2 * _distances(boxes, footprint, votes.centre)).exp() * votes.on_object.sigmoid()[:, None]
    return Proposals(boxes, members)


def propose_from_masks(votes: Votes, code: BoxCode, masks: Tensor) -> Proposals:
    """The mean vote of each mask's cells. `masks` (batch, n, cells) are from 0 to 1."""
    values = torch.cat([votes.centre, votes.sides, votes.orientation], 2)
    weights = masks * (votes.strength() + 0.05 * votes.valid + 1e-6)[:, None] + 1e-12
    mean = weights @ values / weights.sum(2, keepdim=True)
    return Proposals(_decode(code, *mean.split([3, SIDES, ROTATION], 2)), masks)


def _decode(code: BoxCode, centre: Tensor, sides: Tensor, orientation: Tensor) -> Boxes:
    return Boxes(centre, *code.decode(sides, orientation))


def _distances(boxes: Boxes, footprint: Tensor, centres: Tensor) -> Tensor:
    """(batch, boxes, centres): squared, in units of each box's half sides, and no finer than its pixels."""
    axes = (boxes.rotation / (boxes.size / 2 + 2 * footprint[..., None])[..., None, :]).mT
    along = (axes.flatten(1, 2) @ centres.mT).unflatten(1, (-1, 3))
    return (along - (axes * boxes.centre[..., None, :]).sum(3, keepdim=True)).square().sum(2).clamp(max=20)


def _peaks(votes: Votes) -> Tensor:
    """Which cells are stronger than all their neighbours that vote for much the same centre."""
    rows, columns = votes.context.shape[2:]
    reach = (0.2 * votes.sides[..., :3].amin(2).exp() + 2 * votes.footprint).reshape(-1, 1, rows, columns)
    own = torch.cat([votes.strength()[:, None], votes.centre.mT], 1).unflatten(2, (rows, columns))
    wide = functional.pad(own, (1, 1, 1, 1))
    shifts = [(i, j) for i in range(3) for j in range(3) if (i, j) != (1, 1)]
    change = torch.stack([wide[..., i : i + rows, j : j + columns] for i, j in shifts], 1) - own[:, None]
    beaten = (change[:, :, 0] > 0) & (change[:, :, 1:].square().sum(2) < reach.square())
    return 1 - beaten.float().amax(1).flatten(1)
