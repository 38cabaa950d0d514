"""Operators that go through a photo's objects and correct what they are. A running tool stays on."""

from __future__ import annotations

from typing import Any, ClassVar

import bpy
from bpy.props import IntProperty

from ...annotate.blend import objects
from ...annotate.objects.labelling import coincide
from ...annotate.objects.placing import KIND_SHAPES, kind_of, reshaped
from ...geometry.errors import UserError
from ...geometry.raycast import silhouette_windows
from ...geometry.shapes import PosedObject
from .base import Action, active_object, need_photo, select_only


def in_view() -> list[Any]:
    """The objects that reach into the photo, and the selected ones, by id. A video has many others."""
    photo = need_photo()[1]
    camera, pose = photo.viewpoint.camera, photo.viewpoint.world_to_camera
    return [
        obj
        for obj, posed in photo.arrangement.read()
        if obj.visible_get()
        and (obj.select_get() or 0 not in silhouette_windows(camera, posed.transformed(pose))[1].shape)
    ]


class ObjectAction(Action):
    """Acts on the selected object. Without one, its key does what it does in Blender."""

    ends_session = False

    @classmethod
    def poll(cls, context: Any) -> bool:
        return active_object() is not None


class NextObject(Action):
    """Select the next or the previous object (Down, Up)"""

    bl_idname, bl_label = "primitivepose.next_object", "Next Object"
    ends_session = False
    by: IntProperty(default=1, options={"HIDDEN", "SKIP_SAVE"})

    def run(self, context: Any) -> None:
        shown = in_view()
        if shown:
            index = shown.index(obj) + self.by if (obj := active_object()) in shown else min(self.by, 0)
            select_only(shown[index % len(shown)])


class DeleteObject(ObjectAction):
    """Delete the selected objects, and select the next (X)"""

    bl_idname, bl_label = "primitivepose.delete", "Delete"

    def run(self, context: Any) -> None:
        arrangement, shown = need_photo()[1].arrangement, in_view()
        index = shown.index(active_object()) if active_object() in shown else 0
        following = [obj for obj in shown[index:] + shown[:index] if not obj.select_get()]
        bpy.data.batch_remove([obj for obj in arrangement.objects if obj.select_get()])
        if following:
            select_only(following[0])
        arrangement.settle()


class NextShape(ObjectAction):
    """Make the selected object a box, a standing cylinder, a lying cylinder or a sphere, in turn (C)"""

    bl_idname, bl_label = "primitivepose.next_shape", "Shape"
    last: ClassVar[tuple[PosedObject, PosedObject] | None] = None
    """What the round of shapes began with, and has led to; so a sphere does not come back as a cube."""

    def run(self, context: Any) -> None:
        obj, arrangement = active_object(), need_photo()[1].arrangement
        posed = objects.read(obj, arrangement.unit)
        if posed is None or obj.parent:
            raise UserError("only an object with faces and no parent can change its shape")
        first = self.last[0] if self.last and coincide(self.last[1], posed) else posed
        kinds = list(KIND_SHAPES)
        following = reshaped(first, kinds[(kinds.index(kind_of(posed)) + 1) % len(kinds)])
        objects.set_shape(obj, following, arrangement.unit)
        arrangement.settle([obj])
        NextShape.last = first, objects.read(obj, arrangement.unit) or following


class NameFromList(ObjectAction):
    """Give the selected object this name (1 to 9)"""

    bl_idname, bl_label = "primitivepose.name_from_list", "Name From List"
    number: IntProperty(min=1, default=1, options={"HIDDEN"})

    def run(self, context: Any) -> None:
        known = need_photo()[0].known_objects.number()
        if self.number > len(known):
            raise UserError(f"the object list has no entry {self.number}; add one with +")
        objects.rename(active_object(), objects.name_of(known[self.number - 1]))
        objects.accept(active_object())
