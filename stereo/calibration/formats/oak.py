"""Luxonis' OAK: the JSON that DepthAI's `eepromToJsonFile` writes. Centimetres."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.transforms import invert, rigid
from ..choice import Request, choose_cameras
from ..entries import Entries, Size, image_size
from ..lens import Lens, opencv_lens
from ..model import Pinhole, RigCalibration, common_size, read_matrix, read_rotation

_SOCKETS = {str(index): f"CAM_{letter}" for index, letter in enumerate("ABCDEFGHIJ")}
_MODELS = {"0": "pinhole", "1": "fisheye"}
_MONO_MODES = ((1280, 800), (1280, 720), (640, 400))
"""The modes of the usual stereo sensor: whole, cropped about the centre, and binned."""


def is_oak(entries: Entries) -> bool:
    return "cameradata" in entries


def read_oak(entries: Entries, request: Request) -> RigCalibration:
    cameras = _cameras(entries)
    stereo = entries.section("stereorectificationdata")
    pair = [_SOCKETS.get(stereo.text(f"{side}camerasocket"), "") for side in ("left", "right")]
    chosen = choose_cameras(request, sorted(cameras), pair if set(pair) <= cameras.keys() else None)
    if not request.names and len(chosen) == 1 and any(pair):
        raise UserError("`cameraData` lacks a camera of the stereo pair; save the calibration again")
    own = common_size(*(image_size(*map(cameras[name].number, ("width", "height"))) for name in chosen))
    size = request.size if own in _MONO_MODES and request.size in _MONO_MODES else own
    lenses = tuple(_in_mode(_lens(cameras[name]), own, size) for name in chosen)
    pose = _first_to_second(cameras, *chosen) if len(chosen) == 2 else None
    # The device rectifies both views to the right camera's matrix.
    rectified = Pinhole.of(lenses[1].matrix) if chosen == pair else None
    calibration = RigCalibration(size, lenses, pose, rectified=rectified, unit="cm")
    stereo.ignore("rectifiedrotation(left|right)")
    entries.ignore("(batch|board|hardware|miscellaneous|stereo|vertical).*")
    for name in chosen:
        cameras[name].ignore("lensposition")
        cameras[name].check_all_read(calibration.numbers())
    return calibration


def _cameras(entries: Entries) -> dict[str, Entries]:
    listed, cameras = entries.take("cameradata"), {}
    for item in listed if isinstance(listed, list) and listed else [None]:
        if not (
            isinstance(item, list)
            and len(item) == 2
            and str(item[0]) in _SOCKETS
            and isinstance(item[1], dict)
        ):
            raise UserError(
                "`cameraData` must list each socket's number and camera; save the calibration again"
            )
        cameras[_SOCKETS[item[0]]] = Entries(item[1], prefix=f"{_SOCKETS[item[0]]}.")
    return cameras


def _lens(camera: Entries) -> Lens:
    if (model := _MODELS.get(camera.text("cameratype"))) is None:
        raise UserError(f"`{camera.name('cameraType')}` must be 0 (perspective) or 1 (fisheye)")
    terms = camera.numbers("distortioncoeff", 14, 4, 5, 8, 12)
    return opencv_lens(read_matrix(camera, "intrinsicmatrix"), terms, model, camera.name("distortionCoeff"))


def _in_mode(lens: Lens, own: Size | None, size: Size | None) -> Lens:
    if own is None or size is None or own == size:
        return lens
    scale = size[0] / own[0]
    matrix = lens.scaled(scale, scale).matrix
    matrix[1, 2] += (size[1] - own[1] * scale) / 2
    return replace(lens, matrix=matrix)


def _first_to_second(cameras: dict[str, Entries], first: str, second: str) -> Array:
    """Each camera's extrinsics lead to another's frame, so the chains from the two meet."""
    from_first, from_second = _chain(cameras, first, second), _chain(cameras, second, first)
    for name, pose in from_first.items():
        if name in from_second:
            return invert(from_second[name]) @ pose
    raise UserError(f"no `extrinsics` link {first} and {second}; calibrate the cameras together")


def _chain(cameras: dict[str, Entries], name: str, goal: str) -> dict[str, Array]:
    """The transforms from one camera to each that its extrinsics lead to."""
    poses = {name: np.eye(4)}
    while name != goal and name in cameras:
        link = Entries(cameras[name].document, prefix=f"{name}.").section("extrinsics")
        if (following := _SOCKETS.get(link.text("tocamerasocket"), name)) in poses:
            break
        translation = [link.section("translation").number(axis) for axis in "xyz"]
        poses[following] = rigid(read_rotation(link, "rotationmatrix"), translation) @ poses[name]
        name = following
    return poses
