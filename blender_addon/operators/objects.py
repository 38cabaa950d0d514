"""Operators for a photo's objects and the project's object list."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatVectorProperty, IntProperty, StringProperty

from ...annotate.blend import objects
from ...annotate.blend.project import scene_unit
from ...annotate.objects.placing import MIN_SIDE, SHAPE_NAMES, primitive_object
from ...geometry.errors import UserError
from ...system.wording import counted
from .base import Action, Dialog, need_photo
from .photos import previous_arrangement


def selected_meshes(context: Any) -> list[Any]:
    meshes = [obj for obj in context.view_layer.objects.selected if obj.type == "MESH"]
    if not meshes:
        raise UserError("select one or more meshes first")
    return meshes


class CopyPrevious(Action):
    """Add copies of the previous photo's objects (Shift V)"""

    bl_idname, bl_label = "primitivepose.copy_previous", "Copy Previous"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        count = photo.arrangement.copy_from(previous_arrangement(project, photo).arrangement)
        if not count:
            raise UserError("the previous photo has no objects to copy, or they are here already")
        self.tell(f"Copied {counted(count, 'object')}")


class UseSelected(Action):
    """Make the selected meshes objects of this photo"""

    bl_idname, bl_label = "primitivepose.use_selected", "Use Selected Meshes"

    def run(self, context: Any) -> None:
        arrangement = need_photo()[1].arrangement
        for obj in selected_meshes(context):
            if obj not in arrangement.objects:
                for collection in obj.users_collection:
                    collection.objects.unlink(obj)
                arrangement.add(obj)


class ListSelected(Action):
    """Put copies of the selected objects into the object list, with their names and sizes"""

    bl_idname, bl_label = "primitivepose.list_selected", "Add Selected to List"

    def run(self, context: Any) -> None:
        known = need_photo()[0].known_objects
        for obj in selected_meshes(context):
            known.add(objects.duplicate(obj))


class ListNew(Dialog, Action):
    """Put an object of known size into the object list"""

    bl_idname, bl_label = "primitivepose.list_new", "New Object of Known Size"
    title: StringProperty(name="Name")
    shape: EnumProperty(
        name="Shape", items=[(shape, name.title(), "") for shape, name in SHAPE_NAMES.items()]
    )
    size: FloatVectorProperty(name="Size", subtype="XYZ", unit="LENGTH", min=0, precision=4, step=0.1)

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "title")
        self.layout.row().prop(self, "shape", expand=True)
        sides = {"cuboid": ("Length", "Width", "Height"), "cylinder": ("Diameter", "", "Height")}
        for index, name in enumerate(sides.get(self.shape, ("Diameter",))):
            if name:
                self.layout.prop(self, "size", index=index, text=name)

    def run(self, context: Any) -> None:
        sides = {"cuboid": [0, 1, 2], "cylinder": [0, 0, 2], "sphere": [0, 0, 0]}[self.shape]
        size = np.array(self.size)[sides] * scene_unit(context.scene)
        if not ((size >= MIN_SIDE) & (size < 1e3)).all():
            raise UserError("give every side a length from 0.5 mm to 1 km")
        known = need_photo()[0].known_objects
        obj = objects.build(primitive_object(self.shape, size.tolist(), np.zeros(3)), known.unit)
        objects.rename(obj, self.title or SHAPE_NAMES[self.shape])
        known.add(obj)


class ListRemove(Action):
    """Take this object out of the list. Copies on photos stay"""

    bl_idname, bl_label = "primitivepose.list_remove", "Remove From List"
    entry: IntProperty(options={"HIDDEN"})

    def run(self, context: Any) -> None:
        known = need_photo()[0].known_objects.objects
        bpy.data.batch_remove([obj for obj in known if objects.label_of(obj).id == self.entry])
