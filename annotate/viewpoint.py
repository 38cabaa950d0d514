"""A camera as the add-on keeps it: its solution, and the handles that it was solved from. NumPy only."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

import numpy as np

from ..dataset.frame import Frame, camera_from_dict, camera_to_dict
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..geometry.transforms import axis_rotation, invert, orbit, transform_points
from .rectangle import solve_rectangle
from .solving.calibration import Calibration, CameraOrSize, unit_camera
from .vanishing import KnownLength, solve_vanishing

Points = list[list[float]]


@dataclass(frozen=True)
class Handles:
    """Clicked pixels by group, and the lengths in metres that go with them (0 until they are typed).

    A rectangle uses the group `corners`. Lines use `x`, `y` and `z`, two points a line, and `length`.
    """

    method: str = "rectangle"
    points: dict[str, Points] = field(default_factory=dict)
    first_side: float = 0.0
    second_side: float = 0.0
    length: float = 0.0
    upright: bool = False

    def shown(self) -> dict[str, Points]:
        """The groups that the method uses."""
        groups = ("corners",) if self.method == "rectangle" else ("x", "y", "z", "length")
        return {group: self.points.get(group, []) for group in groups}

    def wanted(self) -> str | None:
        """The group that lacks points before anything can be solved."""
        least = {"corners": 4, "x": 4, "y": 4, "z": 0, "length": 2}
        counts = {group: len(points) for group, points in self.shown().items()}
        if counts.get("z", 0) >= 4 and counts["x"] >= 4:
            least["y"] = 0
        return next((group for group, count in counts.items() if count < least[group]), None)

    def with_points(self, group: str, points: Points) -> Handles:
        return replace(self, points=self.points | {group: points})

    def solve(self, view: CameraOrSize) -> Calibration:
        if self.method == "rectangle":
            if not (self.first_side and self.second_side):
                raise UserError("type the rectangle's two side lengths")
            return solve_rectangle(self.points["corners"], (self.first_side, self.second_side), view)
        if not self.length:
            raise UserError("type the known length")
        lines = {
            axis: np.reshape(points, (-1, 2, 2))
            for axis, points in self.shown().items()
            if axis != "length" and len(points) >= 4
        }
        start, end = self.points["length"]
        return solve_vanishing(lines, KnownLength(start, end, self.length, self.upright), view)


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """`lens` says where the intrinsics come from. Without `table`, `world_to_camera` is only a stand-in.

    `report` holds lines for the panel, and `problem` why the handles have no solution. Without
    `to_scale` the unit of length is unknown, so no object can be exported.
    """

    camera: Camera
    world_to_camera: Array = field(default_factory=lambda: orbit((0, 0, 0), 1.0, 0.0, 0.7))
    lens: Literal["unknown", "given", "solved"] = "unknown"
    table: bool = False
    handles: Handles = field(default_factory=Handles)
    report: tuple[str, ...] = ()
    problem: str = ""
    to_scale: bool = True

    @staticmethod
    def unknown(size: tuple[int, int]) -> Viewpoint:
        return Viewpoint(unit_camera(size))

    @staticmethod
    def of_frame(frame: Frame) -> Viewpoint:
        if frame.world_to_camera is None:
            return Viewpoint(frame.camera, lens="given")
        quality = frame.extra.get("calibration")
        to_scale = not isinstance(quality, dict) or quality.get("to_scale") is not False
        return Viewpoint(frame.camera, frame.world_to_camera, "given", True, to_scale=to_scale)

    @property
    def size(self) -> tuple[int, int]:
        return self.camera.width, self.camera.height

    @property
    def camera_to_world(self) -> Array:
        """The exact inverse, also of a pose that was rounded in a file."""
        return np.linalg.inv(self.world_to_camera)

    @property
    def eye(self) -> Array:
        return self.camera_to_world[:3, 3]

    def rays(self, pixels: Array) -> Array:
        """Pixels (..., 2) to directions (..., 3) in the world frame."""
        return self.camera.rays(pixels) @ self.world_to_camera[:3, :3]

    def solved(self, handles: Handles) -> Viewpoint:
        """With other handles. Where they have no solution the camera stays, and `problem` says why."""
        if handles.wanted():
            begun = any(handles.shown().values())
            return replace(self, handles=handles, problem="place the remaining handles" if begun else "")
        try:
            calibration = handles.solve(self.camera if self.lens == "given" else self.size)
        except UserError as error:
            return replace(self, handles=handles, problem=str(error))
        return replace(self.calibrated(calibration), handles=handles)

    def calibrated(self, calibration: Calibration) -> Viewpoint:
        """With a solution in place of its handles."""
        report = []
        if calibration.focal_interval:
            report.append("95 %: {:.0f} to {:.0f} px".format(*calibration.focal_interval))
        if calibration.error:
            report.append(f"Reprojection error {calibration.error:.2f} px")
        return Viewpoint(
            calibration.camera,
            calibration.world_to_camera,
            lens="given" if self.lens == "given" else "solved",
            table=True,
            report=(*report, *calibration.notes),
            to_scale=calibration.to_scale,
        )

    def describe(self) -> list[str]:
        """Short lines on the solution, then any advice."""
        height = [f"Camera height {self.eye[2]:.3f} m"] if self.table else []
        focal = [] if self.lens == "unknown" else [f"Focal length {self.camera.fx:.0f} px"]
        return [*height, *focal, *self.report]

    def to_json(self) -> str:
        numbers = {"camera": camera_to_dict(self.camera), "world_to_camera": self.world_to_camera.tolist()}
        return json.dumps(asdict(self) | numbers)

    @staticmethod
    def from_json(text: str) -> Viewpoint:
        data = json.loads(text)
        camera, pose = camera_from_dict(data["camera"]), np.array(data["world_to_camera"])
        handles, report = Handles(**data["handles"]), tuple(data["report"])
        return Viewpoint(
            **data | {"camera": camera, "world_to_camera": pose, "handles": handles, "report": report}
        )


def carry(obj: PosedObject, old: Viewpoint, new: Viewpoint, resting: bool, drawn: bool) -> PosedObject:
    """The object where it covers the same pixels once its camera is calibrated anew.

    A resting one stays level, and one whose size came from clicks takes the new scale.
    """
    change = new.camera_to_world @ old.world_to_camera
    centre = transform_points(old.world_to_camera, obj.translation)
    if centre[2] <= 0:
        return obj.transformed(change)
    ray, height = new.rays(old.camera.project(centre)), obj.translation[2]
    depth = centre[2] * new.camera.fx / old.camera.fx  # at which it looks as large as before
    slope = ray[2] - (height / depth if drawn else 0)
    drop = (0 if drawn else height) - new.eye[2]
    if not resting or slope * drop <= 0:
        return replace(obj.transformed(change), translation=new.eye + ray * depth)
    yaw = axis_rotation(2, math.atan2(change[1, 0] - change[0, 1], change[0, 0] + change[1, 1]))
    size = obj.size * (drop / slope / depth if drawn else 1)
    return replace(obj, rotation=yaw @ obj.rotation, translation=new.eye + ray * drop / slope, size=size)


def ground_grid(viewpoint: Viewpoint) -> tuple[Array, float]:
    """Segments (n, 2, 3) on the table around what the camera looks at, and their spacing in metres."""
    eye, ahead = viewpoint.eye, invert(viewpoint.world_to_camera)[:3, 2]
    distance = max(abs(eye[2]), 1e-3) / max(-ahead[2], 0.3)
    span = distance * max(viewpoint.size) / viewpoint.camera.fx
    step = min(
        (n * 10 ** math.floor(math.log10(span / 20)) for n in (1, 2, 5, 10)), key=lambda s: abs(s - span / 20)
    )
    ticks = np.arange(-16, 17) * step
    lines = np.zeros((2, len(ticks), 2, 3))
    for axis in (0, 1):
        lines[axis, :, :, axis], lines[axis, :, :, 1 - axis] = ticks[[0, -1]], ticks[:, None]
    return lines.reshape(-1, 2, 3) + np.round((eye + ahead * distance) * (1, 1, 0) / step) * step, step
