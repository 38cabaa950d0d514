"""A frame as a training example of the default detector, and the augmentation of a batch."""

from __future__ import annotations

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..model import Batch, Example
from ..resampling import HEIGHT, WIDTH, resize_depth
from .box_code import BOX, REVOLUTION, SPHERE
from .depth_noise import add_depth_noise
from .tensors import Boxes

MAX_OBJECTS = 255

_MATCHED_FRACTION = 0.92
_SYMMETRIES = {"revolution": REVOLUTION, "sphere": SPHERE}


def make_example(sample: Sample, rng: Generator) -> Example:
    """A crop at the working size, mostly of the matcher's depth if there is one. Slot 0 is no object."""
    frame, camera = sample.frame, sample.frame.camera
    if sample.instances is None:
        raise UserError("training needs each frame's `instances`; generate the frames with them in `keep=`")
    if len(frame.objects) > MAX_OBJECTS:
        raise UserError(f"the frame has {len(frame.objects)} objects; training takes at most {MAX_OBJECTS}")
    depth, is_true = sample.depth, True
    if sample.disparity is not None and (depth is None or rng.random() < _MATCHED_FRACTION):
        depth, is_true = camera.disparity_to_depth(sample.disparity), False
    if depth is None:
        raise UserError("training needs each frame's `depth` or `disparity`; generate the frames with one")

    scale = max(WIDTH / camera.width, HEIGHT / camera.height)
    scale = max(scale, min(scale * rng.uniform(0.5, 1.6), 1))
    width, height = (math.ceil(side * scale - 1e-6) for side in (camera.width, camera.height))
    x, y = int(rng.integers(width - WIDTH + 1)), int(rng.integers(height - HEIGHT + 1))
    window = np.s_[y : y + HEIGHT, x : x + WIDTH]
    camera = camera.resized(width, height).cropped(x, y, WIDTH, HEIGHT)
    instances: Array = cv2.resize(sample.instances, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)

    slots = np.zeros(1 << 16, np.uint8)
    boxes = np.tile(np.r_[0, 0, 1, np.eye(3).ravel(), 1, 1, 1, BOX].astype(np.float32), (MAX_OBJECTS + 1, 1))
    for slot, obj in enumerate(frame.objects, 1):
        slots[obj.id] = slot
        symmetry = _SYMMETRIES.get(obj.symmetry, BOX)
        boxes[slot] = np.concatenate([obj.translation, obj.rotation.ravel(), obj.size, [symmetry]])
    return {
        "depth": np.nan_to_num(resize_depth(depth, width, height)[window])[None],
        "instances": slots.take(instances[window])[None],
        "intrinsics": np.array([camera.fx, camera.fy, camera.cx, camera.cy], np.float32),
        "boxes": boxes,
        "is_true": np.array(is_true),
    }


def augment(batch: Batch) -> tuple[Tensor, Tensor, Tensor, Boxes, Tensor]:
    """With sensor noise, mirrored and rescaled: depth, intrinsics, instances, boxes and their symmetries."""
    instances, intrinsics = batch["instances"], batch["intrinsics"].clone()
    depth = add_depth_noise(
        batch["depth"], instances, intrinsics[:, 0, None, None, None], batch["is_true"][:, None, None, None]
    )
    centre, rotation, size, symmetry = batch["boxes"].split([3, 9, 3, 1], 2)
    signs = torch.ones_like(centre[:, 0])
    for axis, side, fraction in ((0, WIDTH, 0.5), (1, HEIGHT, 0.04)):
        flip = torch.rand_like(signs[:, 0]) < fraction
        depth, instances = (
            torch.where(flip[:, None, None, None], x.flip(3 - axis), x) for x in (depth, instances)
        )
        intrinsics[:, 2 + axis] = torch.where(
            flip, side - 1 - intrinsics[:, 2 + axis], intrinsics[:, 2 + axis]
        )
        signs[:, axis] = 1 - 2 * flip.float()
    # Mirroring the box's own axes too keeps its rotation proper.
    rotation = rotation.unflatten(2, (3, 3)) * (signs[:, :, None] * signs[:, None])[:, None]
    scale = (0.2 * torch.randn_like(signs[:, :1, None])).exp()
    boxes = Boxes(centre * signs[:, None] * scale, rotation, size * scale)
    return depth * scale[..., None], intrinsics, instances, boxes, symmetry[..., 0].long()
