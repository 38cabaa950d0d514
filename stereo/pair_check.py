"""Making sure that two images are a rectified pair, left first, before depth is taken from them."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from .keypoints import match_features
from .rectification import Rig
from .rig import CameraSource, load_rig

_MIN_MATCHES = 16

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Alignment:
    """What sparse matches say about two views.

    `row_error` is the median vertical offset in pixels, or None if there are too few matches to tell.
    `disparities` and `rows` are those of the matches that lie within `tolerance` of their row.
    """

    row_error: float | None
    tolerance: float
    disparities: Array
    rows: Array
    unrelated: bool

    @property
    def lines_up(self) -> bool:
        return self.row_error is not None and self.row_error <= self.tolerance

    def is_swapped(self, doffs: float = 0.0) -> bool:
        if not self.lines_up or (self.disparities < -1).mean() < 0.5 or (self.disparities > 1).mean() > 0.2:
            return False
        if (self.disparities + doffs < -1).mean() > 0.1:
            return True
        # With a large `doffs` a real scene can be all negative. It still comes nearer towards the bottom.
        spread = self.disparities.std() * self.rows.std()
        return bool(np.cov(self.disparities, self.rows)[0, 1] < 0.3 * spread)


@dataclass(frozen=True, eq=False)
class Pair:
    """A rectified pair, RGB uint8, and its camera if known. `was_raw` says that it was rectified here."""

    left: Array
    right: Array
    camera: Camera | None
    alignment: Alignment
    was_raw: bool


def measure_alignment(left: Array, right: Array) -> Alignment:
    points, flow, resemblance = match_features(left, right)
    offsets, tolerance = np.abs(flow[:, 1]), max(1.25, left.shape[1] / 1200)
    on_row = offsets <= tolerance
    return Alignment(
        row_error=float(np.median(offsets)) if len(flow) >= _MIN_MATCHES else None,
        tolerance=tolerance,
        disparities=-flow[on_row, 0],
        rows=points[on_row, 1],
        unrelated=len(flow) < 4 and resemblance is not None and resemblance < 0.4,
    )


def prepare_pair(
    left: Array,
    right: Array,
    rig: CameraSource | None = None,
    *,
    rectified: bool | None = None,
    check: bool = True,
) -> Pair:
    """Make two views a rectified pair, and refuse them if they are no pair.

    Args:
        left: The left view (height, width, 3), RGB uint8.
        right: The right view, of the same size.
        rig: Any camera that `load_rig` takes. Without one the views must be rectified already.
        rectified: What the views are. By default, whichever makes their rows line up better; with too
            little texture to tell, what the calibration describes.
        check: Refuse views that are swapped, identical, unrelated or not lined up.

    Returns:
        The `Pair`: `left` and `right` rectified, at the same size, and their `camera`.
    """
    if left.shape != right.shape:
        sizes = " and ".join(f"{view.shape[1]}x{view.shape[0]}" for view in (left, right))
        raise UserError(f"the images are {sizes}; give two of the same size")
    if check and np.array_equal(left, right) and left.min() < left.max():
        raise UserError("the left and right images are the same image; give one from each camera")
    if rig is not None:
        rig = load_rig(rig, (left.shape[1], left.shape[0]))
        rig.check_stereo()
    if rectified is False and not (rig and rig.lenses):
        raise UserError("raw images need a calibration with the lenses' distortion; give one with `camera=`")

    readings = []
    if rig is not None and rig.lenses and not rectified:
        views = rig.rectify(left, right)
        readings.append(Pair(*views, rig.camera, measure_alignment(*views), was_raw=True))
    if rectified is not False:
        camera = None if rig is None else camera_of_rectified(rig, left)
        readings.append(Pair(left, right, camera, measure_alignment(left, right), was_raw=False))
    pair = readings[-1] if _is_better(readings[-1].alignment, readings[0].alignment) else readings[0]
    if check and (fault := _fault(pair, rig, left, right)):
        raise UserError(f"{fault} (`check=False` goes on regardless)")
    return pair


def camera_of_rectified(rig: Rig, image: Array) -> Camera:
    """The camera of an image that was rectified before it came here."""
    if rig.stated is None:
        return rig.camera
    # A stated view wider than the valid one leaves black borders. Without them the image is not of it.
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    if rig.stated.fx < 0.97 * rig.camera.fx and (border.max(1) < 4).mean() < 0.02:
        return rig.camera
    return rig.stated


def describe(pair: Pair, rig: Rig | None) -> None:
    """Log what was decided about a pair, where the user could not know it."""
    if pair.alignment.row_error is None:
        logger.warning("The images have too little texture to check that they are a rectified pair.")
    if rig is None or not rig.lenses or pair.camera is None:
        return
    if pair.was_raw:
        logger.warning("The images are raw, so they are rectified first.")
    elif pair.camera is rig.stated:
        logger.warning("The images are rectified already, so they are taken as they are.")
    else:
        logger.warning(
            "The images are rectified already. Their focal length is taken to be %.1f px, as OpenCV's "
            "rectification gives; for exact depth, give the camera of the program that rectified them.",
            pair.camera.fx,
        )


def _is_better(as_given: Alignment, rectified: Alignment) -> bool:
    if as_given.row_error is None or not as_given.lines_up:
        return False
    if rectified.row_error is None:
        return rectified.unrelated or len(as_given.rows) > 4 * _MIN_MATCHES
    return as_given.row_error < 0.8 * rectified.row_error or not rectified.lines_up


def _fault(pair: Pair, rig: Rig | None, left: Array, right: Array) -> str | None:
    alignment, swapped = pair.alignment, "the left and right images are swapped; exchange them"
    if alignment.is_swapped(pair.camera.doffs if pair.camera else 0.0):
        return swapped
    if alignment.lines_up or (alignment.row_error is None and not alignment.unrelated):
        return None
    if rig is not None and pair.was_raw:
        exchanged = measure_alignment(*rig.rectify(right, left))
        if exchanged.lines_up and not exchanged.is_swapped(rig.camera.doffs):
            return swapped
    if alignment.row_error is None:
        return "the images have nothing in common; give the two views of one scene, the same way up"
    apart = f"their rows are {alignment.row_error:.1f} px apart"
    if pair.was_raw:
        return f"the calibration does not fit the images: after rectifying, {apart}; give this camera's own"
    return f"the images are not rectified: {apart}; give the raw cameras' calibration with `camera=`"
