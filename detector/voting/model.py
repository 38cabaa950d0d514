"""The default detector's networks: the support, the votes, the fit of each box, and its mask."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...learning.optimiser import MuonOptimiser, Optimiser
from ..backbone import MULTIPLE, Backbone, Layer
from ..hints import Prompt
from ..model import Batch, ExampleMaker, Model
from .box_code import BoxCode
from .examples import make_example
from .fitting import Crops, Fit, FitFeatures, Fitter, corrected
from .inference import detecting, prompts
from .masks import MaskHead
from .support import Patches, Plane, SupportNetwork
from .surface import CHANNELS, Surface, measure
from .tensors import Boxes
from .training import objective
from .training.losses import FitLosses
from .votes import OUTPUTS, Votes, read_votes


class VotingModel(Model):
    preset = "default"
    threshold = 0.25
    rounds = 2
    """How often each box is fitted."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}
        self.backbone = Backbone(CHANNELS)
        self.head = nn.Sequential(Layer(Backbone.outputs, 128, 1), nn.Conv2d(128, OUTPUTS, 1))
        self.fitter, self.code, self.fit_losses = Fitter(), BoxCode(), FitLosses()
        self.support_network, self.mask_head = SupportNetwork(), MaskHead()

    def support_logits(self, patches: Patches) -> Tensor:
        with self.mixed_precision():
            return self.support_network.forward(patches)

    def vote(self, inverse: Tensor, intrinsics: Tensor, plane: Plane) -> tuple[Surface, Votes]:
        below, beside = (-side % MULTIPLE for side in inverse.shape[2:])
        with torch.no_grad():
            surface, features = measure(nn.functional.pad(inverse, (0, beside, 0, below)), intrinsics, plane)
        with self.mixed_precision():
            output = self.head(self.backbone(features.contiguous(memory_format=torch.channels_last)))
        return surface, read_votes(output.float(), surface)

    def fit(
        self, boxes: Boxes, members: Tensor, surface: Surface, votes: Votes
    ) -> tuple[Fit, Crops, FitFeatures]:
        crops = self.fitter.crop(boxes, members, surface, votes.context)
        with self.mixed_precision():
            output, features = self.fitter(crops)
        return corrected(boxes, surface, output.float()), crops, features

    def mask_logits(self, features: FitFeatures) -> Tensor:
        with self.mixed_precision():
            return self.mask_head.forward(features)

    @torch.inference_mode()
    def detect(
        self, depth: Array, camera: Camera, threshold: float | None = None, up: Array | None = None
    ) -> Sample:
        return detecting.detect(self, depth, camera, self.threshold if threshold is None else threshold, up)

    @torch.inference_mode()
    def locate(self, depth: Array, camera: Camera, prompt: Prompt, up: Array | None = None) -> Sample:
        return prompts.locate(self, depth, camera, prompt, up)

    def example_maker(self) -> ExampleMaker:
        return make_example

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return objective.losses(self, batch)

    def optimiser(self) -> Optimiser:
        return MuonOptimiser(self)

    def rate(self, progress: float) -> float:
        """It rises briefly, holds, and falls linearly over the last 70 % of the run."""
        return 6e-3 * min(0.05 + progress / 0.02, 1, (1 - progress) / 0.7)
