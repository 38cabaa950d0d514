"""Blender cameras that show a viewpoint. The stored viewpoint is exact; the camera is its image."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...geometry.camera import Camera
from ...geometry.drawing.lens import set_lens, set_resolution
from ...geometry.transforms import CV_TO_BLENDER, invert, nearest_rotation, rigid
from ..viewpoint import Viewpoint
from . import KEY

_parse = lru_cache(maxsize=64)(Viewpoint.from_json)
_EXIF = {
    1: (0, False, False),
    2: (0, True, False),
    3: (180, False, False),
    4: (0, False, True),
    5: (90, False, True),
    6: (90, False, False),
    7: (90, True, False),
    8: (-90, False, False),
}
"""For each EXIF orientation a background image's clockwise rotation, and its flips in x and y before that."""


def new_camera(viewpoint: Viewpoint, unit: float) -> Any:
    obj = bpy.data.objects.new("Calibration", bpy.data.cameras.new("Calibration"))
    obj.hide_select = True
    obj.lock_location = obj.lock_rotation = obj.lock_scale = (True, True, True)
    set_viewpoint(obj, viewpoint, unit)
    return obj


def viewpoint_of(obj: Any) -> Viewpoint:
    return _parse(obj[KEY])


def set_viewpoint(obj: Any, viewpoint: Viewpoint, unit: float) -> None:
    obj[KEY] = viewpoint.to_json()
    pose = viewpoint.camera_to_world @ CV_TO_BLENDER
    pose[:3, 3] /= unit
    obj.matrix_basis = Matrix(pose.tolist())
    data = obj.data
    set_lens(data, viewpoint.camera)
    data.clip_start, data.clip_end, data.display_size = 0.01 / unit, 1000 / unit, 0.1 / unit


def look_through(scene: Any, obj: Any, image: Any, orientation: int) -> None:
    """Make it the scene's camera, with the image upright behind the objects."""
    camera, render = viewpoint_of(obj).camera, scene.render
    scene.camera = obj
    scene.view_settings.view_transform = "Standard"  # any other dims the photo
    set_resolution(render, camera)
    obj.data.show_background_images = True
    obj.data.background_images.clear()
    background = obj.data.background_images.new()
    background.image, background.alpha, background.display_depth = image, 1.0, "BACK"
    degrees, background.use_flip_x, background.use_flip_y = _EXIF[orientation]
    background.rotation = math.radians(degrees)
    background.frame_method = "STRETCH"
    if orientation > 4:  # an image on its side is fitted to the frame before it is rotated
        shape = camera.width * camera.fy / (camera.height * camera.fx)
        image.display_aspect = render.pixel_aspect_y, render.pixel_aspect_x
        background.frame_method, background.scale = "FIT", max(shape, 1 / shape)


def read_camera(scene: Any, obj: Any, size: tuple[int, int], unit: float) -> Viewpoint:
    """The viewpoint of one of the user's own perspective cameras, for a photo of `size` that fills it."""
    data, render = obj.data, scene.render
    width, height = render.resolution_x * render.pixel_aspect_x, render.resolution_y * render.pixel_aspect_y
    span = {"AUTO": max(width, height), "HORIZONTAL": width, "VERTICAL": height}[data.sensor_fit]
    focal = data.lens * span / (data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width)
    sx, sy = size[0] / width, size[1] / height
    cx, cy = (width / 2 - data.shift_x * span) * sx - 0.5, (height / 2 + data.shift_y * span) * sy - 0.5
    matrix = np.array(obj.matrix_world)
    pose = rigid(nearest_rotation(matrix[:3, :3]), matrix[:3, 3] * unit) @ CV_TO_BLENDER
    return Viewpoint(Camera(*size, focal * sx, focal * sy, cx, cy), invert(pose), "solved", True)
