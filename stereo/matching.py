"""From a user's files to disparity: what `primitivepose stereo` does."""

from __future__ import annotations

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from .match import Match, disparity_range
from .matcher import Matcher, load_matcher
from .pair_check import Pair
from .recordings.names import Recording
from .recordings.options import ReadOptions
from .recordings.preparation import Preparer
from .recordings.views import recorded_views
from .rig import CameraSource

NEAREST = 0.3
"""Metres: how near a rig is expected to look, unless that would take over half the image's width."""

MAX_PIXELS = 4096 * 3072
_MARGIN = 1.15

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class StereoResult:
    """The rectified pair, and float32 (height, width) maps of its left view."""

    pair: Pair
    disparity: Array
    confidence: Array | None

    @property
    def camera(self) -> Camera:
        if self.pair.camera is None:
            raise UserError("depth needs the calibration; give it with `camera=`")
        return self.pair.camera

    @property
    def depth(self) -> Array:
        """z in metres; NaN at infinity."""
        return self.camera.disparity_to_depth(self.disparity).astype(np.float32, copy=False)


def match_files(
    left: Path | str,
    right: Path | str | None = None,
    camera: CameraSource | None = None,
    *,
    matcher: str = "aanet",
    weights: Path | str | None = None,
    device: str | None = None,
    frame: int = 0,
    nearest: float | None = None,
    max_disparity: int | None = None,
    baseline: float | None = None,
    rescale: bool = False,
    rectified: bool | None = None,
    check: bool = True,
) -> StereoResult:
    """Read, rectify, check and match a pair, preparing it while the matcher loads.

    `frame` counts from 0 in a video. The other options are those of `ReadOptions`, `load_matcher` and
    `match_pair`.
    """
    preparer = Preparer(ReadOptions(camera, baseline, rescale, rectified, check), check_pixels)
    recording = Recording("pair", tuple(Path(path) for path in (left, right) if path is not None))

    def prepare() -> Pair:
        return preparer.pair(next(recorded_views(recording, start=frame, max_pixels=MAX_PIXELS)).images)

    with ThreadPoolExecutor(1) as pool:
        prepared = pool.submit(prepare)
        loaded = load_matcher(matcher, weights, device)
    return match_pair(prepared.result(), loaded, nearest=nearest, max_disparity=max_disparity)


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(
            f"the views are {width}x{height}, over {MAX_PIXELS // 10**6} megapixels; scale them down"
        )


def match_pair(
    pair: Pair, matcher: Matcher, *, nearest: float | None = None, max_disparity: int | None = None
) -> StereoResult:
    """Find the disparity of each pixel of a pair, over a range that holds the whole scene.

    Args:
        pair: From `prepare_pair`.
        matcher: From `load_matcher`.
        nearest: The nearest depth to search, in metres. The pair must have a camera.
        max_disparity: The same limit in pixels. With neither, it is at least a third of the width.

    Returns:
        `disparity` in pixels, `confidence` from 0 to 1, and, with a camera, `depth` in metres, each
        float32 (height, width) of the left view.
    """
    lowest, highest = choose_range(pair, getattr(matcher, "native_range", None), nearest, max_disparity)
    return StereoResult(pair, *match_between(matcher, *pair.views_to_match(), lowest, highest))


def choose_range(
    pair: Pair, native: int | None = None, nearest: float | None = None, max_disparity: int | None = None
) -> tuple[int, int]:
    """The lowest and highest disparity to search, widened to hold every match of the pair's check.

    The highest is `max_disparity`, or that of `nearest` metres, or else at least a third of the width
    or the `native` range of a matcher that has one.
    """
    camera, width, matches = pair.camera, pair.left.shape[1], np.sort(pair.alignment.disparities)
    highest = _asked_range(camera, width, native, nearest, max_disparity)
    # Three matches must agree, so that one stray match widens nothing.
    reach = float(matches[-3]) if pair.alignment.lines_up else 0.0
    if reach * 1.05 > highest:
        wider = min(math.ceil(_MARGIN * reach), width)
        logger.warning(
            "The scene reaches %.0f px, so the range is widened from %d to %d.", reach, highest, wider
        )
        highest = wider
    # Infinity lies at minus `doffs`, but a scene that stays clear of zero needs no search out there.
    clear = pair.alignment.lines_up and matches[2] > 3
    lowest = 0 if camera is None or clear else -min(max(math.ceil(camera.doffs), 0), width)
    if pair.alignment.lines_up and (matches < lowest - 2).mean() > 0.3:
        lowest = max(math.floor(_MARGIN * np.percentile(matches, 2)), -width)
        logger.warning("Part of the scene has negative disparity, so the range starts at %d.", lowest)
    return lowest, highest


def match_between(matcher: Matcher, left: Array, right: Array, lowest: int, highest: int) -> Match:
    """Match from a `lowest` that may be negative: matchers start at zero, so the views move apart."""
    if lowest >= 0:
        return matcher(left, right, highest)
    left = np.pad(left, ((0, 0), (-lowest, 0), (0, 0)), mode="edge")
    right = np.pad(right, ((0, 0), (0, -lowest), (0, 0)), mode="edge")
    disparity, confidence = matcher(left, right, highest - lowest)
    return Match(
        disparity[:, -lowest:] + np.float32(lowest), None if confidence is None else confidence[:, -lowest:]
    )


def _asked_range(
    camera: Camera | None, width: int, native: int | None, nearest: float | None, max_disparity: int | None
) -> int:
    if max_disparity is not None:
        if nearest is not None or max_disparity < 1:
            raise UserError("give either `nearest=` or a `max_disparity=` above zero")
        return min(max_disparity, width)
    if nearest is not None:
        if camera is None:
            raise UserError("`nearest=` needs the calibration; give `camera=`, or `max_disparity=` in pixels")
        if not 0.001 <= nearest <= 1000:
            raise UserError(f"`nearest=` is {nearest:g}; give a distance in metres, such as 0.3")
        return min(max(disparity_range(camera, nearest), 1), width)
    expected = disparity_range(camera, NEAREST) if camera is not None else 0
    return max(native or math.ceil(width / 3), expected if expected <= width / 2 else 0)
