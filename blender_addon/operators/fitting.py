"""The tools that work from a frame's depth: one click for an object, and three for the table."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...annotate.blend import objects
from ...annotate.blend.depth import read_cloud
from ...annotate.blend.project import Photo
from ...annotate.blend.tables import set_table
from ...annotate.depth.fitting import fit_at, refit
from ...annotate.depth.table import table_through
from ...annotate.objects.placing import pick
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.transforms import transform_points
from ...system.wording import counted
from ..viewport import canvas
from ..viewport.view import PhotoView
from .adjusting import Adjusting
from .base import Action, go_to, need_photo, push_undo, select_only
from .tool import Tool, ToolOperator


def _need_table(photo: Photo) -> None:
    read_cloud(photo)
    if not photo.viewpoint.table:
        raise UserError("no table was found in the depth; press Shift T and click three points on it")


class Fitting(Adjusting):
    """As `Adjusting`, but a click on a surface that is in no box yet gives it one."""

    advice = "Click an object that has no box. Drag a box or its rings to correct it."

    def enter(self, photo: Photo) -> None:
        super().enter(photo)
        _need_table(photo)

    def press_on_photo(self, pixel: Array) -> None:
        photo, viewpoint = need_photo()[1], self.viewpoint
        depth, arrangement = read_cloud(photo), photo.arrangement
        others = [obj for _, obj in arrangement.read()]
        point = depth.cloud.point_at(pixel / depth.step)
        in_world = None if point is None else transform_points(viewpoint.camera_to_world, point)
        boxed = in_world is None or in_world[2] < 0.01 or any(t.contains(in_world, 0.015) for t in others)
        if boxed and pick(others, viewpoint, pixel) is not None:
            super().press_on_photo(pixel)
            return
        posed = fit_at(depth.cloud, viewpoint.world_to_camera, pixel / depth.step, others)
        obj = arrangement.add(objects.build(posed, photo.unit), drawn=True)
        arrangement.rest_if_standing(obj)
        select_only(obj)
        push_undo(f"Fit {posed.name}")


class Levelling(Tool):
    """`clicks` are the pixels so far, and `points` what the depth has there."""

    shows_grid = True

    def enter(self, photo: Photo) -> None:
        super().enter(photo)
        read_cloud(photo)
        self.clicks: list[Array] = []
        self.points: list[Array] = []

    def release(self, pixel: Array) -> None:
        project, photo = need_photo()
        depth = read_cloud(photo)
        point = depth.cloud.point_at(pixel / depth.step)
        if point is None:
            raise UserError("there is no depth at that point; click another part of the table")
        self.clicks, self.points = [*self.clicks, pixel], [*self.points, point]
        if len(self.points) == 3:
            points, self.clicks, self.points = np.array(self.points), [], []
            set_table(project, photo, table_through(depth.cloud, points))
            go_to(project, photo)
            self.enter(photo)
            push_undo("Set the table")

    def key(self, name: str) -> bool:
        if name == "BACK_SPACE":
            self.clicks, self.points = self.clicks[:-1], self.points[:-1]
        return name == "BACK_SPACE"

    def magnifies(self) -> bool:
        return False

    def hints(self) -> tuple[str, str]:
        step = "If the grid does not lie on the table, click three points on it, far apart."
        return step, f"{len(self.clicks)} of 3 · Backspace: back · Esc: finish"

    def draw(self, view: PhotoView) -> None:
        for click in self.clicks:
            canvas.ring(view.to_region(click), canvas.YELLOW)


class FitObject(ToolOperator, bpy.types.Operator):
    """Click an object to fit a box, cylinder or sphere to its depth (F)"""

    bl_idname, bl_label = "primitivepose.fit", "Fit"

    def tool(self) -> Any:
        return Fitting()


class SetTable(ToolOperator, bpy.types.Operator):
    """Show the table that was found in the depth, and correct it with three clicks (Shift T)"""

    bl_idname, bl_label = "primitivepose.set_table", "Table From Depth"

    def tool(self) -> Any:
        return Levelling()


class Refit(Action):
    """Fit the selected objects to the depth in their boxes; with none selected, all (Shift F)"""

    bl_idname, bl_label = "primitivepose.refit", "Refit"
    ends_session = False

    def run(self, context: Any) -> None:
        photo = need_photo()[1]
        _need_table(photo)
        arrangement, cloud = photo.arrangement, read_cloud(photo).cloud
        posed = {obj: box for obj, box in arrangement.read() if not obj.parent}
        chosen, problems = [obj for obj in posed if obj.select_get()] or list(posed), []
        for obj in chosen:
            others = [box for other, box in posed.items() if other != obj]
            try:
                fitted = refit(cloud, photo.viewpoint.world_to_camera, posed[obj], others)
            except UserError as error:
                problems.append(str(error))
                continue
            objects.move(obj, posed[obj], fitted, photo.unit)
            objects.accept(obj)
            arrangement.rest_if_standing(obj)
            posed[obj] = fitted
        self.tell(f"Refitted {counted(len(chosen) - len(problems), 'object')}", problems)
