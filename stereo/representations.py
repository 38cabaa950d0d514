"""The three detector inputs of Kriegler et al. (PrimitivePose, 2022), by that paper's equations 1 to 8."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from ..dataset.frame import Frame
from ..dataset.sample import Sample
from ..dataset.storage import load_sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError, error_context

REPRESENTATIONS = ("disparity", "normals", "scaled-normals")
_EPSILON = 1e-6


def check_representation(kind: str) -> None:
    if kind not in REPRESENTATIONS:
        raise UserError(f"there is no representation {kind!r}; use one of {', '.join(REPRESENTATIONS)}")


def surface_normals(disparity: Array, camera: Camera) -> Array:
    """Equations 1 to 3: unit vectors, float32 (height, width, 3); NaN beside a pixel with no value.

    They are (Sobel x, Sobel y, 1) of the depth in millimetres, normalised: not metric normals.
    """
    shifted = np.maximum(disparity.astype(np.float32) + camera.doffs, 0)
    depth = camera.fx * camera.stereo_baseline * 1000 / (shifted + _EPSILON)
    dx, dy = cv2.Sobel(depth, cv2.CV_32F, 1, 0, ksize=3), cv2.Sobel(depth, cv2.CV_32F, 0, 1, ksize=3)
    z = 1 / np.sqrt(dx * dx + dy * dy + 1)
    return cv2.merge([dx * z, dy * z, z])


def represent(disparity: Array, camera: Camera, kind: str, max_disparity: float) -> Array:
    """One of `REPRESENTATIONS` as RGB uint8 (height, width, 3), black where there is no value.

    `max_disparity` is the data set's range, which maps to 255. A map that passes it is refused.
    """
    check_representation(kind)
    disparity = disparity.astype(np.float32, copy=False)
    if kind == "normals":
        brightness = np.where(np.isnan(disparity), disparity, np.float32(255))
    else:
        brightness = np.maximum(disparity, 0) * np.float32(255 / max_disparity)
        if (brightness > 255.5).any():
            raise UserError(
                f"the disparity reaches {np.nanmax(disparity):.1f} px, past the range of {max_disparity:g}; "
                "give a larger max_disparity"
            )
    image: Array = cv2.merge([brightness] * 3)
    if kind != "disparity":
        image *= (surface_normals(disparity, camera) + 1) * 0.5
    return cv2.convertScaleAbs(cv2.patchNaNs(image, 0))


def sample_representation(sample: Sample, kind: str, max_disparity: float | None = None) -> Array:
    """`represent` for a sample's disparity, or else its depth.

    The range defaults to the frame's `max_disparity` key, or else a third of the image's width.
    """
    camera, disparity = sample.frame.camera, sample.disparity
    if disparity is None:
        if sample.depth is None:
            raise UserError("the frame has neither `disparity` nor `depth`, so it has no representation")
        disparity = camera.depth_to_disparity(sample.depth)
    return represent(disparity, camera, kind, max_disparity or _range(sample.frame))


def read_representation(path: Path | str, kind: str, max_disparity: float | None = None) -> Array:
    """`sample_representation` for a frame file."""
    sample = load_sample(path, ["disparity"])
    if sample.disparity is None:
        sample = load_sample(path, ["depth"])
    with error_context(path):
        return sample_representation(sample, kind, max_disparity)


def _range(frame: Frame) -> float:
    value = frame.extra.get("max_disparity", math.ceil(frame.camera.width / 3))
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UserError(f"`max_disparity` is {value!r:.60}; it must be a positive number")
    return value
