"""A level box, cylinder or sphere fitted to an object's depth. Objects are in the world frame."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.shapes import Box, PosedObject
from ...geometry.transforms import invert, transform_points
from ..objects.placing import KIND_SHAPES, MIN_SIDE, primitive_object
from ..objects.resting import support_height
from .bounds import completed_box, level_box
from .cloud import Cloud
from .primitives import best_primitive
from .segmenting import Patch

_B = TypeVar("_B", bound=Box)
_REACH = 0.3  # metres round a click that are searched first
_LEAST_PIXELS = 12
_GAP = 0.015  # metres between two parts of one object
_FRAGMENT = 0.045  # metres; a smaller surface that does not reach the table is part of what it touches
_MOST_MISFIT, _LEAST_HELD = 0.2, 0.9  # for an object to count as a primitive, and not just get its bounds


def fit_at(
    cloud: Cloud, world_to_camera: Array, pixel: Array, others: Sequence[PosedObject] = ()
) -> PosedObject:
    """The object under a pixel, standing on the table or on what is below it. It leaves `others` out."""
    point = cloud.point_at(pixel)
    if point is None:
        raise UserError("there is no depth at that point; click another part of the object, or draw it")
    for reach in np.array([1, 3]) * _REACH * max(1, point[2] / 1.5):
        patch = Patch.around(cloud, world_to_camera, point, reach, others)
        mask = _with_parts(patch, patch.surfaces(patch.mask_at(point)))
        if mask.sum() < _LEAST_PIXELS:
            raise UserError("nothing stands on the table there; click the middle of an object, or draw it")
        offsets = patch.points[mask] - transform_points(invert(world_to_camera), point)
        if np.linalg.norm(offsets, axis=1).max() < 0.9 * reach:
            return _fit(patch, mask, others, list(KIND_SHAPES))
    raise UserError("that surface runs on into the background; draw the object instead")


def refit(
    cloud: Cloud, world_to_camera: Array, obj: PosedObject, others: Sequence[PosedObject] = ()
) -> PosedObject:
    """The object whose points a rough box holds. A cylinder or sphere stays one, and the rest are boxes."""
    centre = transform_points(world_to_camera, obj.translation)
    if centre[2] > 0.01:
        patch = Patch.around(cloud, world_to_camera, centre, 1.2 * float(np.linalg.norm(obj.size)), others)
        for margin in (0.1 * obj.size.min(), 0.25 * obj.size.max()):  # a box may lie behind its surface
            held = patch.free & obj.contains(patch.points, margin)
            if held.sum() * patch.spacing**2 > 0.3 * np.sort(obj.size)[:2].prod():
                break
        near = obj.contains(patch.points, 0.5 * obj.size.max())
        mask = np.zeros_like(held)
        for surface in patch.each_surface(held):
            if (surface & held).sum() > 0.3 * min(surface.sum(), held.sum()):  # not a neighbour's corner
                mask |= surface
        mask = patch.with_creases(mask) & near
        if mask.sum() >= _LEAST_PIXELS:
            kinds = [kind for kind, shape in KIND_SHAPES.items() if shape == obj.shape]
            found = _fit(patch, mask, others, kinds or ["box"])
            return _with_axes_like(found, obj) if found.shape == "cuboid" else found
    raise UserError(f"{obj.name} holds no points above the table; move it onto its object")


def _with_axes_like(box: PosedObject, other: Box) -> PosedObject:
    """The same box, with its axes named as the nearest ones of `other`; a mesh must not be turned over."""
    cosines = other.rotation.T @ box.rotation
    order = list(
        max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    )
    rotation = box.rotation[:, order] * np.where(cosines[range(3), order] < 0, -1, 1)
    rotation[:, 2] = np.cross(rotation[:, 0], rotation[:, 1])
    return replace(box, rotation=rotation, size=box.size[order])


def _with_parts(patch: Patch, mask: Array) -> Array:
    """A surface with the neighbours that belong to it, such as a mug's inside or a bottle's cap."""
    for _ in range(2):
        own = patch.points[mask]
        if not len(own):
            return mask
        box = completed_box(patch, mask)
        for surface in list(patch.each_surface(patch.surroundings(mask))):
            if _belongs(patch, patch.points[surface], own, box):
                mask = mask | surface
        if mask.sum() == len(own):
            break
    return patch.with_creases(mask)


def _belongs(patch: Patch, points: Array, own: Array, box: Box) -> bool:
    """Whether a surface's points are of the same object as the points `own`, which `box` holds."""
    if np.ptp(points, axis=0).max() > _REACH:  # a wall, or furniture
        return False
    column = replace(box, size=box.size * (1, 1, 3))
    if np.ptp(own, axis=0).max() < _FRAGMENT and own[:, 2].min() > patch.floor + _GAP:
        return bool(column.contains(points, _GAP).any())
    if len(points) > len(own) and level_box(points, patch.spacing).contains(own, _GAP / 2).mean() > 0.9:
        return True
    return bool((column if 3 * len(points) < len(own) else box).contains(points, _GAP).mean() > 0.8)


def _fit(patch: Patch, mask: Array, others: Sequence[PosedObject], kinds: Sequence[str]) -> PosedObject:
    box = completed_box(patch, mask)
    floor = _floor(patch, mask, box, others)
    height = max(box.translation[2] + box.size[2] / 2 - floor, 2 * MIN_SIDE)
    box = _standing(box, floor, height)
    found, misfit = best_primitive(patch, patch.with_rim(mask), box, kinds)
    upright = found.shape == "cylinder" and found.rotation[2, 2] > 0.5
    if upright and misfit > _MOST_MISFIT / 2:  # the search leaves out a bottle's neck
        found, misfit = _standing(found, floor, height), misfit / 2
    held = found.contains(patch.points[mask], patch.spacing + patch.noise + 0.001).mean()
    if "box" in kinds and (misfit > _MOST_MISFIT or held < _LEAST_HELD):
        return primitive_object("cuboid", box.size.tolist(), box.translation, box.rotation)
    return primitive_object(found.shape, found.size.tolist(), found.translation, found.rotation)


def _floor(patch: Patch, mask: Array, box: Box, others: Sequence[PosedObject]) -> float:
    """The height that an object stands at. It is on the table unless something else is under it."""
    bottom = float(box.translation[2] - box.size[2] / 2)
    if carried := support_height(box, [other for other in others if other.translation[2] < bottom]):
        return carried
    column = _standing(box, patch.floor, bottom - patch.floor)
    under = patch.free & ~mask & column.contains(patch.points, 0.01)
    return bottom if bottom > patch.floor + 0.02 and under.sum() > 0.1 * mask.sum() else patch.floor


def _standing(box: _B, floor: float, height: float) -> _B:
    centre = np.append(box.translation[:2], floor + height / 2)
    return replace(box, size=np.append(box.size[:2], height), translation=centre)
