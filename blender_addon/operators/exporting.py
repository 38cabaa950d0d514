"""The export button."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from ...annotate.blend.exporting import Exported, chosen_photos, export_photos
from ...geometry.errors import UserError
from .base import Action, Session, leave_edit_mode, need_photo, sentence


def export_folder() -> str:
    """Where the last export went; empty before the first."""
    return bpy.path.abspath(need_photo()[0].record.get("out", ""))


class Export(Action):
    """Write a frame file and an overlay image for every photo"""

    bl_idname, bl_label, bl_options = "primitivepose.export", "Export Poses", {"REGISTER"}
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    choose: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})
    interactive: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return "Export to another folder" if properties.choose else cls.__doc__ or ""

    def invoke(self, context: Any, event: Any) -> set[str]:
        self.directory, self.interactive = export_folder(), True
        if self.directory and not self.choose:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> set[str]:
        Session.end()
        leave_edit_mode()
        try:
            self.steps = self.begin()
        except UserError as error:
            self.report({"ERROR"}, sentence(error))
            return {"CANCELLED"}
        if not self.interactive:
            while not (outcome := self.advance()):
                pass
            return outcome
        # One photo at each tick keeps the window alive, and lets Esc stop a long export.
        self.timer = context.window_manager.event_timer_add(0.001, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def begin(self) -> Iterator[Exported]:
        project, folder = need_photo()[0], self.directory or export_folder()
        if not folder:
            raise UserError("choose a folder to export to")
        photos = chosen_photos(project, bool(project.record.get("only_done")))
        self.out, self.total = Path(bpy.path.abspath(folder)).absolute(), len(photos)
        project.record["out"] = str(self.out)
        project.make_relative()
        self.results: list[Exported] = []
        return export_photos(photos, self.out, bool(project.record.get("gt_yml")))

    def advance(self) -> set[str]:
        """Export a photo. Returns the operator's outcome after the last, and until then nothing."""
        try:
            result = next(self.steps, None)
        except OSError as error:
            self.report({"ERROR"}, f"{error.filename}: {error.strerror}")
            return {"CANCELLED"}
        if result:
            self.results.append(result)
            return set()
        problems = [result.problem for result in self.results if result.problem]
        self.tell(
            f"Exported {len(self.results) - len(problems)} of {self.total} photos to {self.out}", problems
        )
        if problems and self.interactive:
            self.report({"ERROR"}, "\n".join(problems[:8]))  # only errors pop up
        return {"FINISHED"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type == "ESC":
            self.steps = iter(())
        outcome = self.advance() if event.type in ("TIMER", "ESC") else set()
        context.workspace.status_text_set(f"Exporting photo {len(self.results)} of {self.total}. Esc stops")
        if outcome:
            self.cancel(context)
        return outcome or {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        if hasattr(self, "timer"):
            context.window_manager.event_timer_remove(self.timer)
            context.workspace.status_text_set(None)
