"""What any calibration file comes down to, and the checks of numbers that the readers share."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...geometry import units
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.checks import STORED_SLACK, check_rotations, finite_array
from ...geometry.errors import UserError
from .lens import Lens

Size = tuple[int, int]

UNITS = {name: units.UNITS[name] for name in ("m", "cm", "mm", "in")}
_MAX_NUMBERS = 64

logger = logging.getLogger(__name__)


class Pinhole(NamedTuple):
    """The rectified camera as a file states it; `baseline` is in the file's unit."""

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float | None = None
    doffs: float = 0.0

    @classmethod
    def of(cls, camera: Camera) -> Pinhole:
        return cls(camera.fx, camera.fy, camera.cx, camera.cy, camera.baseline, camera.doffs)

    def camera(self, size: Size, baseline: float | None) -> Camera:
        fx, fy, cx, cy = map(float, self[:4])
        return Camera(*size, fx, fy, cx, cy, baseline and float(baseline), float(self.doffs))


@dataclass(frozen=True, eq=False)
class RigCalibration:
    """Raw `lenses`, left first, with `left_to_right` (4, 4) or the `rotations` that rectify each.

    `rectified` is the camera after rectification, where the file has one. `unit` is the unit of
    lengths where the file states it, and `usual_unit` the one that its format prescribes.
    """

    size: Size | None
    lenses: tuple[Lens, ...] = ()
    left_to_right: Array | None = None
    rotations: tuple[Array, ...] = ()
    rectified: Pinhole | None = None
    unit: str | None = None
    usual_unit: str | None = None

    def metres(self, baseline: float) -> float:
        """A baseline in metres. Where the unit is not stated, only one may give a real rig's size."""
        if self.unit is not None:
            return baseline * UNITS[self.unit]
        if 0.002 <= baseline < (2 if self.usual_unit == "m" else 1):
            unit = "m"
        elif (2 if self.usual_unit == "mm" else 30) <= baseline <= 5000:
            unit = "mm"
        else:
            raise UserError(
                f"the baseline is {baseline:.6g} in no stated unit (centimetres? chessboard squares?); give "
                f"it in metres with `baseline=`, or add `unit: U` to the file, U being {', '.join(UNITS)}"
            )
        if unit != (self.usual_unit or "m"):
            logger.warning("The baseline of %.6g is read as %.6g m.", baseline, baseline * UNITS[unit])
        return baseline * UNITS[unit]


def read_unit(value: Any) -> str | None:
    if value is None:
        return None
    word = re.sub(r"met(er|re)s?$", "m", str(value).strip().lower())
    word = {"millim": "mm", "centim": "cm", "inch": "in", "inches": "in"}.get(word, word)
    if word not in UNITS:
        raise UserError(f"the unit is {value!r:.40}; use one of {', '.join(UNITS)}")
    return word


def numbers(value: Any, name: str, *counts: int) -> Array:
    """The finite numbers in a list, nested lists, a `data` entry or a string, flat; `counts` are allowed."""
    if isinstance(value, dict):
        value = value.get("data")
    if value is None:
        raise UserError(f"`{name}` is missing")
    words = [value]
    for _ in range(3):
        words = [x for word in words for x in (word if isinstance(word, list) else [word])]
        words = words[: _MAX_NUMBERS + 1]
    if not all(isinstance(word, str | int | float) for word in words):
        raise UserError(f"`{name}` must hold only numbers")
    text = " ".join(map(str, words)).replace("\N{MINUS SIGN}", "-")
    if counts == (1,) and not re.search(r"^\s*-?[1-9]\d{0,2},\d{3}\s*$|\.", text):
        text = text.replace(",", ".")  # Some tools write the decimal mark of the computer's language.
    words = re.findall(r"[^\s,;\[\]()]+", text)
    if len(words) not in counts:
        wanted = "a number such as 700.5" if counts == (1,) else f"{' or '.join(map(str, counts))} numbers"
        raise UserError(f"`{name}` is {text!r:.60}; it must be {wanted}")
    return finite_array(words, name, len(words))


def number(value: Any, name: str) -> float:
    return float(numbers(value, name, 1)[0])


def image_size(width: Any, height: Any) -> Size:
    sides = number(width, "width"), number(height, "height")
    if not all(side > 0 and side.is_integer() for side in sides):
        raise UserError(f"the image size is {sides[0]:g} x {sides[1]:g}; it must be integers above zero")
    return int(sides[0]), int(sides[1])


def intrinsics(fx: float, fy: float, cx: float, cy: float) -> Array:
    """K (3, 3)."""
    if min(fx, fy) <= 0:
        raise UserError(f"the focal length is {min(fx, fy):g}: the camera is not calibrated; calibrate it")
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])


def camera_matrix(values: Array, name: str) -> Array:
    """Nine numbers, row by row, as K (3, 3) without skew, which OpenCV ignores too."""
    matrix = values.reshape(3, 3)
    if matrix[2, :2].any() and not matrix[:2, 2].any():
        raise UserError(f"`{name}` is transposed, as MATLAB writes it; transpose it, and the rotation too")
    checked = intrinsics(matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2])
    if not np.allclose([matrix[1, 0], *matrix[2]], (0, 0, 0, 1), atol=1e-6):
        raise UserError(f"`{name}` is no camera matrix; it must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    return checked


def rotation(values: Array, name: str) -> Array:
    """A rotation vector, or nine numbers that may be rounded, as an exact rotation (3, 3)."""
    if values.size == 9:
        matrix = values.reshape(3, 3)
        check_rotations(matrix, name, STORED_SLACK)
        values = cv2.Rodrigues(np.ascontiguousarray(matrix))[0]
    return cv2.Rodrigues(values)[0]


def pair_of_projections(left: Array, right: Array) -> Pinhole:
    """The rectified camera of two projection matrices (3, 4), which must agree on all but cx."""
    for name, row, column in (("fx", 0, 0), ("fy", 1, 1), ("cy", 1, 2)):
        if abs(left[row, column] - right[row, column]) > 0.02:
            raise UserError(
                f"the left and right projections disagree ({name} is {left[row, column]:.2f} and "
                f"{right[row, column]:.2f}), so they are of no rectified pair; calibrate both together"
            )
    across, down = (left[:2, 3] - right[:2, 3]) / np.diag(left)[:2]
    if abs(down) > abs(across):
        raise UserError("the cameras are one above the other; only side-by-side rigs are supported")
    return Pinhole(left[0, 0], left[1, 1], left[0, 2], left[1, 2], across, right[0, 2] - left[0, 2])
