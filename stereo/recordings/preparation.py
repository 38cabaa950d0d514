"""From a camera's arrays to rectified, checked observations: the one way, for files and live images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...dataset.frame import Frame
from ...dataset.images import to_rgb
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..pair_check import Pair, camera_of_rectified, describe, prepare_pair
from ..rectification import Rig
from ..rig import load_rig
from .depth_lens import DepthLens
from .depth_units import as_map, depth_in_metres, disparity_in_metres
from .observation import Observation
from .options import ReadOptions


class Preparer:
    """Prepares the images of one camera, remembering its rig and what earlier pairs showed.

    `check_size` is called with the width and height of a view before any work is done on it.
    """

    def __init__(self, options: ReadOptions, check_size: Callable[[int, int], None] | None = None) -> None:
        if options.camera is None and (options.baseline is not None or options.rescale):
            raise UserError("`baseline=` and `rescale=` change a calibration; give one with `camera=`")
        self._options, self._check_size = options, check_size
        self._rigs: dict[tuple[int, int], Rig | str] = {}
        self._lenses: dict[Rig, DepthLens] = {}
        self._described: set[tuple[bool, ...]] = set()
        self._was_rectified = options.rectified

    def split(self, images: Sequence[Array]) -> list[Array]:
        """Images as RGB uint8 views. A wide one is two, unless the calibration is for its whole width."""
        views = to_rgb(images)
        height, width = views[0].shape[:2]
        if len(views) == 1 and width % 2 == 0 and width >= 1.9 * height and not self._fits(views[0]):
            return [np.ascontiguousarray(view) for view in np.hsplit(views[0], 2)]
        return views

    def pair(self, images: Sequence[Array], like: Pair | None = None, measure: bool = True) -> Pair:
        """Two views, or one image of both, rectified and checked.

        `like` is a checked pair of the same video, whose treatment is repeated with no new check. Without
        `measure` its sparse matches are kept too, which will do for views that are not to be matched.
        """
        views, options = self.split(images), self._options
        if len(views) == 1:
            raise UserError(
                "the image is not two views side by side; give the right image too, or give a depth image "
                "with `depth=`"
            )
        left, right = views
        rig = self._rig_if_any(left)
        if rig is not None and rig.camera.baseline is None:
            raise UserError(
                "the camera has no baseline; give the calibration of a stereo pair, or put `depth=` before "
                "a depth image"
            )
        if like is not None:
            return _as_before(left, right, rig, like, measure)
        pair = prepare_pair(left, right, rig, rectified=options.rectified, check=options.check)
        if pair.alignment.lines_up:
            self._was_rectified = not pair.was_raw
        elif self._was_rectified and pair.was_raw:
            pair = prepare_pair(left, right, rig, rectified=True, check=options.check)
        self.describe(pair, rig)
        return pair

    def describe(self, pair: Pair, rig: Rig | None = None) -> None:
        """Log what was decided about a pair, unless the same was said of an earlier one."""
        if (outcome := (pair.was_raw, pair.alignment.lines_up, pair.drift is None)) not in self._described:
            self._described.add(outcome)
            describe(pair, rig)

    def learn_from(self, images: Sequence[Array]) -> bool:
        """Find out from a pair if the camera's images are raw. False if these images cannot tell."""
        views = self.split(images)
        rig = self.rig(views[0])
        if not rig.lenses or self._was_rectified is not None:
            return True
        if len(views) == 2 and (pair := prepare_pair(views[0], views[1], rig)).alignment.lines_up:
            self._was_rectified = not pair.was_raw
        return self._was_rectified is not None

    def photo(self, image: Array) -> Observation:
        """One RGB view with no lens distortion."""
        rig = self.rig(image)
        if self._was_rectified is None and len(rig.lenses) == 2:
            raise UserError(
                "one view of a stereo rig cannot show if it is rectified; give `rectified=False` or "
                "`rectified=True`"
            )
        if self._was_rectified:
            return Observation(Frame(camera_of_rectified(rig, image)), left=image)
        return Observation(Frame(rig.camera), left=rig.undistort(image))

    def depth(
        self, values: Array, scale: float | None, image: Array | None = None, own: bool = False
    ) -> Observation:
        """A depth image in units of `scale` metres, and the RGB `image` that is aligned with it, if any.

        `own` says that this package made the map, so that its camera is known.
        """
        values = as_map(values, "depth image")
        lens = self.depth_lens(values)
        if not lens.raw:
            self._check_map_camera(lens.rig, own)
        depth = lens.undistort(depth_in_metres(values, scale))
        image = _aligned(image, values)
        left = lens.rig.undistort(image) if lens.raw and image is not None else image
        return Observation(Frame(lens.camera), depth=depth, left=left)

    def disparity(
        self, values: Array, scale: float | None, image: Array | None = None, own: bool = False
    ) -> Observation:
        """As `depth`, for a disparity map in units of `scale` pixels."""
        if self._options.rectified is False:
            raise UserError("a disparity map is always of rectified views; leave out `rectified=False`")
        values = as_map(values, "disparity")
        rig = self.rig(values)
        rig.check_stereo()
        self._check_map_camera(rig, own)
        camera = rig.stated or rig.camera
        depth = disparity_in_metres(values, camera, scale)
        return Observation(Frame(camera), depth=depth, left=_aligned(image, values))

    def depth_lens(self, values: Array) -> DepthLens:
        rig = self.rig(values)
        if rig not in self._lenses:
            self._lenses[rig] = DepthLens(rig, self._options.rectified)
        return self._lenses[rig]

    def _check_map_camera(self, rig: Rig, own: bool) -> None:
        if self._options.rectified is None and not own:
            rig.check_rectified_camera()

    def rig(self, view: Array) -> Rig:
        """The rig for views of this one's size."""
        if (rig := self._rig_if_any(view)) is None:
            raise UserError("the camera is missing; give `camera=`: a Camera, a calibration file or K")
        return rig

    def _rig_if_any(self, view: Array) -> Rig | None:
        if self._check_size is not None:
            self._check_size(view.shape[1], view.shape[0])
        rig = self._load(view)
        if isinstance(rig, str):
            raise UserError(rig)
        return rig

    def _fits(self, view: Array) -> bool:
        return isinstance(self._load(view), Rig)

    def _load(self, view: Array) -> Rig | str | None:
        """The rig for views of this size, or the reason why there is none."""
        options, size = self._options, (view.shape[1], view.shape[0])
        if options.camera is not None and size not in self._rigs:
            try:
                rig = load_rig(options.camera, size, baseline=options.baseline, rescale=options.rescale)
                self._rigs[size] = rig
            except UserError as error:
                self._rigs[size] = str(error)
        return self._rigs.get(size)


def observe_pair(pair: Pair) -> Observation:
    if pair.camera is None:
        raise UserError("the camera is missing; give `camera=`: a Camera or a calibration file")
    return Observation(Frame(pair.camera), pair)


def _as_before(left: Array, right: Array, rig: Rig | None, like: Pair, measure: bool) -> Pair:
    if measure:
        pair = prepare_pair(left, right, rig, rectified=not like.was_raw, check=False)
        if pair.alignment.row_error is not None:  # Else it is too blurred to show the drift.
            return replace(pair, camera=like.camera)
    if rig is not None and like.was_raw:
        left, right = rig.rectify(left, right)
    return replace(like, left=left, right=right if like.drift is None else like.drift.correct(right))


def _aligned(image: Array | None, values: Array) -> Array | None:
    if image is not None and image.shape[:2] != values.shape:
        raise UserError(
            f"the map is {values.shape[1]}x{values.shape[0]}, but its image is {image.shape[1]}x"
            f"{image.shape[0]}; align the two, or leave the image out"
        )
    return image
