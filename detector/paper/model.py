"""The paper's CenterNet: a heat map of object centres, and 16 numbers for the box at each."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...dataset.frame import Frame
from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import PosedObject
from ...stereo.representations import check_representation
from ..backbone import Backbone, Layer
from ..model import Batch, ExampleMaker, Model
from .examples import make_example, network_input, window_cells
from .parameters import COUNT, TERMS, decode, moved_bbox, usual_values
from .view import VIRTUAL, VirtualView, virtual_view

MAX_BOXES = 100
_RATE = 5e-4
_PRIOR = 0.01
_REACH = 2


class Adam:
    def __init__(self, network: nn.Module) -> None:
        self.parts: list[torch.optim.Optimizer] = [torch.optim.Adam(network.parameters(), _RATE, fused=True)]

    def step(self, rate: float) -> None:
        self.parts[0].param_groups[0]["lr"] = rate
        self.parts[0].step()


class PaperModel(Model):
    """Sections III-B and III-C of Kriegler et al., on one of `REPRESENTATIONS`."""

    preset = "paper"
    threshold = 0.2

    def __init__(self, representation: str = "disparity") -> None:
        super().__init__()
        check_representation(representation)
        self.representation, self.settings = representation, {"representation": representation}
        self.backbone = Backbone(5)
        self.heat_features, self.heat = Layer(Backbone.outputs, 32), nn.Conv2d(32, 1, 1)
        self.box_features, self.box = Layer(Backbone.outputs, 128), nn.Conv2d(128, COUNT, 1)
        for head, start in ((self.heat, [math.log(_PRIOR / (1 - _PRIOR))]), (self.box, usual_values())):
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(torch.tensor(start, dtype=torch.float32))

    def forward(self, image: Tensor, principal: Tensor) -> tuple[Tensor, Tensor]:
        """Heat logits (batch, H / 4, W / 4) and values (batch, `COUNT`, H / 4, W / 4).

        `image` is uint8 (batch, H, W, 3). With `principal` (batch, 2), its cx and cy, the network is also
        given each pixel's direction, on which an object's angles to the camera depend.
        """
        _, height, width, _ = image.shape
        x = torch.arange(width, device=image.device) - principal[:, 0, None, None]
        y = torch.arange(height, device=image.device)[:, None] - principal[:, 1, None, None]
        rays = torch.stack(torch.broadcast_tensors(x, y), dim=-1) / VIRTUAL.fx
        inputs = torch.cat([image / 64 - 1, rays], dim=-1).permute(0, 3, 1, 2)  # Exact in bfloat16.
        with self.mixed_precision():
            shared = self.backbone(inputs)
            heat, box = self.heat_features(shared), self.box_features(shared)
        return self.heat(heat.float())[:, 0], self.box(box.float())

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, values = self(batch["image"], batch["principal"])
        chosen = values.flatten(2).transpose(1, 2).gather(1, batch["cells"][..., None].expand(-1, -1, COUNT))
        weight = batch["weight"][..., None]
        errors = ((chosen - batch["values"]).abs() * weight).sum((0, 1)) / weight.sum().clamp(min=1)
        terms = {name: part.mean() for name, part in zip(TERMS, errors.split([*TERMS.values()]), strict=True)}
        return {"heat": focal_loss(logits, batch["heat"]), **terms}

    @torch.inference_mode()
    def detect(
        self, depth: Array, camera: Camera, threshold: float | None = None, up: Array | None = None
    ) -> Sample:
        view = virtual_view(depth, camera, _REACH)
        if np.isnan(view.disparity).all():
            return Sample(Frame(camera), depth=depth)
        inputs = network_input(view, self.representation)
        logits, values = self(**{key: torch.from_numpy(x)[None].to(self.device) for key, x in inputs.items()})
        min_score = self.threshold if threshold is None else threshold
        objects = read_boxes(logits[0].sigmoid().cpu(), values[0].cpu(), view, camera, min_score)
        return Sample(Frame(camera, tuple(objects)), depth=depth)

    def example_maker(self) -> ExampleMaker:
        return functools.partial(make_example, representation=self.representation)

    def optimiser(self) -> Adam:
        return Adam(self)

    def rate(self, progress: float) -> float:
        """The paper trains for 23 epochs, the last three at a tenth of the rate."""
        return _RATE if progress < 20 / 23 else _RATE / 10


def focal_loss(logits: Tensor, heat: Tensor) -> Tensor:
    """CenterNet's loss for the heat map, for each peak. With L1, a map of zeros would be the best guess."""
    peak, probability = heat == 1, logits.sigmoid()
    missed = (1 - probability) ** 2 * functional.softplus(-logits)
    invented = (1 - heat) ** 4 * probability**2 * functional.softplus(logits)
    return torch.where(peak, missed, invented).sum() / peak.sum().clamp(min=1)


def read_boxes(
    heat: Tensor, values: Tensor, view: VirtualView, camera: Camera, min_score: float
) -> list[PosedObject]:
    """The boxes at the peaks of a view's heat map, best first, with their `bbox` in `camera`'s pixels."""
    (x0, y0), (x1, y1) = window_cells(view)
    heat = heat[y0 : y1 + 1, x0 : x1 + 1]
    peaks = (heat == functional.max_pool2d(heat[None], 3, 1, 1)[0]) & (heat >= min_score)
    scores = heat[peaks].numpy()
    best = np.argsort(-scores, kind="stable")[:MAX_BOXES]
    cells = peaks.nonzero().numpy()[best, ::-1] + (x0, y0)
    objects = decode(values.numpy()[:, cells[:, 1], cells[:, 0]].T, cells, scores[best], view.camera)
    last = (camera.width - 1, camera.height - 1) * 2
    boxes = (np.clip(moved_bbox(np.array(obj.bbox), view.camera, camera), 0, last) for obj in objects)
    return [replace(t, bbox=tuple(box.round(1).tolist())) for t, box in zip(objects, boxes, strict=True)]
