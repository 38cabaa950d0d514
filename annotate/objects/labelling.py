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
    camera: Camera, things: Sequence[PosedObject], source: Frame | None = None
) -> tuple[PosedObject, ...]:
    """The objects (camera frame; id 0 only hides others) with 2D box, occlusion and truncation.

    A `source` frame's occlusion may include structure that it does not list, such as the wall of a bin.
    An object that is still where the source put it keeps that part of its occlusion.
    """
    measured = _trace(camera, things)
    stated = {t.id: t for t in (source.objects if source else ()) if t.occlusion and t.score is None}
    if source is None or not stated:
        return measured
    listed = {thing.id: thing for thing in source.objects}
    still = {t.id for t in things if t.id in listed and coincide(t, listed[t.id])}
    untouched = len(still) == len(things) == len(listed)
    traced = {t.id: t.occlusion for t in (measured if untouched else _trace(source.camera, source.objects))}

    def with_structure(thing: PosedObject) -> PosedObject:
        if thing.id not in still or thing.id not in stated or thing.occlusion is None:
            return thing
        total, before = stated[thing.id].occlusion or 0, traced[thing.id] or 0
        if total <= before:
            return thing
        # The structure hides the same share of whatever the other objects leave visible.
        return replace(thing, occlusion=1 - (1 - thing.occlusion) * (1 - total) / (1 - before))

    return tuple(map(with_structure, measured))


def _trace(camera: Camera, things: Sequence[PosedObject]) -> tuple[PosedObject, ...]:
    instances = trace_instances(camera, things)[1]
    return tuple(measure_visibility(camera, thing, instances) for thing in things if thing.id)


def coincide(a: PosedObject, b: PosedObject) -> bool:
    """Whether two boxes agree within 0.1 mm."""
    return bool(np.abs(a.corners() - b.corners()).max() < 1e-4)
