"""Operators that import, share and split calibrations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from ...annotate.blend import adopt
from ...annotate.blend.project import Project
from ...annotate.fspy import UP_AXES
from ...annotate.viewpoint import Viewpoint
from ...dataset.files import read_json
from ...dataset.frame import camera_from_dict
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.units import UNITS
from .base import Action, Browse, Dialog, go_to, need_photo


def set_intrinsics(camera: Camera) -> None:
    project, photo = need_photo()
    old = photo.viewpoint
    if (camera.width, camera.height) != old.size:
        sizes = "{} x {}, and the photo is {} x {}".format(camera.width, camera.height, *old.size)
        raise UserError(f"that camera is for {sizes}; give the camera of this image size")
    table = old.table and camera == old.camera
    known = replace(old, camera=camera, lens="given", table=table, report=())
    project.calibrate(photo, known.solved(old.handles))


class FinishCalibration(Action):
    """Store the calibration (Enter)"""

    bl_idname, bl_label = "primitivepose.finish_calibration", "Finish"

    def run(self, context: Any) -> None:
        """Every action first ends the tool, which is all there is to do."""


class ImportFspy(Browse, Action):
    """Calibrate from an fSpy project or its JSON export"""

    bl_idname, bl_label = "primitivepose.import_fspy", "Import fSpy"
    needs_photo = False
    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: StringProperty(default="*.fspy;*.json", options={"HIDDEN"})
    unit: EnumProperty(
        name="Unit",
        description="The unit of a file that states none, such as fSpy's JSON",
        items=[("file", "From the file", ""), *((unit, unit, "") for unit in UNITS)],
    )
    up: EnumProperty(
        name="Up",
        description="The axis in fSpy that points up",
        items=[("auto", "Work it out", ""), *((axis, axis, "") for axis in UP_AXES)],
    )
    height: FloatProperty(
        name="Camera Height (m)",
        description="Above the table, for a project with no reference distance; 0 keeps the file's scale",
        min=0,
        precision=3,
        options={"SKIP_SAVE"},
    )

    def run(self, context: Any) -> None:
        unit, up = (None if choice in ("file", "auto") else choice for choice in (self.unit, self.up))
        loaded = adopt.import_fspy(Path(bpy.path.abspath(self.filepath)), unit, up, self.height or None)
        go_to(Project.ensure(), loaded.photos[0], refit=True)
        self.tell("Calibrated", loaded.notes)


class TypeIntrinsics(Dialog, Action):
    """Give the camera matrix of undistorted photos, in OpenCV's pixels, so that only the pose is solved"""

    bl_idname, bl_label = "primitivepose.type_intrinsics", "Type Intrinsics"
    fx: FloatProperty(name="fx", min=1, precision=3)
    fy: FloatProperty(name="fy", min=1, precision=3)
    cx: FloatProperty(name="cx", precision=3)
    cy: FloatProperty(name="cy", precision=3)

    def prepare(self) -> None:
        camera = need_photo()[1].viewpoint.camera
        self.fx, self.fy, self.cx, self.cy = camera.fx, camera.fy, camera.cx, camera.cy

    def run(self, context: Any) -> None:
        typed = {key: float(f"{getattr(self, key):.7g}") for key in ("fx", "fy", "cx", "cy")}
        set_intrinsics(replace(need_photo()[1].viewpoint.camera, **typed))  # type: ignore[arg-type]


class LoadIntrinsics(Browse, Action):
    """Take the intrinsics from a frame file, or from what `primitivepose camera` prints"""

    bl_idname, bl_label = "primitivepose.load_intrinsics", "Load Intrinsics"
    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def run(self, context: Any) -> None:
        data = read_json(Path(bpy.path.abspath(self.filepath)))
        data = data.get("camera", data) if isinstance(data, dict) else {}
        camera = camera_from_dict(data)
        if set(data) - set(vars(camera)):  # such as distortion, or a baseline in another unit
            raise UserError(
                "this is not a rectified camera of ours; load the frames of `primitivepose import`"
            )
        set_intrinsics(camera)


class ClearIntrinsics(Action):
    """Forget the known intrinsics, and solve the focal length from the handles"""

    bl_idname, bl_label = "primitivepose.clear_intrinsics", "Clear Intrinsics"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        project.calibrate(photo, Viewpoint.unknown(photo.viewpoint.size).solved(photo.viewpoint.handles))


class SplitCalibration(Action):
    """The camera moved here: give this photo, and the later ones that share its calibration, a new one"""

    bl_idname, bl_label = "primitivepose.split_calibration", "New Calibration From Here"

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        photos = project.sharing(photo, "camera")
        project.split_calibration(photos[photos.index(photo) :])
        go_to(project, photo)


class ShareCalibration(Dialog, Action):
    """Let this photo's calibration serve a range of photos"""

    bl_idname, bl_label = "primitivepose.share_calibration", "Use for Photos"
    first: IntProperty(name="From photo", min=1, default=1)
    last: IntProperty(name="To photo", min=1, default=1)

    def prepare(self) -> None:
        project, photo = need_photo()
        self.first, self.last = project.photos.index(photo) + 1, len(project.photos)

    def run(self, context: Any) -> None:
        project, photo = need_photo()
        wanted = project.photos[self.first - 1 : self.last]
        served = project.share_calibration(photo, wanted)
        skipped = f"{len(wanted) - served} are of another camera, by their size, intrinsics or shared objects"
        go_to(project, photo)
        self.tell(
            f"The calibration serves {served} of those photos", [skipped] if served < len(wanted) else []
        )
