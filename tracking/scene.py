"""Following one scene, frame by frame."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..geometry.symmetry import canonical
from ..geometry.transforms import invert
from .identities import Identities
from .poses.odometry import Odometry
from .poses.world import Planes
from .sightings import PosedSnapshot
from .snapshot import Snapshot
from .tracks import Track
from .visibility import tracked_sample

MAX_MEASURED = 12
"""Boxes that are fitted to their images in one live frame."""

_STALE = 1 / 3
_PATIENCE = 4  # frames


class TrackedStep(NamedTuple):
    """A frame's `pose` from the map to the camera, unless it is lost, and each detection's track by id."""

    pose: Array | None
    tracks: dict[int, Track]


class SceneTracker:
    """Joins detections into objects, in a map that is the first frame's world or else its camera's frame.

    With `history` it remembers where objects have been, for writing a recording afterwards. The poses of
    frames before number `map_start` belong to a map that has been given up.
    """

    def __init__(self, history: bool = False) -> None:
        self.frames, self._history = 0, history
        self._map_to_given: Array | None = None
        self._start_map()

    def _start_map(self) -> None:
        self.identities, self.map_start, self._located = Identities(self._history), self.frames, 0
        self._odometry, self._planes = Odometry(), Planes()
        self._map_to_level: Array | None = None

    def step(self, sample: Sample) -> TrackedStep:
        """Take a frame's detections, with `depth`, and if it has them `left`, `instances` and a pose."""
        if sample.depth is None or sample.depth.dtype.kind != "f":
            raise UserError("the sample has no `depth` in metres; give what a Detector's `segment` returns")
        frame, index = sample.frame, self.frames
        snapshot = Snapshot(frame.camera, sample.depth, sample.left)
        pose = self._locate(snapshot, frame.world_to_camera)
        self.frames += 1
        if pose is None:
            return TrackedStep(None, {})
        if self._map_to_given is None and frame.support is not None:
            self._planes.add(frame.support, pose, 1 + len(frame.objects))
        return TrackedStep(
            pose, self.identities.update(PosedSnapshot(sample, snapshot, pose), frame.objects, index)
        )

    def update(self, sample: Sample) -> Sample:
        """As `step`, and gives the frame with the objects as they are known so far."""
        pose, tracks = self.step(sample)
        if pose is None:
            return tracked_sample(sample, None, (), {})
        if self._map_to_level is None:  # A live world must not shift.
            self.level()
        ids = {old: track.id or 0 for old, track in tracks.items()}
        return tracked_sample(sample, self.world_pose(sample, pose), self.objects(lazily=True), ids)

    def level(self) -> None:
        """Put z = 0 on the support that most frames have reported so far. A given world is never changed."""
        self._map_to_level = self._planes.map_to_world()

    @property
    def is_levelled(self) -> bool:
        """Whether the world's plane z = 0 is a support that the frames have reported."""
        return self._map_to_given is None and bool(self._planes)

    @property
    def map_to_world(self) -> Array:
        known = self._map_to_level if self._map_to_given is None else self._map_to_given
        return np.eye(4) if known is None else known

    def world_pose(self, sample: Sample, pose: Array) -> Array:
        """`world_to_camera` of a frame with that pose in the map."""
        given = sample.frame.world_to_camera
        return pose @ invert(self.map_to_world) if given is None else given

    def objects(self, lazily: bool = False) -> list[PosedObject]:
        """Those that are there now, in the world frame.

        `lazily`, only the stalest few are measured anew, so that no frame of a crowd takes long.
        """
        present = self.identities.present()
        stays = [track.stay for track in present]
        if lazily:
            stale = (stay for stay in stays if stay.staleness > _STALE)
            stays = heapq.nlargest(MAX_MEASURED, stale, key=lambda stay: stay.staleness)
        for stay in stays:
            stay.measure()
        return [self.in_world(track, track.stay.measured) for track in present]

    def in_world(self, track: Track, box: PosedObject) -> PosedObject:
        """The track's object in the place of a `box` in the map."""
        return canonical(track.object_at(box).transformed(self.map_to_world), np.eye(4))

    def _estimate(self, snapshot: Snapshot) -> Array | None:
        """A first view that nothing registers to, such as a bare floor, is given up for a later one."""
        pose = self._odometry.locate(snapshot)
        self._located += pose is not None
        is_hopeless = self._located <= 1 and self.frames - self.map_start >= _PATIENCE
        if pose is None and is_hopeless and self._map_to_given is None:
            self._start_map()
            self._odometry.tell(snapshot, np.eye(4))
        return pose

    def _locate(self, snapshot: Snapshot, given: Array | None) -> Array | None:
        if given is None:
            return self._estimate(snapshot)
        if self._map_to_given is None:
            estimated = self._odometry.locate(snapshot) if self._odometry.has_map else given
            if estimated is None:  # Nothing ties what has been seen to the given world, so start again.
                self._start_map()
                estimated = given
            self._map_to_given = invert(given) @ estimated
        pose = given @ self._map_to_given
        self._odometry.tell(snapshot, pose)
        return pose
