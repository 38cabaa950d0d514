"""From what a calibration says to a rig in metres, with the checks that all formats share."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import numpy as np

from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.transforms import invert
from ..rectification import Rig, rectify_pair, undistort_single
from .choice import Request
from .entries import Size
from .model import VERTICAL, RigCalibration

logger = logging.getLogger(__name__)


def build_rig(calibration: RigCalibration, request: Request) -> Rig:
    """The rig at the calibration's own size, or at the images' if it states none."""
    if (size := calibration.size or request.size) is None:
        raise UserError("it does not state the image size; give `size=`, or add width and height to a file")
    _check_fit(calibration, size)
    baseline = request.baseline or _baseline(calibration)
    stated = None
    if (pinhole := calibration.rectified) is not None:
        stated = Camera(*size, *pinhole[:4], baseline, pinhole.doffs)
    if len(calibration.lenses) == 2 and baseline is None:
        raise UserError(
            "the projections give no baseline: they are of one camera, or were calibrated one by one; give "
            "both files of a stereo calibration, or `baseline=`"
        )
    if calibration.left_to_right is not None:
        rig = _raw_pair(calibration, size, baseline)
        rig = replace(rig, stated=rig.camera if calibration.rectifies_as_opencv else stated)
    elif stated is not None:
        rig = Rig(stated, calibration.lenses, calibration.rotations, stated)
    else:
        rig = undistort_single(calibration.lenses[0], size)
        rig = replace(rig, camera=replace(rig.camera, baseline=baseline))
    if _changes_nothing(rig):
        return Rig(rig.camera, stated=rig.camera)
    if len(rig.lenses) == 1 and baseline is not None:
        raise UserError("it is one raw camera, and a pair needs both; give the other camera's file too")
    return rig


def _baseline(calibration: RigCalibration) -> float | None:
    if (pose := calibration.left_to_right) is not None:
        return calibration.metres(length) if (length := float(np.linalg.norm(pose[:3, 3]))) else 0.0
    pinhole = calibration.rectified
    return None if pinhole is None or pinhole.baseline is None else calibration.metres(pinhole.baseline)


def _check_fit(calibration: RigCalibration, size: Size) -> None:
    """A raw lens's principal point lies near the image's centre, which betrays a wrong size."""
    stated = calibration.size is not None
    points = [(lens.matrix[0, 0], *lens.matrix[:2, 2]) for lens in calibration.lenses]
    if not points and (pinhole := calibration.rectified) is not None:
        points = [(pinhole.fx, pinhole.cx, pinhole.cy)]
    for fx, cx, cy in points:
        if 0 < fx < 0.05 * size[0]:
            raise UserError(
                f"the focal length is {fx:g}, too small for {size[0]}x{size[1]}; give it in pixels"
            )
        off = np.abs(np.array([cx, cy]) / size - 0.5)
        if stated and off.min() > 0.1 and np.abs(np.array([cy, cx]) / size - 0.5).max() < 0.03:
            raise UserError(
                f"the principal point ({cx:.0f}, {cy:.0f}) belongs to images of {size[1]}x{size[0]}, not "
                f"{size[0]}x{size[1]}; state the width first, and then the height"
            )
        cropped = stated and not calibration.lenses  # A rectified camera may be cropped anyhow.
        if not cropped and (off.min() > 0.14 or off.max() > 0.3 if stated else off.max() > 0.12):
            raise UserError(
                f"the principal point ({cx:.0f}, {cy:.0f}) is far from the centre: it belongs to images of "
                f"about {2 * cx:.0f}x{2 * cy:.0f}, not {size[0]}x{size[1]}; give the calibration of this "
                "size" + ("" if stated else ", or a file or Camera that states its width and height")
            )


def _raw_pair(calibration: RigCalibration, size: Size, baseline: float | None) -> Rig:
    lenses, pose = calibration.lenses, np.array(calibration.left_to_right)
    across, down, ahead = np.abs(pose[:3, 3])
    if not (baseline and max(across, down, ahead)):
        raise UserError("the translation between the cameras is zero; calibrate both cameras together")
    if down > max(across, ahead):
        raise UserError(VERTICAL)
    if ahead > across or np.trace(pose[:3, :3]) < 1 + 2 * math.cos(math.radians(60)):
        raise UserError("the cameras are not side by side and looking one way; only such rigs are supported")
    if pose[0, 3] > 0:
        logger.warning("The calibration's second camera is the left one; give its images as LEFT.")
        lenses, pose = lenses[::-1], invert(pose)
    pose[:3, 3] *= baseline / np.linalg.norm(pose[:3, 3])
    return rectify_pair(lenses, pose, size)


def _changes_nothing(rig: Rig) -> bool:
    grid = np.mgrid[:5, :5].reshape(2, -1).T / 4 * (rig.camera.width, rig.camera.height)
    return all(np.abs(rig.raw_pixels(grid, eye) - grid).max() < 0.01 for eye in range(len(rig.lenses)))
