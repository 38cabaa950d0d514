"""A frame as a training example of the default detector, and the augmentation of a batch."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.support import Support
from ..model import Batch, Example
from ..resampling import intrinsics_of, small_inverse, working_camera
from .box_code import BOX, REVOLUTION, SPHERE
from .holes import close_holes
from .roll import turn_image, turn_vectors, upright_turns
from .support import Plane
from .tensors import Boxes
from .training.depth_noise import add_depth_noise
from .training.reflections import reflect_in_support

MAX_OBJECTS = 255
CROP_WIDTH, CROP_HEIGHT = 320, 256

_MATCHED_FRACTION = 0.92
_SHINY_FRACTION, _SHALLOW = 0.25, math.radians(35)
"""Of the supports that are seen at less than this angle, the fraction that mirror true depth."""

_SYMMETRIES = {"revolution": REVOLUTION, "sphere": SPHERE}


def make_example(sample: Sample, rng: Generator) -> Example:
    """An upright crop, mostly of the matcher's depth if there is one. Slot 0 is no object."""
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

    support = frame.support or (None if frame.world_to_camera is None else Support.of(frame.world_to_camera))
    plane = np.array([*support.normal, support.distance] if support else [0] * 4, np.float32)
    turns = int(upright_turns(torch.from_numpy(plane[:3]))) if support else 0
    to_upright = turn_vectors(torch.eye(3), turns, 0).numpy()
    plane[:3] = to_upright @ plane[:3]
    inverse, instances, intrinsics = _crop(depth, sample.instances, camera, turns, rng)
    if is_true and support and abs(plane[2]) < math.sin(_SHALLOW) and rng.random() < _SHINY_FRACTION:
        inverse = reflect_in_support(inverse, intrinsics, plane, rng.uniform(0, 0.2))

    slots = np.zeros(1 << 16, np.uint8)
    boxes = np.tile(np.r_[0, 0, 1, np.eye(3).ravel(), 1, 1, 1, BOX].astype(np.float32), (MAX_OBJECTS + 1, 1))
    for slot, obj in enumerate(frame.objects, 1):
        slots[obj.id] = slot
        symmetry = _SYMMETRIES.get(obj.symmetry, BOX)
        obj = obj.moved(to_upright, np.zeros(3))
        boxes[slot] = np.concatenate([obj.translation, obj.rotation.ravel(), obj.size, [symmetry]])
    return {
        "inverse": inverse[None],
        "instances": slots.take(instances)[None],
        "intrinsics": intrinsics,
        "plane": plane,
        "boxes": boxes,
        "is_true": np.array(is_true),
    }


def _crop(depth: Array, instances: Array, camera: Camera, turns: int, rng: Generator) -> tuple[Array, ...]:
    """Inverse depth, instances and intrinsics of a turned, zoomed crop, mostly round an object."""
    small = working_camera(camera)
    across, down = (small.height, small.width) if turns % 2 else (small.width, small.height)
    zoom = min(max(rng.uniform(0.6, 1.5), 1), camera.width / small.width)
    zoom = max(zoom, CROP_WIDTH / across, CROP_HEIGHT / down)
    small = small.resized(*(math.ceil(side * zoom - 1e-6) for side in (small.width, small.height)))
    inverse = small_inverse(
        torch.from_numpy(np.array(depth, np.float32))[None, None], small.width, small.height
    )
    inverse, intrinsics = turn_image(inverse, intrinsics_of(small), turns)
    instances = cv2.resize(instances, (small.width, small.height), interpolation=cv2.INTER_NEAREST_EXACT)
    instances = np.rot90(instances, turns)
    crop = np.array([CROP_HEIGHT, CROP_WIDTH])
    corner = rng.integers(instances.shape - crop + 1)
    if len(on_objects := np.argwhere(instances[::8, ::8])) and rng.random() < 0.8:
        corner = 8 * rng.choice(on_objects) - (crop * rng.uniform(0.25, 0.75, 2)).astype(int)
    y, x = corner.clip(0, instances.shape - crop)
    window = np.s_[y : y + CROP_HEIGHT, x : x + CROP_WIDTH]
    return (
        inverse[0, 0].numpy()[window],
        instances[window],
        intrinsics[0].numpy() - np.array([0, 0, x, y], np.float32),
    )


class Augmented(NamedTuple):
    """A batch in the camera frame. The normal of a `plane` that is not known is zero."""

    inverse: Tensor
    intrinsics: Tensor
    instances: Tensor
    plane: Plane
    boxes: Boxes
    symmetry: Tensor


def augment(batch: Batch) -> Augmented:
    """With sensor noise, mirrored and rescaled."""
    instances, (fx, fy, cx, cy) = batch["instances"], batch["intrinsics"].unbind(1)
    is_true = batch["is_true"][:, None, None, None]
    inverse = close_holes(add_depth_noise(batch["inverse"], instances, fx[:, None, None, None], is_true))
    flip = torch.rand_like(fx) < 0.5
    inverse, instances = (torch.where(flip[:, None, None, None], x.flip(3), x) for x in (inverse, instances))
    intrinsics = torch.stack([fx, fy, torch.where(flip, CROP_WIDTH - 1 - cx, cx), cy], 1)
    signs = functional.pad(1 - 2 * flip[:, None].float(), (0, 2), value=1.0)
    centre, rotation, size, symmetry = batch["boxes"].split([3, 9, 3, 1], 2)
    # Mirroring the box's own axes too keeps its rotation proper.
    rotation = rotation.unflatten(2, (3, 3)) * (signs[:, :, None] * signs[:, None])[:, None]
    scale = (0.2 * torch.randn_like(fx)).exp()[:, None, None]
    boxes = Boxes(centre * signs[:, None] * scale, rotation, size * scale)
    plane = Plane(batch["plane"][:, :3] * signs, batch["plane"][:, 3] * scale[:, 0, 0])
    return Augmented(inverse / scale[..., None], intrinsics, instances, plane, boxes, symmetry[..., 0].long())
