"""RealSense: the calibration that the Viewer saves, and `rs2_intrinsics` as programs dump it."""

from __future__ import annotations

import re
from dataclasses import replace

from ....geometry.errors import UserError
from ..choice import Request, choose_mode
from ..entries import Entries, image_size
from ..lens import Lens
from ..model import Pinhole, RigCalibration, intrinsics
from .pinhole import with_baseline

# In the order of the SDK's enumeration, as some programs write the number.
_MODELS = (
    "none",
    "modified_brown_conrady",
    "inverse_brown_conrady",
    "ftheta",
    "brown_conrady",
    "kannala_brandt4",
)
_PINHOLE_KEYS = ("fx", "fy", "ppx", "ppy")


def is_viewer(entries: Entries) -> bool:
    return any(re.fullmatch(r"rectified\.\d+\.ppx", key) for key in entries)


def read_viewer(entries: Entries, request: Request) -> RigCalibration:
    """The rectified infrared pair, which is also the depth's camera, for each resolution. Millimetres."""
    modes = {}
    for index in sorted(
        {found[1] for key in entries if (found := re.match(r"rectified\.(\d+)\.", key))}, key=int
    ):
        *pinhole, width, height = (
            entries.number(f"rectified.{index}.{k}") for k in (*_PINHOLE_KEYS, "width", "height")
        )
        if pinhole[0] and width:  # The table has unused rows.
            modes[f"{width:g}X{height:g}"] = image_size(width, height), intrinsics(*pinhole)
    usual_first = sorted(modes, key=lambda name: name != "1280X720")
    size, matrix = modes[
        choose_mode(request, {name: (modes[name][0], modes[name][1][0, 0]) for name in usual_first})
    ]
    entries.ignore(r"(intrinsic_(left|right)|world2(left|right)_rot)\.[xyz]\.[xyz]")
    return RigCalibration(size, rectified=Pinhole.of(matrix, abs(entries.number("baseline"))), unit="mm")


def is_intrinsics(entries: Entries) -> bool:
    return "ppx" in entries or "ppy" in entries


def read_intrinsics(entries: Entries, request: Request) -> RigCalibration:
    matrix = intrinsics(*map(entries.number, _PINHOLE_KEYS))
    calibration = with_baseline(entries, request, matrix)
    model = entries.text(entries.first("model", "distortion_model"))
    model = re.sub(r"^\W*((rs2?[._])?distortion[._])?|:.*", "", model).replace(" ", "_")
    model = _MODELS[int(model)] if model in map(str, range(len(_MODELS))) else model
    key = entries.first("coeffs", "distortion_coeffs", "distortion_coefficients")
    if key not in entries and model not in _MODELS[1:]:
        return calibration
    if not (terms := entries.numbers(key, 5)).any() and model != "kannala_brandt4":
        return calibration
    if model == "kannala_brandt4":
        lens = Lens(matrix, model="fisheye", shape=tuple(terms[:4]))
    elif model == "ftheta":
        lens = Lens(matrix, model="fov", shape=(terms[0],))
    elif model in _MODELS[1:]:
        # The SDK projects all three forwards. They differ from OpenCV's by a product of two small terms.
        lens = Lens(matrix, terms)
    else:
        raise UserError(
            f"`{key}` is lens distortion of the model {model!r:.40}; use {', '.join(_MODELS[1:])}"
        )
    if "baseline" in entries:
        raise UserError(f"`{key}` is lens distortion, so this is no rectified pair; remove `baseline`")
    return replace(calibration, lenses=(lens,), rectified=None)
