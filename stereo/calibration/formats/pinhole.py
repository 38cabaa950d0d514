"""Files that state a rectified camera outright: ours, bare numbers, Middlebury's, BOP's and Open3D's."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ..choice import Request
from ..documents import NUMBERS
from ..entries import Entries, parse_numbers
from ..model import (
    UNITS,
    Pinhole,
    RigCalibration,
    camera_matrix,
    intrinsics,
    pair_of_projections,
    read_matrix,
    read_unit,
)


def is_plain(entries: Entries) -> bool:
    return any(key in entries for key in ("fx", "fy", "cx", "cy"))


def read_plain(entries: Entries, request: Request) -> RigCalibration:
    """The `camera` object of a frame file, alone."""
    return with_baseline(entries, request, intrinsics(*map(entries.number, ("fx", "fy", "cx", "cy"))))


def is_frame(entries: Entries) -> bool:
    return str(entries.document.get("format")).startswith("primitivepose/")


def read_frame_camera(entries: Entries, request: Request) -> RigCalibration:
    """A frame file, where lengths are certain to be metres and other keys are free."""
    camera = entries.section("camera")
    entries.ignore(".*")
    calibration = read_plain(camera, request)
    return replace(calibration, size=camera.size(), unit=calibration.unit or "m")


def is_numbers(entries: Entries) -> bool:
    return NUMBERS in entries


def read_numbers(entries: Entries, request: Request) -> RigCalibration:
    """fx, fy, cx and cy, or K row by row, and then perhaps the baseline; or K in a 4 x 4 identity."""
    values = entries.numbers(NUMBERS, 4, 5, 9, 10, 16)
    if len(values) == 16:
        padded = values.reshape(4, 4)
        if not (padded[3] == padded[:, 3]).all() or padded[3].tolist() != [0, 0, 0, 1]:
            raise UserError("the 4 x 4 matrix holds more than K; give K alone")
        values = padded[:3, :3].ravel()
    count = 4 if len(values) < 9 else 9
    matrix = intrinsics(*values[:4]) if count == 4 else camera_matrix(values[:9], "K")
    if count == 4 and not 0.8 < matrix[0, 0] / matrix[1, 1] < 1.25:
        raise UserError(f"fx is {values[0]:g} and fy is {values[1]:g}; give the numbers as fx, fy, cx, cy")
    return with_baseline(
        Entries({"baseline": str(values[count])} if values[count:].size else {}), request, matrix
    )


def is_middlebury(entries: Entries) -> bool:
    return any(isinstance(entries.document.get(key), str) for key in ("cam0", "cam1"))


def read_middlebury(entries: Entries, request: Request) -> RigCalibration:
    pair = pair_of_projections(*(np.c_[read_matrix(entries, key), np.zeros(3)] for key in ("cam0", "cam1")))
    doffs = entries.number("doffs", pair.doffs)
    if abs(doffs - pair.doffs) > 0.5:
        raise UserError(
            f"`doffs` is {doffs:g}, but cx of cam1 minus cx of cam0 is {pair.doffs:g}; correct one of them"
        )
    if "baseline" not in entries and request.baseline is None:
        raise UserError("`baseline` is missing; add it, or give `baseline=`")
    entries.ignore("ndisp|isint|vmin|vmax|dyavg|dymax")
    return replace(with_baseline(entries, request, read_matrix(entries, "cam0"), doffs), usual_unit="mm")


def is_bop(entries: Entries) -> bool:
    return "cam_k" in entries


def read_bop(entries: Entries, request: Request) -> RigCalibration:
    """One image's entry in `scene_camera.json`."""
    entries.ignore("cam_[rt]_w2c|view_level|elev|mode")
    if "primitivepose" in entries:  # Our exports keep the size and the baseline there.
        own = entries.section("primitivepose")
        own.ignore(".*")
        return replace(with_baseline(own, request, read_matrix(entries, "cam_k")), size=own.size(), unit="m")
    return with_baseline(entries, request, read_matrix(entries, "cam_k"))


def is_open3d(entries: Entries) -> bool:
    return "intrinsic_matrix" in entries and "fx" not in entries


def read_open3d(entries: Entries, request: Request) -> RigCalibration:
    """A `PinholeCameraIntrinsic`, whose matrix is listed column by column."""
    matrix = entries.numbers("intrinsic_matrix", 9).reshape(3, 3)
    if matrix[:2, 2].any():
        raise UserError(
            "`intrinsic_matrix` is listed row by row, so it is not Open3D's; add "
            "`distortion_coefficients`, as zeros if there is none"
        )
    return with_baseline(entries, request, camera_matrix(matrix.T, "intrinsic_matrix"))


def with_baseline(
    entries: Entries, request: Request, matrix: Array, doffs: float | None = None
) -> RigCalibration:
    """The camera of K, with the file's `doffs` and `baseline`. A unit may follow its name or its number."""
    key = entries.first("baseline", *(f"baseline_{unit}" for unit in UNITS))
    value, baseline, unit = entries.take(key), None, key.partition("_")[2] or None
    if value is not None and request.baseline is None:
        if found := re.fullmatch(r"(.*\d)\s*([A-Za-z]+)", str(value).strip()):
            value, unit = found.groups()
        if (baseline := parse_numbers(value, key, 1)[0]) <= 0:
            raise UserError(
                f"`{key}` is {baseline:g}; it must be the distance between the cameras, above zero"
            )
    camera = Pinhole.of(matrix, baseline, entries.number("doffs", 0) if doffs is None else doffs)
    return RigCalibration(None, rectified=camera, unit=read_unit(unit), usual_unit="m")
