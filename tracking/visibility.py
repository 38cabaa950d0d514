"""The world's objects as one frame shows them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..dataset.folder import DETECTION_KEYS
from ..dataset.frame import MAX_ID
from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.raycast import Window, cast_object, pixel_box, silhouette_windows
from ..geometry.shapes import PosedObject
from .sightings import depth_tolerance

TRACKING = "tracking"
"""A frame's key that says where its pose is from: "given" or "estimated". A "lost" frame has none."""

_MAX_RAYS = 160**2  # A larger object is measured at every second or third pixel.


def tracked_sample(
    sample: Sample, world_to_camera: Array | None, objects: Iterable[PosedObject], ids: Mapping[int, int]
) -> Sample:
    """The detections `sample` with the world's `objects` that fall in its image, and `ids` for its masks."""
    frame, shown = sample.frame, []
    if world_to_camera is not None and sample.depth is not None:
        measured = (
            _measured(obj.transformed(world_to_camera), frame.camera, sample.depth) for obj in objects
        )
        shown = sorted((obj for obj in measured if obj is not None), key=lambda obj: obj.id)
    state = "lost" if world_to_camera is None else "estimated" if frame.world_to_camera is None else "given"
    extra = {key: value for key, value in frame.extra.items() if key not in DETECTION_KEYS} | {
        TRACKING: state
    }
    frame = replace(frame, objects=tuple(shown), world_to_camera=world_to_camera, extra=extra)
    if sample.instances is None:
        return replace(sample, frame=frame)
    table, listed = np.zeros(MAX_ID + 1, np.uint16), {obj.id for obj in shown}
    for old, new in ids.items():
        table[old] = new if new in listed else 0
    return replace(sample, frame=frame, instances=table.take(sample.instances))


def _measured(obj: PosedObject, camera: Camera, depth: Array) -> PosedObject | None:
    """With its `bbox`, `truncation` and `occlusion`, which is where the depth is nearer; None if unseen."""
    full, inner = silhouette_windows(camera, obj)
    if 0 in inner.shape:
        return None
    if (step := math.ceil(math.sqrt(math.prod(full.shape) / _MAX_RAYS))) > 1:
        depth, camera = depth[::step, ::step], camera.strided(step)
        full, inner = silhouette_windows(camera, obj)
    surface = cast_object(camera, obj, full)
    inside = surface[inner.within(full)]
    silhouette = np.isfinite(inside)
    if (ends := pixel_box(silhouette, inner)) is None:
        return None
    expected = inside[silhouette]
    measured = depth[inner.within(Window(0, 0, camera.width, camera.height))][silhouette]
    known = measured > 0
    hidden = np.count_nonzero(known & (measured < expected - depth_tolerance(expected)))
    return replace(
        obj,
        bbox=(step * ends[0], step * ends[1], step * ends[2], step * ends[3]),
        occlusion=hidden / np.count_nonzero(known) if known.any() else None,
        truncation=1 - len(expected) / np.count_nonzero(np.isfinite(surface)),
    )
