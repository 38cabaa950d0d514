"""Kalibr's camchain: `cam0` and `cam1`, in metres."""

from __future__ import annotations

import logging

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.transforms import invert, rigid
from .documents import Document
from .lens import Lens, LensModel
from .model import RigCalibration, image_size, intrinsics, numbers, read_unit, rotation

# Each projection with the number of its parameters that come before fx, fy, cx and cy.
_PROJECTIONS: dict[str, tuple[LensModel, int]] = {
    "pinhole": ("pinhole", 0),
    "omni": ("omni", 1),
    "ds": ("ds", 2),
    "eucm": ("eucm", 2),
}

logger = logging.getLogger(__name__)


def is_kalibr(document: Document) -> bool:
    return isinstance(document.get("cam0"), dict) and "resolution" in document["cam0"]


def read_kalibr(document: Document) -> RigCalibration:
    cameras = {name: document[name] for name in ("cam0", "cam1") if isinstance(document.get(name), dict)}
    if "cam2" in document:
        logger.warning("The chain has more than two cameras; cam0 and cam1 are used.")
    sizes = {image_size(*numbers(c.get("resolution"), f"{n}.resolution", 2)) for n, c in cameras.items()}
    if len(sizes) > 1:
        raise UserError("cam0 and cam1 differ in resolution; give a chain that starts with the stereo pair")
    return RigCalibration(
        sizes.pop(),
        lenses=tuple(_lens(camera, name) for name, camera in cameras.items()),
        left_to_right=_first_to_second(*cameras.values()) if len(cameras) == 2 else None,
        unit=read_unit(document.get("unit")),
        usual_unit="m",
    )


def _transform(camera: Document, name: str) -> Array:
    matrix = numbers(camera[name.lower()], name, 16, 12).reshape(-1, 4)
    return rigid(rotation(matrix[:3, :3], name), matrix[:3, 3])


def _first_to_second(first: Document, second: Document) -> Array:
    if "t_cn_cnm1" in second:
        return _transform(second, "T_cn_cnm1")
    if "t_cam_imu" in first.keys() & second.keys():
        return _transform(second, "T_cam_imu") @ invert(_transform(first, "T_cam_imu"))
    if "t_imu_cam" in first.keys() & second.keys():
        return invert(_transform(second, "T_imu_cam")) @ _transform(first, "T_imu_cam")
    raise UserError("cam1 lacks `T_cn_cnm1`, its pose from cam0; calibrate both cameras together")


def _lens(camera: Document, name: str) -> Lens:
    projection = str(camera.get("camera_model", "pinhole")).lower()
    if projection not in _PROJECTIONS:
        raise UserError(f"{name} has the model {projection!r:.40}; use one of {', '.join(_PROJECTIONS)}")
    model, count = _PROJECTIONS[projection]
    values = numbers(camera.get("intrinsics"), f"{name}.intrinsics", count + 4).tolist()
    matrix, shape = intrinsics(*values[count:]), tuple(values[:count])

    def coefficients(*counts: int) -> Array:
        given = camera.get("distortion_coeffs", camera.get("distortion_coefficients"))
        return numbers(given, f"{name}.distortion_coeffs", *counts)

    distortion = str(camera.get("distortion_model")).lower()
    if "distortion_model" not in camera:
        raise UserError(f"`{name}.distortion_model` is missing")
    if distortion == "none":
        return Lens(matrix, np.zeros(5), model, shape)
    if distortion in ("radtan", "radial-tangential", "plumb_bob"):
        return Lens(matrix, coefficients(4, 5, 8), model, shape)
    if model == "pinhole" and distortion in ("equidistant", "equi"):
        return Lens(matrix, model="fisheye", shape=tuple(coefficients(4)))
    if model == "pinhole" and distortion == "fov":
        return Lens(matrix, model="fov", shape=tuple(coefficients(1)))
    raise UserError(f"{name} has the distortion {distortion!r:.40}; use radtan, equidistant, fov or none")
