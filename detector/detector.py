"""Boxes from arrays: one object, one call."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias, cast

import cv2
import numpy as np

from ..dataset.frame import Frame
from ..dataset.images import to_8_bits
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..stereo.matcher import Matcher, load_matcher
from ..stereo.matching import check_pixels, match_pair
from ..stereo.pair_check import Pair, PairDescriber, prepare_pair
from ..stereo.recordings.depth_lens import DepthLens
from ..stereo.recordings.depth_units import as_map, depth_in_metres, disparity_in_metres
from ..stereo.recordings.views import is_side_by_side, split_views
from ..stereo.rectification import Rig
from ..stereo.rig import CameraSource, load_rig

AnyCamera: TypeAlias = Camera | Rig | Array | Sequence[float] | Sequence[Sequence[float]] | CameraSource
"""A rectified `Camera`, a `Rig`, K (3 x 3, or nine numbers), or what `load_rig` takes, which is read once."""

_SURE, _SURE_SHARE = 0.8, 0.02  # A confidence, and the share of a box's image that must have it.


class Detector:
    """Puts oriented boxes round the objects in a stereo pair, a disparity map or a depth image.

    `weights` default to the shipped ones, `device` to CUDA if there is one, and `threshold`, the lowest
    score kept, to the model's own. The rest are for pairs, as in `load_matcher` and `match_pair`.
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
        self._rigs: dict[tuple[str, tuple[int, int]], Rig] = {}
        self._lens: tuple[Rig, bool | None, DepthLens] | None = None
        self._describe = PairDescriber()

    @cached_property
    def matcher(self) -> Matcher:
        return load_matcher(*self._matcher_options)

    def __call__(
        self,
        left: Array | None = None,
        right: Array | None = None,
        camera: AnyCamera | None = None,
        *,
        depth: Array | None = None,
        disparity: Array | None = None,
        scale: float | None = None,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Frame:
        """The objects, best first, in the frame of the rectified left camera, which is the result's `camera`.

        Give one of: `left` and `right` (RGB or grey), `left` alone with both views side by side, `depth`
        (z in metres) or `disparity` (pixels). `scale` is the metres or pixels in one unit of a map; integer
        maps need it. `rectified` and `check` are those of `prepare_pair`.
        """
        if sum(given is not None for given in (left, depth, disparity)) != 1 or (
            left is None and right is not None
        ):
            raise UserError("give exactly one of a pair (`left`, `right`), `depth=` and `disparity=`")
        if any(isinstance(given, str | os.PathLike) for given in (left, right, depth, disparity)):
            raise UserError("a Detector takes arrays; for files, call `detector.running.detect_files`")
        if camera is None:
            raise UserError("the camera is missing; give `camera=`: a Camera, a calibration file or K")
        if left is not None:
            return self.detect_pair(self.prepare(left, right, camera, rectified=rectified, check=check))
        if disparity is not None:
            own = self._depth_lens(camera, as_map(disparity, "disparity"), True).camera
            return self.detect_metres(disparity_in_metres(disparity, own, scale), own)
        assert depth is not None
        lens = self._depth_lens(camera, as_map(depth, "depth image"), rectified)
        return self.detect_metres(lens.undistort(depth_in_metres(depth, lens.camera, scale)), lens.camera)

    def prepare(
        self,
        left: Array,
        right: Array | None,
        camera: AnyCamera,
        *,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Pair:
        """The rectified, checked pair, for `detect_pair`. Its `left` is the image that the boxes fit."""
        views = [_as_rgb(view) for view in to_8_bits([_as_image(v) for v in (left, right) if v is not None])]
        if len(views) == 1:
            if not is_side_by_side(views[0]):
                raise UserError("the image is not two views side by side; give `right` too, or use `depth=`")
            views = list(split_views(views[0]))
        rig = self._rig(camera, views[0])
        pair = prepare_pair(views[0], views[1], rig, rectified=rectified, check=check)
        self._describe(pair, rig)
        return pair

    def detect_pair(self, pair: Pair) -> Frame:
        """A matcher invents surfaces where it sees no texture, so boxes with no sure match are dropped."""
        matched = match_pair(pair, self.matcher, nearest=self.nearest)
        frame = self.detect_metres(matched.depth, matched.camera)
        if matched.confidence is None:
            return frame
        sure = matched.confidence > _SURE
        return _numbered(frame.camera, [obj for obj in frame.objects if _is_matched(obj, sure)])

    def detect_metres(self, depth: Array, camera: Camera) -> Frame:
        """As a call with `depth=`, for float32 metres with NaN for no value, which are taken on trust."""
        if not np.isfinite(depth).any():
            return Frame(camera)
        return _numbered(camera, self.model.detect(depth, camera, self.threshold))

    def _rig(self, camera: AnyCamera, image: Array) -> Rig:
        height, width = image.shape[:2]
        check_pixels(width, height)
        if isinstance(camera, Rig):
            return camera
        if isinstance(camera, Camera):
            return Rig(camera)
        if not _names_files(camera):
            return Rig(_camera_of_matrix(camera, width, height))
        if (key := (repr(camera), (width, height))) not in self._rigs:
            self._rigs[key] = load_rig(cast(CameraSource, camera), (width, height))
        return self._rigs[key]

    def _depth_lens(self, camera: AnyCamera, values: Array, rectified: bool | None) -> DepthLens:
        rig = self._rig(camera, values)
        if self._lens is None or self._lens[:2] != (rig, rectified):
            self._lens = rig, rectified, DepthLens(rig, rectified)
        return self._lens[2]


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"the threshold is {threshold:g}; give a score from 0 to 1")


def _numbered(camera: Camera, objects: list[PosedObject]) -> Frame:
    return Frame(camera, tuple(replace(obj, id=id) for id, obj in enumerate(objects, start=1)))


def _is_matched(obj: PosedObject, sure: Array) -> bool:
    if obj.bbox is None:
        return True
    x0, y0, x1, y1 = (max(int(end), 0) for end in obj.bbox)
    inside = sure[y0 : y1 + 1, x0 : x1 + 1]
    return bool(inside.sum() >= _SURE_SHARE * inside.size)


def _names_files(camera: object) -> bool:
    parts = camera if isinstance(camera, list | tuple) else [camera]
    return all(isinstance(part, str | os.PathLike) for part in parts)


def _camera_of_matrix(given: object, width: int, height: int) -> Camera:
    try:
        matrix = np.asarray(given).astype(float)
    except (TypeError, ValueError):
        raise UserError(
            f"the camera is a {type(given).__name__}; give a Camera, a calibration file or K"
        ) from None
    if matrix.size != 9 or not np.allclose(matrix.ravel()[[3, 6, 7, 8]], (0, 0, 0, 1)):
        raise UserError("the camera's matrix must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    fx, cx, fy, cy = map(float, matrix.ravel()[[0, 2, 4, 5]])
    if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > 0.14:
        raise UserError(
            f"the principal point ({cx:.0f}, {cy:.0f}) is far from the centre of a {width}x{height} image; "
            "give the matrix of this size, or a Camera if the image is cropped"
        )
    return Camera(width, height, fx, fy, cx, cy)


def _as_image(view: Array) -> Array:
    view = np.asarray(view)
    if view.shape[2:] not in ((), (1,), (3,), (4,)) or view.ndim < 2 or view.dtype.kind not in "fiu":
        raise UserError(f"a view is {view.dtype} {view.shape}; it must be (height, width, 3), or grey")
    if not view.size:
        raise UserError("a view has no pixels; check that the camera gave an image")
    view = view[..., :3] if view.ndim == 3 else view
    return view if view.dtype in (np.uint8, np.uint16) else view.astype(np.float32)


def _as_rgb(view: Array) -> Array:
    grey = view.shape[2:] != (3,)
    return cv2.cvtColor(view, cv2.COLOR_GRAY2RGB) if grey else np.ascontiguousarray(view)
