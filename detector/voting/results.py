"""From the network's boxes to a frame's objects: duplicates dropped, shapes named and poses canonical."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.iou import pack_arrays, pair_iou
from ...geometry.shapes import CORNER_SIGNS, SHAPE_SYMMETRY, PosedObject, PrimitiveShape
from ...geometry.symmetry import canonical
from ...geometry.transforms import nearest_rotation
from .surface import NEAREST

SAME_IOU, SAME_INSIDE = 0.25, 0.6
ROUND_PROBABILITY = 0.6
MIN_PART = 0.1
"""A box with less of another's volume is a neighbour, as in the corner of a ball's box, and no fragment."""

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)], 1)
_OUTLINES = {
    "cuboid": CORNER_SIGNS,
    "cylinder": np.concatenate([_CIRCLE + np.array([0, 0, end]) for end in (-1, 1)]),
    "sphere": np.concatenate([_CIRCLE * np.cos(a) + np.array([0, 0, np.sin(a)]) for a in _ANGLES[::2]]),
}
"""Points of each shape, with half sides of one, that span its silhouette."""


def to_objects(outputs: Sequence[Array], camera: Camera, threshold: float) -> list[PosedObject]:
    """For the outputs of `VotingModel.forward` on one image, without their batch axis."""
    centre, rotation, size, score, symmetry, up = (np.asarray(output, float) for output in outputs)
    order = np.argsort(-score, kind="stable")
    order = order[score[order] > threshold]
    rotation = nearest_rotation(rotation)
    level = np.eye(4)
    level[:3, 2] = up  # All that `canonical` reads.
    objects = []
    for number, i in enumerate(order[_distinct(centre[order], rotation[order], size[order])], 1):
        shape, axes, sides = _shaped(rotation[i], size[i], symmetry[i])
        obj = PosedObject(
            id=number,
            name=shape,
            shape=shape,
            symmetry=SHAPE_SYMMETRY[shape],
            size=sides,
            rotation=axes,
            translation=centre[i],
            score=float(score[i]),
        )
        obj = canonical(obj, level)
        objects.append(replace(obj, bbox=_image_box(obj, camera)))
    return objects


def _distinct(centre: Array, rotation: Array, size: Array) -> list[int]:
    """Of boxes in order of merit, those that neither overlap a better one nor lie inside or around it."""
    boxes, volume = pack_arrays(rotation, centre, size), size.prod(1)
    enough = np.minimum(
        SAME_IOU / (1 + SAME_IOU) * np.add.outer(volume, volume),
        SAME_INSIDE * np.minimum.outer(volume, volume).clip(MIN_PART * np.maximum.outer(volume, volume)),
    )
    promise = _most_shared(centre, rotation, size) / enough

    def same(i: int, j: int) -> bool:
        iou = pair_iou(boxes[i], boxes[j])
        return bool(iou / (1 + iou) * (volume[i] + volume[j]) > enough[i, j])

    kept: list[int] = []
    for i, row in enumerate(promise.tolist()):
        rivals = sorted((j for j in kept if row[j] > 0.99), key=row.__getitem__, reverse=True)
        if not any(same(i, j) for j in rivals):
            kept.append(i)
    return kept


def _most_shared(centre: Array, rotation: Array, size: Array) -> Array:
    """(n, n): a bound on the volume that two boxes fraction, from each one's reach along the other's axes."""
    offset, half = (centre - centre[:, None]) @ rotation, size[:, None] / 2
    reach = np.einsum("ijab,jb->ija", np.abs(rotation.swapaxes(1, 2)[:, None] @ rotation), size / 2)
    bound = (np.minimum(offset + reach, half) - np.maximum(offset - reach, -half)).clip(min=0).prod(2)
    return np.minimum(bound, bound.T)


def _shaped(rotation: Array, size: Array, probabilities: Array) -> tuple[PrimitiveShape, Array, Array]:
    """A cylinder's axis becomes its z, and the sides of a round shape are made equal."""
    if probabilities[4] > ROUND_PROBABILITY:
        return "sphere", rotation, np.full(3, size.mean())
    if probabilities[:3].max() > ROUND_PROBABILITY:
        shift = 2 - int(probabilities[:3].argmax())
        x, y, z = np.roll(size, shift)
        return "cylinder", np.roll(rotation, shift, 1), np.array([(x + y) / 2, (x + y) / 2, z])
    return "cuboid", rotation, size


def _image_box(obj: PosedObject, camera: Camera) -> tuple[float, float, float, float]:
    points = (_OUTLINES[obj.shape] * obj.size / 2) @ obj.rotation.T + obj.translation
    points[:, 2] = np.maximum(points[:, 2], NEAREST)
    pixels = np.clip(camera.project(points), 0, (camera.width - 1, camera.height - 1)).round(1)
    (x0, y0), (x1, y1) = pixels.min(0).tolist(), pixels.max(0).tolist()
    return x0, y0, x1, y1
