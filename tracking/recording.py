"""Tracking stored detections with hindsight: every frame gets the boxes that all the views agree on."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..dataset.frame import object_to_dict, read_frame
from ..dataset.measured import measured_depth
from ..dataset.sample import Sample
from ..dataset.storage import load_image
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..geometry.support import Support
from .identities import Placement
from .scene import SceneTracker
from .sightings import PosedSnapshot
from .snapshot import Snapshot
from .visibility import tracked_sample

logger = logging.getLogger(__name__)


def group_scenes(paths: Sequence[Path]) -> list[list[Path]]:
    """Frame files by their `scene`, or else by their folder; each group in the order of its stamps."""
    groups: dict[object, list[tuple[float | None, Path]]] = {}
    for path in paths:
        frame, folder = read_frame(path), path.parent
        if frame.scene is not None and folder.name.isdigit():  # A generated scene may span two of these.
            folder = folder.parent
        groups.setdefault((folder, frame.scene), []).append((frame.stamp, path))
    for group in groups.values():
        if all(stamp is not None for stamp, _ in group):
            group.sort(key=lambda entry: entry[0] or 0.0)
    return [[path for _, path in group] for group in groups.values()]


def load_detections(path: Path, with_image: bool) -> Sample:
    """A frame file with its masks, and the depth that the detector had."""
    frame = read_frame(path)
    instances, left = load_image(path, frame, "instances") if "instances" in frame.files else None, None
    if with_image and "left" in frame.files:
        try:
            left = load_image(path, frame, "left")
        except UserError as error:
            logger.warning("%s. Only its depth is used.", error)
    return Sample(frame, left, depth=measured_depth(path, frame), instances=instances)


class TrackedRecording:
    """Give it every frame of one scene with `add`, then take them back from `replay`.

    It keeps only a pose and some numbers for each frame.
    """

    def __init__(self) -> None:
        self._scene = SceneTracker(history=True)
        self._steps: list[tuple[Array | None, Array]] = []
        self._placements: list[Placement] = []

    def add(self, sample: Sample) -> None:
        pose, tracks = self._scene.step(sample)
        self._steps.append((pose, np.array([(old, track.key) for old, track in tracks.items()], np.int32)))

    def replay(self, load: Callable[[int], Sample]) -> Iterator[tuple[int, Sample]]:
        """Each frame's number and result, from the last to the first. `load` gives what `add` was given.

        Going backwards, an object stays in the frames before its first detection until they show it gone.
        """
        scene, identities = self._scene, self._scene.identities
        scene.level()
        self._placements = identities.finish()
        objects = [scene.in_world(one.track, one.box) for one in self._placements]
        spans = np.array([(one.first, one.last) for one in self._placements]).reshape(-1, 2)
        ids = identities.final_ids(self._placements)
        earlier = {one.track: identities.first_stays[one.track] for one in self._placements}
        for stay in earlier.values():
            stay.absence = 0.0
        for index in reversed(range(len(self._steps))):
            sample, (pose, keys) = load(index), self._steps[index]
            if pose is None or index < scene.map_start:
                yield index, tracked_sample(sample, None, (), {})
                continue
            shown = [objects[at] for at in np.flatnonzero((spans[:, 0] <= index) & (index <= spans[:, 1]))]
            waiting = {
                track: stay for track, stay in earlier.items() if index < stay.first and not stay.is_over
            }
            if waiting and sample.depth is not None:
                view = PosedSnapshot(sample, Snapshot(sample.frame.camera, sample.depth), pose)
                for track, stay in waiting.items():
                    stay.note_missing(view.check(stay.seen_from(view.eye)), view.eye)
                    if stay.absence < 1:
                        shown.append(scene.in_world(track, stay.measured))
            masks = {old: ids.get(key, 0) for old, key in keys.tolist()}
            result = tracked_sample(sample, scene.world_pose(sample, pose), shown, masks)
            if scene.is_levelled and result.frame.world_to_camera is not None:
                result = replace(
                    result, frame=replace(result.frame, support=Support.of(result.frame.world_to_camera))
                )
            yield index, result

    def listing(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """After `replay`: each object at its last place in the world, with its history, as JSON."""
        last = {one.track: one for one in sorted(self._placements, key=lambda one: one.last)}
        objects = []
        for track, one in sorted(last.items(), key=lambda item: item[0].id or 0):
            first = self._scene.identities.first_stays[track]
            history = {
                "detections": track.hits,
                "first_frame": names[first.first],
                "moved": track.has_moved,
                "gone_after": names[one.last] if one.is_over else None,
            }
            objects.append(replace(self._scene.in_world(track, one.box), extra=history))
        return [object_to_dict(obj) for obj in objects]
