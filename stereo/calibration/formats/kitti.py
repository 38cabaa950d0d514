"""KITTI: `calib.txt` with P0 to P3, and the raw recordings' `calib_cam_to_cam.txt`. Metres."""

from __future__ import annotations

import re

from ....geometry.errors import UserError
from ....geometry.transforms import invert, rigid
from ..choice import Request, choose_cameras
from ..entries import Entries, Size, image_size, is_list
from ..lens import Lens
from ..model import (
    Pinhole,
    RigCalibration,
    common_size,
    pair_of_projections,
    read_matrix,
    read_projection,
    read_rotation,
)

_PAIRS = (["P0", "P1"], ["P2", "P3"])
"""The grey pair and the colour pair."""


def is_kitti(entries: Entries) -> bool:
    """Its matrices are plain lines of numbers; OpenCV's P1 and P2 are not, and it has no P3."""
    keys = [key for key in entries if re.fullmatch(r"p[03]|p_rect_0\d|r0_rect", key)]
    return any(isinstance(value := entries.document[key], str) and is_list(value) for key in keys)


def read_kitti(entries: Entries, request: Request) -> RigCalibration:
    keys = {f"P{key[-1]}": key for key in sorted(entries) if re.fullmatch(r"p(_rect_0)?\d", key)}
    if not keys:
        raise UserError("it has none of the projections P0 to P3; give the complete file")
    chosen = choose_cameras(request, list(keys), list(keys) if list(keys) in _PAIRS else None)
    if not request.names and len(chosen) == 1 and chosen != ["P2"] and chosen != ["P0"]:
        raise UserError(f"it has only the right camera, {chosen[0]}; give the complete file")
    indices = [f"0{name[1]}" for name in chosen]
    entries.ignore(r"p\d|[pskdrt](_rect)?_0\d|r0?_rect|tr(_\w+)?|corner_dist")
    if request.size is not None and all(_size(entries, f"s_{index}") == request.size for index in indices):
        return _unrectified(entries, indices, request.size)
    projections = [read_projection(entries, keys[name]) for name in chosen]
    return RigCalibration(
        common_size(*(_size(entries, f"s_rect_{index}") for index in indices)),
        rectified=pair_of_projections(*projections) if len(chosen) == 2 else Pinhole.of(projections[0]),
        unit="m",
    )


def _size(entries: Entries, key: str) -> Size | None:
    return image_size(*entries.numbers(key, 2)) if key in entries else None


def _unrectified(entries: Entries, indices: list[str], size: Size) -> RigCalibration:
    """R and T take points from camera 0 to each camera."""
    lenses = tuple(Lens(read_matrix(entries, f"k_{i}"), entries.numbers(f"d_{i}", 5)) for i in indices)
    poses = [rigid(read_rotation(entries, f"r_{i}"), entries.numbers(f"t_{i}", 3)) for i in indices]
    return RigCalibration(size, lenses, poses[1] @ invert(poses[0]) if len(poses) == 2 else None, unit="m")
