"""The photo as a 3D viewport shows it. Positions in the region have y up; pixels of the photo, y down."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d

from ...annotate.blend.depth import loaded_cloud
from ...annotate.blend.project import Photo
from ...geometry.arrays import Array


@dataclass(frozen=True, eq=False)
class PhotoView:
    """`corner` is where the photo's top-left corner lies, and `scale` (2,) the step to the next pixel."""

    corner: Array
    scale: Array

    @staticmethod
    def of(context: Any, photo: Photo) -> PhotoView | None:
        """None unless the viewport looks through the photo's camera."""
        view, camera = context.region_data, context.space_data.camera
        if (
            not view
            or view.view_perspective != "CAMERA"
            or not camera
            or camera != photo.record.get("camera")
        ):
            return None
        frame = [camera.matrix_world @ point for point in camera.data.view_frame(scene=context.scene)]
        corners = [location_3d_to_region_2d(context.region, view, point) for point in frame]
        if None in corners:
            return None
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        return PhotoView(np.array([low[0], high[1]]), (high - low) * (1, -1) / photo.viewpoint.size)

    def to_region(self, pixels: Any) -> Array:
        return self.corner + (np.asarray(pixels) + 0.5) * self.scale

    def to_photo(self, positions: Any) -> Array:
        return (np.asarray(positions) - self.corner) / self.scale - 0.5


def main_region(area: Any) -> Any:
    return next(region for region in area.regions if region.type == "WINDOW")


def free_rectangle(area: Any) -> Array:
    """The low and high corner (2, 2) of what toolbar, sidebar and headers leave of the main region."""
    main = main_region(area)
    free = np.array([[0, 0], [main.width, main.height]], dtype=float)
    for region in area.regions:
        if region.type in ("TOOLS", "UI", "HEADER", "TOOL_HEADER") and min(region.width, region.height) > 1:
            axis = int("HEADER" in region.type)
            start, length = (region.x - main.x, region.y - main.y)[axis], (region.width, region.height)[axis]
            if start + length / 2 < (main.width, main.height)[axis] / 2:
                free[0, axis] = max(free[0, axis], start + length)
            else:
                free[1, axis] = min(free[1, axis], start)
    return free


def split_screen(free: Array, size: tuple[int, int]) -> tuple[Array, Array, int]:
    """The corners (2, 2) left for a photo of `size`, and the low corners (3, 2) and width of the side views.

    They go in a row below the photo or in a column on its right, whichever leaves it larger.
    """
    gap, room = 4, free[1] - free[0]
    sides = np.maximum(np.minimum(room / 3, room[::-1] / 3.5) - gap, 1).astype(int).tolist()
    below, beside = free.copy(), free.copy()
    below[0, 1] += sides[0] + gap
    beside[1, 0] -= sides[1] + gap
    steps = np.arange(3)[:, None]
    if ((below[1] - below[0]) / size).min() >= ((beside[1] - beside[0]) / size).min():
        first = free[0] + (room[0] / 2 - 1.5 * (sides[0] + gap), 0)
        return below, np.round(first + steps * (sides[0] + gap, 0)), sides[0]
    first = np.array([free[1, 0] - sides[1], free[0, 1] + 2 * (sides[1] + gap)])
    return beside, np.round(first - steps * (0, sides[1] + gap)), sides[1]


def look_at_photo(area: Any, photo: Photo, refit: bool = False) -> None:
    """Look through the photo's camera. A view that already does keeps its zoom, unless `refit`."""
    space = area.spaces.active
    if refit or space.region_3d.view_perspective != "CAMERA":
        space.region_3d.view_perspective = "CAMERA"
        space.lock_camera = space.use_local_camera = False
        space.shading.type, space.shading.color_type, space.shading.light = "SOLID", "OBJECT", "FLAT"
        overlay = space.overlay
        overlay.show_overlays = True  # the photo is one
        overlay.show_floor = overlay.show_axis_x = overlay.show_axis_y = False
        space.show_gizmo_navigate = overlay.show_outline_selected = overlay.show_object_origins = False
        overlay.show_cursor = overlay.show_text = False
        free, camera = free_rectangle(area), photo.viewpoint.camera
        low, high = split_screen(free, photo.viewpoint.size)[0] if loaded_cloud(photo) else free
        space.region_3d.view_distance = 1.5 * max(photo.viewpoint.eye[2], 0.1) / photo.unit  # to orbit about
        size = np.array([camera.width / camera.fx, camera.height / camera.fy])
        _place(area, (low + high) / 2, 0.99 * size[0] * ((high - low) / size).min())
    area.tag_redraw()


def zoom_and_pan(area: Any, at: Array, factor: float, shift: Any = (0, 0)) -> None:
    """Enlarge the photo about a position in the region, then move it."""
    region, view = main_region(area), area.spaces.active.region_3d
    size, zoom = np.array([region.width, region.height]), (2**0.5 + view.view_camera_zoom / 50) ** 2 / 4
    factor = float(np.clip(factor * zoom, 0.2, 40)) / zoom  # Blender's own limits, nearly
    centre = size * (0.5 - 2 * zoom * np.array(view.view_camera_offset))
    _place(area, at + (centre - at) * factor + shift, zoom * region.width * factor)


def _place(area: Any, centre: Array, width: float) -> None:
    region, view = main_region(area), area.spaces.active.region_3d
    if width > 0 and not bpy.app.background:
        zoom = width / region.width
        view.view_camera_zoom = 50 * (2 * zoom**0.5 - 2**0.5)
        view.view_camera_offset = (0.5 - centre / (region.width, region.height)) / (2 * zoom)
