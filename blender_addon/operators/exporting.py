"""The export button."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from ...annotate.blend.exporting import start_export
from ...geometry.errors import UserError
from .base import Action, need_photo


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

    def run(self, context: Any) -> set[str] | None:
        project, folder = need_photo()[0], self.directory or export_folder()
        if not folder:
            raise UserError("choose a folder to export to")
        self.out = Path(bpy.path.abspath(folder)).absolute()
        only_done, gt_yml = (bool(project.record.get(key)) for key in ("only_done", "gt_yml"))
        self.total, self.steps = start_export(project, self.out, only_done, gt_yml)
        project.record["out"] = str(self.out)
        project.make_relative()
        self.results: list[str] = [] if self.interactive else list(self.steps)
        if not self.interactive:
            return self.finish()
        # One photo at each tick keeps the window alive, and lets Esc stop a long export.
        self.timer = context.window_manager.event_timer_add(0.001, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def finish(self) -> set[str]:
        problems = list(filter(None, self.results))
        exported = len(self.results) - len(problems)
        self.tell(f"Exported {exported} of {self.total} photos to {self.out}", problems)
        if problems and self.interactive:
            self.report({"ERROR"}, "\n".join(problems[:8]))  # only errors pop up
        return {"FINISHED"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type == "TIMER":
            self.results.append(next(self.steps))
        if event.type == "ESC" or len(self.results) == self.total:
            self.cancel(context)
            return self.finish()
        context.workspace.status_text_set(f"Exporting photo {len(self.results)} of {self.total}. Esc stops")
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        if hasattr(self, "timer"):
            context.window_manager.event_timer_remove(self.timer)
            context.workspace.status_text_set(None)
