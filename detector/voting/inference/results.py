"""From the network's boxes to a frame's objects, with canonical poses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.shapes import SHAPE_SYMMETRY, PosedObject
from ....geometry.symmetry import canonical
from ....geometry.transforms import nearest_rotation
from ...image_boxes import image_boxes
from .postprocessing import SHAPES


def to_objects(boxes: Sequence[Array], camera: Camera, up: Array) -> tuple[PosedObject, ...]:
    """For arrays of scores, centres, rotations, sizes and shapes, in the camera frame like `up` (3,)."""
    score, centre, rotation, size, shape = (np.asarray(part, float) for part in boxes)
    level = np.eye(4)
    level[:3, 2] = up  # All that `canonical` reads.
    objects = []
    for i in range(len(score)):
        name = SHAPES[int(shape[i])]
        obj = PosedObject(
            id=i + 1,
            name=name,
            shape=name,
            symmetry=SHAPE_SYMMETRY[name],
            size=size[i],
            rotation=nearest_rotation(rotation[i]),
            translation=centre[i],
            score=float(score[i]),
        )
        objects.append(canonical(obj, level))
    return with_image_boxes(objects, camera)


def with_image_boxes(objects: Sequence[PosedObject], camera: Camera) -> tuple[PosedObject, ...]:
    if not objects:
        return ()
    rows = [(obj.translation, obj.rotation, obj.size, SHAPES.index(obj.shape)) for obj in objects]
    centre, rotation, size, shape = (torch.from_numpy(np.array(part)) for part in zip(*rows, strict=True))
    intrinsics = centre.new_tensor([camera.fx, camera.fy, camera.cx, camera.cy])
    boxes = image_boxes(centre, rotation, size, shape, intrinsics, (camera.width, camera.height))
    rounded = boxes.numpy().round(1).tolist()
    return tuple(replace(obj, bbox=tuple(box)) for obj, box in zip(objects, rounded, strict=True))
