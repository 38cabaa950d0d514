"""Reading fSpy's projects and JSON exports. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import json
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..dataset.files import read_json
from ..dataset.formats.photo_header import exif_orientation, photo_size
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.checks import STORED_SLACK, check_rotations, finite_array
from ..geometry.errors import UserError
from ..geometry.transforms import CV_TO_BLENDER, axis_rotation, invert, rigid
from ..geometry.units import UNITS
from .solving.calibration import Calibration, focal_interval
from .solving.fspy_solver import ORIGIN_DEPTH, State, focal_spread, solve_state
from .vanishing import AXES

UP_AXES = ("x", "y", "z", "-x", "-y", "-z")
MAX_PROJECT_BYTES = 1 << 30

_HEADER = struct.Struct("<4sIII")
_FSPY_UNITS = {
    "Millimeters": "mm",
    "Centimeters": "cm",
    "Meters": "m",
    "Kilometers": "km",
    "Inches": "in",
    "Feet": "ft",
    "Yards": "yd",
    "Miles": "mi",
    "No unit": None,
}
_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # clockwise, by EXIF orientation


@dataclass(frozen=True, eq=False)
class FspyProject:
    """A calibration in metres with z up, and the bytes of the photo's file, which may be empty."""

    calibration: Calibration
    photo: bytes


def is_fspy(path: Path) -> bool:
    """Whether a file is meant as fSpy's. Its export dialog adds no ending to the name of a JSON file."""
    if path.suffix.lower() in (".fspy", ".json") or not path.is_file():
        return path.suffix.lower() in (".fspy", ".json")
    with path.open("rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"fspy"))


def read_fspy(
    path: Path | str, unit: str | None = None, up: str | None = None, height: float | None = None
) -> FspyProject:
    """Read a .fspy project or fSpy's JSON. A project that stores no solution is solved again.

    `unit` (a key of `UNITS`) is for files that state none; `up` (one of `UP_AXES`) names the axis in fSpy
    that points up, which is otherwise inferred. `height`, the camera's above the table in metres, sets the
    scale in place of the file's. What was assumed is in the calibration's notes.
    """
    for value, choices, what in ((unit, UNITS, "unit"), (up, UP_AXES, "axis")):
        if value is not None and value not in choices:
            raise UserError(f"the {what} {value!r} is unknown; use one of {', '.join(choices)}")
    if height is not None and not 0 < height < math.inf:
        raise UserError(f"the camera's height is {height}; give it in metres, above zero")
    state, photo = read_state(Path(path))
    try:
        with np.errstate(all="ignore"):
            return FspyProject(_calibration(state, photo, unit, up, height), photo)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a value in it is malformed"
        raise UserError(f"{path} is not as fSpy writes it ({cause}); save or export it again") from None


def read_state(path: Path) -> tuple[State, bytes]:
    """The state and the photo of a project; a JSON export becomes a state with only a solution."""
    try:
        if path.stat().st_size > MAX_PROJECT_BYTES:
            raise UserError(f"{path} is over {MAX_PROJECT_BYTES >> 30} GB; check that it is the right file")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not data.startswith(b"fspy"):
        if path.suffix.lower() == ".fspy" or not is_fspy(path):
            raise UserError(f"{path} is not an fSpy project; give a .fspy file, or fSpy's .json export")
        state = read_json(path)
        is_state = isinstance(state, dict) and "globalSettings" in state
        return state if is_state else {"cameraParameters": state}, b""
    _, version, state_size, photo_bytes = _HEADER.unpack_from(data[: _HEADER.size].ljust(_HEADER.size, b"\0"))
    end = _HEADER.size + state_size
    if len(data) >= _HEADER.size and version != 1:
        raise UserError(f"{path} has project version {version}, not 1; export it as JSON from fSpy")
    if len(data) < end + photo_bytes:
        raise UserError(f"{path} is cut short; copy or save it again")
    try:
        return json.loads(data[_HEADER.size : end]), data[end : end + photo_bytes]
    except (ValueError, RecursionError):
        raise UserError(f"{path} is damaged; save it again in fSpy") from None


def stored_solution(parameters: dict[str, Any]) -> tuple[Camera, Array]:
    """The camera and its world_to_camera (4, 4) from fSpy's `cameraParameters`, in its axes and unit."""
    width, height = int(parameters["imageWidth"]), int(parameters["imageHeight"])
    half, centre = max(width, height) / 2, parameters["principalPoint"]
    relative = parameters.get("relativeFocalLength") or 1 / math.tan(parameters["horizontalFieldOfView"] / 2)
    cx, cy = (width - 1) / 2 + float(centre["x"]) * half, (height - 1) / 2 - float(centre["y"]) * half
    view = np.array(parameters["viewTransform"]["rows"], dtype=float).reshape(4, 4)
    return Camera(width, height, float(relative) * half, float(relative) * half, cx, cy), CV_TO_BLENDER @ view


def _calibration(
    state: State, photo: bytes, unit: str | None, up: str | None, height: float | None
) -> Calibration:
    if state.get("cameraParameters"):
        camera, pose = stored_solution(state["cameraParameters"])
    elif photo:
        camera, pose = solve_state(state, photo_size(photo))
    else:
        raise UserError("it holds neither a solution nor a photo; finish the calibration in fSpy and save it")
    rotation = finite_array(pose, "viewTransform", (4, 4))[:3, :3]
    check_rotations(rotation, "viewTransform", STORED_SLACK)
    interval, weak = _precision(state, camera)
    metres, scale_notes = _scale(state.get("calibrationSettingsBase"), unit, pose)
    camera, pose = _for_upright_photo(camera, rigid(rotation, pose[:3, 3] * (metres or 1)), photo)
    pose, up_notes = _z_up(pose, up)
    if height is not None:
        found = invert(pose)[2, 3]
        if found <= 0:
            raise UserError("its camera is not above the origin; in fSpy, put the origin on the table")
        pose, metres, scale_notes = rigid(pose[:3, :3], pose[:3, 3] * height / found), 1.0, ()
    return Calibration(camera, pose, 0.0, interval, scale_notes + up_notes + weak, metres is not None)


def _precision(state: State, camera: Camera) -> tuple[tuple[float, float] | None, tuple[str, ...]]:
    try:
        spread = focal_spread(state, (camera.width, camera.height))
    except (UserError, KeyError):  # a stored solution stands without usable control points
        spread = None
    if spread is None:
        return None, ()
    return focal_interval(camera.fx, spread, "a rectangle of known size fixes it better")


def _scale(settings: State | None, unit: str | None, pose: Array) -> tuple[float | None, tuple[str, ...]]:
    """Metres for each of the file's units (None if nothing was measured), and notes."""
    # A JSON export has no settings, but without a reference distance its origin is at fSpy's default depth.
    measured = settings["referenceDistanceAxis"] if settings else abs(pose[2, 3] - ORIGIN_DEPTH) > 1e-9
    stated = _FSPY_UNITS[settings["referenceDistanceUnit"]] if settings and measured else None
    if stated and unit and stated != unit:
        raise UserError(
            f"it states its unit as {stated}, not {unit}; leave the unit out, or change it in fSpy"
        )
    if not measured:
        return None, ("the scale is arbitrary; give the camera's height, or a reference distance in fSpy",)
    if known := stated or unit:
        return UNITS[known], ()
    return 1.0, (
        "the file states no unit, so its lengths are taken as metres; give the unit if they are not",
    )


def _for_upright_photo(camera: Camera, pose: Array, photo: bytes) -> tuple[Camera, Array]:
    """A solution on a photo's stored pixels, rotated as its EXIF tag rotates the photo."""
    orientation = exif_orientation(photo)
    if orientation == 1 or photo_size(photo) != (camera.width, camera.height):
        return camera, pose
    if orientation not in _QUARTER_TURNS:
        raise UserError("its photo is mirrored by an EXIF tag; save the photo as a PNG and calibrate that")
    for _ in range(_QUARTER_TURNS[orientation]):
        camera = Camera(
            camera.height, camera.width, camera.fy, camera.fx, camera.height - 1 - camera.cy, camera.cx
        )
        pose = rigid(axis_rotation(2, math.pi / 2), (0, 0, 0)) @ pose
    return camera, pose


def _z_up(pose: Array, up: str | None) -> tuple[Array, tuple[str, ...]]:
    """The pose with the world's axes renamed so that z is up, and notes.

    fSpy lets any axis be up. Its z is kept unless the solution speaks against that; then up is the axis
    that rises most in the photo among those that put the camera above the table.
    """
    notes: tuple[str, ...] = ()
    if up is None:
        sides = np.where(invert(pose)[:3, 3] < 0, -1, 1)
        rise = -pose[1, :3] * sides
        best = int(rise.argmax())
        rival, up = ("-" if sides[best] < 0 else "") + AXES[best], "z"
        if (sides[2] < 0 and rise[2] > -0.7) or (sides[2] > 0 and rise[2] < -0.15 and rise[best] > 0.7):
            up, notes = rival, (f"fSpy's {rival} axis is taken as up and has become z",)
        elif sides[2] < 0:
            notes = ("the camera is below the origin; in fSpy, put the origin on the table",)
        elif rise[2] < 0.15 and rise[best] > 0.7:
            notes = (f"z is taken as up, as in a photo from straight above; if {rival} is up, say so",)
    z = np.eye(3)[AXES.index(up[-1])] * (-1 if up.startswith("-") else 1)
    x = np.eye(3)[1 if up.endswith("x") else 0]
    return pose @ rigid(np.stack([x, np.cross(z, x), z], axis=1), (0, 0, 0)), notes
