"""Recordings as a stream of rectified images, for `import` and `detect`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from ...dataset.images import read_deep_image, to_8_bits
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ..pair_check import Pair, PairDescriber, camera_of_rectified, prepare_pair
from ..rectification import Rig
from .names import Recording, names_one_eye
from .views import is_side_by_side, is_video, split_views, video_frames

_LOOK_AHEAD = 10


class Shot(NamedTuple):
    """One or two rectified RGB views. `pair` is there if they were checked, which a video is only once."""

    name: str
    recording: Recording
    camera: Camera
    views: tuple[Array, ...]
    pair: Pair | None = None


def blame_file(path: Path, error: UserError) -> str:
    """The error's message, with the file's name before it unless it names the file already."""
    return str(error) if str(path) in str(error) else f"{path}: {error}"


class ShotReader:
    """Rectifies images, remembering each size's rig and what earlier pairs showed.

    `skipped` gathers the images beside pairs that are themselves none, such as masks and depth maps, and
    `failures` a line for each recording that cannot be read. With `pairs_only` a lone photo is a failure.
    """

    def __init__(
        self,
        load: Callable[[tuple[int, int]], Rig],
        rectified: bool | None,
        check: bool,
        *,
        pairs_only: bool = False,
    ) -> None:
        self.skipped: list[Path] = []
        self.failures: list[str] = []
        self._load, self._rectified, self._check, self._pairs_only = load, rectified, check, pairs_only
        self._rigs: dict[tuple[int, int], Rig | str] = {}
        self._was_rectified: bool | None = None
        self._settled: tuple[Recording, Camera] | None = None
        self._describe = PairDescriber()

    def read(self, recordings: Sequence[Recording], every: int = 1) -> Iterator[Shot]:
        """Each pair, photo and `every`th video frame. A recording that fails does not stop the rest."""
        if every < 1:
            raise UserError(f"--every is {every}; give 1 or more")
        paired = any(len(recording.paths) == 2 for recording in recordings)
        if len(recordings) > 1 or any(is_video(recording.paths[0]) for recording in recordings):
            self._look_ahead(sorted(recordings, key=lambda recording: -len(recording.paths)))
        for recording in recordings:
            try:
                for name, views in _images(recording, every):
                    if (shot := self._prepare(name, views, recording, paired)) is None:
                        self.skipped.append(recording.paths[0])
                        break
                    yield shot
            except UserError as error:
                self.failures.append(blame_file(recording.paths[0], error))

    def _look_ahead(self, recordings: list[Recording]) -> None:
        """Learn from the first pair with texture if the images are raw, for the images that cannot tell."""
        for recording in recordings[:_LOOK_AHEAD]:
            with contextlib.suppress(UserError):
                for _, views in islice(_images(recording, every=10), _LOOK_AHEAD):
                    views = self._split(views)
                    rig = self._rig(views[0])
                    if len(views) == 1 or not rig.lenses or self._rectified is not None:
                        break
                    pair = prepare_pair(views[0], views[1], rig)
                    if pair.alignment.lines_up:
                        self._was_rectified = not pair.was_raw
                        return

    def _prepare(self, name: str, views: list[Array], recording: Recording, paired: bool) -> Shot | None:
        """None for an image that lies among pairs and is no view."""
        views = self._split(views)
        if len(views) == 1 and paired:
            if names_one_eye(recording.paths[0].stem) or names_one_eye(recording.paths[0].parent.name):
                raise UserError("it has no partner of the same name from the other camera; add or remove it")
            return None
        if len(views) == 1 and self._pairs_only:
            raise UserError(
                "it is one view, not two side by side; give the right image too, or give a depth image "
                "with --depth"
            )
        rig = self._rig(views[0])
        if len(views) == 2:
            if self._pairs_only and rig.camera.baseline is None:
                raise UserError(
                    "the camera has no baseline; give the calibration of a stereo pair, or put --depth "
                    "before a depth image"
                )
            return self._pair(name, views[0], views[1], rig, recording)
        rectified = self._was_rectified if self._rectified is None else self._rectified
        if rectified is None and len(rig.lenses) == 2:
            raise UserError(
                "one view of a stereo rig cannot show if it is rectified; give --raw or --rectified"
            )
        if rectified:
            return Shot(name, recording, camera_of_rectified(rig, views[0]), (views[0],))
        return Shot(name, recording, rig.camera, (rig.undistort(views[0]),))

    def _pair(self, name: str, left: Array, right: Array, rig: Rig, recording: Recording) -> Shot:
        if self._settled is not None and self._settled[0] is recording:  # A video is checked once.
            views = (left, right) if self._was_rectified else rig.rectify(left, right)
            return Shot(name, recording, self._settled[1], views)
        pair = prepare_pair(left, right, rig, rectified=self._rectified, check=self._check)
        if pair.alignment.lines_up and pair.camera is not None:
            self._was_rectified, self._settled = not pair.was_raw, (recording, pair.camera)
        elif self._was_rectified and self._rectified is None:
            pair = prepare_pair(left, right, rig, rectified=True, check=self._check)
        self._describe(pair, rig)
        return Shot(name, recording, pair.camera or rig.camera, (pair.left, pair.right), pair)

    def _split(self, views: list[Array]) -> list[Array]:
        """Wide images are split, unless the calibration is for their whole width."""
        if len(views) == 1 and is_side_by_side(views[0]):
            try:
                self._rig(views[0])
            except UserError:
                return list(split_views(views[0]))
        return views

    def _rig(self, view: Array) -> Rig:
        height, width = view.shape[:2]
        if (width, height) not in self._rigs:
            try:
                self._rigs[width, height] = self._load((width, height))
            except UserError as error:
                self._rigs[width, height] = str(error)
        rig = self._rigs[width, height]
        if isinstance(rig, str):
            raise UserError(rig)
        return rig


def _images(recording: Recording, every: int) -> Iterator[tuple[str, list[Array]]]:
    if not is_video(recording.paths[0]):
        yield recording.name, to_8_bits([read_deep_image(path) for path in recording.paths])
        return
    for frames in zip_longest(*(video_frames(path, every=every) for path in recording.paths)):
        if any(frame is None for frame in frames):
            raise UserError("the left and right videos differ in length; check that they are in step")
        yield f"{recording.name}/{frames[0][0]:06d}", [image for _, image in frames]
