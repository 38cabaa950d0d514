"""The sidebar panel."""

from __future__ import annotations

from typing import Any

import bpy

from ..annotate.blend import KEY, adopt, objects
from ..annotate.blend.depth import loaded_cloud
from ..annotate.blend.detecting import MISSING
from ..annotate.blend.project import Photo, Project
from ..geometry.errors import UserError
from .operators.adjusting import Adjusting
from .operators.base import Session, active_object, current_photo, need_photo, sentence
from .operators.calibrating import Calibrating, shown_viewpoint
from .operators.detecting import Detection, preferences
from .operators.fitting import Fitting
from .operators.placing import KINDS, Drawing
from .viewport import canvas


def _button(layout: Any, name: str, text: str | None = None, icon: str = "NONE", **options: Any) -> Any:
    options |= {} if text is None else {"text": text}
    return layout.operator(f"primitivepose.{name}", icon=icon, **options)


def _paragraphs(layout: Any, context: Any, texts: list[str], alert: bool = False) -> None:
    column = layout.column(align=True)
    column.scale_y, column.alert = 0.8, alert
    width = context.region.width - 52 * canvas.ui_scale()
    for row in canvas.wrapped([sentence(text) for text in texts], width):
        column.label(text=row, translate=False)


class PRIMITIVEPOSE_UL_photos(bpy.types.UIList):
    def draw_item(
        self, context: Any, layout: Any, data: Any, item: Any, icon: int, owner: Any, active: str
    ) -> None:
        record = item[KEY]
        layout.label(text=record["name"], icon="CHECKMARK" if record["done"] else "DOT", translate=False)

    def filter_items(self, context: Any, data: Any, name: str) -> tuple[list[int], list[int]]:
        records, wanted = [image.get(KEY) for image in data.images], self.filter_name.casefold()
        shown = [self.bitflag_filter_item if r and wanted in r["name"].casefold() else 0 for r in records]
        order = sorted(
            range(len(records)), key=lambda index: tuple(records[index]["order"]) if records[index] else ()
        )
        return shown, sorted(range(len(order)), key=order.__getitem__)


class PRIMITIVEPOSE_MT_photos(bpy.types.Menu):
    bl_label = "Photos"

    def draw(self, context: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        for name in ("load", "mark_done", "add_camera", "join", "remove"):
            _button(self.layout, name)


class PRIMITIVEPOSE_MT_calibration(bpy.types.Menu):
    bl_label = "Calibration"

    def draw(self, context: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        for names in (
            ("split_calibration", "share_calibration"),
            ("type_intrinsics", "load_intrinsics", "clear_intrinsics"),
            ("set_table", "import_fspy"),
        ):
            for name in names:
                _button(self.layout, name)
            self.layout.separator()


class PRIMITIVEPOSE_MT_export(bpy.types.Menu):
    bl_label = "Export"

    def draw(self, context: Any) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        _button(self.layout, "export", "Export to Another Folder", "FILE_FOLDER").choose = True
        self.layout.prop(context.scene.primitivepose_fields, "only_done")
        self.layout.prop(context.scene.primitivepose_fields, "gt_yml")


class Sidebar:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "PrimitivePose"


class Section(Sidebar):
    bl_parent_id = "PRIMITIVEPOSE_PT_main"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return current_photo() is not None


class PRIMITIVEPOSE_PT_main(Sidebar, bpy.types.Panel):
    bl_label = "PrimitivePose"

    def draw(self, context: Any) -> None:
        layout, photo, fields = self.layout, current_photo(), context.scene.primitivepose_fields
        if photo is None:
            self.draw_start(context)
            return
        project = need_photo()[0]
        photos = project.photos
        layout.template_list(
            "PRIMITIVEPOSE_UL_photos", "", bpy.data, "images", fields, "photo", rows=3, maxrows=3
        )
        row = layout.row(align=True)
        _button(row, "step", "", "TRIA_LEFT").by = -1
        _button(row, "step", "", "TRIA_RIGHT").by = 1
        _button(row, "step", "Done, Next").done = True
        row.prop(fields, "done", text="", icon="CHECKMARK")
        _button(row, "look", "", "VIEW_CAMERA")
        row.menu("PRIMITIVEPOSE_MT_photos", text="", icon="DOWNARROW_HLT")
        views = len(project.sharing(photo, "objects"))
        status = f"Photo {photos.index(photo) + 1} of {len(photos)}, {sum(p.done for p in photos)} done"
        _paragraphs(layout, context, [status, f"{views} photos show these objects" if views > 1 else ""])
        row = layout.row(align=True)
        _button(row, "export", icon="EXPORT")
        row.menu("PRIMITIVEPOSE_MT_export", text="", icon="DOWNARROW_HLT")

    def draw_start(self, context: Any) -> None:
        try:
            project = Project.find()
        except UserError as error:
            _paragraphs(self.layout, context, [str(error)], alert=True)
            return
        if project and project.scene != context.scene:
            _paragraphs(self.layout, context, [f"The photos are in the scene {project.scene.name}"])
            return
        _button(self.layout, "load", icon="FILE_FOLDER")
        _button(self.layout, "import_fspy", icon="IMPORT")
        if adopt.can_adopt():
            _button(self.layout, "adopt", icon="OUTLINER_COLLECTION")


class PRIMITIVEPOSE_PT_calibration(Section, bpy.types.Panel):
    bl_label = "Calibration"

    def draw(self, context: Any) -> None:
        layout, fields, viewpoint = self.layout, context.scene.primitivepose_fields, shown_viewpoint()
        active = isinstance(Session.active, Calibrating)
        if active or not viewpoint.table or viewpoint.problem:
            layout.row().prop(fields, "method", expand=True)
            column = layout.column(align=True)
            for name in (
                ("first_side", "second_side") if fields.method == "rectangle" else ("length", "upright")
            ):
                column.prop(fields, name)
        row = layout.row(align=True)
        _button(row, "finish_calibration" if active else "calibrate", icon="GRID", depress=active)
        row.menu("PRIMITIVEPOSE_MT_calibration", text="", icon="DOWNARROW_HLT")
        project, photo = need_photo()
        served = len(project.sharing(photo, "camera"))
        _paragraphs(layout, context, [viewpoint.problem], alert=True)
        lines = [] if viewpoint.problem else viewpoint.describe()
        _paragraphs(layout, context, [*lines, f"Serves {served} photos" if served > 1 else ""])


class PRIMITIVEPOSE_PT_objects(Section, bpy.types.Panel):
    bl_label = "Objects"

    def draw(self, context: Any) -> None:
        layout, (project, photo) = self.layout, need_photo()
        self.draw_drafts(context, photo)
        tools = layout.column(align=True)
        tools.enabled = shown_viewpoint().table
        grid = tools.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for kind, name, _, icon, _ in KINDS:
            active = isinstance(Session.active, Drawing) and Session.active.kind == kind
            _button(grid, "draw", name, icon, depress=active).kind = kind
        known = project.record.get("known")
        entries = sorted(
            (objects.label_of(obj).id, objects.name_of(obj)) for obj in (known.objects if known else ())
        )
        for number, (entry, name) in enumerate(entries, start=1):
            row = layout.row(align=True)
            digit = row.row(align=True)
            digit.ui_units_x = 1.2
            _button(digit, "name_from_list", str(number)).number = number
            _button(row, "drop", name, "IMPORT", translate=False).entry = entry
            _button(row, "list_remove", "", "X").entry = entry
        row = layout.row(align=True)
        _button(row, "adjust", icon="ARROW_LEFTRIGHT", depress=type(Session.active) is Adjusting)
        _button(row, "copy_previous", "", "DUPLICATE")
        _button(row, "list_new", "", "ADD")
        _button(row, "list_selected", "", "BOOKMARKS")
        if active_object():
            self.draw_object(context.scene.primitivepose_fields)
        elif any(obj.type == "MESH" for obj in context.selected_objects):
            _button(layout, "use_selected")

    def draw_drafts(self, context: Any, photo: Photo) -> None:
        """What works from a frame's depth or its pair."""
        layout, run = self.layout, Detection.run
        if run:
            row = layout.row(align=True)
            row.label(text=f"Detected {run.total - len(run.waiting)} of {run.total}", icon="TIME")
            _button(row, "cancel_detection", "", "CANCEL")
        elif "source" in photo.record:
            row = layout.row(align=True)
            _button(row, "detect")
            if loaded_cloud(photo):
                _button(row, "fit", depress=isinstance(Session.active, Fitting))
                _button(row, "refit")
        _paragraphs(layout, context, [Detection.problem], alert=True)
        if Detection.problem == MISSING:
            layout.prop(preferences(), "program", text="")
        collection = photo.record.get("objects")
        if collection and any("score" in objects.label_of(obj).imported for obj in collection.all_objects):
            layout.prop(context.scene.primitivepose_fields, "lowest_score", slider=True)

    def draw_object(self, fields: Any) -> None:
        column = self.layout.column(align=True)
        column.prop(fields, "title", text="")
        column.prop(fields, "size", text="")
        row = column.row(align=True)
        resting = row.row(align=True)
        resting.enabled = shown_viewpoint().table
        resting.prop(fields, "resting", toggle=True)
        row.prop(fields, "labelled", toggle=True)
        _button(row, "next_shape")
        row = self.layout.split(factor=0.42)
        row.label(text="Symmetry")
        row.prop(fields, "symmetry", text="")
