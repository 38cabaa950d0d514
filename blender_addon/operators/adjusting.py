"""The tool that slides objects and pulls their sides, one at a time."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.objects import placing
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.transforms import transform_points
from ..fields import active_object
from ..viewport import canvas
from ..viewport.view import PhotoView
from .base import need_photo, push_undo, select_only
from .tool import Tool, ToolOperator

Side = tuple[int, int]


class Adjusting(Tool):
    """`grip` is the object as it was at the press, the pixel pressed, and the side that is held, if any."""

    grip: tuple[PosedObject, Array, Side | None] | None = None

    def selected(self) -> tuple[Any, PosedObject] | None:
        obj = active_object()
        posed = objects.read(obj, need_photo()[1].unit) if obj and not obj.parent else None
        return (obj, posed) if posed else None

    def handles(self) -> dict[Side, Array]:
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
        handles = self.handles()
        distances = {side: np.linalg.norm(at - pixel) for side, at in handles.items()}
        side = min(
            (s for s in handles if distances[s] < self.reach / 2), key=distances.__getitem__, default=None
        )
        if side:
            self.pixel = pixel = handles[side]
        else:
            pairs = [pair for pair in need_photo()[1].arrangement.read() if pair[0].visible_get()]
            index = placing.pick([obj for _, obj in pairs], self.viewpoint, pixel)
            if index is None:
                return
            select_only(pairs[index][0])
        pair = self.selected()
        self.grip = (pair[1], pixel, side) if pair else None

    def move(self, pixel: Array) -> None:
        pair = self.selected() if self.grip else None
        if not (self.grip and pair) or (pixel == self.grip[1]).all():
            return
        (start, pressed, side), eye = self.grip, self.viewpoint.eye
        first, now = self.viewpoint.rays(np.array([pressed, pixel]))
        try:
            if side:
                obj = placing.pull_side(start, *side, eye, now)
            else:
                before, after = (placing.on_level(eye, ray, start.translation[2]) for ray in (first, now))
                obj = replace(start, translation=start.translation + after - before)
        except UserError:
            return
        arrangement = need_photo()[1].arrangement
        objects.move(*pair, obj, arrangement.unit)
        arrangement.settle([pair[0]])

    def release(self, pixel: Array) -> None:
        self.move(pixel)
        if self.grip:
            push_undo("Adjust object")
        self.grip = None

    def magnifies(self) -> bool:
        return bool(self.grip and self.grip[2])

    def hints(self) -> tuple[str, str]:
        step = "Drag an object to slide it, or one of its rings to move that side."
        return step, "R: rotate · X: delete · Shift: drag finely · Wheel: zoom · Esc: finish"

    def draw(self, view: PhotoView) -> None:
        for pixel in self.handles().values():
            canvas.ring(view.to_region(pixel), canvas.WHITE, 4)


class Adjust(ToolOperator, bpy.types.Operator):
    """Slide objects along the table, and pull their sides one at a time (E)"""

    bl_idname, bl_label = "primitivepose.adjust", "Adjust"

    def tool(self) -> Any:
        return Adjusting()
