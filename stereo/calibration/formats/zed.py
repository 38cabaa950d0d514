"""Stereolabs' `SN*.conf`: a raw calibration for each video mode, in millimetres."""

from __future__ import annotations

import logging

import cv2
import numpy as np

from ....geometry.errors import UserError
from ....geometry.transforms import rigid
from ..choice import Request, choose_mode
from ..entries import Entries, Size, parse_numbers
from ..lens import Lens
from ..model import RigCalibration, intrinsics

# Without an image size, the first of these that the file has is used.
_MODES = {
    "HD": (1280, 720),
    "FHD": (1920, 1080),
    "2K": (2208, 1242),
    "VGA": (672, 376),
    "FHD1200": (1920, 1200),
    "SVGA": (960, 600),
    "QHDPLUS": (3200, 1800),
    "4K": (3840, 2160),
}
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
_FISHEYE = ["k1", "k2", "k3", "k4"]
_PINHOLES = [["k1", "k2", "k3"], *(list(_TERMS[:count]) for count in (2, 4, 5, 8, 12))]

logger = logging.getLogger(__name__)


def is_zed(entries: Entries) -> bool:
    return any(key.startswith(("left_cam_", "right_cam_")) and _has_focal(entries, key) for key in entries)


def read_zed(entries: Entries, request: Request) -> RigCalibration:
    mode, size = _choose_mode(entries, request)
    stereo = entries.section("stereo")
    rotation = cv2.Rodrigues(np.array([_number(stereo, f"{axis}_{mode}") for axis in ("rx", "cv", "rz")]))[0]
    keys = [stereo.first(f"{axis}_{mode}", axis) for axis in ("ty", "tz")]
    offsets = [_number(stereo, key) for key in keys] if any(key in stereo for key in keys) else [0, 0]
    stereo.ignore(r"(rx|cv|rz|ty|tz)_\w+")
    entries.ignore(r"(left|right)_cam_\w+|misc")
    (left, terms), (right, other_terms) = (_lens(entries, side, mode) for side in ("left", "right"))
    if terms != other_terms:
        raise UserError("the left and right lenses have different distortion terms; download the file again")
    return RigCalibration(
        size,
        lenses=(left, right),
        left_to_right=rigid(rotation, (-abs(_number(stereo, "baseline")), *offsets)),
        rectifies_as_opencv=left.model == "pinhole",
        usual_unit="mm",
    )


def _has_focal(entries: Entries, key: str) -> bool:
    return isinstance(section := entries.document[key], dict) and "fx" in section


def _number(section: Entries, key: str) -> float:
    """Stereolabs' tools write the computer's decimal mark, and never a mark between thousands."""
    value = section.take(key)
    return float(parse_numbers(value and str(value).replace(",", "."), section.name(key), 1)[0])


def _choose_mode(entries: Entries, request: Request) -> tuple[str, Size]:
    modes = {}
    for key in entries:
        if key.startswith(("left_cam_", "right_cam_")):
            name = key.split("_cam_")[1].upper()
            section = Entries(entries.document).section(f"left_cam_{name.lower()}")
            modes[name] = [_number(section, key) for key in ("fx", "cx", "cy")]
    sizes = {name: size for name, size in _MODES.items() if name in modes}
    if "VGA" in sizes and modes["VGA"][2] > 222:
        sizes["VGA"] = (640, 480)  # The first firmware's VGA mode.
    if request.size is not None and request.size not in sizes.values():
        for name in modes.keys() - sizes.keys():
            if np.abs(np.divide(modes[name][1:], request.size) - 0.5).max() < 0.03:
                logger.warning(
                    "The mode %s is used, as its principal point suits %dx%d.", name, *request.size
                )
                sizes[name] = request.size
    name = choose_mode(request, {name: (size, modes[name][0]) for name, size in sizes.items()})
    return name.lower(), sizes[name]


def _lens(entries: Entries, side: str, mode: str) -> tuple[Lens, list[str]]:
    """The lens and the names of its terms. Where a file has two models, the SDK uses `[*_DISTO]`."""
    section = entries.section(f"{side}_cam_{mode}")
    matrix = intrinsics(*(_number(section, key) for key in ("fx", "fy", "cx", "cy")))
    if "left_disto" in entries or "right_disto" in entries:
        apart = entries.section(f"{side}_disto")
        if "k1" not in section or any(_number(apart, key) for key in _TERMS if key in apart):
            section.ignore(r"[kp]\d")
            section = apart
    terms = [key for key in _TERMS if key in section]
    if terms == _FISHEYE:
        return Lens(matrix, model="fisheye", shape=tuple(_number(section, key) for key in terms)), terms
    if terms not in _PINHOLES:
        raise UserError(
            f"the {side} lens has the distortion terms {', '.join(terms) or '(none)'}, which are of no model "
            "that Stereolabs uses; download the file again"
        )
    distortion = [_number(section, key) if key in terms else 0.0 for key in _TERMS[: max(len(terms), 8)]]
    return Lens(matrix, np.array(distortion)), terms
