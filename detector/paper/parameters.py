"""A box as the 16 numbers that the network gives beside its heat map, and back.

Each is scaled to a spread of about one, so that equal weights in the loss mean equal shares of it.
"""

from __future__ import annotations

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import PosedObject
from ..backbone import STRIDE

TERMS = {"offset": 2, "angles": 6, "size": 3, "depth": 1, "box": 4}
"""How many numbers each term of the loss has, in their order."""

COUNT = sum(TERMS.values())

_EULER = "xyz"  # Extrinsic. Its gimbal lock, an x axis along the optical axis, is rare in canonical poses.
_USUAL_SIZE, _SIZE_UNIT = 0.1, 0.5
_USUAL_DEPTH, _DEPTH_UNIT = 0.9, 0.25
_USUAL_PIXELS = 32.0
_LARGEST_LOGARITHM = 8.0


def encode(objects: list[PosedObject], cells: Array, camera: Camera) -> Array:
    """(n, `COUNT`) for objects with a `bbox`, each seen from its cell (column, row) of the heat map."""
    translations, boxes = np.array([t.translation for t in objects]), np.array([t.bbox for t in objects])
    centres = camera.project(translations)
    rotations = Rotation.from_matrix(np.array([obj.rotation for obj in objects]))
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock the angles still give the rotation.
        angles = rotations.as_euler(_EULER)
    parts = [
        centres / STRIDE - cells,
        np.sin(angles),
        np.cos(angles),
        np.log(np.array([obj.size for obj in objects]) / _USUAL_SIZE) / _SIZE_UNIT,
        np.log(translations[:, 2:] / _USUAL_DEPTH) / _DEPTH_UNIT,
        ((boxes[:, :2] + boxes[:, 2:]) / 2 - centres) / _USUAL_PIXELS,
        np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1) / _USUAL_PIXELS),
    ]
    return np.concatenate(parts, axis=1)


def decode(values: Array, cells: Array, scores: Array, camera: Camera) -> list[PosedObject]:
    """The inverse of `encode`. The model knows no shapes, so every object is a cuboid."""
    if not len(values):
        return []
    offset, angles, size, depth, box = np.split(values.astype(float), np.cumsum([*TERMS.values()])[:-1], 1)
    centres = (cells + offset) * STRIDE
    translations = camera.rays(centres) * _USUAL_DEPTH * _exp(depth * _DEPTH_UNIT)
    rotations = Rotation.from_euler(_EULER, np.arctan2(angles[:, :3], angles[:, 3:])).as_matrix()
    sizes = _USUAL_SIZE * _exp(size * _SIZE_UNIT)
    middles, halves = centres + box[:, :2] * _USUAL_PIXELS, _exp(box[:, 2:]) * _USUAL_PIXELS / 2
    boxes = np.hstack([middles - halves, middles + halves]).tolist()
    return [
        PosedObject(
            id=i + 1,
            name="object",
            shape="cuboid",
            symmetry="box",
            rotation=rotations[i],
            translation=translations[i],
            size=sizes[i],
            bbox=tuple(boxes[i]),
            score=float(score),
        )
        for i, score in enumerate(scores)
    ]


def usual_values() -> Array:
    """(`COUNT`,): an upright box of the usual size and depth, seen from 45 degrees above."""
    angles = np.radians([135.0, 0.0, 0.0])
    return np.concatenate([np.zeros(2), np.sin(angles), np.cos(angles), np.zeros(8)])


def moved_bbox(bbox: Array, source: Camera, target: Camera) -> Array:
    """A 2D box (4,) in the pixels of another camera at the same place."""
    return target.project(source.rays(bbox.reshape(2, 2))).ravel()


def _exp(logarithms: Array) -> Array:
    return np.exp(np.clip(logarithms, -_LARGEST_LOGARITHM, _LARGEST_LOGARITHM))
