"""The images of a frame that a browser cannot take from its files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ...dataset.frame import Frame
from ...dataset.sample import Sample
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...stereo.representations import sample_representation
from ..panels import distance_panel

KINDS = {
    "left": "Left",
    "right": "Right",
    "disparity": "Disparity",
    "error": "Disparity error",
    "normals": "Normals",
    "scaled-normals": "Scaled normals",
    "depth": "Depth",
}
_WORST_ERROR = 4.0  # pixels
_UNKNOWN = 70

_Shown = tuple[str, Array | None, str]
"""One of `KINDS`, its RGB uint8 image unless that could not be made, and a note."""


def frame_images(path: Path, frame: Frame) -> Iterator[_Shown]:
    """Those that the frame's files allow, at the camera's size."""
    loaded: dict[str, Array] = {}
    for kind in ("left", "right", "disparity", "depth"):
        try:
            if kind in frame.files:
                loaded[kind] = load_image(path, frame, kind)
        except UserError as error:
            yield kind, None, str(error)
    for kind, values in loaded.items():
        image, note = (values, "") if values.ndim == 3 else distance_panel(kind, values)
        yield kind, image, note
    camera, disparity, depth = frame.camera, loaded.get("disparity"), loaded.get("depth")
    if camera.baseline and disparity is not None and depth is not None:
        yield "error", *_error(disparity, camera.depth_to_disparity(depth))
    if camera.baseline and (disparity is not None or depth is not None):
        yield from _normals(Sample(frame, disparity=disparity, depth=depth), "normals", "scaled-normals")
    elif depth is not None:  # Plain normals are the same for any baseline.
        yield from _normals(Sample(Frame(replace(camera, baseline=1.0)), depth=depth), "normals")


def _normals(sample: Sample, *kinds: str) -> Iterator[_Shown]:
    for kind in kinds:
        try:
            source = "from depth" if sample.disparity is None else "from disparity"
            yield kind, sample_representation(sample, kind), source
        except UserError as error:
            yield kind, None, str(error)


def _error(disparity: Array, true: Array) -> tuple[Array, str]:
    error = np.abs(disparity - true)
    known = np.isfinite(error)
    levels = cv2.convertScaleAbs(np.where(known, error, 0).clip(max=_WORST_ERROR), alpha=255 / _WORST_ERROR)
    image = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    image[~known] = _UNKNOWN
    if not known.any():
        return image, "no values"
    error = error[known]
    return image, (
        f"mean {error.mean():.2f} px, {(error > 2).mean():.1%} over 2 px; brightest at {_WORST_ERROR:g}"
    )
