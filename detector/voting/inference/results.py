"""From the network's boxes to a frame's objects, with canonical poses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.shapes import CORNER_SIGNS, SHAPE_SYMMETRY, PosedObject
from ....geometry.symmetry import canonical
from ....geometry.transforms import nearest_rotation
from ...resampling import NEAREST
from .postprocessing import SHAPES

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)], 1)
_OUTLINES = {
    "cuboid": CORNER_SIGNS,
    "cylinder": np.concatenate([_CIRCLE + np.array([0, 0, end]) for end in (-1, 1)]),
    "sphere": np.concatenate([_CIRCLE * np.cos(a) + np.array([0, 0, np.sin(a)]) for a in _ANGLES[::2]]),
}
"""Points of each shape, with half sides of one, that span its silhouette."""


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
        objects.append(with_image_box(canonical(obj, level), camera))
    return tuple(objects)


def with_image_box(obj: PosedObject, camera: Camera) -> PosedObject:
    points = (_OUTLINES[obj.shape] * obj.size / 2) @ obj.rotation.T + obj.translation
    points[:, 2] = np.maximum(points[:, 2], NEAREST)
    pixels = np.clip(camera.project(points), 0, (camera.width - 1, camera.height - 1)).round(1)
    (x0, y0), (x1, y1) = pixels.min(0).tolist(), pixels.max(0).tolist()
    return replace(obj, bbox=(x0, y0, x1, y1))
