"""A photo's points: round the selected box in the side views, and all of them outside the camera's view."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import gpu
import numpy as np
from mathutils import Matrix

from ...annotate.blend.depth import PhotoCloud, loaded_cloud
from ...annotate.blend.project import Photo
from ...annotate.depth.side_views import SideView, points_near, side_views
from ...geometry.arrays import Array
from ...geometry.drawing.outlines import outline
from ...geometry.shapes import PosedObject
from . import canvas
from .view import split_screen

_BACKGROUND = (0.3, 0.33, 0.38, 1)  # neither black nor white objects vanish on it


def views_of(photo: Photo, obj: PosedObject, free: Array) -> list[SideView]:
    """None for a photo without depth."""
    if loaded_cloud(photo) is None:
        return []
    _, lows, side = split_screen(free, photo.viewpoint.size)
    return side_views(obj, photo.viewpoint.world_to_camera, lows, side)


def draw_side_views(photo: Photo, obj: PosedObject, views: list[SideView], handles: bool) -> None:
    """`views` may be those of the object as it was before a drag."""
    depth = loaded_cloud(photo)
    if depth is None:
        return
    points, colours = points_near(depth.cloud, depth.colours, photo.viewpoint.world_to_camera, views[0].obj)
    for view in views:
        canvas.fill(view.low, (view.side, view.side), _BACKGROUND)
        shown = view.shown(points)
        with canvas.clipped(view.low, view.side):
            if len(shown):
                positions = np.pad(view.project(points[shown]), ((0, 0), (0, 1)))
                canvas.draw_points(canvas.point_batch(positions, colours[shown]), 2.5)
            canvas.outlined(view.project(outline(obj, obj.translation + 1e3 * view.axes[2])), canvas.YELLOW)
            for position in view.handles(obj).values() if handles else ():
                canvas.ring(position, canvas.WHITE, 3)
        width, height = np.abs(view.axes[:2] @ obj.rotation) @ obj.size * 1000
        corner = view.low + np.array([4, 5]) * canvas.ui_scale()
        canvas.text(f"{view.title} {width:.0f} × {height:.0f} mm", corner)


def draw_cloud(photo: Photo) -> None:
    """In the scene's own space."""
    if depth := loaded_cloud(photo):
        to_scene = np.diag([1 / photo.unit] * 3 + [1]) @ photo.viewpoint.camera_to_world
        with gpu.matrix.push_pop():
            gpu.matrix.multiply_matrix(Matrix(to_scene.tolist()))
            gpu.state.active_framebuffer_get().clear(depth=1.0)  # or the boxes would hide their points
            gpu.state.depth_test_set("LESS_EQUAL")
            gpu.state.depth_mask_set(True)
            canvas.draw_points(_whole_batch(depth), 2)
            gpu.state.depth_mask_set(False)
            gpu.state.depth_test_set("NONE")


@lru_cache(maxsize=1)
def _whole_batch(depth: PhotoCloud) -> Any:
    valid = np.isfinite(depth.cloud.depth)
    return canvas.point_batch(depth.cloud.points()[valid], depth.colours[valid])
