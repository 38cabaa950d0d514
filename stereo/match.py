"""What every matcher takes and gives."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError


class Match(NamedTuple):
    """Float32 (height, width): a disparity in pixels everywhere, and how far to trust it, from 0 to 1."""

    disparity: Array
    confidence: Array | None


def check_pair(left: Array, right: Array, max_disparity: int) -> int:
    """Refuse what no matcher takes, and return the range cut to what the image's width allows."""
    if any(
        view.ndim != 3 or view.shape[2] != 3 or view.dtype != "uint8" or not view.size
        for view in (left, right)
    ):
        raise UserError("each view must be RGB uint8 of shape (height, width, 3); `read_image` gives that")
    if left.shape != right.shape:
        raise UserError(
            f"the views differ in size, {left.shape[:2]} and {right.shape[:2]}; give a rectified pair"
        )
    if max_disparity < 1:
        raise UserError(f"the disparity range is {max_disparity}; it must be at least 1")
    return min(max_disparity, left.shape[1])


def disparity_range(camera: Camera, nearest: float) -> int:
    """The largest disparity of anything that is at least `nearest` metres away."""
    return math.ceil(camera.fx * camera.stereo_baseline / nearest - camera.doffs)


def is_published(weights: Path | str | None) -> bool:
    """Whether `weights` name a checkpoint of the authors' networks, which give no confidence."""
    return weights is not None and Path(weights).suffix.lower() != ".safetensors"
