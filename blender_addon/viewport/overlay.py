"""What the add-on draws over the photo: boxes, ground grid, the tool's marks, hints and a magnifier."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.blend.project import Photo
from ...annotate.viewpoint import Viewpoint, ground_grid
from ...dataset.draw import project_segments
from ...geometry.arrays import Array
from ...geometry.drawing.outlines import outline
from ...geometry.shapes import PosedObject
from ...geometry.transforms import transform_points
from ..operators.adjusting import Adjusting
from ..operators.base import Session, active_object, current_photo, sentence
from ..operators.calibrating import Calibrating
from ..operators.tool import Tool
from . import canvas, cloud
from .view import PhotoView, free_rectangle

_MAGNIFIER, _LINE, _SKETCH = 150, 18, 76  # sizes on screen, before the interface's scale


def draw_viewport() -> None:
    """The draw handler in the region's pixels."""
    context, photo = bpy.context, current_photo()
    view = PhotoView.of(context, photo) if photo and context.space_data.overlay.show_overlays else None
    if photo and view:
        draw_photo(photo, view, free_rectangle(context.area))


def draw_scene() -> None:
    """The draw handler in the scene's space: the cloud and outlines, once the user orbits off the photo."""
    context, photo = bpy.context, current_photo()
    if photo and context.space_data.overlay.show_overlays and not PhotoView.of(context, photo):
        cloud.draw_cloud(photo)
        eye = np.array(context.region_data.view_matrix.inverted().translation) * photo.unit
        for obj, posed in _shown_objects(photo):
            colour = canvas.WHITE if obj.select_get() else (*obj.color[:3], 1)
            canvas.lines(outline(posed, eye) / photo.unit, colour, 3 if obj.select_get() else 1.5)


def draw_photo(photo: Photo, view: PhotoView, free: Array) -> None:
    """Everything, within the corners `free` (2, 2) of the region."""
    tool = Session.active if isinstance(Session.active, Tool) else None
    if tool and tool.shows_grid:
        _draw_grid(view, tool.viewpoint)
    else:
        _draw_objects(view, photo, names=tool is None or isinstance(tool, Adjusting))
    if tool:
        tool.draw(view)
    if tool is None or isinstance(tool, Adjusting):
        _draw_side_views(photo, tool, free)
    if tool:
        under_hints = np.array([free[0], (free[1, 0], _draw_hints(tool, free))])
        if tool.pixel is not None and tool.magnifies() and not photo.blank and photo.image.size[0]:
            _draw_magnifier(tool, tool.pixel, photo, view, under_hints)
    missing = not photo.blank and not photo.image.size[0]
    parts = [photo.name, "done" if photo.done else "", "file missing" if missing else "", Session.notice]
    corner = free[0, 0] + 10 * canvas.ui_scale(), free[1, 1] - 20 * canvas.ui_scale()
    canvas.text(" · ".join(filter(None, parts)), corner)


def draw_outline(view: PhotoView, viewpoint: Viewpoint, obj: PosedObject, colour: canvas.Colour) -> None:
    canvas.outlined(_in_region(view, viewpoint, outline(obj, viewpoint.eye)), colour)


def _in_region(view: PhotoView, viewpoint: Viewpoint, segments: Array) -> Array:
    in_camera = transform_points(viewpoint.world_to_camera, segments)
    return view.to_region(project_segments(viewpoint.camera, in_camera))


def _shown_objects(photo: Photo) -> list[tuple[Any, PosedObject]]:
    """The selected ones come last, to be drawn on top."""
    collection = photo.record.get("objects")
    shown = [
        obj
        for obj in (collection.all_objects if collection else ())
        if obj.type == "MESH" and obj.visible_get()
    ]
    pairs = [(obj, objects.read(obj, photo.unit, quick=True)) for obj in shown]
    return sorted(((obj, posed) for obj, posed in pairs if posed), key=lambda pair: pair[0].select_get())


def _draw_objects(view: PhotoView, photo: Photo, names: bool) -> None:
    """A selected object is white on black, which shows on any photo, and its label is inverted."""
    labels = []
    for obj, posed in _shown_objects(photo):
        segments = _in_region(view, photo.viewpoint, outline(posed, photo.viewpoint.eye))
        if obj.select_get():
            canvas.lines(segments, canvas.SHADE, 5)
            canvas.lines(segments, canvas.WHITE, 2.2)
            colours: tuple[canvas.Colour, canvas.Colour] = canvas.SHADE, canvas.WHITE
        else:
            canvas.outlined(segments, (*obj.color[:3], 1))
            colours = (*np.add(obj.color[:3], 1) / 2, 1), canvas.SHADE
        if names and len(segments):
            text = posed.name if posed.score is None or photo.done else f"{posed.name} {posed.score:.2f}"
            corner = segments[..., 0].min(), segments[..., 1].max() + 7 * canvas.ui_scale()
            labels.append((text, corner, *colours))
    for label in labels:
        canvas.text(*label)


def _draw_side_views(photo: Photo, tool: Adjusting | None, free: Array) -> None:
    obj = active_object()
    if obj and (posed := objects.read(obj, photo.unit, quick=True)):
        views = tool.views if tool and tool.views else cloud.views_of(photo, posed, free)
        cloud.draw_side_views(photo, posed, views, handles=tool is not None)


def _draw_grid(view: PhotoView, viewpoint: Viewpoint) -> None:
    if viewpoint.table and not viewpoint.problem:
        segments, step = ground_grid(viewpoint)
        grid = _in_region(view, viewpoint, segments)
        canvas.lines(grid, (0, 0, 0, 0.2), 2.5)
        canvas.lines(grid, (0.3, 0.9, 1, 0.55), 1)
        canvas.lines(
            _in_region(view, viewpoint, np.array([[[0, 0, 0], [0, 0, 2 * step]]])), (0.2, 0.4, 1, 1), 2.5
        )


def _draw_hints(tool: Tool, free: Array) -> float:
    """Returns how far down they reach."""
    scale = canvas.ui_scale()
    margin, side = 8 * scale, _SKETCH * scale
    (step, keys), calibrating = tool.hints(), isinstance(tool, Calibrating)
    problem = tool.problem or ("" if tool.viewpoint.handles.wanted() else sentence(tool.viewpoint.problem))
    quality = " · ".join(tool.viewpoint.describe()) if calibrating and not tool.viewpoint.problem else ""
    step = "" if calibrating and problem else step
    parts = [(step, canvas.YELLOW), (problem, canvas.RED), (quality, canvas.WHITE), (keys, canvas.GREY)]
    left, top = free[0, 0] + margin, free[1, 1] - 26 * scale  # under the title
    bottom = top
    if tool.legend(np.array([left, top - side]), side):
        left, bottom = left + side + margin, top - side
    width = free[1, 0] - left - margin
    rows = [(row, colour) for words, colour in parts for row in canvas.wrapped([words], width)]
    for index, (row, colour) in enumerate(rows):
        canvas.text(row, (left, top - (13 + index * _LINE) * scale), colour)
    return float(min(bottom, top - len(rows) * _LINE * scale) - margin)


def _draw_magnifier(tool: Tool, pixel: Array, photo: Photo, view: PhotoView, free: Array) -> None:
    """A square diagonally above the pointer, on whichever side has room, and never above `free`."""
    side, at = round(_MAGNIFIER * canvas.ui_scale()), view.to_region(pixel)
    low = np.where(at + 1.3 * side < free[1], at + 0.3 * side, at - 1.3 * side)
    low = np.round(np.minimum(low, free[1] - side))
    scale, centre = view.scale * max(2, 3 * canvas.ui_scale() / view.scale[0]), low + side / 2
    inner = PhotoView(centre - (pixel + 0.5) * scale, scale)
    corners = low + canvas.SQUARE * side
    canvas.image(
        photo.image, tool.orientation, (inner.to_photo(corners) + 0.5) / tool.viewpoint.size, corners
    )
    with canvas.clipped(low, side):
        tool.draw(inner)
    arms = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[:, None] * np.array([[0.03], [0.12]]) * side
    for segments in (centre + arms, canvas.closed(corners)):
        canvas.lines(segments, canvas.SHADE, 3)
        canvas.lines(segments, canvas.WHITE, 1)
