"""Kalibr's camchain, and EuRoC's `sensor.yaml` files, which describe a lens in the same words. Metres."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.transforms import invert
from ..choice import Request, choose_cameras, named_pair
from ..entries import Entries, Size, image_size, is_section
from ..lens import Lens, LensModel
from ..model import RigCalibration, common_size, intrinsics, read_transform

# Each projection with the number of its parameters that come before fx, fy, cx and cy.
_PROJECTIONS: dict[str, tuple[LensModel, int]] = {
    "pinhole": ("pinhole", 0),
    "omni": ("omni", 1),
    "ds": ("ds", 2),
    "eucm": ("eucm", 2),
}


def is_kalibr(entries: Entries) -> bool:
    return any({"resolution", "intrinsics"} <= entries.document[name].keys() for name in _names(entries))


def read_kalibr(entries: Entries, request: Request) -> RigCalibration:
    names = [f"cam{index}" for index in range(len(_names(entries)))]
    cameras = {name: entries.section(name) for name in names}
    pair = named_pair({name: camera.text("rostopic") for name, camera in cameras.items()})
    if pair is None and len(names) == 2 and _are_alike(*cameras.values()):
        pair = names
    chosen = choose_cameras(request, names, pair)
    pose = None
    if len(chosen) == 2:
        first, second = (names.index(name) for name in chosen)
        pose = _first_to_last(list(cameras.values())[min(first, second) : max(first, second) + 1])
        pose = pose if first < second else invert(pose)
    for name, camera in cameras.items():
        camera.ignore("t_cn_cnm1|cam_overlaps|line_delay" if name in chosen else ".*")
    return _calibration([cameras[name] for name in chosen], pose)


def is_euroc(entries: Entries) -> bool:
    return "t_bs" in entries or entries.document.get("sensor_type") == "camera"


def read_euroc(cameras: Sequence[Entries]) -> RigCalibration:
    """One file for each camera; `T_BS` takes points from the camera to the body."""
    if len(cameras) > 2:
        raise UserError("there are more than two cameras; give only the left and the right one")
    poses = [read_transform(camera, "t_bs") for camera in cameras]
    return _calibration(cameras, invert(poses[1]) @ poses[0] if len(cameras) == 2 else None)


def _names(entries: Entries) -> list[str]:
    return [
        key for key, value in entries.document.items() if re.fullmatch(r"cam\d+", key) and is_section(value)
    ]


def _calibration(cameras: Sequence[Entries], pose: Array | None) -> RigCalibration:
    return RigCalibration(common_size(*map(_size, cameras)), tuple(map(_lens, cameras)), pose, usual_unit="m")


def _size(camera: Entries) -> Size:
    return image_size(*camera.numbers("resolution", 2))


def _are_alike(first: Entries, second: Entries) -> bool:
    """The eyes of a pair are; a depth camera and the colour camera beside it are not."""
    focals = [_lens(camera).central_focal for camera in (first, second)]
    return _size(first) == _size(second) and max(focals) < 1.1 * min(focals)


def _first_to_last(chain: list[Entries]) -> Array:
    first, last = chain[0], chain[-1]
    if all("t_cn_cnm1" in camera for camera in chain[1:]):
        pose = np.eye(4)
        for camera in chain[1:]:
            pose = read_transform(camera, "t_cn_cnm1") @ pose
        return pose
    if "t_cam_imu" in first and "t_cam_imu" in last:
        return read_transform(last, "t_cam_imu") @ invert(read_transform(first, "t_cam_imu"))
    if "t_imu_cam" in first and "t_imu_cam" in last:
        return invert(read_transform(last, "t_imu_cam")) @ read_transform(first, "t_imu_cam")
    raise UserError("a camera lacks `T_cn_cnm1`, its pose from the one before; calibrate them together")


def _lens(camera: Entries) -> Lens:
    projection = camera.text("camera_model") or "pinhole"
    if projection not in _PROJECTIONS:
        raise UserError(
            f"`{camera.name('camera_model')}` is {projection!r:.40}; use one of {', '.join(_PROJECTIONS)}"
        )
    model, count = _PROJECTIONS[projection]
    values = camera.numbers("intrinsics", count + 4).tolist()
    matrix, shape = intrinsics(*values[count:]), tuple(values[:count])
    distortion, key = (
        camera.text("distortion_model"),
        camera.first("distortion_coeffs", "distortion_coefficients"),
    )
    if distortion == "none":
        return Lens(matrix, np.zeros(5), model, shape)
    if distortion in ("radtan", "radial-tangential", "plumb_bob", "rational_polynomial"):
        return Lens(matrix, camera.numbers(key, 4, 5, 8), model, shape)
    if model == "pinhole" and distortion in ("equidistant", "equi"):
        return Lens(matrix, model="fisheye", shape=tuple(camera.numbers(key, 4)))
    if model == "pinhole" and distortion == "fov":
        return Lens(matrix, model="fov", shape=tuple(camera.numbers(key, 1)))
    raise UserError(
        f"`{camera.name('distortion_model')}` is {distortion or 'missing':.40}; use radtan, equidistant, "
        "fov or none"
    )
