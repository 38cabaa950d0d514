"""The frame of an annotated photo. Needs only NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...dataset.frame import Frame
from ...geometry.camera import Camera
from ...geometry.shapes import PosedObject
from ...geometry.visibility import measure_visibility, trace_instances


def measure_objects(
    camera: Camera, objects: Sequence[PosedObject], source: Frame | None = None
) -> tuple[PosedObject, ...]:
    """The objects (camera frame; id 0 only hides others) with 2D box, occlusion and truncation.

    A `source` frame's occlusion may include structure that it does not list, such as the wall of a bin.
    An object that is still where the source put it keeps that part of its occlusion.
    """
    measured = _trace(camera, objects)
    stated = {t.id: t for t in (source.objects if source else ()) if t.occlusion and t.score is None}
    if source is None or not stated:
        return measured
    listed = {obj.id: obj for obj in source.objects}
    still = {t.id for t in objects if t.id in listed and coincide(t, listed[t.id])}
    untouched = len(still) == len(objects) == len(listed)
    traced = {t.id: t.occlusion for t in (measured if untouched else _trace(source.camera, source.objects))}

    def with_structure(obj: PosedObject) -> PosedObject:
        if obj.id not in still or obj.id not in stated or obj.occlusion is None:
            return obj
        total, before = stated[obj.id].occlusion or 0, traced[obj.id] or 0
        if total <= before:
            return obj
        # The structure hides the same fraction of whatever the other objects leave visible.
        return replace(obj, occlusion=1 - (1 - obj.occlusion) * (1 - total) / (1 - before))

    return tuple(map(with_structure, measured))


def _trace(camera: Camera, objects: Sequence[PosedObject]) -> tuple[PosedObject, ...]:
    instances = trace_instances(camera, objects)[1]
    return tuple(measure_visibility(camera, obj, instances) for obj in objects if obj.id)


def coincide(a: PosedObject, b: PosedObject) -> bool:
    """Whether two boxes agree within 0.1 mm, however the axes of a symmetric one are named."""
    if a.symmetry == "none":
        return bool(np.abs(a.corners() - b.corners()).max() < 1e-4)
    first, second = ((obj.rotation * obj.size) @ obj.rotation.T for obj in (a, b))
    return bool(max(np.abs(first - second).max(), np.abs(a.translation - b.translation).max()) < 1e-4)
