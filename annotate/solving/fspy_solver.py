"""Solving an fSpy project from its control points, with fSpy's own result. Needs only NumPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.transforms import rigid
from ..vanishing import AXES, along_line, orthocentre
from .fitting import CLICK_NOISE

State = dict[str, Any]

ORIGIN_DEPTH = 10.0  # where fSpy puts the origin when no distance is known
_SENSOR_PRESETS = {
    36.0: ("35_mm_film", "canon_1ds", "canon_5d", "nikon_d3s"),
    30.0: ("red_epic",),
    27.9: ("canon_1d",),
    23.6: ("nikon_d90", "nikon_d300s", "nikon_d5000", "nikon_d5100", "nikon_d7000"),
    23.4: ("sony_a55",),
    23.1: ("nikon_d3100",),
    22.3: ("aps-c", "canon_7d", "canon_60d", "canon_500d", "canon_550d", "canon_600d"),
    22.2: ("canon_1100d", "red_epic_4k"),
    17.3: ("micro_4_3rds",),
    16.65: ("red_epic_3k",),
    13.2: ("canon_g7x_mk2",),
    11.1: ("red_epic_2k",),
    4.8: ("iphone_6s",),
}
"""The long side in millimetres of the sensors that old projects name without giving their size."""


def solve_state(state: State, size: tuple[int, int]) -> tuple[Camera, Array]:
    """The camera and its world_to_camera (4, 4), in the project's own axes and unit."""
    settings, controls = state["calibrationSettingsBase"], state["controlPointsStateBase"]
    segments, centre = _segments(state, size), _given_centre(state, size)
    first = _vanishing_points(segments, size)[0]
    if _has_one_point(state):
        focal = max(size) * float(state["calibrationSettings1VP"]["absoluteFocalLength"]) / _sensor(settings)
        camera = _camera(size, focal, centre)
        u = _towards(camera, first)
        horizon = np.append(np.diff(_pixels(state["controlPointsState1VP"]["horizon"], size), axis=0), 0)
        v = np.cross(u, np.cross(horizon, u))
        v = v * math.copysign(1, v[2])
    else:
        camera = _camera(size, *_lens(segments, centre, size))
        u, v = (_towards(camera, point) for point in _vanishing_points(segments, size)[:2])
    a, b = (_axis(settings[f"{which}VanishingPointAxis"]) for which in ("first", "second"))
    if a @ b or np.linalg.norm(v) < 1e-9:
        raise UserError("its two vanishing points belong to the same axis; correct that in fSpy")
    v = v / np.linalg.norm(v)
    rotation = np.outer(u, a) + np.outer(v, b) + np.outer(np.cross(u, v), np.cross(a, b))
    origin = ORIGIN_DEPTH * camera.rays(_pixels([controls["origin"]], size)[0])
    if settings["referenceDistanceAxis"]:
        direction = rotation @ _axis(settings["referenceDistanceAxis"])
        origin *= float(settings["referenceDistance"]) / _handle_distance(controls, camera, origin, direction)
    return camera, rigid(rotation, origin)


def focal_spread(state: State, size: tuple[int, int]) -> float | None:
    """The standard deviation that click noise gives the log focal length; None if it was typed in."""
    if _has_one_point(state):
        return None
    segments, centre, step = _segments(state, size), _given_centre(state, size), 1e-4
    focal = _lens(segments, centre, size)[0]
    # Corners that two lines share, as in rectangle mode, move together.
    points = np.unique(segments.reshape(-1, 2), axis=0)
    moves = [(segments == point).all(axis=3)[..., None] * way for point in points for way in step * np.eye(2)]
    slopes = [math.log(_lens(segments + move, centre, size)[0] / focal) / step for move in moves]
    return CLICK_NOISE * math.hypot(*slopes)


def _has_one_point(state: State) -> bool:
    return bool(state["globalSettings"]["calibrationMode"] == "OneVanishingPoint")


def _pixels(points: Any, size: tuple[int, int]) -> Array:
    """fSpy's relative points as pixels (n, 2). An edited list is stored as an object with numbered keys."""
    return np.array([[point["x"], point["y"]] for point in _listed(points)], dtype=float) * size - 0.5


def _listed(items: Any) -> list[Any]:
    return [items[key] for key in sorted(items)] if isinstance(items, dict) else list(items)


def _mode(state: State) -> State:
    return state["calibrationSettings1VP" if _has_one_point(state) else "calibrationSettings2VP"]


def _segments(state: State, size: tuple[int, int]) -> Array:
    """(k, 2, 2, 2): two segments in pixels for each of the vanishing points in use."""

    def drawn(group: str, which: str) -> Array:
        lines = state[f"controlPointsState{group}"][f"{which}VanishingPoint"]["lineSegments"]
        return np.array([_pixels(segment, size) for segment in _listed(lines)]).reshape(2, 2, 2)

    pairs = [drawn("Base", "first")]
    if not _has_one_point(state):
        pairs.append(
            pairs[0].transpose(1, 0, 2) if _mode(state)["quadModeEnabled"] else drawn("2VP", "second")
        )
        if _mode(state)["principalPointMode"] == "FromThirdVanishingPoint":
            pairs.append(drawn("2VP", "third"))
    return np.array(pairs)


def _given_centre(state: State, size: tuple[int, int]) -> Array:
    manual = _mode(state)["principalPointMode"] == "Manual"
    return _pixels(
        [state["controlPointsStateBase"]["principalPoint"] if manual else {"x": 0.5, "y": 0.5}], size
    )[0]


def _vanishing_points(segments: Array, size: tuple[int, int]) -> Array:
    """(k, 2) in pixels."""
    lines = np.cross(*np.insert(segments, 2, 1, axis=3).transpose(2, 0, 1, 3))
    points = np.cross(lines[:, 0], lines[:, 1])
    if not (np.abs(points[:, 2]) * 1e9 * max(size) > np.abs(points[:, :2]).max(axis=1)).all():
        raise UserError("the two lines of a vanishing point are parallel; move one of them in fSpy")
    return points[:, :2] / points[:, 2:]


def _lens(segments: Array, centre: Array, size: tuple[int, int]) -> tuple[float, Array]:
    """The focal length and principal point, in pixels, of two or three vanishing points."""
    points = _vanishing_points(segments, size)
    if len(points) == 3:
        scaled = np.insert(points - centre, 2, max(size), axis=1)
        centre = centre + max(size) * orthocentre(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))
    square = -(points[0] - centre) @ (points[1] - centre)
    if not square > 0:
        raise UserError(
            "no camera has these vanishing points; in fSpy, move the lines onto edges at right angles"
        )
    return math.sqrt(square), centre


def _camera(size: tuple[int, int], focal: float, centre: Array) -> Camera:
    return Camera(*size, focal, focal, float(centre[0]), float(centre[1]))


def _sensor(settings: State) -> float:
    """The sensor's long side in millimetres."""
    data = settings["cameraData"]
    if not data.get("presetId"):
        return float(max(data["customSensorWidth"], data["customSensorHeight"]))
    if data.get("presetData"):
        return float(max(data["presetData"]["sensorWidth"], data["presetData"]["sensorHeight"]))
    for side, names in _SENSOR_PRESETS.items():
        if data["presetId"] in names:
            return side
    raise UserError(f"the size of the sensor {data['presetId']!r:.40} is unknown; save it again in fSpy")


def _towards(camera: Camera, pixel: Array) -> Array:
    ray = camera.rays(pixel)
    return ray / np.linalg.norm(ray)


def _axis(name: str) -> Array:
    return np.eye(3)[AXES.index(name[0])] * {"Positive": 1, "Negative": -1}[name[1:]]


def _handle_distance(controls: State, camera: Camera, origin: Array, direction: Array) -> float:
    """How far apart the reference handles are on the line along `direction`, in the camera frame."""
    size = (camera.width, camera.height)
    anchor = _pixels([controls["referenceDistanceAnchor"]], size)[0]
    # The offsets are measured in relative coordinates, in which the image is a unit square.
    way = (direction - direction[2] * camera.rays(anchor))[:2] * math.copysign(1, direction[2]) / size
    offsets = np.array(_listed(controls["referenceDistanceHandleOffsets"]), dtype=float).reshape(2, 1)
    handles = camera.rays(anchor + offsets * way / np.linalg.norm(way) * size)
    foot = camera.rays(anchor) * (origin @ direction) / (camera.rays(anchor) @ direction)
    distance = abs(along_line(foot, direction, handles[0]) - along_line(foot, direction, handles[1]))
    if not distance > 1e-9:
        raise UserError("the ends of its reference distance coincide; pull them apart in fSpy")
    return distance
