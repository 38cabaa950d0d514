"""The Detect button. The detector runs beside Blender, and a timer brings in its results."""

from __future__ import annotations

from typing import Any, ClassVar

import bpy
from bpy.props import StringProperty

from ...annotate.blend.detecting import MISSING, DetectionRun, find_program, wanting_drafts
from ...geometry.errors import UserError
from .base import Action, Session, go_to, need_photo, open_project, push_undo, viewports

_ADDON = __name__.rpartition(".blender_addon")[0]
_POLL_SECONDS = 0.3


class Preferences(bpy.types.AddonPreferences):
    bl_idname = _ADDON
    program: StringProperty(
        name="primitivepose",
        description="The program that Detect runs, such as .venv/bin/primitivepose; by default from the PATH",
        subtype="FILE_PATH",
    )

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "program")


def preferences() -> Any:
    return bpy.context.preferences.addons[_ADDON].preferences


class Detection:
    """The one `run` that is under way, and the `problem` with which the last one ended."""

    run: ClassVar[DetectionRun | None] = None
    problem = ""

    @staticmethod
    def stop() -> None:
        if Detection.run:
            Detection.run.stop()
        Detection.run = None
        if bpy.app.timers.is_registered(collect_drafts):
            bpy.app.timers.unregister(collect_drafts)


def collect_drafts() -> float | None:
    """The timer. It waits while the user is in another scene or mode, or in the middle of a tool's step."""
    run, project = Detection.run, open_project()
    if run is None:
        return None
    if project is None or bpy.context.mode != "OBJECT" or (Session.active and Session.active.busy):
        return _POLL_SECONDS
    status = run.process.poll()
    try:
        served = run.collect(project)
        if project.current in served and project.current:
            go_to(project, project.current)
        if served:
            push_undo("Detect")
        if status:
            Detection.problem = run.problem()
    except UserError as error:
        Detection.problem = str(error)
    for area in viewports():
        area.tag_redraw()
    Detection.run = run if status is None else None
    return _POLL_SECONDS if status is None else None


class Detect(Action):
    """Draft the objects of the unfinished photos that have none, with the installed primitivepose"""

    bl_idname, bl_label = "primitivepose.detect", "Detect"

    def run(self, context: Any) -> None:
        if Detection.run:
            raise UserError("the detector is running already")
        program = find_program(bpy.path.abspath(preferences().program))
        Detection.problem = "" if program else MISSING
        if program is None:
            raise UserError(f"{MISSING}, under the button")
        Detection.run = DetectionRun(program, wanting_drafts(need_photo()[0]))
        bpy.app.timers.register(collect_drafts, first_interval=_POLL_SECONDS)


class CancelDetection(Action):
    """Stop the detector. The drafts so far stay"""

    bl_idname, bl_label = "primitivepose.cancel_detection", "Cancel"
    ends_session = False

    def run(self, context: Any) -> None:
        Detection.stop()
