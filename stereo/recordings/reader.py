"""The one way in: whatever a user has on disk, as a stream of observations."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...geometry.errors import UserError
from ..matching import MAX_PIXELS, check_pixels
from .finding import find_inputs
from .frames import observe_frame
from .maps import observe_map
from .names import Recording, is_video, lone_views
from .observation import Observation
from .options import ReadOptions
from .preparation import Preparer, observe_pair
from .views import Exposure, recorded_views

_LOOK_AHEAD = 10


class Failure(str):
    """A line that says which input failed and why. Inputs that failed alike have the same `cause`."""

    cause: str

    @classmethod
    def of(cls, path: Path, error: UserError) -> Failure:
        failure = cls(error if str(path) in str(error) else f"{path}: {error}")
        failure.cause = str(error)
        return failure


class Reader:
    """Iterates over the observations in frame files, images, videos, ROS bags, or depth or disparity maps.

    What is wrong with the arguments is raised at once. An input that cannot be read does not stop the rest.

    Args:
        source: A file, or a folder with files at any depth. With maps, their colour images, if any.
        right: The right image or video, where `source` is the left one.
        options: The camera, and how to read.
        out: The folder for the results, which is not read even if it lies inside `source`.
        photos: Also give single photos, which have no depth, and take images of any size.

    Attributes:
        inputs: The files and folders that were given, for an `OutputGuard`.
        sources: The `source` of each observation by its `name`, but for the frames of videos and bags.
        total: How many observations there will be, or None if only reading can tell.
        failures: A line for each input that has failed so far.
        skipped: The images found so far beside pairs that are themselves none, such as masks.
    """

    def __init__(
        self,
        source: Path | str | None,
        right: Path | str | None,
        options: ReadOptions,
        *,
        out: Path | None = None,
        photos: bool = False,
    ) -> None:
        self._options, self._photos = options, photos
        self.inputs = [source, right, options.depth, options.disparity]
        self._kind, self._recordings = find_inputs(source, right, self._options, out, frames=not photos)
        if self._kind != "bags":
            self._preparer = Preparer(options, None if photos else check_pixels)
        self._has_pairs = self._kind == "views" and any(len(paths) == 2 for _, paths in self._recordings)
        self._lone = lone_views(self._recordings) if self._kind == "views" else set()
        if options.every > 1 and not any(map(self._is_stream, self._recordings)):
            sequence = [one for one in self._recordings if len(one.paths) == 2 or not self._has_pairs]
            left_out = set(sequence) - set(sequence[:: options.every])
            self._recordings = [one for one in self._recordings if one not in left_out]
        single = [one for one in self._recordings if not self._is_stream(one)]
        self.sources = {f"{name}.json": paths[0] for name, paths in single}
        self.total = len(self.sources) if len(self.sources) == len(self._recordings) else None
        self.failures: list[Failure] = []
        self.skipped: list[Path] = []

    def __iter__(self) -> Iterator[Observation]:
        if self._kind == "views" and self.total != 1:
            self._look_ahead()
        for recording in self._recordings:
            path = recording.paths[0]
            try:
                for name, observation in self._read(recording):
                    yield replace(observation, name=f"{name}.json", source=path)
            except UserError as error:
                self.failures.append(Failure.of(path, error))

    def _is_stream(self, recording: Recording) -> bool:
        return self._kind == "bags" or is_video(recording.paths[0])

    def _read(self, recording: Recording) -> Iterator[tuple[str, Observation]]:
        if self._kind == "frames":
            observation = observe_frame(recording.paths[0], self._options)
            if observation.pair is not None:
                self._preparer.describe(observation.pair)
            yield recording.name, observation
        elif self._kind == "maps":
            yield recording.name, observe_map(recording, self._preparer, self._options)
        elif self._kind == "bags":
            from .ros.reading import observe_bag

            for number, observation in observe_bag(recording.paths[0], self._options, self._photos):
                yield f"{recording.name}/{number:06d}", observation
        else:
            yield from self._read_views(recording)

    def _read_views(self, recording: Recording) -> Iterator[tuple[str, Observation]]:
        first, checked = recording.paths[0], None
        for name, images, stamp in self._views(recording, self._options.every):
            views = self._preparer.split(images)
            if len(views) == 1 and first in self._lone:
                raise UserError(
                    "it has no partner of the same name or time from the other camera; add or remove it"
                )
            if len(views) == 1 and self._has_pairs:
                self.skipped.append(first)
                return
            if len(views) == 1 and self._photos:
                observation = self._preparer.photo(views[0])
            else:
                pair = self._preparer.pair(views, like=checked, measure=not self._photos)
                if checked is None and pair.alignment.lines_up:
                    checked = pair
                observation = observe_pair(pair)
                if stamp is None and len(images) == 2:
                    stored = zip(
                        ("left", "right"), recording.paths, (pair.left, pair.right), views, strict=True
                    )
                    files = {kind: path for kind, path, view, read in stored if view is read}
                    observation = replace(observation, files=files)
            yield name, replace(observation, frame=replace(observation.frame, stamp=stamp))

    def _views(self, recording: Recording, every: int) -> Iterator[Exposure]:
        return recorded_views(recording, every, max_pixels=None if self._photos else MAX_PIXELS)

    def _look_ahead(self) -> None:
        """Learn from the first pair with texture if the images are raw, for the images that cannot tell."""
        pairs_first = sorted(self._recordings, key=lambda recording: -len(recording.paths))
        for recording in pairs_first[:_LOOK_AHEAD]:
            with contextlib.suppress(UserError):
                for _, images, _ in islice(self._views(recording, every=10), _LOOK_AHEAD):
                    if self._preparer.learn_from(images):
                        return
