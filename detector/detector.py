"""Boxes from arrays: one object, one call."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..dataset.frame import Frame
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..stereo.matcher import Matcher, load_matcher
from ..stereo.matching import check_pixels, match_pair
from ..stereo.pair_check import Pair
from ..stereo.recordings.observation import Observation
from ..stereo.recordings.options import ReadOptions
from ..stereo.recordings.preparation import Preparer, observe_pair
from ..stereo.rectification import Rig
from ..stereo.rig import CameraSource

_CONFIDENT, _CONFIDENT_FRACTION = 0.8, 0.02  # A confidence, and how much of a box's image must have it.
_MAX_CAMERAS = 16  # How many cameras' rigs are remembered.


class Detector:
    """Puts oriented boxes round the objects in a stereo pair, a disparity map or a depth image.

    Make one and call it for every image.

    Args:
        weights: A file from training. By default the shipped model.
        device: "cpu" or "cuda". By default CUDA if there is one.
        threshold: The lowest score to keep, from 0 to 1. By default the model's own.
        matcher: For pairs, "aanet" or "sgbm".
        matcher_weights: For pairs, as the `weights` of `load_matcher`.
        nearest: For pairs, the nearest depth to match, in metres.
    """

    def __init__(
        self,
        weights: Path | str | None = None,
        *,
        device: str | None = None,
        threshold: float | None = None,
        matcher: str = "aanet",
        matcher_weights: Path | str | None = None,
        nearest: float | None = None,
    ) -> None:
        check_threshold(threshold)
        from .checkpoints import load_model  # Not at the top, so that files are read while torch loads.

        self.model = load_model(None if weights is None else Path(weights), device)
        self.threshold, self.nearest = threshold, nearest
        self._matcher_options = matcher, matcher_weights, device
        self._preparers: dict[object, Preparer] = {}
        if matcher != "aanet" or matcher_weights is not None:  # A wrong choice is refused now, not ignored.
            self.matcher = load_matcher(*self._matcher_options)

    @cached_property
    def matcher(self) -> Matcher:
        return load_matcher(*self._matcher_options)

    def __call__(
        self,
        left: Array | None = None,
        right: Array | None = None,
        camera: CameraSource | None = None,
        *,
        depth: Array | None = None,
        disparity: Array | None = None,
        scale: float | None = None,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Frame:
        """Detect in one of: a pair, `left` alone with both views side by side, `depth` or `disparity`.

        Args:
            left: The left view, RGB (height, width, 3) or grey (height, width), raw or rectified.
            right: The right view.
            camera: A `Camera`, a `Rig`, calibration files, which are read once, or K (3 x 3) for depth.
            depth: z in metres, (height, width). Zero and NaN mean no value.
            disparity: Pixels, (height, width).
            scale: The metres or pixels in one unit of a map. Integer maps need it.
            rectified: Whether the images are rectified. By default a pair's rows tell.
            check: Refuse a pair that is swapped or does not line up.

        Returns:
            A frame with the rectified left `camera`, and its `objects` in metres, best first.
        """
        if sum(given is not None for given in (left, depth, disparity)) != 1 or (
            left is None and right is not None
        ):
            raise UserError("give exactly one of a pair (`left`, `right`), `depth=` and `disparity=`")
        if any(isinstance(given, str | os.PathLike) for given in (left, right, depth, disparity)):
            raise UserError("a Detector takes arrays; for files, call `detect_files`")
        preparer = self._preparer(camera, rectified, check)
        if depth is not None:
            return self.detect(preparer.depth(depth, scale))
        if disparity is not None:
            return self.detect(preparer.disparity(disparity, scale))
        if scale is not None:
            raise UserError("`scale=` is for `depth=` or `disparity=`; leave it out for a pair")
        return self.detect(observe_pair(preparer.pair([view for view in (left, right) if view is not None])))

    def prepare(
        self,
        left: Array,
        right: Array | None,
        camera: CameraSource,
        *,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Pair:
        """The rectified, checked pair, for `detect_pair`. Its `left` is the image that the boxes fit."""
        return self._preparer(camera, rectified, check).pair([left] if right is None else [left, right])

    def detect(self, observation: Observation) -> Frame:
        """The objects in what a `Reader` or a `Preparer` gives. Calls and commands all come through here."""
        if observation.pair is not None:
            return self.detect_pair(observation.pair)
        if observation.depth is None:
            raise UserError("a single photo has no depth; give a stereo pair or a depth image")
        return self.detect_metres(observation.depth, observation.frame.camera)

    def detect_pair(self, pair: Pair) -> Frame:
        """A matcher invents surfaces where it sees no texture, so boxes with no firm match are dropped."""
        matched = match_pair(pair, self.matcher, nearest=self.nearest)
        frame = self.detect_metres(matched.depth, matched.camera)
        if matched.confidence is None:
            return frame
        confident = matched.confidence > _CONFIDENT
        return _numbered(frame.camera, [obj for obj in frame.objects if _is_matched(obj, confident)])

    def detect_metres(self, depth: Array, camera: Camera) -> Frame:
        """As a call with `depth=`, for float32 metres with NaN for no value, which are taken on trust."""
        if not np.isfinite(depth).any():
            return Frame(camera)
        return _numbered(camera, self.model.detect(depth, camera, self.threshold))

    def _preparer(self, camera: CameraSource | None, rectified: bool | None, check: bool) -> Preparer:
        hashable = camera if isinstance(camera, Camera | Rig) else repr(np.asarray(camera, object).tolist())
        if (key := (hashable, rectified, check)) not in self._preparers:
            if len(self._preparers) == _MAX_CAMERAS:
                self._preparers.clear()
            self._preparers[key] = Preparer(
                ReadOptions(camera, rectified=rectified, check=check), check_pixels
            )
        return self._preparers[key]


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"the threshold is {threshold:g}; give a score from 0 to 1")


def _numbered(camera: Camera, objects: list[PosedObject]) -> Frame:
    return Frame(camera, tuple(replace(obj, id=id) for id, obj in enumerate(objects, start=1)))


def _is_matched(obj: PosedObject, confident: Array) -> bool:
    if obj.bbox is None:
        return True
    x0, y0, x1, y1 = (max(int(end), 0) for end in obj.bbox)
    inside = confident[y0 : y1 + 1, x0 : x1 + 1]
    return bool(inside.sum() >= _CONFIDENT_FRACTION * inside.size)
