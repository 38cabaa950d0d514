"""What the add-on draws over the photo: boxes, ground grid, the tool's marks, hints and a magnifier."""

from __future__ import annotations

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.blend.project import Photo
from ...annotate.objects.meshes import outline
from ...annotate.viewpoint import Viewpoint, ground_grid
from ...dataset.draw import project_segments
from ...geometry.arrays import Array
from ...geometry.shapes import PosedObject
from ...geometry.transforms import transform_points
from ..operators.base import Session, current_photo, sentence
from ..operators.calibrating import Calibrating
from ..operators.tool import Tool
from . import canvas
from .view import PhotoView, free_rectangle

_MAGNIFIER, _LINE, _SKETCH = 150, 18, 76  # sizes on screen, before the interface's scale


def draw_viewport() -> None:
    """The draw handler."""
    context, photo = bpy.context, current_photo()
    view = PhotoView.of(context, photo) if photo and context.space_data.overlay.show_overlays else None
    if photo and view:
        draw_photo(photo, view, free_rectangle(context.area))


def draw_photo(photo: Photo, view: PhotoView, free: Array) -> None:
    """Everything, within the corners `free` (2, 2) of the region."""
    tool = Session.active if isinstance(Session.active, Tool) else None
    if isinstance(tool, Calibrating):
        _draw_grid(view, tool.viewpoint)
    else:
        _draw_objects(view, photo, names=tool is None)
    if tool:
        tool.draw(view)
        _draw_hints(tool, free)
        if tool.pixel is not None and tool.magnifies() and not photo.blank and photo.image.size[0]:
            _draw_magnifier(tool, tool.pixel, photo, view, free)
    title = (
        photo.name
        + " · done" * photo.done
        + " · file missing" * (not photo.blank and not photo.image.size[0])
    )
    canvas.text(title, (free[0, 0] + 10 * canvas.ui_scale(), free[1, 1] - 20 * canvas.ui_scale()))


def draw_outline(view: PhotoView, viewpoint: Viewpoint, obj: PosedObject, colour: canvas.Colour) -> Array:
    """Draw an object, and return the segments in the region."""
    segments = _in_region(view, viewpoint, outline(obj, viewpoint.eye))
    canvas.lines(segments, (0, 0, 0, 0.35), 2.6)
    canvas.lines(segments, colour, 1.2)
    return segments


def _in_region(view: PhotoView, viewpoint: Viewpoint, segments: Array) -> Array:
    in_camera = transform_points(viewpoint.world_to_camera, segments)
    return view.to_region(project_segments(viewpoint.camera, in_camera))


def _draw_objects(view: PhotoView, photo: Photo, names: bool) -> None:
    collection = photo.record.get("objects")
    for obj in collection.all_objects if collection else ():
        posed = (
            objects.read(obj, photo.unit, quick=True) if obj.type == "MESH" and obj.visible_get() else None
        )
        if posed:
            segments = draw_outline(view, photo.viewpoint, posed, (*obj.color[:3], 1))
            if names and len(segments):
                top = max(segments.reshape(-1, 2), key=lambda point: point[1])
                canvas.text(posed.name, top + 7 * canvas.ui_scale(), (*np.add(obj.color[:3], 1) / 2, 1))


def _draw_grid(view: PhotoView, viewpoint: Viewpoint) -> None:
    if viewpoint.table and not viewpoint.problem:
        segments, step = ground_grid(viewpoint)
        grid = _in_region(view, viewpoint, segments)
        canvas.lines(grid, (0, 0, 0, 0.2), 2.5)
        canvas.lines(grid, (0.3, 0.9, 1, 0.55), 1)
        canvas.lines(
            _in_region(view, viewpoint, np.array([[[0, 0, 0], [0, 0, 2 * step]]])), (0.2, 0.4, 1, 1), 2.5
        )


def _draw_hints(tool: Tool, free: Array) -> None:
    scale = canvas.ui_scale()
    margin, side = 8 * scale, _SKETCH * scale
    (step, keys), calibrating = tool.hints(), isinstance(tool, Calibrating)
    problem = tool.problem or ("" if tool.viewpoint.handles.wanted() else sentence(tool.viewpoint.problem))
    quality = " · ".join(tool.viewpoint.describe()) if calibrating and not tool.viewpoint.problem else ""
    step = "" if calibrating and problem else step
    parts = [(step, canvas.YELLOW), (problem, canvas.RED), (quality, canvas.WHITE), (keys, canvas.GREY)]
    left, top = free[0, 0] + margin, free[1, 1] - 26 * scale  # under the title
    if tool.legend(np.array([left, top - side]), side):
        left += side + margin
    width = free[1, 0] - left - margin
    rows = [(row, colour) for words, colour in parts for row in canvas.wrapped([words], width)]
    for index, (row, colour) in enumerate(rows):
        canvas.text(row, (left, top - (13 + index * _LINE) * scale), colour)


def _draw_magnifier(tool: Tool, pixel: Array, photo: Photo, view: PhotoView, free: Array) -> None:
    """A square diagonally above the pointer, on whichever side has room."""
    side, at = round(_MAGNIFIER * canvas.ui_scale()), view.to_region(pixel)
    low = np.round(np.where(at + 1.3 * side < free[1], at + 0.3 * side, at - 1.3 * side))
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
