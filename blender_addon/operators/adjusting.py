"""The tool that slides and rotates objects and pulls their sides, on the photo and in the side views."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.blend.project import Photo
from ...annotate.depth.side_views import SideView
from ...annotate.depth.table import up_from_boxes
from ...annotate.objects import placing
from ...annotate.objects.resting import lowest
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.transforms import transform_points
from ..viewport import canvas, cloud
from ..viewport.view import PhotoView
from .base import active_object, need_photo, push_undo, select_only
from .tool import Tool, ToolOperator


class Adjusting(Tool):
    """`drag` gives the object for each pixel that the pointer moves to, and `before` is what it was.

    `start` is the pixel pressed, until the pointer leaves it. `views` are the side views as they were then,
    since they must hold still under the pointer.
    """

    drag: Callable[[Array], PosedObject] | None = None
    before: PosedObject | None = None
    views: list[SideView] | None = None
    start: Array | None = None
    pulling = False
    advice = "Drag an object to slide it, or a ring to move that side."

    def enter(self, photo: Photo) -> None:
        super().enter(photo)
        self.let_go()

    def selected(self) -> tuple[Any, PosedObject] | None:
        obj = active_object()
        posed = objects.read(obj, need_photo()[1].unit) if obj and not obj.parent else None
        return (obj, posed) if posed else None

    def up(self) -> Array:
        """The table's normal or, while that is unknown, the direction in which the boxes stand."""
        if self.viewpoint.table:
            return np.array([0.0, 0.0, 1.0])
        pose = self.viewpoint.world_to_camera
        return (
            up_from_boxes([obj.transformed(pose) for _, obj in need_photo()[1].arrangement.read()])
            @ pose[:3, :3]
        )

    def handles(self) -> dict[placing.Side, Array]:
        """The pixel at the middle of each side that can be pulled."""
        pixels = {}
        if pair := self.selected():
            obj, resting = pair[1], objects.label_of(pair[0]).resting
            for axis, sign in itertools.product(range(3), (-1, 1)):
                normal = sign * obj.rotation[:, axis]
                middle = obj.translation + normal * obj.size[axis] / 2
                in_camera = transform_points(self.viewpoint.world_to_camera, middle)
                if in_camera[2] > 0 and not (resting and normal[2] < -0.9):
                    pixels[axis, sign] = self.viewpoint.camera.project(in_camera)
        return pixels

    def press(self, pixel: Array) -> None:
        if self.drag is None and not (self.grab_in_side_view(pixel) or self.grab_side(pixel)):
            self.press_on_photo(pixel)

    def grab_in_side_view(self, pixel: Array) -> bool:
        pair, screen = self.selected(), self.screen
        if pair is None or screen is None:
            return False
        views, start = cloud.views_of(need_photo()[1], pair[1], self.free), screen.to_region(pixel)
        view = next((view for view in views if view.holds(start)), None)
        if view:
            self.before, self.start, self.views = pair[1], pixel, views
            self.drag = lambda to: view.dragged(start, screen.to_region(to), 7 * canvas.ui_scale())
        return view is not None

    def grab_side(self, pixel: Array) -> bool:
        handles, pair = self.handles(), self.selected()
        distances = {side: float(np.linalg.norm(at - pixel)) for side, at in handles.items()}
        if pair is None or min(distances.values(), default=np.inf) > self.reach / 2:
            return False
        side, viewpoint = min(distances, key=distances.__getitem__), self.viewpoint
        self.pixel = self.start = handles[side]
        self.before, self.pulling = pair[1], True
        self.drag = lambda to: placing.pull_side(pair[1], *side, viewpoint.eye, viewpoint.rays(to))
        return True

    def press_on_photo(self, pixel: Array) -> None:
        pairs = [pair for pair in need_photo()[1].arrangement.read() if pair[0].visible_get()]
        index = placing.pick([obj for _, obj in pairs], self.viewpoint, pixel)
        if index is not None:
            select_only(pairs[index][0])
            self.begin(placing.slide, pixel)

    def begin(self, motion: Callable[[PosedObject, Array, Array, Array], PosedObject], pixel: Array) -> None:
        if pair := self.selected():
            self.before, self.start, up, viewpoint = pair[1], pixel, self.up(), self.viewpoint
            self.drag = lambda to: motion(pair[1], up, viewpoint.eye, viewpoint.rays(np.array([pixel, to])))

    def move(self, pixel: Array) -> None:
        if self.drag and (self.start is None or (pixel != self.start).any()):
            self.start = None
            with contextlib.suppress(UserError):  # the pointer is past the horizon
                self.put(self.drag(pixel))

    def put(self, posed: PosedObject) -> None:
        if (pair := self.selected()) and self.before:
            arrangement = need_photo()[1].arrangement
            lifted = abs(lowest(posed) - lowest(self.before)) > 1e-4
            if self.views and (lifted or np.abs(posed.rotation[2]).max() < 1 - 1e-8):
                objects.relabel(pair[0], resting=False)
            objects.move(*pair, posed, arrangement.unit)
            arrangement.settle([pair[0]])

    def release(self, pixel: Array) -> None:
        self.move(pixel)
        pair = self.selected()
        if pair and self.before and not np.allclose(pair[1].corners(), self.before.corners(), atol=1e-6):
            objects.accept(pair[0])
            push_undo("Adjust object")
        self.let_go()

    def let_go(self) -> None:
        self.drag, self.before, self.views, self.pulling = None, None, None, False

    def key(self, name: str) -> bool:
        if self.drag and self.before:  # any other key waits, since it might take the object away
            if name == "ESC":
                self.put(self.before)
                self.let_go()
            return True
        if name == "R" and self.pixel is not None:
            self.begin(placing.spin, self.pixel)
        return name == "R"

    def magnifies(self) -> bool:
        return self.pulling

    def hints(self) -> tuple[str, str]:
        if self.drag and not self.pressed:
            return "Move the pointer round the object, then click.", "Esc: cancel"
        return self.advice, "R: rotate · X: delete · C: shape · Shift F: refit · ↓ ↑: next · Esc: finish"

    def draw(self, view: PhotoView) -> None:
        for pixel in self.handles().values():
            canvas.ring(view.to_region(pixel), canvas.WHITE, 4)


class Adjust(ToolOperator, bpy.types.Operator):
    """Slide objects along the table, and pull their sides one at a time (E)"""

    bl_idname, bl_label = "primitivepose.adjust", "Adjust"

    def tool(self) -> Any:
        return Adjusting()
