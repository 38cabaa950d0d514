"""Files that state a rectified camera outright: Middlebury's `calib.txt`, and our own JSON or YAML."""

from __future__ import annotations

import difflib
import re
from typing import Any

import numpy as np

from ...geometry.errors import UserError
from .documents import Document
from .model import (
    UNITS,
    Pinhole,
    RigCalibration,
    camera_matrix,
    image_size,
    number,
    numbers,
    pair_of_projections,
    read_unit,
)

_KEYS = ("width", "height", "fx", "fy", "cx", "cy", "baseline", "doffs", "unit")
_ABSENT = (None, "null", "~", "None")


def is_middlebury(document: Document) -> bool:
    return isinstance(document.get("cam0"), str)


def read_middlebury(document: Document) -> RigCalibration:
    left, right = (camera_matrix(numbers(document.get(key), key, 9), key) for key in ("cam0", "cam1"))
    pinhole = pair_of_projections(*(np.c_[matrix, np.zeros(3)] for matrix in (left, right)))
    doffs = number(document.get("doffs", pinhole.doffs), "doffs")
    if abs(doffs - pinhole.doffs) > 0.5:
        raise UserError(
            f"`doffs` is {doffs:g}, but cx of cam1 minus cx of cam0 is {pinhole.doffs:g}; correct one of them"
        )
    baseline, unit = _baseline(document)
    sized = "width" in document or "height" in document
    return RigCalibration(
        image_size(document.get("width"), document.get("height")) if sized else None,
        rectified=pinhole._replace(baseline=baseline, doffs=doffs),
        unit=unit,
        usual_unit="mm",
    )


def _section(document: Document) -> Any:
    """STIOS puts its rectified camera under `color`."""
    return document.get("camera", document.get("color", document))


def is_plain(document: Document) -> bool:
    camera = _section(document)
    return isinstance(camera, dict) and bool({"fx", "fy", "cx", "cy"} & camera.keys())


def read_plain(document: Document) -> RigCalibration:
    """A `camera` object, alone or in a frame file, where lengths are certain to be metres."""
    camera = {key: value for key, value in _section(document).items() if value not in _ABSENT}
    for key in camera.keys() - set(_KEYS):
        if re.fullmatch(r"[kp]\d|d|dist.*|coeffs", key) and re.search("[1-9]", str(camera[key])):
            if "model" not in key:
                raise UserError(
                    f"`{key}` is lens distortion, and this format is for rectified images; remove it if "
                    "they are, or give a ROS, OpenCV or Kalibr file"
                )
        elif key.removeprefix("baseline_") in UNITS:
            camera |= {"baseline": camera[key], "unit": key.removeprefix("baseline_")}
        elif close := difflib.get_close_matches(key, set(_KEYS) - camera.keys(), 1, 0.8):
            raise UserError(f"`{key:.40}` is not known; did you mean `{close[0]}`?")
    fx, fy, cx, cy = (number(camera.get(key), key) for key in ("fx", "fy", "cx", "cy"))
    baseline, unit = _baseline(camera) if "baseline" in camera else (None, None)
    sized = "width" in camera or "height" in camera
    return RigCalibration(
        image_size(camera.get("width"), camera.get("height")) if sized else None,
        rectified=Pinhole(fx, fy, cx, cy, baseline, number(camera.get("doffs", 0), "doffs")),
        unit=unit or ("m" if str(document.get("format")).startswith("primitivepose/") else None),
        usual_unit="m",
    )


def _baseline(table: Document) -> tuple[float, str | None]:
    """The baseline and its unit, which may follow the number."""
    value, unit = table.get("baseline"), table.get("unit")
    if found := re.fullmatch(r"(.*\d)\s*([A-Za-z]+)", str(value).strip()):
        value, unit = found.groups()
    baseline = number(value, "baseline")
    if baseline <= 0:
        raise UserError(
            f"`baseline` is {baseline:g}; it must be the distance between the cameras, above zero"
        )
    return baseline, read_unit(unit)
