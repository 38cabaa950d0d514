"""A pinhole camera in Blender's terms. The functions fill in Blender's objects, and do not import bpy."""

from __future__ import annotations

from typing import Any

from ..camera import Camera

_SENSOR_WIDTH = 36.0  # millimetres


def set_lens(data: Any, camera: Camera) -> None:
    """Give the data of a Blender camera this focal length and principal point."""
    data.sensor_fit, data.sensor_width = "HORIZONTAL", _SENSOR_WIDTH
    data.lens = _SENSOR_WIDTH * camera.fx / camera.width
    data.shift_x = ((camera.width - 1) / 2 - camera.cx) / camera.width
    data.shift_y = (camera.cy - (camera.height - 1) / 2) / camera.width * camera.fx / camera.fy


def set_resolution(render: Any, camera: Camera) -> None:
    """Give a Blender scene's render settings this image size and pixel shape."""
    render.resolution_x, render.resolution_y, render.resolution_percentage = camera.width, camera.height, 100
    render.pixel_aspect_x = max(camera.fy / camera.fx, 1)
    render.pixel_aspect_y = max(camera.fx / camera.fy, 1)
