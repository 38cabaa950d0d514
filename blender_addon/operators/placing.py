"""The tools that put objects on the table."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.blend.project import Photo
from ...annotate.objects import placing
from ...annotate.objects.resting import levelled
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ..viewport import canvas, sketches
from ..viewport.overlay import draw_outline
from ..viewport.view import PhotoView
from .base import Session, need_photo, push_undo, select_only
from .tool import Tool, ToolOperator

KINDS = [
    ("box", "Box", "Two ends of a top edge, then a bottom corner", "MESH_CUBE", 0),
    ("cylinder", "Cylinder", "Across the top, then the bottom rim", "MESH_CYLINDER", 1),
    ("lying", "Lying", "A cylinder on its side: along one side, then the other side", "MESH_CAPSULE", 2),
    ("sphere", "Sphere", "Three points of the outline", "MESH_UVSPHERE", 3),
]
_KEYS = {kind[0][0].upper(): kind[0] for kind in KINDS}
_STEPS = {
    "box": (
        "Click one end of a top edge.",
        "Click the other end of that edge, on the side that you see best.",
        "Click the bottom corner diagonally across that side.",
    ),
    "cylinder": (
        "Click the left end of the top rim.",
        "Click the right end of the top rim.",
        "Click anywhere on the bottom rim.",
    ),
    "lying": (
        "Click one end of a straight side of the outline.",
        "Click the other end of that side.",
        "Click anywhere on the opposite side.",
    ),
    "sphere": (
        "Click the outline.",
        "Click the outline a third of the way round.",
        "Click the outline once more.",
    ),
}


class Placing(Tool):
    """`preview` is the object as it would be placed now."""

    def enter(self, photo: Photo) -> None:
        super().enter(photo)
        if not self.viewpoint.table or self.viewpoint.problem:
            raise UserError("calibrate this photo first, so that the table is known")
        self.preview: PosedObject | None = None
        self.clicks: list[Array] = []

    def supports(self) -> list[PosedObject]:
        return [] if self.on_table else [obj for _, obj in need_photo()[1].arrangement.read()]

    def commit(self, obj: Any, drawn: bool) -> None:
        arrangement = need_photo()[1].arrangement
        arrangement.add(obj, resting=True, drawn=drawn)
        arrangement.settle([obj])
        select_only(obj)
        self.preview, self.clicks = None, []
        push_undo(f"Add {objects.name_of(obj)}")

    def draw(self, view: PhotoView) -> None:
        if self.preview:
            draw_outline(view, self.viewpoint, self.preview, canvas.YELLOW)
        elif self.clicks and self.pixel is not None:
            canvas.lines(view.to_region([[self.clicks[-1], self.pixel]]), canvas.YELLOW)
        for click in self.clicks:
            canvas.ring(view.to_region(click), canvas.YELLOW, 4)


class Drawing(Placing):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def solve(self, pixel: Array) -> PosedObject:
        rays = self.viewpoint.rays(np.array([*self.clicks, pixel]))
        return placing.draw_object(self.kind, self.viewpoint.eye, rays, self.supports())

    def move(self, pixel: Array) -> None:
        try:
            self.preview = self.solve(pixel) if len(self.clicks) == 2 else None
        except UserError:
            self.preview = None

    def release(self, pixel: Array) -> None:
        if len(self.clicks) < 2:
            self.clicks.append(pixel)
        else:
            self.commit(objects.build(self.solve(pixel), need_photo()[1].unit), drawn=True)

    def key(self, name: str) -> bool:
        if name in _KEYS:
            self.kind, self.clicks = _KEYS[name], []
        elif name in ("BACK_SPACE", "ctrl Z", "ESC") and self.clicks:
            self.clicks = [] if name == "ESC" else self.clicks[:-1]
        else:
            return False
        self.preview, self.problem = None, ""
        return True

    def hints(self) -> tuple[str, str]:
        keys = "B box · C cylinder · L lying · S sphere · Ctrl: on the table · Backspace: back · Esc: finish"
        return f"{len(self.clicks) + 1}. {_STEPS[self.kind][len(self.clicks)]}", keys

    def legend(self, low: Array, side: float) -> bool:
        sketches.draw_sketch(self.kind, len(self.clicks), low, side)
        return True


class Dropping(Placing):
    def __init__(self, entry: int) -> None:
        super().__init__()
        self.entry = entry
        self.obj = levelled(self.template()[1])

    def template(self) -> tuple[Any, PosedObject]:
        for obj, posed in need_photo()[0].known_objects.read():
            if posed.id == self.entry:
                return obj, posed
        raise UserError("that object is no longer in the list; choose another")

    def press(self, pixel: Array) -> None:
        self.move(pixel)
        self.clicks = [pixel] if self.preview else []

    def move(self, pixel: Array) -> None:
        eye, ray = self.viewpoint.eye, self.viewpoint.rays(pixel)
        try:
            if not self.clicks:
                self.preview = placing.drop_object(self.obj, eye, ray, self.supports())
            elif self.preview and np.linalg.norm(pixel - self.clicks[0]) > self.reach / 2:
                self.preview = placing.rotate_towards(self.preview, eye, ray)
        except UserError:
            self.preview = self.preview if self.clicks else None

    def release(self, pixel: Array) -> None:
        self.move(pixel)
        if self.preview and self.clicks:
            template, listed = self.template()
            obj = objects.duplicate(template)
            objects.move(obj, listed, self.preview, need_photo()[1].unit)
            self.commit(obj, drawn=False)
            Session.end()

    def key(self, name: str) -> bool:
        if name == "T" and self.pixel is not None:
            self.obj = placing.tip_over(self.obj)
            self.move(self.pixel)
        return name == "T"

    def magnifies(self) -> bool:
        return False

    def hints(self) -> tuple[str, str]:
        step = f"Press where {self.obj.name} fits, then drag along its long side to rotate it."
        return step, "T: tip it onto another side · Ctrl: on the table · Esc: cancel"


class Draw(ToolOperator, bpy.types.Operator):
    """Draw objects on the table or on each other, three clicks each (D)"""

    bl_idname, bl_label = "primitivepose.draw", "Draw"
    kind: bpy.props.EnumProperty(name="Shape", items=KINDS)

    def tool(self) -> Any:
        return Drawing(self.kind)


class Drop(ToolOperator, bpy.types.Operator):
    """Put this object on the photo: press to place it, and drag to rotate it"""

    bl_idname, bl_label = "primitivepose.drop", "Drop"
    entry: bpy.props.IntProperty(options={"HIDDEN"})

    def tool(self) -> Any:
        return Dropping(self.entry)
