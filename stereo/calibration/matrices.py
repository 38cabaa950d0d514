"""ROS `camera_info` and OpenCV stereo files: the same matrices, in one file or spread over several."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.transforms import rigid
from .lens import Lens
from .model import (
    Pinhole,
    RigCalibration,
    Size,
    camera_matrix,
    image_size,
    intrinsics,
    number,
    numbers,
    pair_of_projections,
    read_unit,
    rotation,
)
from .names import Entries

Table = dict[str, tuple[str, Any]]
"""Role to (the file's name for it, its value), for one camera or for the rig."""

_FISHEYE = ("equidistant", "equi", "fisheye", "kannala_brandt", "kannalabrandt")
_PINHOLE = ("plumb_bob", "plumb bob", "rational_polynomial", "radtan", "radial-tangential", "pinhole")


def holds_matrices(entries: Entries) -> bool:
    return any(role in ("matrix", "projection", "translation", "rotation", "q") for role, _ in entries)


def read_matrices(files: Sequence[tuple[Path, Entries]]) -> RigCalibration:
    eyes, rig = _gather(files)
    sizes = {size for table in (*eyes, rig) if (size := _size(table))}
    if len(sizes) > 1:
        raise UserError("the cameras differ in image size; give the files of one calibration")
    lenses = tuple(_lens(rig | eye) for eye in eyes if "matrix" in eye)
    projections = [eye["projection"] for eye in eyes if "projection" in eye]
    rotations = tuple(_rotation(eye) for eye in eyes)
    pose = _pose(rig) if len(lenses) == 2 else None
    if len(lenses) == 2 and pose is None and len(projections) < 2:
        raise UserError("it lacks R and T, the pose between the cameras; give the extrinsics file too")

    rectified = None
    if len(projections) == 2 and pose is None:
        rectified = _stereo_pinhole(*(_projection(*entry) for entry in projections))
    elif len(projections) == 2:
        with contextlib.suppress(UserError):  # R and T are enough, and OpenCV can get P badly wrong.
            rectified = _stereo_pinhole(*(_projection(*entry) for entry in projections))
    elif len(projections) == 1 == len(eyes):
        rectified = _single_pinhole(_projection(*projections[0]), lenses, rotations[0])
    elif not lenses and "q" in rig:
        rectified = _pinhole_of_q(numbers(rig["q"][1], "Q", 16).reshape(4, 4))
    if len(lenses) == 1 and pose is None and (len(eyes) == 2 or "translation" in rig):
        raise UserError("it has the camera matrix of only one camera; give the other's too")
    if not lenses and rectified is None:
        raise UserError("it has no camera matrices; give the intrinsics file too")
    if rectified is not None and rectified.baseline is not None and len(lenses) == 1:
        lenses = ()
    return RigCalibration(
        sizes.pop() if sizes else None,
        lenses,
        pose,
        rotations[: len(lenses)] if rectified is not None else (),
        rectified,
        unit=next((read_unit(table["unit"][1]) for table in (rig, *eyes) if "unit" in table), None),
        usual_unit="m" if "translation" not in rig and any("model" in eye for eye in eyes) else None,
    )


def _gather(files: Sequence[tuple[Path, Entries]]) -> tuple[list[Table], Table]:
    """The table of each camera, left first, and that of the rig."""
    tables: dict[str, Table] = {}
    singles: list[tuple[Path, Table]] = []
    for path, entries in files:
        if ("matrix", "") in entries and not any(role == "matrix" and side for role, side in entries):
            singles.append((path, {role: entry for (role, side), entry in entries.items() if not side}))
            continue
        for (role, side), entry in entries.items():
            if tables.setdefault(side, {}).setdefault(role, entry)[1] != entry[1]:
                raise UserError(f"two files give different values of `{entry[0]}`; give only one calibration")
    rig = tables.pop("", {})
    sides = sorted(side for side, table in tables.items() if {"matrix", "projection"} & table.keys())
    if len(singles) > 2 or len([side for side in sides if side.isdigit()]) > 2:
        raise UserError("there are more than two cameras; give only the left and the right one")
    eyes = _left_first(singles)
    for group in ([side for side in sides if side.isdigit()], [side for side in sides if not side.isdigit()]):
        for index, side in enumerate(group):
            eyes[index : index + 1] = [tables[side] | (eyes[index] if index < len(eyes) else {})]
    if len(eyes) == 2 and "translation" in eyes[1] and "translation" not in rig | eyes[0]:
        rig |= {role: eyes[1].pop(role) for role in ("rotation", "translation") if role in eyes[1]}
    return eyes, rig


def _left_first(singles: list[tuple[Path, Table]]) -> list[Table]:
    """Files of one camera each are told apart by their projections, else by their names, else by order."""

    def position(single: tuple[Path, Table]) -> tuple[float, int]:
        path, table = single
        shift = _projection(*table["projection"])[0, 3] if "projection" in table else 0.0
        for name in (path.stem, str(table.get("name", ("", ""))[1]), path.parent.name):
            words = set(re.findall("left|right", name.lower()))
            if len(words) == 1:
                return -shift, 1 if "right" in words else -1
        return -shift, 0

    ordered = sorted(singles, key=position)
    if len(ordered) == 2 and position(ordered[0])[1] > position(ordered[1])[1]:
        raise UserError(
            "by the sign of Tx in the projections, the camera named right is on the left; "
            "calibrate again with the cameras exchanged, or negate Tx if only its sign is wrong"
        )
    return [table for _, table in ordered]


def _size(table: Table) -> Size | None:
    if "binning" in table and number(table["binning"][1], "binning_x") > 1:
        raise UserError("it describes binned images; set binning_x to 0 and give `rescale=True`")
    if "width" in table and "height" in table:
        size = image_size(table["width"][1], table["height"][1])
        if "roi" in table and number(table["roi"][1], "roi") not in (0, size[0]):
            raise UserError("it describes a region of the sensor; calibrate the camera with that region set")
        return size
    if "size" in table and len(re.findall(r"\d+", str(table["size"][1]))) > 1:
        name, value = table["size"]
        return image_size(*numbers(value.replace("x", " ") if isinstance(value, str) else value, name, 2))
    return None


def _projection(name: str, value: Any) -> Array:
    matrix = numbers(value, name, 12, 9).reshape(3, -1)
    camera_matrix(matrix[:, :3], name)
    return matrix if matrix.shape[1] == 4 else np.c_[matrix, np.zeros(3)]


def _rotation(table: Table) -> Array:
    if "rotation" not in table:
        return np.eye(3)
    name, value = table["rotation"]
    values = numbers(value, name, 9, 3)
    return rotation(values, name) if values.any() else np.eye(3)


def _pose(rig: Table) -> Array | None:
    if "translation" not in rig:
        return None
    name, value = rig["translation"]
    values = numbers(value, name, 3, 12, 16)
    if len(values) > 3:
        matrix = values.reshape(-1, 4)
        return rigid(rotation(matrix[:3, :3], name), matrix[:3, 3])
    if "rotation" not in rig:
        raise UserError("it has T but lacks R, the rotation between the cameras; add it")
    return rigid(_rotation(rig), values)


def _lens(table: Table) -> Lens:
    name, value = table["matrix"]
    values = numbers(value, name, 9, 4)
    matrix = camera_matrix(values, name) if len(values) == 9 else intrinsics(*values)
    if "distortion" not in table:
        raise UserError(f"`{name}` has no distortion coefficients; add them, as zeros if there is none")
    name, value = table["distortion"]
    terms = numbers(value, name, 5, 4, 8, 12, 14, 0)
    model = str(table.get("model", ("", ""))[1]).strip().lower()
    if str(table.get("fisheye", ("", ""))[1]).lower() in ("1", "true") or model in _FISHEYE:
        if len(terms) < 4 or terms[4:].any():
            raise UserError(f"`{name}` must be the 4 numbers of the fisheye model")
        return Lens(matrix, model="fisheye", shape=tuple(terms[:4]))
    if not terms.any():
        return Lens(matrix)
    if model and model not in _PINHOLE:
        raise UserError(
            f"the model {model!r:.40} is not known; use plumb_bob, rational_polynomial or equidistant"
        )
    # OpenCV's fisheye model has four terms too. Its first is small, and tangential terms are tiny.
    if len(terms) == 4 and not model and not (abs(terms[0]) > 0.15 and np.abs(terms[2:]).max() < 0.005):
        raise UserError(
            f"`{name}` has 4 numbers, as both of OpenCV's lens models do; add the line "
            "`distortion_model: fisheye` or `distortion_model: plumb_bob`"
        )
    return Lens(matrix, terms)


def _stereo_pinhole(left: Array, right: Array) -> Pinhole:
    if np.array_equal(left[:, 3], right[:, 3]):
        raise UserError(
            "the projections give no baseline: they are of one camera, or were calibrated one by one; "
            "give both files of a stereo calibration"
        )
    pinhole = pair_of_projections(left, right)
    if (pinhole.baseline or 0) > 0:
        return pinhole
    raise UserError("by the projections, the second camera is on the left; calibrate with them exchanged")


def _single_pinhole(projection: Array, lenses: tuple[Lens, ...], rotation_matrix: Array) -> Pinhole:
    """One camera; the right one of a rig that needs no rectifying also gives the baseline."""
    fx, fy, cx, cy, shift = projection[(0, 1, 0, 1, 0), (0, 1, 2, 2, 3)]
    if not shift:
        return Pinhole(fx, fy, cx, cy)
    if shift < 0 and all(lens.is_ideal for lens in lenses) and np.allclose(rotation_matrix, np.eye(3)):
        return Pinhole(fx, fy, cx, cy, -shift / fx)
    raise UserError("it is one camera of a pair; give the other camera's file too")


def _pinhole_of_q(q: Array) -> Pinhole:
    if q[3, 2] <= 0 or q[2, 3] <= 0:
        raise UserError("`Q` gives no positive baseline and focal length; give P1 and P2, or R and T")
    return Pinhole(q[2, 3], q[2, 3], -q[0, 3], -q[1, 3], 1 / q[3, 2], q[3, 3] / q[3, 2])
