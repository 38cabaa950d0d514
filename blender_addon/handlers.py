"""What happens when objects move, and when a file is saved or opened."""

from __future__ import annotations

from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..annotate.blend.depth import loaded_cloud
from .operators.base import Session, current_photo, open_photo, open_project
from .operators.calibrating import Calibrating
from .operators.detecting import Detection


@persistent
def keep_resting(scene: Any, depsgraph: Any) -> None:
    """Objects settle as Blender's own tools move, add or delete them."""
    photo = current_photo()
    collection = photo.record.get("objects") if photo else None
    if photo and collection and bpy.context.mode == "OBJECT":
        members = set(collection.all_objects)
        changed = {
            u.id.original for u in depsgraph.updates if u.is_updated_transform or u.is_updated_geometry
        }
        if changed & members or collection in changed:
            photo.arrangement.settle(changed)


@persistent
def before_save(*_: Any) -> None:
    if isinstance(Session.active, Calibrating):
        Session.active.finish()
    if project := open_project():
        project.make_relative()


@persistent
def after_save(*_: Any) -> None:
    """Paths can be relative only once the file has a place, so its first save is made twice."""
    project, preferences = open_project(), bpy.context.preferences.filepaths
    if project and project.make_relative():
        backups, preferences.save_version = preferences.save_version, 0
        try:
            bpy.ops.wm.save_mainfile()
        finally:
            preferences.save_version = backups


@persistent
def before_load(*_: Any) -> None:
    Session.active = None
    Detection.stop()


@persistent
def read_depth_again(*_: Any) -> None:
    """Opening a file or undoing a step brings another photo, whose cloud must be ready for drawing."""
    project = open_project()
    if project and project.current and not loaded_cloud(project.current):
        open_photo(project, project.current)


HANDLERS = {
    "depsgraph_update_post": keep_resting,
    "save_pre": before_save,
    "save_post": after_save,
    "load_pre": before_load,
    "load_post": read_depth_again,
    "undo_post": read_depth_again,
    "redo_post": read_depth_again,
}
