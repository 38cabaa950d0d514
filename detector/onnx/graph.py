"""The default detector as one graph, from a depth image or a rectified pair to finished boxes and masks."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...geometry.camera import Camera
from ...stereo.compact.matcher import CompactMatcher
from ..backbone import MULTIPLE
from ..image_boxes import are_matched, image_boxes
from ..resampling import intrinsics_of, small_inverse, working_camera
from ..voting.holes import close_holes
from ..voting.inference.detecting import Found, find_boxes, find_support
from ..voting.model import VotingModel
from ..voting.roll import turn_image, turn_vectors, upright_turns
from ..voting.tensors import chosen

BOXES = ("score", "translation", "rotation", "size", "shape")


class DepthGraph(nn.Module):
    """`depth` (height, width) in metres and `intrinsics` (4,) to `rows` boxes, best first.

    Of the `camera`, only the size and the pixels' shape count.
    """

    inputs = ("depth", "intrinsics")

    def __init__(
        self, model: VotingModel, camera: Camera, rows: int, threshold: float | None, masks: bool
    ) -> None:
        super().__init__()
        self.model, self.rows, self.masks = model, rows, masks
        self.threshold = model.threshold if threshold is None else threshold
        self.outputs = BOXES + ("instances",) * masks
        self.small = small = working_camera(camera)
        self.zoom = small.width / camera.width, small.height / camera.height

    def forward(
        self, depth: Tensor, intrinsics: Tensor, confidence: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        zoom, half = torch.tensor([self.zoom * 2, (0, 0, 0.5, 0.5)])
        small_intrinsics = (intrinsics + half) * zoom - half
        found = self._find(depth, small_intrinsics[None])
        if confidence is not None:
            in_image = image_boxes(*found[1:5], intrinsics, (depth.shape[1], depth.shape[0]))
            found = found._replace(score=found.score * are_matched(in_image, confidence))
        score, order = functional.pad(found.score, (0, self.rows)).topk(self.rows)
        found = found.rows(order * (score > 0))._replace(score=score)
        if not self.masks:
            return found[:5]
        shown = found._replace(logits=torch.where(score[:, None, None] > 0, found.logits, -1.0))
        return *found[:5], shown.pasted(depth, self.small, small_intrinsics[0])

    def _find(self, depth: Tensor, intrinsics: Tensor) -> Found:
        """A graph has no branches, so all four turns are made of what is small, and one is chosen."""
        small = self.small
        inverse = close_holes(small_inverse(depth[None, None], small.width, small.height))
        plane = find_support(self.model, inverse, intrinsics)
        turns = upright_turns(plane.up)
        images, cameras = zip(*(turn_image(inverse, intrinsics, k) for k in range(4)), strict=True)
        upright = plane._replace(up=chosen([turn_vectors(plane.up, k) for k in range(4)], turns))
        voted = self.model.vote(_chosen_image(images, turns), chosen(cameras, turns), upright)
        found = find_boxes(self.model, *voted, self.threshold)
        options = zip(*(found.turned_back(k, small) for k in range(4)), strict=True)
        return Found(*(torch.stack(part).index_select(0, turns)[0] for part in options))


class PairGraph(nn.Module):
    """`left` and `right`, RGB uint8 (height, width, 3), to what `detector` gives, and the depth."""

    inputs = ("left", "right")

    def __init__(
        self, detector: DepthGraph, matcher: CompactMatcher, camera: Camera, lowest: int, highest: int
    ) -> None:
        super().__init__()
        self.detector, self.network, self.matcher, self.camera = detector, matcher.network, matcher, camera
        self.lowest, self.highest = lowest, highest
        self.outputs = (*detector.outputs, "depth")

    def forward(self, left: Tensor, right: Tensor) -> tuple[Tensor, ...]:
        camera, apart = self.camera, -self.lowest
        size, reach = (camera.height, camera.width + apart), self.highest + apart
        if apart:  # The network starts at zero, so the views move apart.
            left, right = (
                view.index_select(1, (torch.arange(size[1]) - start).clamp(0, camera.width - 1))
                for view, start in ((left, apart), (right, 0))
            )
        views = (shrunk(view, self.matcher.working_size(size, reach))[None] for view in (left, right))
        maps = self.matcher.match_tensors(next(views), next(views), size, reach)
        disparity, confidence = (image[0, 0, :, apart:] for image in maps)
        shifted = disparity + (camera.doffs - apart)
        depth = torch.where(shifted > 0, camera.fx * camera.stereo_baseline / shifted, torch.nan)
        return *self.detector(depth, intrinsics_of(camera)[0], confidence), depth


def _chosen_image(images: tuple[Tensor, ...], index: Tensor) -> Tensor:
    """One of images of several sizes, padded as the backbone needs. Its size is known only in the run."""
    blocks = [[math.ceil(side / MULTIPLE) for side in image.shape[2:]] for image in images]
    least, most = min(blocks[0]), max(blocks[0])
    side = most * MULTIPLE
    image = chosen([functional.pad(x, (0, side - x.shape[3], 0, side - x.shape[2])) for x in images], index)
    if least == most:
        return image
    for axis, counts in enumerate(torch.tensor(blocks).T, 2):
        count: Any = counts.index_select(0, index).item()
        torch._check(count >= least)
        torch._check(count <= most)
        image = image.narrow(axis, 0, count * MULTIPLE)
    return image


def shrunk(view: Tensor, size: tuple[int, int]) -> Tensor:
    """OpenCV's `INTER_AREA`, which ONNX lacks, for uint8 (height, width, 3)."""
    if view.shape[:2] == size:
        return view
    image = view.float()
    for count in size:
        side, step = len(image), len(image) / count
        start = np.arange(count) * step
        pixels = np.floor(start) + np.arange(math.ceil(step) + 1)[:, None]
        weights = ((start + step - pixels).clip(0, 1) - (start - pixels).clip(0, 1)) / step
        parts = (
            image.index_select(0, torch.tensor(at.clip(max=side - 1).astype(int)))
            * torch.tensor(weight.astype(np.float32))[:, None, None]
            for at, weight in zip(pixels, weights, strict=True)
        )
        image = reduce(torch.add, parts).transpose(0, 1)
    return image.round().to(torch.uint8)
