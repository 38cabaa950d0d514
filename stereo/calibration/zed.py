"""Stereolabs' `SN*.conf`: a raw calibration for each video mode, in millimetres."""

from __future__ import annotations

import logging

import numpy as np

from ...geometry.errors import UserError
from ...geometry.transforms import rigid
from .documents import Document
from .lens import Lens
from .model import RigCalibration, Size, intrinsics, number, rotation

# Without an image size, the first of these that the file has is used.
_MODES = {
    "hd": (1280, 720),
    "fhd": (1920, 1080),
    "2k": (2208, 1242),
    "vga": (672, 376),
    "fhd1200": (1920, 1200),
    "svga": (960, 600),
    "qhdplus": (3200, 1800),
    "4k": (3840, 2160),
}
_LEFT = "[left_cam_"

logger = logging.getLogger(__name__)


def is_zed(document: Document) -> bool:
    return any(key.startswith((_LEFT, "[right_cam_")) for key in document)


def read_zed(document: Document, size: Size | None) -> RigCalibration:
    mode, size = _choose_mode(document, size)
    stereo = _section(document, "stereo")

    def entry(key: str, default: float | None = None) -> float:
        return number(stereo.get(f"{key}_{mode}", stereo.get(key, default)), f"{key}_{mode}".upper())

    baseline = number(stereo.get("baseline"), "Baseline")
    rotation_matrix = rotation(np.array([entry("rx"), entry("cv"), entry("rz")]), "RX, CV, RZ")
    return RigCalibration(
        size,
        lenses=(_lens(document, "left", mode), _lens(document, "right", mode)),
        left_to_right=rigid(rotation_matrix, (-abs(baseline), entry("ty", 0), entry("tz", 0))),
        usual_unit="mm",
    )


def _section(document: Document, name: str) -> Document:
    if f"[{name}]" not in document:
        raise UserError(f"it lacks the section [{name.upper()}]; download the camera's file again")
    return document[f"[{name}]"]


def _choose_mode(document: Document, size: Size | None) -> tuple[str, Size]:
    centres = {
        key[len(_LEFT) : -1]: np.array([number(table.get(axis), axis) for axis in ("cx", "cy")])
        for key, table in document.items()
        if key.startswith(_LEFT)
    }
    known = {mode: _MODES[mode] for mode in _MODES if mode in centres}
    if "vga" in known and centres["vga"][1] > 222:
        known["vga"] = (640, 480)  # The first firmware's VGA mode.
    listed = ", ".join(f"{width}x{height}" for width, height in known.values()) or "none that is known"
    if size is None and known:
        mode = next(iter(known))
        logger.warning("No image size is given, so this is for %dx%d. The file has %s.", *known[mode], listed)
        return mode, known[mode]
    if size is None:
        raise UserError("it has no video mode of a known size; give the image size")
    for mode, known_size in known.items():
        if known_size == size:
            return mode, size
    for mode, centre in centres.items():
        if mode not in _MODES and np.abs(centre / size - 0.5).max() < 0.03:
            logger.warning("The mode %s is used, as its principal point suits %dx%d.", mode.upper(), *size)
            return mode, size
    raise UserError(
        f"it has no mode for images of {size[0]}x{size[1]} (it has {listed}); "
        "use images as the camera gives them"
    )


def _lens(document: Document, side: str, mode: str) -> Lens:
    name = f"{side}_cam_{mode}"
    table = _section(document, name)

    def values(source: Document, keys: str, default: float | None = None) -> list[float]:
        return [number(source.get(key, default), f"[{name.upper()}] {key}") for key in keys.split()]

    matrix = intrinsics(*values(table, "fx fy cx cy"))
    terms = table if "k1" in table else _section(document, f"{side}_disto")
    if "k4" in terms and not {"p1", "k5"} & terms.keys():
        return Lens(matrix, model="fisheye", shape=tuple(values(terms, "k1 k2 k3 k4")))
    return Lens(matrix, np.array(values(terms, "k1 k2") + values(terms, "p1 p2 k3 k4 k5 k6", 0)))
