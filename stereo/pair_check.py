"""Making sure that two images are a rectified pair, left first, before depth is taken from them."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from .calibration.model import VERTICAL
from .drift import Drift, drift_limit, fit_drift
from .keypoints import FeatureMatches, match_features
from .rectification import Rig
from .rig import CameraSource, load_rig

_MIN_MATCHES = 16
_MIN_DRIFT = 0.4  # Of the tolerance. Rows that lie closer are left as they are.

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Alignment:
    """What sparse `matches` say about two views of `size`, in pixels."""

    matches: FeatureMatches
    size: tuple[int, int]

    @property
    def tolerance(self) -> float:
        return max(1.25, self.size[0] / 1200)

    @property
    def row_error(self) -> float | None:
        """The median vertical offset, or None if there are too few matches to tell."""
        flow = self.matches.flow
        return float(np.median(np.abs(flow[:, 1]))) if len(flow) >= _MIN_MATCHES else None

    @property
    def disparities(self) -> Array:
        """Of the matches that lie on their row."""
        return -self.matches.flow[self._on_row, 0]

    @property
    def unrelated(self) -> bool:
        _, flow, resemblance = self.matches
        return len(flow) < 4 and resemblance is not None and resemblance < 0.4

    @property
    def is_vertical(self) -> bool:
        """Whether the matches move up or down and hardly sideways, as between cameras one above the other."""
        if self.row_error is None or self.row_error <= drift_limit(self.size[0]):
            return False
        return bool(np.median(np.abs(self.matches.flow[:, 0])) < 0.2 * self.row_error)

    @property
    def _on_row(self) -> Array:
        return np.abs(self.matches.flow[:, 1]) <= self.tolerance

    @property
    def lines_up(self) -> bool:
        return self.row_error is not None and self.row_error <= self.tolerance

    def is_swapped(self, doffs: float = 0.0) -> bool:
        if not self.lines_up or (self.disparities < -1).mean() < 0.5 or (self.disparities > 1).mean() > 0.2:
            return False
        if (self.disparities + doffs < -1).mean() > 0.1:
            return True
        # With a large `doffs` a real scene can be all negative. It still comes nearer towards the bottom.
        rows = self.matches.points[self._on_row, 1]
        return bool(np.cov(self.disparities, rows)[0, 1] < 0.3 * self.disparities.std() * rows.std())


@dataclass(frozen=True, eq=False)
class Pair:
    """A rectified pair, RGB uint8, and its camera if known.

    `was_raw` says that it was rectified here, and `drift` is what was then taken out of the right view.
    """

    left: Array
    right: Array
    camera: Camera | None
    alignment: Alignment
    was_raw: bool
    drift: Drift | None = None

    def views_to_match(self) -> tuple[Array, Array]:
        return self.left if self.drift is None else self.drift.crop_alike(self.left), self.right


def measure_alignment(left: Array, right: Array) -> Alignment:
    return Alignment(match_features(left, right), (left.shape[1], left.shape[0]))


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
        check: Refuse views that are swapped, identical, unrelated or far from lined up.

    Returns:
        The `Pair`: `left` and `right` rectified, at the same size, and their `camera`. Rows that lie a few
        pixels apart are brought together by moving the right view.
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
    if check and pair is not readings[-1] and _may_have_drifted(readings[-1].alignment, pair.alignment):
        raise UserError(
            "the rows lie a little apart, so it cannot be told whether the images are raw; give "
            "`rectified=False` or `rectified=True`"
        )
    pair = _corrected(pair)
    if check and (fault := _fault(pair, rig, left, right)):
        raise UserError(f"{fault} (`check=False` goes on regardless)")
    if check and rig is not None and rectified is None and not pair.was_raw:
        rig.check_rectified_camera(wider=_has_black_border(left))
    return pair


def camera_of_rectified(rig: Rig, image: Array) -> Camera:
    """The camera of an image that was rectified before it came here."""
    if rig.stated is None:
        return rig.camera
    # A stated view wider than the valid one leaves black borders. Without them the image is not of it.
    if rig.stated.fx < 0.97 * rig.camera.fx and _black_fraction(_border(image)) < 0.02:
        return rig.camera
    return rig.stated


def _has_black_border(image: Array) -> bool:
    return _black_fraction(_border(image)) > 0.1 + 2 * _black_fraction(image[::8, ::8])


def _border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _black_fraction(pixels: Array) -> float:
    return float((pixels.max(-1) < 4).mean())


def describe(pair: Pair, rig: Rig | None) -> None:
    """Log what was decided about a pair, where the user could not know it."""
    if pair.alignment.row_error is None:
        logger.warning("The images have too little texture to check that they are a rectified pair.")
    if pair.drift is not None:
        logger.warning(
            "The rows of the two views lie %.1f px apart, so the right view is moved to fit. The rig may "
            "have drifted sideways too, which changes depth and cannot be seen; calibrate it again.",
            pair.drift.offset,
        )
    if rig is None or not rig.lenses or pair.camera is None:
        return
    if pair.was_raw:
        logger.warning("The images are raw, so they are rectified first.")
    elif pair.camera == rig.stated:
        logger.warning("The images are rectified already, so they are taken as they are.")
    else:
        logger.warning(
            "The images are rectified already. Their focal length is taken to be %.1f px, as OpenCV's "
            "rectification gives; for exact depth, give the camera of the program that rectified them.",
            pair.camera.fx,
        )


def _drift(alignment: Alignment) -> Drift | None:
    """The drift of two views, if it is large enough to matter and small enough to correct."""
    if alignment.row_error is None or alignment.row_error < _MIN_DRIFT * alignment.tolerance:
        return None
    drift = fit_drift(alignment.matches.points, alignment.matches.flow, alignment.size, alignment.tolerance)
    if drift is None or (_without(drift, alignment).row_error or 0) > 0.6 * alignment.row_error:
        return None  # What remains is the noise of the matches.
    return drift


def _may_have_drifted(as_given: Alignment, rectified: Alignment) -> bool:
    """Whether a drift of rectified views explains the matches at least as well as their being raw does."""
    if (drift := _drift(as_given)) is None:
        return False
    if not rectified.lines_up:
        return True
    if (other := _drift(rectified)) is not None:
        return len(drift.coefficients) < len(other.coefficients)
    remaining = _without(drift, as_given).row_error or 0
    return (rectified.row_error or 0) > max(_MIN_DRIFT * rectified.tolerance, 2 * remaining)


def _without(drift: Drift, alignment: Alignment) -> Alignment:
    points, flow, _ = alignment.matches
    flow = flow - np.stack(drift.flow(points[:, 0] + flow[:, 0], points[:, 1]), axis=1)
    return replace(alignment, matches=alignment.matches._replace(flow=flow))


def _corrected(pair: Pair) -> Pair:
    if (drift := _drift(pair.alignment)) is None:
        return pair
    return replace(
        pair, right=drift.correct(pair.right), alignment=_without(drift, pair.alignment), drift=drift
    )


def _is_better(as_given: Alignment, rectified: Alignment) -> bool:
    if as_given.row_error is None or not as_given.lines_up:
        return False
    if rectified.row_error is None:
        return rectified.unrelated or len(as_given.disparities) > 4 * _MIN_MATCHES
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
    if alignment.is_vertical:
        return f"{VERTICAL}, so rotate both images by 90 degrees, with their calibration"
    apart = f"their rows are {alignment.row_error:.1f} px apart"
    if pair.was_raw:
        return f"the calibration does not fit the images: after rectifying, {apart}; give this camera's own"
    return f"the images are not rectified: {apart}; give the raw cameras' calibration with `camera=`"
