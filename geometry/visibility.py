"""What a camera sees of each object: depth, instance map, 2D box, occlusion and truncation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .arrays import Array
from .camera import Camera
from .raycast import Window, cast_object, pixel_box, screen_window, silhouette_windows
from .shapes import PosedObject

Caster = Callable[[Camera, PosedObject, Window], Array]


def trace_instances(camera: Camera, objects: Sequence[PosedObject]) -> tuple[Array, Array]:
    """z (float32, infinity for nothing) and the nearest object's id (uint16) at every pixel.

    Objects are in the camera frame. One with id 0 hides others without being labelled.
    """
    image = Window(0, 0, camera.width, camera.height)
    depth, instances = np.full(image.shape, np.inf, np.float32), np.zeros(image.shape, np.uint16)
    for obj in objects:
        window = screen_window(camera, obj, image)
        patch, where = cast_object(camera, obj, window), window.within(image)
        nearer = patch < depth[where]
        depth[where][nearer] = patch[nearer]
        instances[where][nearer] = obj.id
    return depth, instances


def measure_visibility(
    camera: Camera, obj: PosedObject, instances: Array, cast: Caster = cast_object
) -> PosedObject:
    """The object with its `bbox`, `occlusion` and `truncation`, given the scene's instance map.

    `bbox` holds the first and last pixel of the silhouette inside the image, hidden parts included.
    The silhouette is followed for one image size beyond each edge. An object that no ray of the image
    meets has no `bbox`, no `occlusion` and a truncation of 1.
    """
    image = Window(0, 0, camera.width, camera.height)
    full, inner = silhouette_windows(camera, obj)
    unseen = replace(obj, bbox=None, occlusion=None, truncation=1.0)
    if 0 in inner.shape:
        return unseen
    silhouette = np.isfinite(cast(camera, obj, full))
    inside = silhouette[inner.within(full)]
    area = np.count_nonzero(inside)
    if not area:
        return unseen
    visible = np.count_nonzero(inside & (instances[inner.within(image)] == obj.id))
    return replace(
        obj,
        bbox=pixel_box(inside, inner),
        occlusion=1 - visible / area,
        truncation=1 - area / np.count_nonzero(silhouette),
    )
