"""The depth that a frame's camera measured."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..geometry.arrays import Array
from .frame import Frame
from .storage import load_image


def measured_depth(path: Path, frame: Frame) -> Array | None:
    """z in metres of the frame stored at `path`, or None if it has neither disparity nor depth.

    The disparity comes first, since the `depth` of a generated frame is the truth, which no camera gives.
    """
    if "disparity" in frame.files and frame.camera.baseline is not None:
        return frame.camera.disparity_to_depth(load_image(path, frame, "disparity")).astype(np.float32)
    return load_image(path, frame, "depth") if "depth" in frame.files else None
