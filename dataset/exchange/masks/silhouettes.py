"""Each object's full and visible silhouette in either eye."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.raycast import PixelBox, Window, cast_object, pixel_box, screen_window, silhouette_windows
from ....geometry.shapes import PosedObject

SENSOR_SLACK = 0.015
"""Sensed depth hides an object only from this far in front of it, in metres, as in BOP."""

_EXACT_SLACK = 0.002


@dataclass(frozen=True, eq=False)
class Silhouette:
    """`full` and `visible` (bool) cover `window` of the image. `area` and `reach` go on beyond the image."""

    window: Window
    full: Array
    visible: Array
    area: int
    reach: PixelBox | None


class _Cast(NamedTuple):
    window: Window
    depth: Array
    area: int
    reach: PixelBox | None


def pixels_of(window: Window) -> tuple[slice, slice]:
    return window.within(Window(0, 0, 0, 0))


def left_silhouettes(
    camera: Camera, objects: Sequence[PosedObject], depth: Array | None, instances: Array | None
) -> list[Silhouette]:
    """The instance map says what is visible. Without one, the objects and the depth map hide each other."""
    if instances is None:
        casts = [_cast(camera, obj) for obj in objects]
        return _hidden_by(camera, casts, None if depth is None else depth + SENSOR_SLACK)[0]
    windows = mask_windows(instances) if any(obj.score is not None for obj in objects) else {}
    return [_mapped(camera, obj, instances, windows.get(obj.id)) for obj in objects]


def is_box_only(obj: PosedObject) -> bool:
    """Whether nothing is known of its shape but its box."""
    return obj.shape in ("mesh", "composite") and not obj.parts and obj.triangles is None


def _mapped(camera: Camera, obj: PosedObject, instances: Array, detected: Window | None) -> Silhouette:
    """`detected` is the window of a detection's mask, which may reach beyond its box."""
    if detected is None and obj.occlusion == 0 and obj.truncation == 0:  # The map shows all of it.
        window = screen_window(camera, obj, Window(0, 0, camera.width, camera.height))
        visible = instances[pixels_of(window)] == obj.id
        if (box := pixel_box(visible, window)) and box == obj.bbox:
            return Silhouette(window, visible, visible, np.count_nonzero(visible), box)
    cast = _cast(camera, obj) if detected is None else _widened(_cast(camera, obj), detected)
    owners = instances[pixels_of(cast.window)]
    visible, full, area = owners == obj.id, np.isfinite(cast.depth), cast.area
    counted = 0
    if is_box_only(obj):  # Where no object covers the box, the map shows that the mesh is not there.
        full, area, counted = full & (owners > 0), 0, _full_area(obj, np.count_nonzero(visible))
    full |= visible
    reach, box = cast.reach, pixel_box(full, cast.window)
    if box and (detected or not reach):
        reach = _enclosing(reach, box)
    return Silhouette(cast.window, full, visible, counted or max(area, np.count_nonzero(full)), reach)


def _full_area(obj: PosedObject, visible: int) -> int:
    """The pixels of its silhouette, by its labels; 0 if they do not tell."""
    fraction = 0 if obj.occlusion is None else (1 - obj.occlusion) * (1 - (obj.truncation or 0))
    return round(visible / fraction) if fraction else 0


def mask_windows(instances: Array) -> dict[int, Window]:
    """The smallest window round each id's pixels."""
    from scipy.ndimage import find_objects

    slices = ((id, found) for id, found in enumerate(find_objects(instances), start=1) if found)
    return {id: Window(x.start, y.start, x.stop, y.stop) for id, (y, x) in slices}


def _enclosing(*boxes: tuple[int, int, int, int] | None) -> PixelBox:
    x0, y0, x1, y1 = zip(*filter(None, boxes), strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def _widened(cast: _Cast, window: Window) -> _Cast:
    wider = Window(*_enclosing(window, cast.window if cast.depth.size else None))
    depth = np.full(wider.shape, np.inf, np.float32)
    if cast.depth.size:
        depth[cast.window.within(wider)] = cast.depth
    return cast._replace(window=wider, depth=depth)


def in_right_eye(camera: Camera, objects: Sequence[PosedObject]) -> list[PosedObject]:
    return [obj.moved(np.eye(3), np.array([-camera.stereo_baseline, 0, 0])) for obj in objects]


def right_silhouettes(
    camera: Camera, objects: Sequence[PosedObject], depth: Array | None, instances: Array | None
) -> tuple[list[Silhouette], Array | None]:
    """As `left_silhouettes`, from the left eye's maps, and the right eye's depth, with NaN where unknown.

    Of the unlabelled objects, such as a bin's wall, only the surfaces that the left eye sees can hide.
    """
    from .warp import depth_in_right_eye

    eye = camera.right_eye()
    casts = [_cast(eye, obj) for obj in in_right_eye(camera, objects)]
    if depth is None:
        return _hidden_by(eye, casts, None)[0], None
    if instances is None:
        moved = depth_in_right_eye(camera, depth)
        return _hidden_by(eye, casts, moved + SENSOR_SLACK)[0], np.where(moved < np.inf, moved, np.nan)
    for index, obj in enumerate(objects):
        if is_box_only(obj):  # What the left eye sees of it is nearer the truth than its box.
            own, window = instances == obj.id, casts[index].window
            patch = depth_in_right_eye(camera, np.where(own, depth, np.float32(np.nan)))[pixels_of(window)]
            area = max(_full_area(obj, np.count_nonzero(own)), np.count_nonzero(patch < np.inf))
            casts[index] = casts[index]._replace(depth=patch, area=area)
    moved = depth_in_right_eye(camera, np.where(instances > 0, np.float32(np.nan), depth))
    silhouettes, nearest = _hidden_by(eye, casts, moved + _EXACT_SLACK)
    moved = np.where(moved + _EXACT_SLACK < nearest, moved, nearest)
    return silhouettes, np.where(moved < np.inf, moved, np.nan)


def _cast(camera: Camera, obj: PosedObject) -> _Cast:
    outer, inner = silhouette_windows(camera, obj)
    if obj.triangles is None:
        depth = cast_object(camera, obj, outer)
    else:
        from .raster import rasterise

        depth = rasterise(camera, obj, outer)
    hit = np.isfinite(depth)
    if 0 in inner.shape:
        inner = Window(0, 0, 0, 0)
    return _Cast(inner, depth[inner.within(outer)], np.count_nonzero(hit), pixel_box(hit, outer))


def _hidden_by(camera: Camera, casts: list[_Cast], cover: Array | None) -> tuple[list[Silhouette], Array]:
    """Also returns the nearest object's depth. `cover` hides what lies behind it; NaN hides nothing."""
    nearest = np.full((camera.height, camera.width), np.inf, np.float32)
    owner = np.full(nearest.shape, -1, np.int32)
    for count, cast in enumerate(casts):
        where = pixels_of(cast.window)
        nearer = cast.depth < nearest[where]
        np.copyto(nearest[where], cast.depth, where=nearer)
        np.copyto(owner[where], count, where=nearer)
    silhouettes = []
    for count, cast in enumerate(casts):
        where = pixels_of(cast.window)
        visible = owner[where] == count
        if cover is not None:
            visible &= ~(cover[where] < cast.depth)
        silhouettes.append(Silhouette(cast.window, np.isfinite(cast.depth), visible, cast.area, cast.reach))
    return silhouettes, nearest
