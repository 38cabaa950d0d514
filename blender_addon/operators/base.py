"""What all operators share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import bpy

from ...annotate.blend.depth import loaded_cloud
from ...annotate.blend.project import Photo, Project
from ...annotate.blend.tables import open_depth
from ...geometry.errors import UserError, describe_os_error
from ..viewport.view import look_at_photo


def open_project() -> Project | None:
    """The project, if it belongs to the scene on show and this version can read it."""
    try:
        project = Project.find()
    except UserError:
        return None
    return project if project and project.scene == bpy.context.scene else None


def current_photo() -> Photo | None:
    project = open_project()
    return project.current if project else None


def need_photo() -> tuple[Project, Photo]:
    project, photo = open_project(), current_photo()
    if project is None or photo is None:
        raise UserError("load photos first")
    return project, photo


def active_object() -> Any:
    """The active object, if it is one of the photo's and selected."""
    obj, photo = bpy.context.view_layer.objects.active, current_photo()
    collection = photo.record.get("objects") if photo else None
    if obj and collection and obj.type == "MESH" and obj.select_get() and obj.visible_get():
        return obj if obj in collection.all_objects.values() else None
    return None


def viewports() -> list[Any]:
    screens = [window.screen for window in bpy.context.window_manager.windows]
    return [area for screen in screens for area in screen.areas if area.type == "VIEW_3D"]


def go_to(project: Project, photo: Photo, refit: bool = False) -> None:
    """Show a photo in the viewport that the user is in, or else in the first."""
    leave_edit_mode()
    last = project.current
    refit = refit or last is None or last.viewpoint.size != photo.viewpoint.size
    had_cloud = bool(last and loaded_cloud(last))
    open_photo(project, photo)
    project.show(photo)
    refit = refit or had_cloud != bool(loaded_cloud(photo))
    areas = viewports()
    for area in [bpy.context.area] if bpy.context.area in areas else areas[:1]:
        look_at_photo(area, photo, refit)


def open_photo(project: Project, photo: Photo) -> None:
    """Read its depth. A photo whose depth is missing or damaged still opens, and says so."""
    Session.notice = ""
    try:
        open_depth(project, photo)
    except UserError as error:
        Session.notice = str(error)


def leave_edit_mode() -> None:
    if bpy.context.mode != "OBJECT" and bpy.ops.object.mode_set.poll():
        bpy.ops.object.mode_set(mode="OBJECT")


def select_only(obj: Any) -> None:
    layer = bpy.context.view_layer
    layer.update()
    for other in list(layer.objects.selected):
        other.select_set(False)
    obj.select_set(True)
    layer.objects.active = obj


def push_undo(message: str) -> None:
    """Record an undo step from a tool that goes on afterwards."""
    if bpy.ops.ed.undo_push.poll():
        bpy.ops.ed.undo_push(message=message)


def sentence(message: object) -> str:
    text = str(message)
    return text[:1].upper() + text[1:] if text.split(" ")[0].isalpha() else text


class Session:
    """Something that goes on in the viewport between operators. One is `active` at a time.

    `notice` stands beside the photo's name.
    """

    active: ClassVar[Session | None] = None
    notice: ClassVar[str] = ""

    @property
    def busy(self) -> bool:
        """Whether it would lose work if the photo changed under it now."""
        return False

    @property
    def running(self) -> bool:
        return Session.active is self

    def finish(self) -> None:
        """Store what is not stored yet."""

    @staticmethod
    def end() -> None:
        session, Session.active = Session.active, None
        if session:
            session.finish()


class Action(bpy.types.Operator):
    """An undoable operator that works from any mode, and reports a user's mistake in one line."""

    bl_options: ClassVar[set[str]] = {"UNDO"}
    needs_photo = True
    ends_session = True

    @classmethod
    def poll(cls, context: Any) -> bool:
        return not cls.needs_photo or current_photo() is not None

    def execute(self, context: Any) -> set[str]:
        try:
            if self.ends_session:
                Session.end()
            leave_edit_mode()
            outcome = self.run(context)
        except (UserError, OSError) as error:
            self.report(
                {"ERROR"}, sentence(describe_os_error(error) if isinstance(error, OSError) else error)
            )
            return {"CANCELLED"}
        for area in viewports():
            area.tag_redraw()
        return outcome or {"FINISHED"}

    def run(self, context: Any) -> set[str] | None:
        """Do the work. An operator that goes on afterwards returns its state."""
        raise NotImplementedError

    def tell(self, summary: str, notes: Sequence[str] = ()) -> None:
        """Report an outcome. Each note also goes to the Info editor, and the first to the status bar."""
        for note in notes[1:]:
            self.report({"WARNING"}, sentence(note))
        more = f" ({len(notes) - 1} more in the Info editor)" if len(notes) > 1 else ""
        self.report(
            {"WARNING" if notes else "INFO"}, f"{summary}. {sentence(notes[0])}{more}" if notes else summary
        )


class Browse:
    """Mixed into an operator that starts with the file browser."""

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class Dialog:
    """Mixed into an operator that asks for its properties, which `prepare` may fill in."""

    def prepare(self) -> None:
        pass

    def invoke(self, context: Any, event: Any) -> set[str]:
        self.prepare()
        return context.window_manager.invoke_props_dialog(self)
