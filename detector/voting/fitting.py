"""The second network: it looks at the points around a box, in the box's own frame, and corrects the box."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...geometry.shapes import CORNER_SIGNS
from ..backbone import STRIDE, Layer, Residual
from ..resampling import NEAREST
from .surface import Surface
from .tensors import Boxes, gibbs_to_rotation, into, product, unit
from .votes import CONTEXT

SYMMETRIES = 5
"""Revolution about the box's x, y or z, then box, then sphere."""

SIDE = 32
"""The samples each way in a crop."""

_CHANNELS, _DESCRIPTION = 18 + CONTEXT, 16


class Fit(NamedTuple):
    """The corrected `boxes`, the rotation that was part of that as a `gibbs` vector, and logits.

    `score` is that of the corrected box's IoU with its object, and `symmetry` those of `SYMMETRIES`.
    """

    boxes: Boxes
    gibbs: Tensor
    score: Tensor
    symmetry: Tensor


class Crops(NamedTuple):
    """For each box, the `maps` (boxes, channels, `SIDE`, `SIDE`) round it and the numbers that describe it.

    `pixels` (batch, n, `SIDE`, `SIDE`, 2) are where the maps were sampled, and `depth` is z there or 0.
    """

    maps: Tensor
    description: Tensor
    first_guess: Tensor
    pixels: Tensor
    depth: Tensor

    def windows(self) -> Tensor:
        """(boxes, 4): x and y of the first sample and of the last."""
        return torch.cat([self.pixels[:, :, 0, 0], self.pixels[:, :, -1, -1]], 2).flatten(0, 1)


class FitFeatures(NamedTuple):
    """What the mask head reads: maps at the crop's size, a half and a quarter, and a first guess."""

    fine: Tensor
    near: Tensor
    far: Tensor
    first_guess: Tensor


class Fitter(nn.Module):
    corners: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("corners", torch.tensor(CORNER_SIGNS, dtype=torch.float32), persistent=False)
        self.facts = nn.Sequential(nn.Linear(_DESCRIPTION, 96), nn.ReLU(), nn.Linear(96, 48))
        self.embed, self.extremes = Layer(_CHANNELS, 48, 1), Layer(48, 64, 1)
        self.near = nn.Sequential(Layer(48, 64, stride=2), Residual(64))
        self.far = nn.Sequential(Layer(64, 128, stride=2), Residual(128))
        self.whole = nn.Sequential(Layer(128, 128, stride=2), Layer(128, 32, 1), nn.Flatten())
        self.join = nn.Sequential(nn.Linear(64 + 2 * 128 + 512 + 48, 320), nn.LayerNorm(320), nn.GELU())
        self.think = nn.Sequential(nn.Linear(320, 320), nn.GELU(), nn.Linear(320, 320))
        self.out = nn.Linear(320, 10 + SYMMETRIES)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, crops: Crops) -> tuple[Tensor, FitFeatures]:
        """The output (boxes, ...) for `corrected`."""
        described = self.facts(crops.description)
        fine = self.embed(crops.maps, described[..., None, None])
        near = self.near(fine)
        far = self.far(near)
        pooled = [_largest(self.extremes(fine)), _largest(far), far.mean((2, 3)), self.whole(far)]
        x = self.join(torch.cat([*pooled, described], 1))
        return self.out.forward(x + self.think(x)), FitFeatures(fine, near, far, crops.first_guess)

    def crop(self, boxes: Boxes, members: Tensor, surface: Surface, context: Tensor) -> Crops:
        """`members` (batch, n, cells) are how far each cell agrees with each box."""
        count = boxes.size.shape[1]
        footprint, reach = _scales(boxes, surface)
        mean = reach.mean(2, keepdim=True)
        pixels = self._pixels(boxes, 1.1 * reach + 0.25 * mean, surface)

        def by_box(image: Tensor) -> Tensor:
            return image.reshape(-1, image.shape[1], count, SIDE * SIDE).transpose(1, 2)

        maps = (surface.points, surface.normals, surface.valid)
        points, normals, valid = by_box(sample(torch.cat(maps, 1), pixels)).split([3, 3, 1], 2)
        member_maps = members.reshape(-1, 1, *context.shape[2:])
        member = sample(member_maps, pixels.flatten(0, 1)[:, None], STRIDE, "bilinear").reshape(valid.shape)
        local = _along(boxes.rotation, points - boxes.centre[..., None])
        scaled = (local / reach[..., None]).clamp(-3, 3)
        floor = surface.elevation[:, None, None]
        measured = [
            scaled,
            (local / mean[..., None]).clamp(-4, 4),
            _along(boxes.rotation, normals),
            ((points[:, :, 2:] + floor[..., None]) / mean[..., None]).clamp(-1, 3),
            (4 * (scaled.abs() - 1)).clamp(-1, 1),
            (4 * (scaled.abs().amax(2, keepdim=True) - 1)).clamp(-1, 1),
        ]
        learned = by_box(sample(context, pixels, STRIDE, "bilinear"))
        crops = torch.cat([torch.cat(measured, 2) * valid, valid, member, member * valid, learned], 2)
        first_guess = torch.minimum(1 - 3 * measured[-1], 8 * member - 1) * valid + valid - 1
        depth = (points * surface.level_to_camera[:, None, 2, :, None]).sum(2, keepdim=True) * valid
        up = boxes.rotation[..., 2, :]
        clearance = boxes.centre[..., 2:] + floor - (up.abs() * boxes.size).sum(2, keepdim=True) / 2
        description = [
            into(boxes.rotation, unit(boxes.centre)),
            up,
            (reach / (12 * footprint)).log(),
            (reach / mean).log(),
            (mean / 0.05).log(),
            functional.softsign(clearance / (3 * footprint)),
            (clearance / mean).clamp(-2, 2),
            (footprint / 0.003).log(),
        ]
        crops = crops.flatten(0, 1).unflatten(2, (SIDE, SIDE)).contiguous(memory_format=torch.channels_last)
        first_guess, depth = (image.reshape(-1, SIDE, SIDE) for image in (first_guess, depth))
        return Crops(crops, torch.cat(description, 2).flatten(0, 1), first_guess, pixels, depth)

    def _pixels(self, boxes: Boxes, reach: Tensor, surface: Surface) -> Tensor:
        """(batch, boxes, 32, 32, 2): a grid over the image of each box, with these half sides."""
        corners = product(self.corners * reach[:, :, None], boxes.rotation.mT) + boxes.centre[:, :, None]
        corners = product(corners, surface.level_to_camera.mT[:, None])
        focal, principal = surface.intrinsics[:, None, None].split(2, 3)
        pixels = corners[..., :2] / corners[..., 2:].clamp(min=NEAREST) * focal + principal
        low, high = pixels.amin(2, keepdim=True), pixels.amax(2, keepdim=True)
        steps = torch.linspace(0, 1, SIDE, device=pixels.device)[:, None]
        x, y = (low + steps * (high - low)).unbind(3)
        return torch.stack(torch.broadcast_tensors(x[..., None, :], y[..., None]), -1)


def sample(image: Tensor, pixels: Tensor, stride: int = 1, mode: str = "nearest") -> Tensor:
    """(batch, channels, n * `SIDE`, `SIDE`) at `pixels`, from an image with a value every `stride` pixels."""
    x, y = (2 * pixels / stride + 1).unbind(-1)
    grid = torch.stack([x / image.shape[3], y / image.shape[2]], -1) - 1
    return functional.grid_sample(image, grid.flatten(1, 2), mode, align_corners=False)


def corrected(boxes: Boxes, surface: Surface, output: Tensor) -> Fit:
    """Apply the network's `output` (batch * boxes, ...) to the boxes that it looked at."""
    shift, growth, gibbs, score, symmetry = output.unflatten(0, (-1, boxes.size.shape[1])).split(
        [3, 3, 3, 1, SYMMETRIES], 2
    )
    centre = boxes.centre + into(boxes.rotation.mT, shift * _scales(boxes, surface)[1] / 4)
    size, gibbs = boxes.size * (growth / 4).clamp(-2, 2).exp(), gibbs / 8
    return Fit(
        Boxes(centre, product(boxes.rotation, gibbs_to_rotation(gibbs)), size), gibbs, score[..., 0], symmetry
    )


def _largest(maps: Tensor) -> Tensor:
    """Each channel's maximum. Not `amax`, whose gradient takes a seventh of a training step."""
    return functional.max_pool2d(maps, maps.shape[2:]).flatten(1)


def _scales(boxes: Boxes, surface: Surface) -> tuple[Tensor, Tensor]:
    """The footprint (batch, n, 1) at each box, and its half sides (batch, n, 3) widened by that."""
    depth = (boxes.centre * surface.level_to_camera[:, 2:]).sum(2, keepdim=True)
    footprint = depth.clamp(min=NEAREST) / surface.intrinsics[:, :1, None]
    return footprint, boxes.size / 2 + footprint


def _along(rotation: Tensor, vectors: Tensor) -> Tensor:
    """`into` for (..., 3, pixels)."""
    (a, b, c), (x, y, z) = rotation[..., None].unbind(-3), vectors.split(1, -2)
    return torch.addcmul(torch.addcmul(a * x, b, y), c, z)
