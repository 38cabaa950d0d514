"""The tool that places and drags calibration handles."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...annotate.blend import images
from ...annotate.blend.project import Photo, Project
from ...annotate.solving.snapping import snap_corner
from ...annotate.viewpoint import Handles, Viewpoint
from ...geometry.arrays import Array
from ...system.wording import counted
from ..viewport import canvas
from ..viewport.view import PhotoView
from .base import Session, need_photo, open_project
from .tool import Tool, ToolOperator

COLOURS = {
    "corners": canvas.YELLOW,
    "x": (1, 0.25, 0.3, 1),
    "y": (0.45, 0.95, 0.1, 1),
    "z": (0.25, 0.55, 1, 1),
    "length": canvas.YELLOW,
}
_KEYS = {"X": "x", "Y": "y", "Z": "z", "L": "length"}
_STEPS = {
    "corners": "Click the corners of a rectangle on the table, in order round it.",
    "x": "Drag along two or more parallel edges (x).",
    "y": "Drag along two or more level edges at right angles to those (y).",
    "z": "Drag along two or more upright edges (z).",
    "length": "Drag from one end of a known length to the other.",
    None: "Drag the handles until the grid lies flat on the table.",
}


class Calibrating(Tool):
    """`viewpoint` follows every drag, and is stored when the tool ends, unless Esc ends it."""

    shows_grid = busy = True

    def __init__(self) -> None:
        super().__init__()
        self.history: list[Viewpoint] = []
        self.grabbed: tuple[str, int] | None = None
        self.group: str | None = None
        self.rough: set[int] = set()

    def enter(self, photo: Photo) -> None:
        super().enter(photo)
        self.original = self.viewpoint

    def is_on(self, photo: Photo) -> bool:
        return photo.name == self.photo_name

    def change(self, handles: Handles) -> None:
        self.viewpoint = self.viewpoint.solved(handles)

    def finish(self) -> None:
        project = open_project()
        photo = next((p for p in project.photos if self.is_on(p)), None) if project else None
        if project and photo and photo.viewpoint.to_json() != self.viewpoint.to_json():
            store_calibration(project, photo, self.viewpoint)

    def nearest(self, pixel: Array) -> tuple[str, int] | None:
        distances = {
            (group, index): float(np.linalg.norm(pixel - point))
            for group, points in self.viewpoint.handles.shown().items()
            for index, point in enumerate(points)
        }
        return min(
            (key for key in distances if distances[key] < self.reach), key=distances.__getitem__, default=None
        )

    def adding(self) -> str | None:
        """The group that a press beside the handles adds to."""
        handles = self.viewpoint.handles
        return self.group if self.group in handles.shown() else handles.wanted()

    def press(self, pixel: Array) -> None:
        handles, group = self.viewpoint.handles, self.adding()
        self.history.append(self.viewpoint)
        # New lines often start at the end of another, so adding them comes before grabbing.
        self.grabbed = self.nearest(pixel) if group in (None, "corners") else None
        if self.grabbed:
            self.pixel = np.array(handles.points[self.grabbed[0]][self.grabbed[1]])
        elif group:
            points = [] if group == "length" else handles.shown()[group]
            points = points + [pixel.tolist()] * (1 if group == "corners" else 2)
            self.grabbed = group, len(points) - 1
            self.change(handles.with_points(group, points))
        else:
            self.history.pop()

    def move(self, pixel: Array) -> None:
        if self.grabbed:
            group, index = self.grabbed
            points = list(self.viewpoint.handles.points[group])
            points[index] = pixel.tolist()
            self.change(self.viewpoint.handles.with_points(group, points))

    def release(self, pixel: Array) -> None:
        self.move(pixel)
        if self.grabbed and self.grabbed[0] == "corners":
            (self.rough.discard if self.fine else self.rough.add)(self.grabbed[1])
            self.snap()
        elif self.grabbed:
            group, index = self.grabbed
            if np.linalg.norm(pixel - self.viewpoint.handles.points[group][index ^ 1]) < self.reach / 2:
                self.viewpoint = self.history.pop()  # a click that did not become a line
            elif group != "z" or len(self.viewpoint.handles.points[group]) >= 4:
                self.group = None
        self.grabbed = None

    def snap(self) -> None:
        """Once there are four, move the corners that were placed without Shift onto the photo's."""
        corners, photo = np.array(self.viewpoint.handles.points["corners"]), need_photo()[1]
        if len(corners) == 4 and not photo.blank and photo.image.size[0]:
            pixels = images.read_pixels(photo.image)
            for index in self.rough:
                corners[index] = snap_corner(pixels, corners, index)
            self.rough.clear()
            self.change(self.viewpoint.handles.with_points("corners", corners.tolist()))

    def key(self, name: str) -> bool:
        handles = self.viewpoint.handles
        if name in ("RET", "NUMPAD_ENTER"):
            if self.viewpoint.table and not self.viewpoint.problem:
                Session.end()
        elif name == "ESC":
            self.viewpoint = self.original
            Session.end()
        elif name in ("ctrl Z", "BACK_SPACE"):
            self.viewpoint = self.history.pop() if self.history else self.viewpoint
        elif name in _KEYS:
            self.group = _KEYS[name]
        elif name == "DEL":
            if self.pixel is not None and (near := self.nearest(self.pixel)):
                group, index = near
                kept = [p for i, p in enumerate(handles.points[group]) if i // 2 != index // 2]
                self.history.append(self.viewpoint)
                self.change(handles.with_points(group, [] if group == "corners" else kept))
        else:
            return False
        return True

    def hints(self) -> tuple[str, str]:
        lines = "X, Y, Z: one more line · L: length · " if self.viewpoint.handles.method == "lines" else ""
        return _STEPS[
            self.adding()
        ], f"Enter: finish · Esc: cancel · {lines}Del: remove · Shift: drag finely, no snapping · Wheel: zoom"

    def draw(self, view: PhotoView) -> None:
        for group, points in self.viewpoint.handles.shown().items():
            positions = view.to_region(np.reshape(points, (-1, 2)))
            if group == "corners":
                sides = canvas.closed(positions)[: len(points) - (len(points) < 4)]
                for side, axis in zip(sides, "xyxy", strict=False):
                    canvas.lines(side[None], COLOURS[axis])
            else:
                canvas.lines(positions.reshape(-1, 2, 2), COLOURS[group])
            for number, position in enumerate(positions, start=1):
                canvas.ring(position, COLOURS[group])
                if group == "corners":
                    canvas.text(str(number), position + 12 * canvas.ui_scale())


def shown_viewpoint() -> Viewpoint:
    """The current photo's, with what is being dragged."""
    return Session.active.viewpoint if isinstance(Session.active, Calibrating) else need_photo()[1].viewpoint


def store_calibration(project: Project, photo: Photo, viewpoint: Viewpoint) -> None:
    served = len(project.sharing(photo, "camera"))
    project.calibrate(photo, viewpoint)
    if kept := served - len(project.sharing(photo, "camera")):
        Session.notice = f"{counted(kept, 'finished photo')} kept the old calibration; see Use for Photos"


def change_handles(handles: Handles) -> None:
    if isinstance(Session.active, Calibrating):
        Session.active.history.append(Session.active.viewpoint)
        Session.active.change(handles)
    else:
        project, photo = need_photo()
        store_calibration(project, photo, photo.viewpoint.solved(handles))


class Calibrate(ToolOperator, bpy.types.Operator):
    """Place and drag handles on the photo to find the camera and the table"""

    bl_idname, bl_label, bl_options = "primitivepose.calibrate", "Calibrate", {"UNDO"}

    def tool(self) -> Any:
        return Calibrating()
