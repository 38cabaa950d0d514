"""Operators that load photos and step through them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, StringProperty

from ...annotate.blend import adopt, loading
from ...annotate.blend.project import Photo, Project
from ...geometry.errors import UserError
from ...system.wording import counted
from .base import Action, Browse, Dialog, Session, go_to, need_photo
from .calibrating import Calibrating


def previous_arrangement(project: Project, photo: Photo) -> Photo:
    """The nearest earlier photo that shows other objects."""
    photos = project.photos
    for other in reversed(photos[: photos.index(photo)]):
        if other.arrangement != photo.arrangement:
            return other
    raise UserError("no photo with other objects comes before this one")


class Loader(Action):
    needs_photo = False

    def show(self, loaded: loading.Loaded) -> None:
        if not loaded.photos:
            raise UserError(loaded.notes[0] if loaded.notes else "those photos are in the project already")
        go_to(Project.ensure(), loaded.photos[0], refit=True)
        self.tell(f"Loaded {counted(len(loaded.photos), 'photo')}", loaded.notes)


class Load(Browse, Loader):
    """Add a folder of photos or frame files, or the files that you select: photos, frames or _gt.yml"""

    bl_idname, bl_label = "primitivepose.load", "Load Photos or Frames"
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})

    def run(self, context: Any) -> None:
        project = Project.ensure()
        if project.scene != context.scene:
            raise UserError(f"this file's photos are in the scene {project.scene.name}; switch to it")
        cube = context.scene.objects.get("Cube")
        if not project.current and cube and tuple(cube.dimensions) == (2, 2, 2) and not any(cube.location):
            cube.hide_viewport = True  # Blender's start-up cube would swallow the camera
        files = [file.name for file in self.files if file.name]
        self.show(loading.load(project, Path(bpy.path.abspath(self.directory)), files))


class AddCamera(Browse, Loader):
    """Add a folder with another camera's photos of the same arrangements, paired by name or by order"""

    bl_idname, bl_label = "primitivepose.add_camera", "Add Another Camera's Photos"
    needs_photo = True
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})

    def run(self, context: Any) -> None:
        self.show(loading.add_camera(need_photo()[0], Path(bpy.path.abspath(self.directory))))


class Adopt(Loader):
    """Take over this scene's POSE_OBJECTS, cameras and background photos. The originals stay, hidden"""

    bl_idname, bl_label = "primitivepose.adopt", "Adopt POSE_OBJECTS Scene"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return adopt.can_adopt()

    def run(self, context: Any) -> None:
        self.show(adopt.adopt_scene())


class Step(Action):
    """Go to another photo (Page Up, Page Down)"""

    bl_idname, bl_label = "primitivepose.step", "Step"
    ends_session = False
    by: IntProperty(default=1, options={"HIDDEN", "SKIP_SAVE"})
    done: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        if properties.done:
            return "Mark this photo as done and go to the next (Enter)"
        return (
            "Go to the next photo (Page Down)" if properties.by > 0 else "Go to the previous photo (Page Up)"
        )

    def run(self, context: Any) -> None:
        if isinstance(Session.active, Calibrating):
            Session.end()
        project, photo = need_photo()
        if self.done:
            photo.record["done"] = 1
        photos = project.photos
        index = photos.index(photo) + self.by
        if 0 <= index < len(photos):
            go_to(project, photos[index])
        else:
            self.tell(f"This is the {'first' if index < 0 else 'last'} photo")


class MarkDone(Dialog, Action):
    """Mark a range of photos as done. Shift Enter marks all that show these objects"""

    bl_idname, bl_label = "primitivepose.mark_done", "Mark Range Done"
    first: IntProperty(name="From photo", min=0, options={"SKIP_SAVE"})
    last: IntProperty(name="To photo", min=0, options={"SKIP_SAVE"})
    done: BoolProperty(name="Done", default=True, options={"SKIP_SAVE"})
    ask: BoolProperty(default=True, options={"HIDDEN", "SKIP_SAVE"})

    def prepare(self) -> None:
        project, photo = need_photo()
        photos, views = project.photos, project.sharing(photo, "objects")
        self.first, self.last = photos.index(views[0]) + 1, photos.index(views[-1]) + 1

    def invoke(self, context: Any, event: Any) -> set[str]:
        return super().invoke(context, event) if self.ask else self.execute(context)

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        photos = (
            project.photos[max(self.first - 1, 0) : self.last]
            if self.ask
            else project.sharing(photo, "objects")
        )
        for each in photos:
            each.record["done"] = int(self.done)
        self.tell(f"Marked {counted(len(photos), 'photo')} as {'done' if self.done else 'not done'}")


class Look(Action):
    """Look through the photo's camera; if you already do, through the next camera of these objects (V)"""

    bl_idname, bl_label = "primitivepose.look", "Look Through Camera"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        view = getattr(context.space_data, "region_3d", None)
        if view is None or view.view_perspective == "CAMERA":
            photos = project.sharing(photo, "objects")
            photo = photos[(photos.index(photo) + 1) % len(photos)]
        go_to(project, photo, refit=True)


class JoinPrevious(Action):
    """This photo shows the previous photo's objects from another place: share them"""

    bl_idname, bl_label = "primitivepose.join", "Same Objects, Other Camera"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        other = previous_arrangement(project, photo)
        if photo.arrangement.objects:
            raise UserError("this photo has objects of its own; delete them first")
        if photo.camera == other.camera:
            project.split_calibration([photo])
        project.join(photo, other)
        go_to(project, photo)


class Remove(Action):
    """Take this photo and its objects out of the project. Its file stays"""

    bl_idname, bl_label = "primitivepose.remove", "Remove Photo"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        photos = project.photos
        index = photos.index(photo)
        others = photos[index + 1 :] or photos[:index][::-1]
        if others:
            go_to(project, others[0])
        project.remove(photo)
