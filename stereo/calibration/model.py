"""What any calibration file comes down to, and the checks of matrices that the readers share."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...geometry import units
from ...geometry.arrays import Array
from ...geometry.checks import STORED_SLACK, check_rotations
from ...geometry.errors import UserError
from ...geometry.transforms import nearest_rotation, rigid
from .entries import Entries, Size
from .lens import Lens

UNITS = {name: units.UNITS[name] for name in ("m", "cm", "mm", "in")}
VERTICAL = "the cameras are one above the other; only side-by-side rigs are supported"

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
    def of(cls, matrix: Array, baseline: float | None = None, doffs: float = 0.0) -> Pinhole:
        """From K, or from a projection (3, 4)."""
        fx, fy, cx, cy = matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist()
        return cls(fx, fy, cx, cy, baseline and float(baseline), float(doffs))


@dataclass(frozen=True, eq=False)
class RigCalibration:
    """Raw `lenses`, left first, with `left_to_right` (4, 4) or the `rotations` that rectify each.

    `rectified` is the camera after rectification, where the file has one; `rectifies_as_opencv` says that
    the maker's software arrives at the camera that ours does. `unit` is the unit of lengths where it is
    certain, and `usual_unit` the one that the format prescribes.
    """

    size: Size | None
    lenses: tuple[Lens, ...] = ()
    left_to_right: Array | None = None
    rotations: tuple[Array, ...] = ()
    rectified: Pinhole | None = None
    rectifies_as_opencv: bool = False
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

    def numbers(self) -> Array:
        """Every number in it, with the baseline in metres and millimetres: what a file may say twice."""
        values: list[Any] = [self.size or (), *self.rotations]
        values += [part for lens in self.lenses for part in (lens.matrix, lens.distortion, lens.shape)]
        lengths: list[Any] = []
        if (pinhole := self.rectified) is not None:
            values += [pinhole[:4], pinhole.doffs, pinhole.cx + pinhole.doffs]
            lengths += [pinhole.baseline or 0, (pinhole.baseline or 0) * pinhole.fx]
        if (pose := self.left_to_right) is not None:
            values += [pose, cv2.Rodrigues(pose[:3, :3].copy())[0]]
            lengths += [pose[0, 3], np.linalg.norm(pose[:3, 3])]
        return np.concatenate([*values, np.outer(lengths, (0.001, 1, 1000, -0.001, -1, -1000))], axis=None)


def read_unit(value: Any) -> str | None:
    if value is None:
        return None
    word = re.sub(r"met(er|re)s?$", "m", str(value).strip().lower())
    word = {"millim": "mm", "centim": "cm", "inch": "in", "inches": "in"}.get(word, word)
    if word not in UNITS:
        raise UserError(f"the unit is {value!r:.40}; use one of {', '.join(UNITS)}")
    return word


def intrinsics(fx: float, fy: float, cx: float, cy: float) -> Array:
    """K (3, 3)."""
    if min(fx, fy) <= 0:
        raise UserError(f"the focal length is {min(fx, fy):g}: the camera is not calibrated; calibrate it")
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])


def camera_matrix(values: Array, name: str) -> Array:
    """Nine numbers, row by row, as K (3, 3). A skew that moves no pixel by half its width is dropped."""
    matrix = values.reshape(3, 3)
    if matrix[2, :2].any() and not matrix[:2, 2].any():
        raise UserError(
            f"`{name}` is transposed, as MATLAB writes it; it must read fx, 0, cx..., and R needs "
            "transposing too"
        )
    if matrix.any() and not np.allclose([matrix[1, 0], *matrix[2]], (0, 0, 0, 1), atol=1e-6):
        raise UserError(f"`{name}` is no camera matrix; it must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    checked = intrinsics(*Pinhole.of(matrix)[:4])
    if abs(matrix[0, 1] * matrix[1, 2]) > matrix[1, 1] / 2:
        raise UserError(
            f"`{name}` has a skew of {matrix[0, 1]:g}; calibrate again with the skew fixed at zero"
        )
    return checked


def read_matrix(entries: Entries, key: str) -> Array:
    return camera_matrix(entries.numbers(key, 9), entries.name(key))


def read_projection(entries: Entries, key: str) -> Array:
    """P (3, 4)."""
    matrix = entries.numbers(key, 12, 9).reshape(3, -1)
    camera_matrix(matrix[:, :3], entries.name(key))
    return matrix if matrix.shape[1] == 4 else np.c_[matrix, np.zeros(3)]


def read_rotation(entries: Entries, key: str) -> Array:
    """A rotation vector, or nine numbers that may be rounded, as an exact rotation (3, 3).

    Drivers that do not rectify leave the nine at zero.
    """
    values = entries.numbers(key, 9, 3)
    if len(values) == 3 or not values.any():
        return cv2.Rodrigues(values[:3])[0]
    check_rotations(values, entries.name(key), STORED_SLACK)
    return nearest_rotation(values.reshape(3, 3))


def read_transform(entries: Entries, key: str) -> Array:
    """A rigid (4, 4)."""
    matrix = entries.numbers(key, 16, 12).reshape(-1, 4)
    if matrix[3:, :3].any():
        raise UserError(f"`{entries.name(key)}` does not end in 0 0 0 1; transpose it")
    check_rotations(matrix[:3, :3], entries.name(key), STORED_SLACK)
    return rigid(nearest_rotation(matrix[:3, :3]), matrix[:3, 3])


def common_size(*sizes: Size | None) -> Size | None:
    if len(stated := set(filter(None, sizes))) > 1:
        listed = " and ".join(f"{width}x{height}" for width, height in sorted(stated))
        raise UserError(f"the cameras differ in resolution ({listed}); give the two cameras of a stereo pair")
    return next(iter(stated), None)


def pair_of_projections(left: Array, right: Array) -> Pinhole:
    """The rectified camera of two projections (3, 4), which must agree on all but cx.

    It has no baseline if both are of cameras in one place.
    """
    for name, row, column in (("fx", 0, 0), ("fy", 1, 1), ("cy", 1, 2)):
        if abs(left[row, column] - right[row, column]) > 0.02:
            raise UserError(
                f"the left and right projections disagree ({name} is {left[row, column]:.2f} and "
                f"{right[row, column]:.2f}), so they are of no rectified pair; give one camera alone, or "
                "calibrate both together"
            )
    across, down = (left[:2, 3] - right[:2, 3]) / np.diag(left)[:2]
    if abs(down) > abs(across):
        raise UserError(VERTICAL)
    if across < 0:
        raise UserError(
            "by the sign of Tx in the projections, the right camera is on the left; calibrate again with "
            "the cameras exchanged, or negate Tx if only its sign is wrong"
        )
    return Pinhole.of(left, across or None, right[0, 2] - left[0, 2])


def single_projection(projection: Array, lenses: tuple[Lens, ...], rotation: Array) -> Pinhole:
    """One camera; the right one of a rig that needs no rectifying also gives the baseline."""
    shift = projection[0, 3]
    if projection[1, 3] and abs(projection[1, 3]) > abs(shift):
        raise UserError(VERTICAL)
    if shift > 0 or (
        shift and not (all(lens.is_ideal for lens in lenses) and np.allclose(rotation, np.eye(3)))
    ):
        raise UserError("by its Tx it is one camera of a pair; give the other camera's file too")
    return Pinhole.of(projection, -shift / projection[0, 0] or None)
