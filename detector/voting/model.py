"""The default detector's two networks, joined for training and for inference."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import PosedObject
from ...learning.optimiser import MuonOptimiser, Optimiser
from ..backbone import MULTIPLE, Backbone, Layer
from ..model import Batch, ExampleMaker, Model
from ..resampling import resample, working_camera
from .box_code import BoxCode
from .examples import augment, make_example
from .fitting import Fit, Fitter, corrected
from .losses import FitLosses, Truth, proposal_slots, vote_losses
from .postprocessing import name_shapes, non_maximum_suppression
from .results import to_objects
from .surface import CHANNELS, Surface, measure
from .tensors import Boxes, gibbs_to_rotation, into, product
from .votes import OUTPUTS, Proposals, Votes, at_cells, choose_seeds, propose, read_votes

MAX_BOXES = 256
"""The most that `detect` gives for one image."""

_ROUNDS = 2
_TRAINING_BOXES = 18
_WEAKEST_SEED = 0.06


class VotingModel(Model):
    preset = "default"
    threshold = 0.25

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}
        self.backbone = Backbone(CHANNELS)
        self.head = nn.Sequential(Layer(Backbone.outputs, 128, 1), nn.Conv2d(128, OUTPUTS, 1))
        self.fitter, self.code, self.fit_losses = Fitter(), BoxCode(), FitLosses()

    def forward(
        self, depth: Tensor, intrinsics: Tensor, threshold: float, count: int | None = None
    ) -> tuple[Tensor, ...]:
        """Score, centre, rotation, size and shape of each box, best first, and the direction of up (3,).

        `depth` (1, 1, H, W) is z in metres at the working size, and `intrinsics` (1, 4) its fx, fy, cx, cy.
        Rows that hold no box score zero. With a `count` of rows, no shape depends on the values.
        """
        surface, votes = self.vote(depth, intrinsics)
        seeds, strength = choose_seeds(votes, self.code, 8 * count if count else 3 * MAX_BOXES)
        count = count or min(max(int((strength > _WEAKEST_SEED).sum()), 1), MAX_BOXES)
        proposals = propose(votes, self.code, seeds[:, :count], strength[:, :count])
        boxes = proposals.boxes
        for _ in range(_ROUNDS):
            boxes, _, score, symmetry = self.fit(boxes, proposals, surface, votes)
        score, order = (score.sigmoid() * (proposals.strength > _WEAKEST_SEED))[0].topk(count)
        centre, rotation, size, symmetry = (part[0, order] for part in (*boxes, symmetry))
        kept = non_maximum_suppression(Boxes(centre, rotation, size), score > threshold)
        score, order = torch.where(kept, score, 0).topk(count)
        level = surface.level_to_camera[0]
        shaped = name_shapes(level @ rotation, size, symmetry.softmax(1))
        return score, *(part[order] for part in (centre @ level.T, *shaped)), level[:, 2]

    @torch.inference_mode()
    def detect(self, depth: Array, camera: Camera, threshold: float | None = None) -> list[PosedObject]:
        small = working_camera(camera)
        image = resample(torch.from_numpy(np.array(depth, np.float32))[None, None], small.width, small.height)
        intrinsics = torch.tensor([[small.fx, small.fy, small.cx, small.cy]], dtype=torch.float32)
        threshold = self.threshold if threshold is None else threshold
        outputs = self(image.to(self.device), intrinsics.to(self.device), threshold)
        return to_objects([output.cpu().numpy() for output in outputs], camera)

    def vote(self, depth: Tensor, intrinsics: Tensor) -> tuple[Surface, Votes]:
        below, beside = (-side % MULTIPLE for side in depth.shape[2:])
        with torch.no_grad():
            surface, features = measure(
                nn.functional.pad(depth, (0, beside, 0, below)), intrinsics, self.training
            )
        with self.mixed_precision():
            output = self.head(self.backbone(features.contiguous(memory_format=torch.channels_last)))
        return surface, read_votes(output.float(), surface)

    def fit(self, boxes: Boxes, proposals: Proposals, surface: Surface, votes: Votes) -> Fit:
        crops, facts = self.fitter.crop(boxes, proposals.members, surface, votes.context)
        with self.mixed_precision():
            output = self.fitter(crops.contiguous(memory_format=torch.channels_last), facts)
        return corrected(boxes, surface, output.float())

    def example_maker(self) -> ExampleMaker:
        return make_example

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        depth, intrinsics, instances, boxes, symmetry = augment(batch)
        surface, votes = self.vote(depth, intrinsics)
        level = surface.level_to_camera[:, None]
        boxes = Boxes(into(level, boxes.centre), product(level.mT, boxes.rotation), boxes.size)
        truth = Truth(boxes, symmetry, at_cells(instances)[..., 0].long())
        terms = vote_losses(votes, truth, self.code)
        with torch.no_grad():
            seeds, strength = (x[:, :_TRAINING_BOXES] for x in choose_seeds(votes, self.code, 192))
            proposals = propose(votes, self.code, seeds, strength)
            slots = proposal_slots(proposals, votes, truth)
        start = _jittered(proposals.boxes)
        for number in range(_ROUNDS):
            fit = self.fit(start, proposals, surface, votes)
            losses = self.fit_losses(start, fit, truth, slots)
            terms |= {
                f"{name}{number + 1}": value / (1 if name[0] == "_" else _ROUNDS)
                for name, value in losses.items()
            }
            start = fit.boxes.detach()
        return terms

    def optimiser(self) -> Optimiser:
        return MuonOptimiser(self)

    def rate(self, progress: float) -> float:
        """It rises briefly, holds, and falls linearly over the last 70 % of the run."""
        return 6e-3 * min(0.05 + progress / 0.02, 1, (1 - progress) / 0.7)


def _jittered(boxes: Boxes) -> Boxes:
    """Some boxes moved a little, so that the fit learns from worse proposals than generated frames give."""
    amount = (2 * torch.rand_like(boxes.size[..., :1]) - 1).relu()
    shift, gibbs, growth = torch.randn(3, *boxes.size.shape, device=amount.device) * amount
    centre = boxes.centre + into(boxes.rotation.mT, 0.1 * shift * boxes.size)
    return Boxes(
        centre, product(boxes.rotation, gibbs_to_rotation(0.06 * gibbs)), boxes.size * (0.2 * growth).exp()
    )
