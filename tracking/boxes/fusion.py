"""The consensus of the detections of a still object: one box and one shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.iou import box_iou, unpack
from ...geometry.poses.groups import CUBE, SIDES
from ...geometry.shapes import PosedObject
from ...geometry.transforms import nearest_rotation
from ..sightings import Sighting

_SCORE_POWER, _OVERLAP_POWER = 4, 5


def fuse(sightings: Sequence[Sighting]) -> PosedObject:
    """The mean of the boxes of the commonest shape, weighted by score and by overlap with the most central.

    A score is the detector's guess of its own IoU, so views that hide or cut off the object count little.
    """
    weights = np.array([one.score for one in sightings]) ** _SCORE_POWER + 1e-12
    shapes = np.array([one.obj.shape for one in sightings])
    alike = shapes[:, None] == shapes
    chosen = np.flatnonzero(alike[np.argmax(alike @ weights)])
    packed, weights = np.array([sightings[at].packed for at in chosen]), weights[chosen]
    overlaps = box_iou(packed[:, None], packed)
    central = int(np.argmax(overlaps @ weights))
    return _mean(sightings[chosen[central]].obj, packed, weights * overlaps[central] ** _OVERLAP_POWER)


def aligned_to(rotation: Array, packed: Array) -> tuple[Array, Array, Array]:
    """The rotations, centres and sizes of packed boxes, with their axes permuted nearest to `rotation`."""
    rotations, centres, sizes = unpack(packed)
    nearest = np.einsum("nij,kij->nk", rotations.swapaxes(1, 2) @ rotation, CUBE).argmax(axis=1)
    return rotations @ CUBE[nearest], centres, np.take_along_axis(sizes, SIDES[nearest], axis=1)


def with_form_of(model: PosedObject, box: PosedObject) -> PosedObject:
    """The `model`'s size and shape in the place of `box`, rotated as fits that box best."""
    misfit = np.abs(np.log(box.size[SIDES] / model.size)).sum(axis=1)
    misfit[0] -= 0.15  # Sides that are about equal keep their axes.
    return replace(model, rotation=box.rotation @ CUBE[misfit.argmin()], translation=box.translation)


def _mean(model: PosedObject, packed: Array, weights: Array) -> PosedObject:
    rotations, centres, sizes = unpack(packed)
    rotation = model.rotation
    if model.shape == "cylinder":
        along = rotations[:, :, 2] @ rotation[:, 2]
        weights = weights * (np.abs(along) > 0.8)
        axis = (weights * np.sign(along)) @ rotations[:, :, 2]
        rotation = nearest_rotation(np.column_stack([1e-6 * rotation[:, :2], axis / np.linalg.norm(axis)]))
    elif model.shape != "sphere":
        rotations, centres, sizes = aligned_to(rotation, packed)
        rotation = nearest_rotation(np.tensordot(weights, rotations, 1))
    weights = weights / weights.sum()
    return replace(model, rotation=rotation, translation=weights @ centres, size=weights @ sizes)
